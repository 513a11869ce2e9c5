"""A user's columns as numbers: text and categories get a 0/1 column for each level."""

import warnings
from numbers import Real

import numpy as np
import pandas as pd
from sklearn.utils import check_array

from pfnkit.errors import require

MAX_COLUMNS = 500
_FEW_LEVELS = 20  # are taken however few the rows
_TIMES = "date", "datetime", "datetime64", "period", "time", "timedelta", "timedelta64"


class Columns:
    def __init__(self, frame: pd.DataFrame) -> None:
        _require_few(frame.shape[1])
        self._levels = [_levels(column) for _, column in frame.items()]
        _require_few(sum(1 if own is None or len(own) == 2 else len(own) for own in self._levels))

    def numbers(self, frame: pd.DataFrame) -> np.ndarray:
        """With NaN for a gap."""
        parts = [
            _values(column) if levels is None else _indicators(column, levels)
            for (_, column), levels in zip(frame.items(), self._levels, strict=True)
        ]
        x = check_array(
            np.hstack(parts), dtype=float, ensure_all_finite="allow-nan", input_name="X"
        )
        return np.asarray(x)


def _values(column: pd.Series) -> np.ndarray:
    values = column.to_numpy()
    return (np.where(pd.isna(values), np.nan, values) if values.dtype == object else values)[
        :, None
    ]


def _levels(column: pd.Series) -> pd.Index | None:
    """None for a column of numbers, also of numbers that are written as text."""
    values, name = column.dropna(), column.name
    require(len(values), f"column {name!r} of X has only gaps; drop it")
    is_time = pd.api.types.infer_dtype(values) in _TIMES
    require(not is_time, f"column {name!r} of X holds dates; turn them into numbers")
    if column.dtype.kind in "biufc":
        return None
    is_declared = isinstance(column.dtype, pd.CategoricalDtype)
    labels = pd.Index(sorted({*map(_label, values)}), dtype=object)
    if not is_declared and pd.to_numeric(labels, errors="coerce").notna().all():
        return None
    require(
        len(labels) <= max(_FEW_LEVELS, len(values) / 2),
        f"column {name!r} of X has {len(labels)} different texts in {len(values)} rows, as an "
        "identifier would; drop it",
    )
    return labels


def _indicators(column: pd.Series, levels: pd.Index) -> np.ndarray:
    places = levels.get_indexer([*map(_label, column)])
    indicators = (places[:, None] == np.arange(len(levels))).astype(float)
    is_gap = column.isna().to_numpy()
    indicators[is_gap] = np.nan
    if (is_new := (places < 0) & ~is_gap).any():
        example = column[is_new].iloc[0]
        text = f"column {column.name!r} of X has levels that were not fitted, such as {example!r}"
        warnings.warn(f"{text}; they count as the average level", stacklevel=2)
        indicators[is_new] = 1 / len(levels)
    return indicators[:, 1:] if len(levels) == 2 else indicators


def _label(value: object) -> str:
    """The same for 1 and 1.0, as the fitted and the new rows may differ in type."""
    return f"{float(value):.15g}" if isinstance(value, Real) else str(value)


def _require_few(width: int) -> None:
    require(width <= MAX_COLUMNS, f"{width} columns and levels are over the limit of {MAX_COLUMNS}")
