"""A PFN for any selection prior: the pair network, in the prior's units."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any, NamedTuple

import torch
from scipy import special
from torch import Tensor, nn

from pfnkit.batches import as_array, has_gaps
from pfnkit.errors import require
from pfnkit.nn import PairNetwork
from pfnkit.nn.pairs import UncheckedStudentT
from pfnkit.plugin import Prior
from pfnkit.tasks.kinds import SelectionBatch, require_shapes
from pfnkit.tasks.tables import is_far, scale_batches

_SCALED_COLUMNS = 128


class Selection(NamedTuple):
    """A network's answer, for the terms of a `SelectionBatch` in their order."""

    terms: Sequence[tuple[int, ...]]  # the one or two columns of each
    logits: Tensor  # (B, d) of being selected
    values: Tensor  # (B, d) posterior means, over being selected or not
    law: Any  # (B, m) of the query rows' y, with `mean`, `log_prob` and `cdf`
    drafts: Sequence[tuple[Tensor, Tensor]] = ()  # earlier layers' logits and values
    value_unit: Tensor | float = 1.0  # the value of a term whose coefficient is 1

    @property
    def probabilities(self) -> Tensor:
        return self.logits.sigmoid()


class StudentT(UncheckedStudentT):
    """It takes arrays too. Its `cdf` and `icdf`, which torch lacks, have no gradient."""

    def log_prob(self, value: Any) -> Tensor:
        return super().log_prob(_as_tensor(value, self.loc))

    def cdf(self, value: Any) -> Tensor:
        z = (_as_tensor(value, self.loc) - self.loc) / self.scale
        return _as_tensor(special.stdtr(as_array(self.df), as_array(z)), self.loc)

    def icdf(self, value: Any) -> Tensor:
        z = special.stdtrit(as_array(self.df), as_array(_as_tensor(value, self.loc)))
        return (self.loc + self.scale * _as_tensor(z, self.loc)).detach()


@dataclass(frozen=True)
class SelectionConfig:
    width: int = 32
    fits: int = 8
    blocks: int = 6
    symmetric: bool = False  # whether flipping the sign of a column, or of y, keeps the prior

    def __post_init__(self) -> None:
        require(min(self.width, self.fits, self.blocks) >= 1, "sizes must be at least 1")

    def build(self, prior: Prior) -> "SelectionNetwork":
        require(not has_gaps(prior), "the pair network takes no gaps")
        batches = scale_batches(prior, SelectionBatch)
        x, y = [b.x_context.double() for b in batches], [b.y_context.double() for b in batches]
        network = self.blank(
            has_pairs=any(b.selected.shape[1] > b.x_context.shape[2] for b in batches),
            needs_float64=any(is_far(torch.stack(own.aminmax(dim=1), -1)) for own in x + y),
        )
        level = torch.cat([own.mean(1) for own in y]).median() * (not self.symmetric)
        network.x_units.copy_(_column_units(x))
        network.y_units.copy_(torch.stack([level, _typical_sd(y).nan_to_num(1)]))
        network.value_unit.copy_(_value_unit(batches))
        return network

    def blank(self, **layout: Any) -> "SelectionNetwork":
        return SelectionNetwork(self, layout)


