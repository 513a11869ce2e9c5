"""The estimator's arguments as named float64 arrays, with NaN for what is missing."""

from collections import Counter
from typing import Any

import numpy as np
import pandas as pd

from linear_pfn.effects import Floats
from pfnkit.errors import InputError, require


def as_frame(X: Any) -> tuple[pd.DataFrame, bool]:
    """X with text column names, and whether those are its own. If not, they are x0, x1, ..."""
    if not isinstance(X, pd.DataFrame):
        try:
            shape = np.shape(X)
        except ValueError as error:
            raise InputError("the rows of X differ in length") from error
        require(len(shape) == 2, f"X must be a table of rows by predictors, but has shape {shape}")
        X = pd.DataFrame(X, columns=getattr(X, "columns", None))
    named = not X.columns.equals(pd.RangeIndex(X.shape[1]))
    names = [str(name) if named else f"x{j}" for j, name in enumerate(X.columns)]
    repeated = [name for name, count in Counter(names).items() if count > 1]
    require(not repeated, f"more than one column is named {listing(repeated)}")
    return X.set_axis(names, axis=1), named


def as_matrix(frame: pd.DataFrame) -> Floats:
    matrix = np.empty(frame.shape)
    for j, name in enumerate(frame.columns):
        matrix[:, j] = _numbers(frame[name], f"column {name!r}")
    return matrix


def as_outcome(y: Any, rows: int) -> Floats:
    shape = np.shape(y)
    require(
        shape in ((rows,), (rows, 1)), f"y must have one value for each of {rows} rows: {shape}"
    )
    return _numbers(pd.DataFrame(y).iloc[:, 0], "the outcome")


def order_caution(X: Any, y: Any) -> list[str]:
    """For pandas objects with the same row labels in different orders."""
    if not (isinstance(X, pd.DataFrame) and isinstance(y, pd.Series | pd.DataFrame)):
        return []
    if X.index.equals(y.index) or not X.index.isin(y.index).all():
        return []
    return ["X and y have their row labels in different orders. Rows were paired by position."]


def listing(names: list[str], most: int = 12) -> str:
    rest = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(map(repr, names[:most])) + rest


def _numbers(column: pd.Series, what: str) -> Floats:
    require(column.dtype.kind not in "mMc", f"{what} holds {column.dtype} values, not real numbers")
    if column.dtype.kind not in "biuf":
        column = column.astype(object)
    numbers = pd.to_numeric(column, errors="coerce").to_numpy(dtype=float, na_value=np.nan)
    bad = np.flatnonzero(~np.isfinite(numbers) & column.notna().to_numpy())
    if bad.size:
        row, value = column.index[bad[0]], str(column.iloc[bad[0]])
        raise InputError(f"{what} holds {value!r} in row {row}, which is not a finite number")
    return numbers
