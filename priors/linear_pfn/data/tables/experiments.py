"""Whether a table is a factorial experiment: two columns whose levels are evenly crossed."""

from itertools import combinations

import numpy as np

from linear_pfn.data.tables.prepare import Prepared
from linear_pfn.model.types import Floats, Ints

_MOST_COLUMNS = 8  # among more, chance would cross some two
_MOST_LEVELS = 6
_FEWEST_CASES = 3  # in a cell
_MOST_ROWS = 50_000


def crossed_factors(table: Prepared) -> tuple[str, str] | None:
    """The only such two. Alone their cells may differ twofold, and beside others not at all."""
    data, codings = table.observed, table.scaling.given.codings
    if not 2 <= len(codings) <= _MOST_COLUMNS or len(data.y) > _MOST_ROWS or table.absorbed:
        return None
    x, owners = data.x[:], table.scaling.owners
    levels = {own.column: _levels(x[:, owners == j]) for j, own in enumerate(codings)}
    few = {name: own for name, own in levels.items() if own.max() < _MOST_LEVELS}

    def is_even(a: Ints, b: Ints) -> bool:
        width = b.max() + 1
        cells = np.bincount(a * width + b, data.copies, (a.max() + 1) * width)
        most = cells.min() * (2 if len(codings) == 2 else 1)
        return bool(cells.min() >= _FEWEST_CASES and cells.max() <= most)

    crossed = [(a, b) for a, b in combinations(few, 2) if is_even(few[a], few[b])]
    return crossed[0] if len(crossed) == 1 else None


def _levels(predictors: Floats) -> Ints:
    """Numbers the distinct rows of a column's predictors: one of numbers, or a factor's dummies."""
    is_factor = predictors.shape[1] > 1
    values = (predictors > 0) @ np.arange(1, 1 + predictors.shape[1]) if is_factor else predictors
    return np.unique(values.ravel(), return_inverse=True)[1]