class SelectionNetwork(nn.Module):
    """Units come from the prior, once: how far a dataset spreads is evidence about it."""

    x_units: Tensor  # (scaled columns + 1,) the last serves any further column
    y_units: Tensor  # (2,) its typical level and sd
    value_unit: Tensor

    def __init__(self, config: SelectionConfig, layout: dict[str, Any]) -> None:
        super().__init__()
        self.pairs = PairNetwork(config.width, config.fits, config.blocks, config.symmetric)
        self.layout, self.has_pairs = layout, layout["has_pairs"]
        self.needs_float64 = layout["needs_float64"]
        self.register_buffer("x_units", torch.ones(_SCALED_COLUMNS + 1).double())
        self.register_buffer("y_units", torch.ones(2).double())
        self.register_buffer("value_unit", torch.ones(()).double())

    def hidden_matrices(self) -> list[Tensor]:
        return self.pairs.hidden_matrices()

    def forward(self, x_context: Any, y_context: Any, x_query: Any = None) -> Selection:
        """From arrays or tensors (B, n, p) and (B, n), and any rows (B, m, p) to predict."""
        x, y = _as_tensor(x_context, self.x_units), _as_tensor(y_context, self.x_units)
        x_query = torch.atleast_2d(x)[:, :0] if x_query is None else _as_tensor(x_query, x)
        require_shapes(x.shape, y.shape, x_query.shape)
        require(x.shape[1], "selection needs at least one context row")
        columns = range(x.shape[2])
        terms = [*combinations(columns, 1), *combinations(columns if self.has_pairs else (), 2)]

        x_sd = self.x_units[[min(j, _SCALED_COLUMNS) for j in columns]]
        level, y_sd = self.y_units
        # A shift would change what a product is. Without products it changes no coefficient.
        centre = 0 if self.has_pairs else x.mean(1, keepdim=True)
        scaled = (x - centre) / x_sd, (y - level) / y_sd, (x_query - centre) / x_sd
        logits, values, law = self.pairs(*(own.to(next(self.parameters())) for own in scaled))

        d = len(terms)
        values = values[..., :d] * (self.value_unit * y_sd / term_cells(x_sd, d))
        *drafts, last = zip(logits[..., :d], values, strict=True)
        df, loc, scale = (own.to(y) for own in (law.df, law.loc, law.scale))
        law = StudentT(df, level + y_sd * loc, y_sd * scale)
        return Selection(terms, *last, law, drafts, self.value_unit)


def term_cells(x: Tensor, d: int) -> Tensor:
    """The columns (..., p), and their products if there are more terms: (..., d)."""
    p = x.shape[-1]
    first, second = torch.triu_indices(p, p, 1, device=x.device)[:, : d - p]
    return torch.cat([x, x[..., first] * x[..., second]], -1)


def per_sd(rows: Tensor) -> Tensor:
    """One over the sd of rows (B, n), as (B, 1), or 0 if they are constant."""
    sd = rows.std(1, correction=0, keepdim=True)
    return torch.where(sd > 0, 1 / sd, 0)


def standardizers(batch: SelectionBatch) -> Tensor:
    """What turns each coefficient into sds of y for an sd of its term, by the context: (B, d)."""
    cells = term_cells(batch.x_context, batch.values.shape[1])
    return cells.std(1, correction=0) * per_sd(batch.y_context)


def cast(batch: SelectionBatch, like: Tensor) -> SelectionBatch:
    """All in one type of float, since a prior may give truth values or counts."""
    return SelectionBatch(*(field.to(like) for field in batch))


def _as_tensor(array: Any, like: Tensor) -> Tensor:
    return torch.as_tensor(array, dtype=like.dtype, device=like.device)


def _typical_sd(parts: list[Tensor]) -> Tensor:
    """Within a dataset, of arrays (B, n). NaN if none varies."""
    sds = torch.cat([torch.zeros(1), *(part.std(1, correction=0) for part in parts)]).double()
    return sds[sds > 0].median()


def _column_units(tables: list[Tensor]) -> Tensor:
    """They differ by whole powers of ten, so that columns which are alike share one exactly."""
    columns = ([x[..., j] for x in tables if j < x.shape[2]] for j in range(_SCALED_COLUMNS + 1))
    sds = torch.stack([_typical_sd(column) for column in columns])
    usual = sds.nanmedian().nan_to_num(1)
    return usual * 10 ** (sds / usual).log10().round().nan_to_num(0)


def _value_unit(batches: list[SelectionBatch]) -> Tensor:
    """The factor by which the values are too large to be coefficients, by least squares."""
    squares = products = torch.zeros((), dtype=torch.float64)
    for x, y, *_, values in (cast(batch, squares) for batch in batches):
        fit = (term_cells(x, values.shape[1]) @ values[..., None])[..., 0]
        fit, rest = ((own - own.mean(1, keepdim=True)) * per_sd(y) for own in (fit, y))
        squares, products = squares + fit.square().sum(), products + (fit * rest).sum()
    return (squares / products).nan_to_num(1, 1, 1)
