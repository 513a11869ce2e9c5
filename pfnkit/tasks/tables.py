"""What the networks for regression and classification share: the cell transformer on a table.

Units come from the prior, once, and not from each dataset: where a dataset lies and how far it
spreads is evidence about it.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from pfnkit.batches import SCALE_STREAM, as_array, draw
from pfnkit.errors import require
from pfnkit.nn import CellTransformer
from pfnkit.plugin import Prior
from pfnkit.tasks.kinds import require_shapes, require_well_formed

_SCALE_BATCHES = 32
_SCALED_COLUMNS = 128
_COLUMN_FREQUENCIES = 8
_FAR = 1000  # spans from zero, where float32 resolves a span too coarsely


@dataclass(frozen=True)
class Sizes:
    width: int = 32
    heads: int = 2
    mlp_width: int = 64
    blocks: int = 4

    def __post_init__(self) -> None:
        sizes = [value for value in vars(self).values() if type(value) is int]
        require(min(sizes) >= 1, "sizes must be at least 1")
        require(self.width % self.heads == 0, "width must be a multiple of heads")


class TableNetwork(nn.Module):
    x_spans: Tensor  # (scaled columns + 1, 2) low and high; the last serves any further column

    def __init__(self, sizes: Sizes, batches: list[Any], checkpointing: bool) -> None:
        super().__init__()
        x = [torch.cat([b.x_context, b.x_query], 1).flatten(0, 1).T for b in batches]  # (p, rows)
        pooled = span([table.flatten() for table in x], "x")
        columns = [[table[j] for table in x if j < len(table)] for j in range(_SCALED_COLUMNS)]
        spans = [span(column, "x") if column else pooled for column in columns]
        self.register_buffer("x_spans", torch.tensor(np.array([*spans, pooled])))
        self.columns = nn.Linear(2 * _COLUMN_FREQUENCIES, sizes.width)
        self.backbone = CellTransformer(
            sizes.width, sizes.heads, sizes.mlp_width, sizes.blocks, checkpointing
        )

    @property
    def needs_float64(self) -> bool:
        return is_far(self.x_spans)

    def hidden_matrices(self) -> list[Tensor]:
        return self.backbone.hidden_matrices()

    def as_inputs(self, x_context: Any, y_context: Any, x_query: Any) -> list[Tensor]:
        """As tensors of the network's dtype and device."""
        like, arrays = self.x_spans, (x_context, y_context, x_query)
        tensors = [torch.as_tensor(a, dtype=like.dtype, device=like.device) for a in arrays]
        require_shapes(*(tensor.shape for tensor in tensors))
        return tensors

    def query_tokens(
        self, x_context: Tensor, y: Tensor, x_query: Tensor, labels: Tensor | None = None
    ) -> Tensor:
        """Those of the query rows' y, (B, m, width)."""
        column = torch.arange(x_context.shape[2], device=y.device)
        spans = self.x_spans[column.clamp_max(_SCALED_COLUMNS)]
        x = self.scaled(torch.cat([x_context, x_query], 1), spans)
        frequencies = x.new_tensor([math.pi / 2**k for k in range(_COLUMN_FREQUENCIES)])
        angles = column[:, None] * frequencies
        columns = self.columns(torch.cat([angles.sin(), angles.cos()], 1))
        return self.backbone(x, y, columns, labels)[:, y.shape[1] :, -1]

    def scaled(self, values: Tensor, spans: Tensor) -> Tensor:
        """With the span (..., 2) on [-3, 3]."""
        low, high = spans.unbind(-1)
        share = (values - low) / (high - low)
        return (6 * share - 3).clamp(-100, 100).to(self.columns.weight.dtype)


def scale_batches(prior: Prior, kind: type, count: int = _SCALE_BATCHES) -> list[Any]:
    return [require_well_formed(draw(prior, 0, i, SCALE_STREAM), kind) for i in range(count)]


def span(parts: list[Tensor], name: str) -> np.ndarray:
    """Where nearly all of the prior's values lie, (2,)."""
    values = as_array(torch.cat(parts))
    require(np.isfinite(values).all(), f"the prior drew {name} values that are not finite")
    low, high = np.quantile(values, [0.0005, 0.9995])
    return np.array([low, high] if low < high else [low - 1, high + 1])


def is_far(spans: Tensor) -> bool:
    return bool((spans[..., 0].abs() > _FAR * (spans[..., -1] - spans[..., 0])).any())
