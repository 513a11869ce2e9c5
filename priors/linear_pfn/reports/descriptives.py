"""What the rows that were used look like, without any weights and before any imputation."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from linear_pfn.analysis.result import Result
from linear_pfn.data.tables.coding import Coding
from linear_pfn.data.tables.columns import floats
from linear_pfn.model.types import Floats
from linear_pfn.reports.formatting import number
from linear_pfn.reports.slopes import in_order


def numeric_cells(result: Result, frame: pd.DataFrame, y: pd.Series) -> pd.DataFrame:
    rows = []
    for coding, values in _columns(result, frame, y):
        if not coding.levels:
            moments = number(values.mean(), 4), number(values.std(ddof=1), 4)
            order = (f"{value:.6g}" for value in np.quantile(values, [0, 0.5, 1]))
            rows.append([coding.column, str(len(values)), *moments, *order])
    return pd.DataFrame(rows, columns=["column", "n", "mean", "SD", "min", "median", "max"])


def level_cells(result: Result, frame: pd.DataFrame, y: pd.Series) -> pd.DataFrame:
    rows = []
    for coding, values in _columns(result, frame, y):
        is_ordered = coding is result.scaling.outcome and result.family.is_ordered
        for row, place in enumerate(in_order(coding)):
            count = (values == place).sum()
            label = coding.levels[place] + " (reference)" * (not place and not is_ordered)
            name = coding.column if row == 0 else ""
            rows.append([name, label, str(count), f"{count / len(values):.1%}"])
    return pd.DataFrame(rows, columns=["column", "level", "n", "share"])


def _columns(result: Result, frame: pd.DataFrame, y: pd.Series) -> Iterator[tuple[Coding, Floats]]:
    """The outcome first."""
    scaling = result.scaling.given
    for coding, column in [(scaling.outcome, y), *((c, frame[c.column]) for c in scaling.codings)]:
        values = floats(coding.read(column, "average"))
        yield coding, values[~np.isnan(values)]
