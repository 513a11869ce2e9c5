"""What the networks for regression and classification share: the cell transformer on a table.

Units come from the prior, once, and not from each dataset: where a dataset lies and how far it
spreads is evidence about it.
"""

import copy
import math
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from pfnkit.batches import SCALE_STREAM, as_array, draw, has_gaps, mapped
from pfnkit.errors import require
from pfnkit.nn import CellTransformer
from pfnkit.nn.cells import Memory
from pfnkit.plugin import Prior
from pfnkit.tasks.inputs import known_width, with_known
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
    """Its `layout` and its state are all that a saved one needs of its prior."""

    x_spans: Tensor  # (scaled columns + 1, 2) low and high; the last serves any further column

    def __init__(self, sizes: Sizes, checkpointing: bool, layout: dict[str, Any]) -> None:
        super().__init__()
        self.layout, self.takes_gaps = layout, layout["gaps"]
        self.register_buffer("x_spans", torch.zeros(_SCALED_COLUMNS + 1, 2).double())
        self.columns = nn.Linear(2 * _COLUMN_FREQUENCIES, sizes.width)
        self.backbone = CellTransformer(
            sizes.width, sizes.heads, sizes.mlp_width, sizes.blocks, checkpointing
        )
        self.gap = nn.Parameter(torch.randn(sizes.width)) if self.takes_gaps else None

    def take_units(self, batches: list[Any]) -> None:
        tables = (self._cells(torch.cat([b.x_context, b.x_query], 1), b.known) for b in batches)
        x = [[c[~c.isnan()] if self.takes_gaps else c for c in t.flatten(0, 1).T] for t in tables]
        pooled = span([column for table in x for column in table], "x")
        columns = [[table[j] for table in x if j < len(table)] for j in range(_SCALED_COLUMNS)]
        spans = [span(column, "x") if sum(map(len, column)) else pooled for column in columns]
        self.x_spans.copy_(torch.tensor(np.array([*spans, pooled])))

    @property
    def needs_float64(self) -> bool:
        return is_far(self.x_spans)

    def hidden_matrices(self) -> list[Tensor]:
        return self.backbone.hidden_matrices()

    def condition(self, x_context: Any, y_context: Any, *more: Any, **named: Any) -> "Conditioned":
        """The network as a function of x_query alone. It encodes the context once."""
        return Conditioned(self, self._as_tensor(x_context), y_context, *more, **named)

    def as_inputs(self, x_context: Any, y_context: Any, x_query: Any) -> list[Tensor]:
        """As tensors of the network's dtype and device."""
        tensors = [self._as_tensor(array) for array in (x_context, y_context, x_query)]
        require_shapes(*(tensor.shape for tensor in tensors))
        return tensors

    def query_tokens(
        self,
        x_context: Tensor,
        y: Tensor,
        x_query: Tensor,
        labels: Tensor | None,
        known: Any,
        memory: Memory | None,
    ) -> Tensor:
        """Those of the query rows' y, (B, m, width). `labels` has a row for each that is read."""
        x = self._cells(x_query if memory else torch.cat([x_context, x_query], 1), known)
        column = torch.arange(x.shape[2], device=y.device)
        x = self.scaled(x, self.x_spans[column.clamp_max(_SCALED_COLUMNS)])
        frequencies = x.new_tensor([math.pi / 2**k for k in range(_COLUMN_FREQUENCIES)])
        angles = column[:, None] * frequencies
        columns = self.columns(torch.cat([angles.sin(), angles.cos()], 1))
        if self.gap is not None:
            x, columns = x.nan_to_num(), columns + x.isnan()[..., None] * self.gap
        first = x.shape[1] - x_query.shape[1]
        return self.backbone(x, y, columns, labels, memory)[:, first:, -1]

    def _cells(self, x: Tensor, known: Any) -> Tensor:
        return with_known(self._as_tensor(x), known, self.layout["known"])

    def _as_tensor(self, array: Any) -> Tensor:
        return torch.as_tensor(array, dtype=self.x_spans.dtype, device=self.x_spans.device)

    def scaled(self, values: Tensor, spans: Tensor) -> Tensor:
        """With the span (..., 2) on [-3, 3]."""
        low, high = spans.unbind(-1)
        share = (values - low) / (high - low)
        return (6 * share - 3).clamp(-100, 100).to(self.columns.weight.dtype)


class Conditioned:
    """Gradients reach x_query, and not the context. It holds only while the weights do."""

    def __init__(self, network: nn.Module, x: Tensor, y: Any, *more: Any, **named: Any) -> None:
        memory: Memory = {}
        # Copies, since the user may go on to change the arrays.
        x, y, named = copy.deepcopy(mapped((x, y, named), lambda a: torch.as_tensor(a).detach()))
        self._call, self._more = partial(network, x, y, memory=memory, **named), more
        with torch.no_grad():
            self(x.new_zeros(*x.shape[:1], 1, *x.shape[2:]))

    def __call__(self, x_query: Any) -> Any:
        return self._call(x_query, *self._more)


def layout_of(prior: Prior, batches: list[Any]) -> dict[str, Any]:
    return {"known": known_width(batches), "gaps": has_gaps(prior)}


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
