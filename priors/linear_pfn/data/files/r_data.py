"""R's data frames. `rdata` parses them in Python, so no R code runs."""

import warnings
from collections.abc import Callable, Mapping, Sequence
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
        encoding = encoding or parsed.extra.encoding or "utf-8"
        convert = rdata.conversion.SimpleConverter(_CLASSES, default_encoding=encoding).convert
        objects = _entries(parsed.object, convert) or {path.stem: parsed.object}
        frames = {name: convert(own) for name, own in objects.items() if _is_frame(own, convert)}
    require(frames, f"{path} holds no data frame")
    names = [find_name(named, [*frames], "data frame")] if named else [*frames]
    holding = [name for name in names if folded(key) in map(folded, frames[name].columns)]
    if not holding:
        find_name(key, [*max((frames[name] for name in names), key=len).columns])
    require_one(holding, key)
    frame = numbered(frames[holding[0]])

    def read(positions: Sequence[int], most: int | None = None) -> pd.DataFrame:
        return frame.iloc[:most, list(positions)].copy()

    labels, unsuited = frame.attrs.pop("labels"), frame.attrs.pop("unsuited")
    return Source([*frame.columns], read, value_labels=labels, unsuited=unsuited, marks_gaps=True)


def _entries(pairs: Any, convert: Callable) -> dict[str, Any]:
    """Of a workspace or of attributes. They stay unconverted, as a model or function fails."""
    entries = {}
    while pairs is not None and pairs.info.type == rdata.parser.RObjectType.LIST:
        entries[str(convert(pairs.tag))], pairs = pairs.value
    return entries


def _is_frame(own: Any, convert: Callable) -> bool:
    classes = _entries(own.attributes, convert).get("class")
    return classes is not None and "data.frame" in convert(classes)


def _frame(columns: Mapping[str, Any], attributes: Mapping[str, Any]) -> pd.DataFrame:
    plain, unsuited = {}, {}
    for name, own in columns.items():
        shape = getattr(own, "shape", ())
        if len(shape) == 1 or shape[1:] == (1,):  # `scale` gives a matrix of one column
            plain[str(name)] = own if len(shape) == 1 else np.asarray(own)[:, 0]
        else:
            unsuited[str(name)] = "a list or matrix"
    frame = pd.DataFrame({name: _column(own) for name, own in plain.items()})
    frame[[*unsuited]] = np.nan
    labels = {name: own.labels for name, own in plain.items() if type(own) is _Labelled}
    frame.attrs = {"labels": labels, "unsuited": unsuited}
    return frame


def _column(values: Any) -> pd.Series:
    if not isinstance(values, np.ndarray):
        return pd.Series(values)
    return pd.Series(np.ma.getdata(values, subok=False)).mask(np.ma.getmaskarray(values))


def _date(values: Any, attributes: Mapping[str, Any]) -> Any:
    """Dates are never predictors, so it is enough that equal ones stay equal."""
    return pd.to_timedelta(_column(values).rank(method="dense"), "s").array


def _labelled(values: Any, attributes: Mapping[str, Any]) -> Any:
    column, given = _column(values), attributes.get("labels", ())
    low, high = attributes.get("na_range", (1, 0))
    is_gap = column.isin(attributes.get("na_values", []))
    is_gap |= column.dtype.kind != "O" and low <= high and column.between(low, high)
    own = column.mask(is_gap).to_numpy().view(_Labelled)
    names = given.coords[given.dims[0]].values if hasattr(given, "coords") else ()
    own.labels = dict(zip(np.asarray(given).ravel().tolist(), map(str, names), strict=False))
    return own


_CLASSES: Any = {
    **rdata.conversion.DEFAULT_CLASS_MAP,
    "data.frame": _frame,
    "haven_labelled": _labelled,
    **dict.fromkeys(["Date", "POSIXct", "yearmon", "yearqtr", "hms"], _date),
}
