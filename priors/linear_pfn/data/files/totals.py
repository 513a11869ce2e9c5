"""Closing rows of totals or means, which would pass for observations and distort every result."""

import re

import numpy as np
import pandas as pd

from linear_pfn.model.names import folded
from pfnkit.errors import InputError

_CLOSING_ROWS = 6
_FEWEST_ABOVE = 8
_LABEL = re.compile(r"(grand total|totals?|sum|mean|average)\s*(\(.*\))?:?")


def refuse_labelled(first_cells: pd.Series) -> None:
    """A word that occurs twice is a level of a factor."""
    for row, cell in first_cells.tail(_CLOSING_ROWS).items():
        if _LABEL.fullmatch(folded(str(cell))) and (first_cells == cell).sum() == 1:
            raise InputError(f"row {row} is a summary, not data; delete it")


def refuse_computed(frame: pd.DataFrame) -> None:
    """Under any label or none: all its numbers are the sums or the means of those above."""
    numeric = [column for _, column in frame.items() if column.dtype.kind in "iuf"]
    for end in range(max(len(frame) - _CLOSING_ROWS, _FEWEST_ABOVE), len(frame)):
        filled = [column for column in numeric if pd.notna(column.iloc[end])]
        # Room for rounding. With few columns, an ordinary row is more often that close by chance.
        room = 0.02 if len(filled) > 2 else 0.001
        if len(filled) > 1 and all(_sums_up(column, end, room) for column in filled):
            raise InputError(
                f"row {frame.index[end]} is a summary, not data: it holds the totals or means of "
                "the rows above; delete it"
            )


def _sums_up(column: pd.Series, end: int, room: float) -> bool:
    above, value = column.iloc[:end].astype(float), float(column.iloc[end])
    with np.errstate(all="ignore"):  # an infinite value gets its own message later
        total, mean, within = above.sum(), above.mean(), room * above.std()
    return bool(abs(value - mean) <= within or abs(value - total) <= max(within, 1e-3 * abs(total)))
