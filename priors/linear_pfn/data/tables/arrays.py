"""The estimator's arguments as pandas objects with text names. Nothing is copied."""

import warnings
from collections import Counter
from typing import Any

import numpy as np
import pandas as pd

from linear_pfn.model.names import listing
from linear_pfn.model.notes import Note
from pfnkit.errors import InputError, require


def as_frame(X: Any) -> tuple[pd.DataFrame, bool]:
    """X, and whether its column names are its own. If not, they are x0, x1, ..."""
    if hasattr(X, "to_pandas"):  # as Arrow's and Polars's tables have
        X = X.to_pandas()
    if not isinstance(X, pd.DataFrame):
        X = pd.DataFrame(_as_array(X, "X"), columns=getattr(X, "columns", None), copy=False)
    named = not X.columns.equals(pd.RangeIndex(X.shape[1]))
    names = [str(name) if named else f"x{j}" for j, name in enumerate(X.columns)]
    repeated = [name for name, count in Counter(names).items() if count > 1]
    require(not repeated, f"more than one column is named {listing(repeated)}")
    X = X.copy(deep=False)
    X.columns = names
    return X, named


def as_outcome(y: Any, rows: int) -> pd.Series:
    require(y is not None, "LinearPFN requires y to be passed, but the target y is None")
    column = as_column(y, rows, "y")
    if not isinstance(y, pd.Series | pd.DataFrame) and np.asarray(y).ndim == 2:
        from sklearn.exceptions import DataConversionWarning

        message = "A column-vector y was passed when a 1d array was expected."
        warnings.warn(message, DataConversionWarning, stacklevel=3)
    return column


def as_column(values: Any, rows: int, name: str) -> pd.Series:
    """Another argument with a value for each row."""
    if not isinstance(values, pd.Series | pd.DataFrame):
        values = _as_array(values, name)
    shape = values.shape
    require(
        shape in ((rows,), (rows, 1)),
        f"{name} must have one value for each of {rows} rows: {shape}",
    )
    column = pd.DataFrame(values).iloc[:, 0]
    return column.rename(column.name if isinstance(column.name, str) else name)


def order_caution(X: Any, y: Any, name: str = "y") -> list[Note]:
    """For pandas objects with the same row labels in different orders."""
    if not (isinstance(X, pd.DataFrame) and isinstance(y, pd.Series | pd.DataFrame)):
        return []
    if X.index.equals(y.index) or not X.index.isin(y.index).all():
        return []
    text = f"X and {name} have their row labels in different orders. Rows were paired by position."
    return [Note.warning("row_order", text)]


def _as_array(values: Any, name: str) -> np.ndarray:
    from sklearn.utils import check_array  # late, since `select` never needs it

    if np.ma.isMaskedArray(values):
        values = np.ma.filled(values.astype(float), np.nan)
    lenient = {"dtype": None, "ensure_all_finite": False, "ensure_min_samples": 0}
    try:
        return check_array(values, ensure_2d=name == "X", input_name=name, **lenient)
    except (TypeError, ValueError) as error:
        form = "a table of rows by predictors" if name == "X" else "one value for each row"
        raise InputError(f"{name} must be {form}. {error}") from error
