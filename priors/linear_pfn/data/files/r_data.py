"""R's data frames. `rdata` parses them in Python, so no R code runs."""

import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import rdata

from linear_pfn.data.files.r_parser import parse_r
from linear_pfn.data.files.source import Request, Source, numbered, reading, require_one
from linear_pfn.data.files.unpacking import opener
from linear_pfn.model.names import find_name, folded
from linear_pfn.model.notes import Note
from pfnkit.errors import require


class _Labelled(np.ndarray):
    """A column that haven imported from SPSS or Stata."""

    labels: dict[float, str]


def open_r_data(request: Request) -> Source:
    path, key, named, encoding = request
    with reading(path, "R file"), opener(path)() as file, warnings.catch_warnings(action="ignore"):
        parsed = parse_r(file.read(), path.suffix.lower())
        encoding = encoding or parsed.extra.encoding or "utf-8"
        convert = rdata.conversion.SimpleConverter(_CLASSES, default_encoding=encoding).convert
        objects = _entries(parsed.object, convert) or {path.stem: parsed.object}
        frames = dict(_frames(objects.items(), convert))
        require(frames, f"{path} holds no data frame")
        headers = {name: _names(own, convert) for name, own in frames.items()}
        names = [find_name(named, [*frames], "data frame")] if named else [*frames]
        holding = [name for name in names if folded(key) in map(folded, headers[name])]
        if not holding:
            find_name(key, max((headers[name] for name in names), key=len))
        holding = [name for name in holding if name in objects] or holding  # before those in lists
        require_one(holding, key)
        header, columns = headers[holding[0]], [*map(convert, frames[holding[0]].value)]
        plain = {j: _column(own) for j, own in enumerate(columns) if _is_plain(own)}
        frame = numbered(pd.DataFrame(plain).reindex(columns=range(len(header))))

    def read(positions: Sequence[int], most: int | None = None) -> pd.DataFrame:
        return frame.iloc[:most, list(positions)].copy()

    labels = {header[j]: own.labels for j, own in enumerate(columns) if type(own) is _Labelled}
    unsuited = {name: "a list or matrix" for j, name in enumerate(header) if j not in plain}
    notes = [Note.routine("layout", f"Read the data frame {holding[0]!r}.")] * (len(frames) > 1)
    return Source(
        header, read, value_labels=labels, unsuited=unsuited, marks_gaps=True, notes=notes
    )


def _entries(pairs: Any, convert: Callable) -> dict[str, Any]:
    """Of a workspace or of attributes. They stay unconverted, as a model or function fails."""
    entries = {}
    while pairs is not None and pairs.info.type == rdata.parser.RObjectType.LIST:
        entries[str(convert(pairs.tag))], pairs = pairs.value
    return entries


def _names(own: Any, convert: Callable) -> list[str]:
    names = _entries(own.attributes, convert).get("names")
    return [""] * len(own.value) if names is None else [str(name or "") for name in convert(names)]


def _frames(objects: Iterable[tuple[str, Any]], convert: Callable) -> Iterator[tuple[str, Any]]:
    """Also within plain lists. One with a class, such as a fitted model, only holds copies."""
    for name, own in objects:
        if own.info.type != rdata.parser.RObjectType.VEC:
            continue
        classes = _entries(own.attributes, convert).get("class")
        if classes is None:
            parts = enumerate(_names(own, convert), 1)
            inner = (f"{name}${part}" if part else f"{name}[[{k}]]" for k, part in parts)
            yield from _frames(zip(inner, own.value, strict=True), convert)
        elif "data.frame" in convert(classes):
            yield name, own


def _is_plain(column: Any) -> bool:
    """`scale` gives a matrix of one column."""
    shape = getattr(column, "shape", ())
    return len(shape) == 1 or shape[1:] == (1,)


def _column(values: Any) -> pd.Series:
    if isinstance(values, pd.api.extensions.ExtensionArray):
        return pd.Series(values)
    values = np.ma.asarray(values).ravel()
    return pd.Series(np.ma.getdata(values, subok=False)).mask(np.ma.getmaskarray(values))


def _factor(codes: Any, attributes: Mapping[str, Any]) -> Any:
    """NA can be a level too."""
    levels = ["<NA>" if level is None else str(level) for level in attributes["levels"]]
    places = _column(codes).fillna(0).to_numpy(int) - 1
    return pd.Categorical.from_codes(places, levels, ordered="ordered" in attributes["class"])


def _integer64(values: Any, attributes: Mapping[str, Any]) -> Any:
    """They are kept in the bits of doubles, and the lowest stands for NA."""
    whole = np.asarray(values).view(np.int64)
    return pd.arrays.IntegerArray(whole, whole == np.iinfo(np.int64).min)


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


# Any other class, such as a time series, gives its bare values.
_CLASSES: Any = {
    "factor": _factor,
    "integer64": _integer64,
    "haven_labelled": _labelled,
    **dict.fromkeys(["Date", "POSIXct", "yearmon", "yearqtr", "hms"], _date),
}
