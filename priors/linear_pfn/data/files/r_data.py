"""R's data frames. `rdata` parses them in Python, so no R code runs."""

import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import rdata

from linear_pfn.data.files.source import Request, Source, numbered, reading, require_one
from linear_pfn.data.files.unpacking import opener
from linear_pfn.model.names import find_name, folded
from pfnkit.errors import require


class _Labelled(np.ndarray):
    """A column that haven imported from SPSS or Stata."""

    labels: dict[float, str]


def open_r_data(request: Request) -> Source:
    path, key, named, encoding = request
    with reading(path, "R file"), opener(path)() as file, warnings.catch_warnings(action="ignore"):
        parsed = rdata.parser.parse_data(file.read(), extension=path.suffix.lower())
        objects = rdata.conversion.convert(parsed, _CLASSES, default_encoding=encoding or "utf-8")
    objects = objects if isinstance(objects, dict) else {path.stem: objects}
    frames = {str(name): own for name, own in objects.items() if isinstance(own, pd.DataFrame)}
    require(frames, f"{path} holds no data frame")
    names = [find_name(named, [*frames], "data frame")] if named else [*frames]
    holding = [name for name in names if folded(key) in map(folded, frames[name].columns)]
    if not holding:
        find_name(key, [*max((frames[name] for name in names), key=len).columns])
    require_one(holding, key)
    frame = numbered(frames[holding[0]])

    def read(positions: Sequence[int], most: int | None = None) -> pd.DataFrame:
        return frame.iloc[:most, list(positions)].copy()

    return Source([*frame.columns], read, value_labels=frame.attrs.pop("labels"), marks_gaps=True)


def _frame(columns: Mapping[str, Any], attributes: Mapping[str, Any]) -> pd.DataFrame:
    """Lists and matrices among its columns are left out."""
    plain = {str(name): own for name, own in columns.items() if getattr(own, "ndim", 0) == 1}
    frame = pd.DataFrame({name: _column(own) for name, own in plain.items()})
    frame.attrs["labels"] = {n: own.labels for n, own in plain.items() if type(own) is _Labelled}
    return frame


def _column(values: Any) -> pd.Series:
    if not isinstance(values, np.ndarray):
        return pd.Series(values)
    return pd.Series(np.ma.getdata(values, subok=False)).mask(np.ma.getmaskarray(values))


def _date(values: Any, attributes: Mapping[str, Any]) -> Any:
    """Dates are never predictors, so it is enough that equal ones stay equal."""
    return pd.to_timedelta(_column(values).rank(method="dense"), "s").array


def _labelled(values: Any, attributes: Mapping[str, Any]) -> Any:
    column, given = _column(values), attributes.get("labels")
    low, high = attributes.get("na_range", (1, 0))
    is_gap = column.isin(attributes.get("na_values", []))
    is_gap |= column.dtype.kind != "O" and low <= high and column.between(low, high)
    own = column.mask(is_gap).to_numpy().view(_Labelled)
    own.labels = {np.asarray(code).item(): str(name) for name, code in _named(given)}
    return own


def _named(vector: Any) -> Any:
    return (
        zip(vector.coords[vector.dims[0]].values, vector.values, strict=True)
        if hasattr(vector, "coords")
        else ()
    )


_CLASSES: Any = {
    **rdata.conversion.DEFAULT_CLASS_MAP,
    "data.frame": _frame,
    "haven_labelled": _labelled,
    **dict.fromkeys(["Date", "POSIXct", "yearmon", "yearqtr", "hms"], _date),
}
