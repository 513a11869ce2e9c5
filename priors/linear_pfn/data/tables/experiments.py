"""Whether a table is an experiment: a factor that is crossed with one other column."""

from itertools import combinations

import numpy as np

from linear_pfn.data.tables.column_names import may_describe_rows
from linear_pfn.data.tables.prepare import Prepared
from linear_pfn.model.types import Floats, Ints

_MOST_COLUMNS = 8  # among more, chance would balance some two
_MOST_LEVELS = 6
_FEWEST_CASES = 3  # in a cell
_MOST_ROWS = 50_000


def crossed_columns(table: Prepared) -> tuple[str, str] | None:
    """Its only two if they are about independent, or else the only two factors with equal cells."""
    data, codings = table.observed, table.scaling.given.codings
    if not 2 <= len(codings) <= _MOST_COLUMNS or len(data.y) > _MOST_ROWS or table.absorbed:
        return None
    x, owners = data.x[:], table.scaling.owners
    levels = {own.column: _levels(x[:, owners == j]) for j, own in enumerate(codings)}
    factors = [name for name, own in levels.items() if own.max() < _MOST_LEVELS]

    def cells(pair: tuple[str, str]) -> Floats:
        """The cases in each. A column of many values is cut at its median."""
        a, b = (levels[n] if n in factors else 1 * (levels[n] > np.median(levels[n])) for n in pair)
        counts = np.zeros((a.max() + 1, b.max() + 1))
        np.add.at(counts, (a, b), data.copies)
        return counts

    if len(levels) == 2:
        measured = [name for name in levels if name in factors or not may_describe_rows(name)]
        crossed = [pair for pair in combinations(measured, 2) if factors and _is_even(cells(pair))]
    else:
        crossed = [pair for pair in combinations(factors, 2) if _is_planned(cells(pair))]
    return crossed[0] if len(crossed) == 1 and cells(crossed[0]).min() >= _FEWEST_CASES else None


def _is_even(cells: Floats) -> bool:
    """Whether each has at least half of what independence would give it."""
    return bool((2 * cells * cells.sum() >= np.outer(cells.sum(axis=1), cells.sum(axis=0))).all())


def _is_planned(cells: Floats) -> bool:
    """Whether they are more nearly equal than chance would leave them."""
    return bool(np.ptp(cells) <= np.sqrt(cells.mean()) / 2)


def _levels(predictors: Floats) -> Ints:
    """Numbers the distinct rows of a column's predictors: one of numbers, or a factor's dummies."""
    is_factor = predictors.shape[1] > 1
    values = (predictors > 0) @ np.arange(1, 1 + predictors.shape[1]) if is_factor else predictors
    return np.unique(values.ravel(), return_inverse=True)[1]
