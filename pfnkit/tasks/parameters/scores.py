"""Each parameter as a normal score: a monotone map under which its prior is about N(0, 1).

So bounds and skew cost a Gaussian mixture nothing. The map is linear between the prior's quantiles.
"""

import numpy as np
import torch
from scipy.special import ndtr
from torch import Tensor
from torch.distributions import Transform, constraints

from pfnkit.errors import require

_REACH, _KNOTS = 3.0, 17


def quantile_knots(parameters: np.ndarray) -> Tensor:
    """From draws (any, k), the values (k, knots) at evenly spaced scores."""
    require(np.isfinite(parameters).all(), "the prior drew parameters that are not finite")
    knots = np.quantile(parameters, ndtr(np.linspace(-_REACH, _REACH, _KNOTS)), axis=0).T
    for j in np.flatnonzero((np.diff(knots) <= 0).any(axis=1)):
        require(False, f"parameter {j} repeats its values, but parameters must be continuous")
    return torch.tensor(knots)


class FromScores(Transform):
    domain = codomain = constraints.real_vector
    bijective = True

    def __init__(self, knots: Tensor) -> None:
        super().__init__()
        self._knots, self._step = knots, 2 * _REACH / (_KNOTS - 1)
        self._slopes = knots.diff() / self._step
        self._each = torch.arange(len(knots), device=knots.device)

    def _call(self, x: Tensor) -> Tensor:
        piece = ((x.nan_to_num() + _REACH) / self._step).clamp(0, _KNOTS - 2).long()
        offset = x + _REACH - piece.to(x.dtype) * self._step
        return self._knots[self._each, piece] + self._slopes[self._each, piece] * offset

    def _inverse(self, y: Tensor) -> Tensor:
        piece = self._piece(y)
        offset = (y - self._knots[self._each, piece]) / self._slopes[self._each, piece]
        return offset + piece.to(offset.dtype) * self._step - _REACH

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        return self._slopes[self._each, self._piece(y)].log().sum(-1)

    def _piece(self, y: Tensor) -> Tensor:
        return (y[..., None] >= self._knots[:, 1:-1]).sum(-1)
