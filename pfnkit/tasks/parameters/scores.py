"""Each continuous parameter as a normal score: a monotone map that makes its prior about N(0, 1).

So skew costs a posterior's head nothing. A logarithm or a logit first takes any bounds to infinity,
and the map is then linear between the prior's quantiles.
"""

import numpy as np
import torch
from scipy.special import ndtr
from torch import Tensor
from torch.distributions import Transform, constraints

from pfnkit.errors import require

KNOTS = 17
_REACH = 3.0
_ON_BOUND = 1e-9
_MOST_TIED = 0.05  # of the draws at one value, as when few saved simulations are drawn again


def quantile_knots(parameters: np.ndarray) -> Tensor:
    """From draws (any, k), the values (k, knots) at evenly spaced scores."""
    rows = [_knots(own if _is_rising(own) else np.unique(own)) for own in parameters.T]
    return torch.tensor(np.array(rows).reshape(-1, KNOTS))


def discrete_columns(parameters: np.ndarray) -> list[int]:
    """Those of draws (any, k) that are whole numbers, and too few to pass for continuous."""
    require(np.isfinite(parameters).all(), "the prior drew parameters that are not finite")
    found = []
    for j, own in enumerate(parameters.T):
        if _is_rising(own):
            continue
        if not (own % 1).any():
            found.append(j)
        else:
            require(
                np.unique(own, return_counts=True)[1].max() <= max(1, _MOST_TIED * len(own)),
                f"parameter {j} repeats its values, but must be continuous or a whole number",
            )
    return found


def _knots(values: np.ndarray) -> np.ndarray:
    return np.quantile(values, ndtr(np.linspace(-_REACH, _REACH, KNOTS)))


def _is_rising(values: np.ndarray) -> bool:
    return bool((np.diff(_knots(values)) > 0).all())


def unbounded(values: Tensor, bounds: Tensor) -> tuple[Tensor, Tensor]:
    """Values (..., k) within bounds (k, 2) on the whole line, and the map's log slope (..., k)."""
    low, high = bounds.unbind(1)
    has_low, has_high = low.isfinite(), high.isfinite()
    above, below = (values - low).where(has_low, 1), (high - values).where(has_high, 1)
    width = (high - low).where(has_low & has_high, 1)
    # A value on its bound, which rounding can make, keeps a finite density.
    above, below = (own.where(own > 0, _ON_BOUND * width).log() for own in (above, below))
    return (above - below).where(has_low | has_high, values), width.log() - above - below


def bounded(values: Tensor, bounds: Tensor) -> Tensor:
    """The inverse of `unbounded`."""
    has_low, has_high = bounds.isfinite().unbind(1)
    low, high = bounds.nan_to_num(0, 0, 0).unbind(1)
    one_sided = torch.where(has_low, low + values.exp(), high - (-values).exp())
    mapped = torch.where(has_low & has_high, low + (high - low) * values.sigmoid(), one_sided)
    return mapped.where(has_low | has_high, values).clamp(*bounds.unbind(1))


class FromScores(Transform):
    domain = codomain = constraints.real_vector
    bijective = True

    def __init__(self, knots: Tensor) -> None:
        super().__init__()
        self._knots, self._step = knots, 2 * _REACH / (KNOTS - 1)
        self._slopes = knots.diff() / self._step
        self._each = torch.arange(len(knots), device=knots.device)

    def _call(self, x: Tensor) -> Tensor:
        piece = ((x.nan_to_num() + _REACH) / self._step).clamp(0, KNOTS - 2).long()
        offset = x + _REACH - piece.to(x.dtype) * self._step
        return self._knots[self._each, piece] + self._slopes[self._each, piece] * offset

    def _inverse(self, y: Tensor) -> Tensor:
        piece = self._piece(y)
        offset = (y - self._knots[self._each, piece]) / self._slopes[self._each, piece]
        return offset + piece.to(offset.dtype) * self._step - _REACH

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        return self._slopes[self._each, self._piece(y)].log().sum(-1)

    def scores(self, values: Tensor) -> tuple[Tensor, Tensor]:
        """Of values (..., k), with the log slope (...) of the way back."""
        scores = self._inverse(values)
        return scores, self.log_abs_det_jacobian(scores, values)

    def _piece(self, y: Tensor) -> Tensor:
        return (y[..., None] >= self._knots[:, 1:-1]).sum(-1)
