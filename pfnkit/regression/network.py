"""A predictive PFN for any regression prior: the cell transformer with a bar distribution.

Units come from the prior, once, and not from each dataset: where a dataset lies and how far it
spreads is evidence about it.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from pfnkit.batches import SCALE_STREAM, draw
from pfnkit.errors import require
from pfnkit.nn import BarDistribution, CellTransformer, mlp
from pfnkit.plugin import Prior
from pfnkit.regression.batch import RegressionBatch, require_well_formed

_SCALE_BATCHES = 32
_COLUMN_FREQUENCIES = 8


@dataclass(frozen=True)
class RegressionConfig:
    width: int = 32
    heads: int = 2
    mlp_width: int = 64
    blocks: int = 4
    bins: int = 128

    def __post_init__(self) -> None:
        require(min(vars(self).values()) >= 1, "sizes must be at least 1")
        require(self.width % self.heads == 0, "width must be a multiple of heads")

    def build(self, prior: Prior) -> "RegressionNetwork":
        batches = [
            require_well_formed(draw(prior, 0, i, SCALE_STREAM)) for i in range(_SCALE_BATCHES)
        ]
        x, y = (np.concatenate([batch[k].flatten() for batch in batches]) for k in (0, 1))
        return RegressionNetwork(self, _span(x, "x"), _span(y, "y"))


class RegressionNetwork(nn.Module):
    spans: Tensor  # (2, 2): low and high of x, then of y

    def __init__(self, config: RegressionConfig, x_span: list[float], y_span: list[float]) -> None:
        super().__init__()
        self.register_buffer("spans", torch.tensor([x_span, y_span], dtype=torch.float64))
        self.columns = nn.Linear(2 * _COLUMN_FREQUENCIES, config.width)
        self.backbone = CellTransformer(config.width, config.heads, config.mlp_width, config.blocks)
        self.head = mlp(config.width, 2 * config.mlp_width, config.bins + 2)

    def forward(self, x_context: Any, y_context: Any, x_query: Any) -> BarDistribution:
        """The laws (B, m) of y, from arrays or tensors (B, n, p), (B, n) and (B, m, p)."""
        x = torch.cat([self._scaled(x_context, 0), self._scaled(x_query, 0)], 1)
        y = self._scaled(y_context, 1)
        frequencies = x.new_tensor([math.pi / 2**k for k in range(_COLUMN_FREQUENCIES)])
        angles = x.new_ones(x.shape[2], 1).cumsum(0) * frequencies
        tokens = self.backbone(x, y, self.columns(torch.cat([angles.sin(), angles.cos()], 1)))
        low, high = self.spans[1].tolist()
        logits = self.head(tokens[:, y.shape[1] :, -1]).double()  # y may lie far from zero
        return BarDistribution(logits, low, high, tail_scale=(high - low) / 8)

    def hidden_matrices(self) -> list[Tensor]:
        return self.backbone.hidden_matrices()

    def _scaled(self, values: Any, which: int) -> Tensor:
        """With the prior's span on [-3, 3]."""
        low, high = self.spans[which]
        share = (torch.as_tensor(values, device=low.device).double() - low) / (high - low)
        return (6 * share - 3).clamp(-100, 100).to(self.columns.weight.dtype)


@dataclass(frozen=True)
class PredictiveLoss:
    def __call__(self, network: nn.Module, batch: RegressionBatch) -> dict[str, Tensor]:
        *inputs, y_query = require_well_formed(batch)
        return {"loss": -network(*inputs).log_prob(y_query).mean()}


def _span(values: np.ndarray, name: str) -> list[float]:
    """Where nearly all of the prior's values lie."""
    require(np.isfinite(values).all(), f"the prior drew {name} values that are not finite")
    low, high = np.quantile(values.astype(float), [0.0005, 0.9995])
    return [low, high] if low < high else [low - 1, high + 1]
