"""CSV and its relatives, as text cells indexed by line number."""

import csv
import re
from collections.abc import Iterator, Sequence
from itertools import chain, dropwhile, islice
from pathlib import Path

import charset_normalizer
import numpy as np
import pandas as pd
import pyarrow as pa

from linear_pfn.data.files.source import HEADER_SEARCH_ROWS, Line, Source, find_header
from linear_pfn.data.files.totals import refuse_labelled
from linear_pfn.data.tables.numbers import TEXT
from pfnkit.errors import InputError, require

SEPARATORS = ",;\t| "
_LINE = re.compile(r"([^\r\n]*)(?:\r\n?|\n|\Z)")
_CELLS_AT_ONCE = 2**16


def open_delimited(path: Path, key: str) -> Source:
    text = _read_text(path)
    lines = [
        Line(separator, number, names)
        for separator in SEPARATORS
        for number, row in islice(_rows(text, separator, strict=False), HEADER_SEARCH_ROWS)
        if (names := [cell.strip() for cell in row if cell.strip()])
    ]
    separator, start, _ = find_header(lines, key)

    def from_header() -> Iterator[tuple[int, list[str]]]:
        return dropwhile(lambda row: row[0] < start, _rows(text, separator, strict=True))

    header, *body = (row for _, row in islice(from_header(), HEADER_SEARCH_ROWS))
    require(body, f"{path} has a header but no rows")
    if all(len(row) == len(header) + 1 for row in body) and any(row[-1].strip() for row in body):
        require(separator in "\t ", f"every row of {path} has one more cell than the header")
        header.insert(0, "")  # R's write.table leaves its row names without a header cell
    header = [" ".join(name.split()) for name in header]

    def read(positions: Sequence[int]) -> pd.DataFrame:
        cells = _columns(islice(from_header(), 1, None), header, sorted({0, *positions}))
        refuse_labelled(cells[0])
        return cells[list(positions)]

    return Source(header, read, separator)


def _read_text(path: Path) -> str:
    encodings = ["utf_8", "utf_16", "cp1252"]
    text = charset_normalizer.from_path(path, cp_isolation=encodings, threshold=1).best()
    require(
        text is not None and "\0" not in str(text),
        f"{path} is not text; save it as CSV, or give it the ending .xlsx, .parquet, .sav or .dta",
    )
    require(str(text).strip(), f"{path} is empty")
    return str(text)


def _rows(text: str, separator: str, strict: bool) -> Iterator[tuple[int, list[str]]]:
    """The rows that are not empty, each with its line number."""
    lines = (match[1].strip(" ") + "\n" for match in _LINE.finditer(text))
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)
    number = 0
    try:
        for row in reader:
            number = reader.line_num
            if any(map(str.strip, row)):
                yield number, row
    except csv.Error as error:
        if strict:  # otherwise the separator was only a guess
            raise InputError(f"{error}; check the quotes from line {number + 1} on") from error


def _columns(
    rows: Iterator[tuple[int, list[str]]], header: list[str], positions: list[int]
) -> pd.DataFrame:
    """In batches, since Python's strings take many times the memory of Arrow's."""
    width, named = len(header), 1 + max(j for j, name in enumerate(header) if name)
    numbers: list[int] = []
    parts: dict[int, list[pa.Array]] = {j: [] for j in positions}
    while batch := list(islice(rows, 1 + _CELLS_AT_ONCE // width)):
        for number, row in batch:
            numbers.append(number)
            if len(row) != width:
                fits = len(row) >= named and not "".join(row[width:]).strip()
                require(fits, f"line {number} has {len(row)} cells, but the header has {width}")
                row[:] = (row + [""] * width)[:width]
        cells = pa.array(list(chain.from_iterable(row for _, row in batch)), pa.large_string())
        for j in positions:
            parts[j].append(cells.take(np.arange(j, len(cells), width)))
    columns = {j: pd.array(pa.chunked_array(parts[j]), dtype=TEXT) for j in positions}
    return pd.DataFrame(columns, index=np.array(numbers), copy=False)
