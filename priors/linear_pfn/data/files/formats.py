"""Workbooks, Parquet, SPSS and Stata. Each imports its library only when it is needed."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import pandas as pd

from linear_pfn.data.files.delimited import open_delimited
from linear_pfn.data.files.source import HEADER_SEARCH_ROWS, Line, Source, find_header
from linear_pfn.data.files.totals import refuse_labelled
from linear_pfn.model.names import find_name, listing
from pfnkit.errors import InputError, require

_WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")


def open_source(path: Path, key: str, sheet: str | None) -> Source:
    """By the file's ending. `key` is a column that the table has, by which its header is found."""
    suffix = path.suffix.lower()
    require(sheet is None or suffix in _WORKBOOKS, f"{path} is no workbook, so it has no sheets")
    try:
        path.open("rb").close()
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    if suffix in _WORKBOOKS:
        return _open_workbook(path, key, sheet)
    if suffix in (".parquet", ".pq"):
        return _open_parquet(path)
    if suffix in (".sav", ".zsav", ".dta"):
        return _open_labelled(path, is_stata=suffix == ".dta")
    return open_delimited(path, key)


@contextmanager
def _reading(path: Path, kind: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # each library has its own kinds, and all mean the same
        raise InputError(f"{path} is not a readable {kind}: {error}") from error


def _open_workbook(path: Path, key: str, sheet: str | None) -> Source:
    from python_calamine import CalamineWorkbook

    with _reading(path, "workbook"):
        book = CalamineWorkbook.from_path(path)
    found, errors = {}, []
    for name in [find_name(sheet, book.sheet_names, "sheet")] if sheet else book.sheet_names:
        with _reading(path, "workbook"):
            cells = book.get_sheet_by_name(name).to_python(skip_empty_area=False)
        rows = {n: row for n, row in enumerate(cells, 1) if any(str(c).strip() for c in row)}
        lines = [
            Line("", number, [name for name in _names(rows[number]) if name])
            for number in list(rows)[:HEADER_SEARCH_ROWS]
        ]
        try:
            found[name] = rows, find_header(lines, key)
        except InputError as error:
            errors.append((len(rows), str(error)))
    if not found:
        raise InputError(max(errors)[1])
    require(
        len(found) == 1, f"the sheets {listing([*found])} all hold {key!r}; choose with --sheet"
    )

    ((rows, header),) = found.values()
    body = {number: row for number, row in rows.items() if number > header.number}
    require(body, f"{path} has a header but no rows")

    def read(positions: Sequence[int]) -> pd.DataFrame:
        cells = pd.DataFrame(body.values(), index=list(body), dtype=object)
        refuse_labelled(cells.loc[:, (cells != "").any()].iloc[:, 0])
        return cells[list(positions)].infer_objects()

    return Source(_names(rows[header.number]), read)


def _names(row: Sequence[object]) -> list[str]:
    return [f"{c:.15g}" if isinstance(c, float) else " ".join(str(c).split()) for c in row]


def _open_parquet(path: Path) -> Source:
    from pyarrow.parquet import ParquetFile

    with _reading(path, "Parquet file"):
        file = ParquetFile(path)
    header = file.schema_arrow.names

    def read(positions: Sequence[int]) -> pd.DataFrame:
        with _reading(path, "Parquet file"):
            table = file.read([header[j] for j in positions])
            return _numbered(table.to_pandas(ignore_metadata=True, split_blocks=True))

    index = (file.schema_arrow.pandas_metadata or {}).get("index_columns", [])
    named = [name for name in index if isinstance(name, str)]  # a plain range is no column
    return Source(header, read, unsuited=dict.fromkeys(named, "the saved index"))


def _open_labelled(path: Path, is_stata: bool) -> Source:
    """pyreadstat turns declared missing codes and Stata's .a to .z into NaN."""
    import pyreadstat

    load, kind = (
        (pyreadstat.read_dta, "Stata file") if is_stata else (pyreadstat.read_sav, "SPSS file")
    )
    with _reading(path, kind):
        _, meta = load(path, metadataonly=True)
    header = meta.column_names

    def read(positions: Sequence[int]) -> pd.DataFrame:
        names = [header[j] for j in positions]
        with _reading(path, kind):
            return _numbered(load(path, usecols=names, dates_as_pandas_datetime=True)[0][names])

    labels = {name: dict(labels) for name, labels in meta.variable_value_labels.items()}
    scales = [name for name, kind in meta.variable_measure.items() if kind in ("scale", "ordinal")]
    periods = {  # Stata counts these from 1960, and pyreadstat leaves them as numbers
        name: "a date or time"
        for name, form in meta.original_variable_types.items()
        if str(form).startswith(("%tw", "%tm", "%tq", "%th"))
    }
    return Source(header, read, value_labels=labels, scales=scales, unsuited=periods)


def _numbered(frame: pd.DataFrame) -> pd.DataFrame:
    frame.index = pd.RangeIndex(1, len(frame) + 1)
    return frame
