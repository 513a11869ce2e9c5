"""A column of dates or times, of which only the order counts."""

import warnings
from contextlib import suppress

import numpy as np
import pandas as pd

from linear_pfn.data.tables.columns import as_numbers, floats
from linear_pfn.data.tables.missing import TEXT, are_missing
from linear_pfn.model.types import Floats
from pfnkit.errors import InputError, require


def read_times(column: pd.Series) -> Floats:
    """As numbers, with NaN for a gap."""
    if column.dtype.kind in "mM" or isinstance(column.dtype, pd.PeriodDtype):
        return floats(column.rank(method="dense"))
    with suppress(InputError):
        return floats(as_numbers(column))
    text = column.astype(TEXT).str.strip()
    text = text.mask(are_missing(text))
    readings = [own for day_first in (False, True) for own in _dates(text, day_first)]
    require(readings, f"column {column.name!r} holds neither numbers nor dates")
    # Where 01/02/2026 could be either, a file is most likely in the order of its dates.
    return min(readings, key=lambda own: np.nansum(np.abs(np.diff(own))))


def _dates(text: pd.Series, day_first: bool) -> list[Floats]:
    with suppress(ValueError, OverflowError), warnings.catch_warnings(action="ignore"):
        return [floats(pd.to_datetime(text, dayfirst=day_first, utc=True).rank(method="dense"))]
    return []
