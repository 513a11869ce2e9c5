"""Closing rows of totals or means, which would pass for observations and distort every result."""

import re

import numpy as np
import pandas as pd

from linear_pfn.model.names import folded
from pfnkit.errors import InputError

_CLOSING_ROWS = 6
_FEWEST_ABOVE = 8
_MOST_SETTINGS = 7
_LABEL = re.compile(r"(grand total|totals?|sum|mean|average)\s*(\(.*\))?:?")


def refuse_labelled(first_cells: pd.Series) -> None:
    """A word that occurs twice is a level of a factor."""
    for row, cell in first_cells.tail(_CLOSING_ROWS).items():
        if _LABEL.fullmatch(folded(str(cell))) and (first_cells == cell).sum() == 1:
            raise InputError(f"row {row} is a summary, not data; delete it")


def refuse_computed(frame: pd.DataFrame) -> None:
    """Under any label or none: all its numbers are the sums or the means of those above.

    The outcome is the first column.
    """
    numeric = [column for _, column in frame.items() if column.dtype.kind in "iuf"]
    for end in range(max(len(frame) - _CLOSING_ROWS, _FEWEST_ABOVE), len(frame)):
        filled = [column for column in numeric if pd.notna(column.iloc[end])]
        # Room for rounding. With few columns, an ordinary row is more often that close by chance.
        room = 0.02 if len(filled) > 2 else 0.001
        is_summary = len(filled) > 1 and all(_sums_up(column, end, room) for column in filled)
        if is_summary and not _is_centre_point(frame, end):
            raise InputError(
                f"row {frame.index[end]} is a summary, not data: it holds the totals or means of "
                "the rows above; delete it"
            )


def _is_centre_point(frame: pd.DataFrame, end: int) -> bool:
    """Of a designed experiment: each setting has a few values, and this run the middle ones."""
    outcome, settings = frame.iloc[:, 0], frame.iloc[:, 1:].select_dtypes("number")
    if pd.isna(outcome.iloc[end]) or settings.shape[1] < 2:
        return False
    values = settings.to_numpy(float, na_value=np.nan)
    is_midway = np.allclose(2 * values[end], values.min(axis=0) + values.max(axis=0))
    is_repeated = settings.duplicated(keep=False).iloc[end]
    return bool(settings.nunique().max() <= _MOST_SETTINGS and (is_midway or is_repeated))


def _sums_up(column: pd.Series, end: int, room: float) -> bool:
    above, value = column.iloc[:end].astype(float), float(column.iloc[end])
    with np.errstate(all="ignore"):  # an infinite value gets its own message later
        total, mean, within = above.sum(), above.mean(), room * above.std()
    return bool(abs(value - mean) <= within or abs(value - total) <= max(within, 1e-3 * abs(total)))
