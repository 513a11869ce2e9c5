"""A delimited text file as a table of text cells, indexed by line number.

The header is the line that names the outcome. That one fact settles the separator, and skips any
title above the table.
"""

import csv
import difflib
import io
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import charset_normalizer
import pandas as pd

from linear_pfn.tables.arrays import listing
from pfnkit.errors import InputError, require

SEPARATORS = ",;\t| "
_HEADER_SEARCH_ROWS = 50
_SUMMARY_LABELS = {"total", "totals", "grand total", "sum", "mean", "average"}


class _Candidate(NamedTuple):
    """A line that might be the header, split at one separator."""

    separator: str
    line: int
    names: list[str]


def read_cells(path: Path, target: str) -> tuple[pd.DataFrame, str]:
    """The cells under the header, and the separator. Columns without a name are called ""."""
    text = _read_text(path)
    try:
        separator, header_line = _find_header(text, target)
        rows = {line: row for line, row in _rows(text, separator, True) if line >= header_line}
    except csv.Error as error:
        raise InputError(f"{path} is not a readable table: {error}") from error
    header = [" ".join(name.split()) for name in rows.pop(header_line)]
    require(rows, f"{path} has a header but no rows")
    if all(len(row) == len(header) + 1 for row in rows.values()) and any(
        r[-1] for r in rows.values()
    ):
        require(separator in "\t ", f"every row of {path} has one more cell than the header")
        header.insert(0, "")  # R's write.table leaves its row names without a header cell

    width = 1 + max(j for j, name in enumerate(header) if name)
    for line, row in rows.items():
        fits = len(row) >= width and not any(row[len(header) :])
        require(
            fits, f"line {line} of {path} has {len(row)} cells, but the header has {len(header)}"
        )
        row[:] = (row + [""] * len(header))[: len(header)]
    cells = pd.DataFrame(rows.values(), index=list(rows), columns=header, dtype=object)

    label = cells.iloc[:, 0].str.casefold().str.rstrip(":")
    if label.iloc[-1] in _SUMMARY_LABELS and (label == label.iloc[-1]).sum() == 1:
        raise InputError(f"line {cells.index[-1]} of {path} is a summary, not data; delete it")
    return cells, separator


def find_column(name: str, columns: Sequence[str]) -> str:
    """The column that a user means: an exact match, or else the only one up to letter case."""
    matches = [c for c in columns if c == name] or [c for c in columns if _same(c, name)]
    require(len(matches) <= 1, f"more than one column is named {name!r}")
    if not matches:
        close = difflib.get_close_matches(name, columns, n=1)
        hint = f"did you mean {close[0]!r}?" if close else f"there are {listing(list(columns))}"
        raise InputError(f"no column is named {name!r}; {hint}")
    return matches[0]


def _read_text(path: Path) -> str:
    try:
        encodings = ["utf_8", "utf_16", "cp1252"]
        text = charset_normalizer.from_path(path, cp_isolation=encodings, threshold=1).best()
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    require(text is not None and "\0" not in str(text), f"{path} is not text; save it as CSV")
    require(str(text).strip(), f"{path} is empty")
    return str(text)


def _find_header(text: str, target: str) -> tuple[str, int]:
    candidates = [
        _Candidate(separator, line, names)
        for separator in SEPARATORS
        for line, row in islice(_rows(text, separator, False), _HEADER_SEARCH_ROWS)
        if len(names := [cell for cell in row if cell]) > 1
    ]
    require(candidates, "found no table: it needs an outcome and at least one predictor column")
    # Titles and long names split at spaces too, so a space is the last resort.
    candidates.sort(key=lambda c: (c.separator == " ", -len(c.names), c.line))
    naming = [c for c in candidates if any(_same(name, target) for name in c.names)]
    naming = [c for c in naming if not _is_data(c, candidates)]
    if not naming or (
        naming[0].separator == " " and len(naming[0].names) < len(candidates[0].names)
    ):
        widest = [c for c in candidates if len(c.names) >= len(candidates[0].names) - 1]
        find_column(target, min(widest, key=lambda c: (c.separator == " ", c.line)).names)
    return naming[0].separator, naming[0].line


def _rows(text: str, separator: str, strict: bool) -> Iterator[tuple[int, list[str]]]:
    """The rows that are not empty, each with its line number."""
    lines = (line.strip(" \n") + "\n" for line in io.StringIO(text, newline=None))
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)
    line = 0
    try:
        for row in reader:
            line = reader.line_num
            if any(cells := [cell.strip() for cell in row]):
                yield line, cells
    except csv.Error as error:
        raise csv.Error(f"{error}; check the quotes from line {line + 1} on") from error


def _is_data(row: _Candidate, candidates: list[_Candidate]) -> bool:
    """Whether an earlier row is as wide and has fewer numbers, as a header has."""

    def numbers(cells: list[str]) -> int:
        return sum(not any(map(str.isalpha, cell)) for cell in cells)

    return any(
        c.separator == row.separator
        and c.line < row.line
        and len(c.names) >= len(row.names)
        and numbers(c.names) < numbers(row.names)
        for c in candidates
    )


def _same(a: str, b: str) -> bool:
    return a.casefold().split() == b.casefold().split()
