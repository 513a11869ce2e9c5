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
from pfnkit.regression.batch import RegressionBatch, require_shapes, require_well_formed

_SCALE_BATCHES = 32
_SCALED_COLUMNS = 128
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
        x = [torch.cat([b.x_context, b.x_query], 1).flatten(0, 1).T for b in batches]  # (p, rows)
        pooled = _span([table.flatten() for table in x], "x")
        columns = [[table[j] for table in x if j < len(table)] for j in range(_SCALED_COLUMNS)]
        x_spans = [_span(column, "x") if column else pooled for column in columns]
        y_span = _span([torch.cat([b.y_context, b.y_query], 1).flatten() for b in batches], "y")
        return RegressionNetwork(self, np.array([*x_spans, pooled]), y_span)


class RegressionNetwork(nn.Module):
    x_spans: Tensor  # (scaled columns + 1, 2) low and high; the last serves any further column
    y_span: Tensor  # (2,)

    def __init__(self, config: RegressionConfig, x_spans: np.ndarray, y_span: np.ndarray) -> None:
        super().__init__()
        self.register_buffer("x_spans", torch.tensor(x_spans))
        self.register_buffer("y_span", torch.tensor(y_span))
        self.columns = nn.Linear(2 * _COLUMN_FREQUENCIES, config.width)
        self.backbone = CellTransformer(config.width, config.heads, config.mlp_width, config.blocks)
        self.head = mlp(config.width, 2 * config.mlp_width, config.bins + 2)

    def forward(self, x_context: Any, y_context: Any, x_query: Any) -> BarDistribution:
        """The laws (B, m) of y, from arrays or tensors (B, n, p), (B, n) and (B, m, p)."""
        like = self.y_span
        x_context, y_context, x_query = (
            torch.as_tensor(a, dtype=like.dtype, device=like.device)
            for a in (x_context, y_context, x_query)
        )
        require_shapes(x_context.shape, y_context.shape, x_query.shape)
        column = torch.arange(x_context.shape[2], device=like.device)
        spans = self.x_spans[column.clamp_max(_SCALED_COLUMNS)]
        x = self._scaled(torch.cat([x_context, x_query], 1), spans)
        y = self._scaled(y_context, self.y_span)

        frequencies = x.new_tensor([math.pi / 2**k for k in range(_COLUMN_FREQUENCIES)])
        angles = column[:, None] * frequencies
        tokens = self.backbone(x, y, self.columns(torch.cat([angles.sin(), angles.cos()], 1)))
        low, high = self.y_span.tolist()
        logits = self.head(tokens[:, y.shape[1] :, -1]).double()  # y may lie far from zero
        return BarDistribution(logits, low, high, tail_scale=(high - low) / 8)

    def hidden_matrices(self) -> list[Tensor]:
        return self.backbone.hidden_matrices()

    def _scaled(self, values: Tensor, span: Tensor) -> Tensor:
        """With the span (..., 2) on [-3, 3]."""
        low, high = span.unbind(-1)
        share = (values - low) / (high - low)
        return (6 * share - 3).clamp(-100, 100).to(self.columns.weight.dtype)


@dataclass(frozen=True)
class PredictiveLoss:
    def __call__(self, network: nn.Module, batch: RegressionBatch) -> dict[str, Tensor]:
        *inputs, y_query = require_well_formed(batch)
        return {"loss": -network(*inputs).log_prob(y_query).mean()}


def _span(parts: list[Tensor], name: str) -> np.ndarray:
    """Where nearly all of the prior's values lie, (2,)."""
    values = torch.cat(parts).double().numpy()
    require(np.isfinite(values).all(), f"the prior drew {name} values that are not finite")
    low, high = np.quantile(values, [0.0005, 0.9995])
    return np.array([low, high] if low < high else [low - 1, high + 1])
