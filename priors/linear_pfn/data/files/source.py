"""What every file format gives: its header at once, and then the columns that are wanted."""

from collections.abc import Callable, Collection, Mapping, Sequence
from typing import NamedTuple

import pandas as pd

from linear_pfn.model.names import find_name, folded
from pfnkit.errors import require

HEADER_SEARCH_ROWS = 50


class Source(NamedTuple):
    header: list[str]  # "" for a column without a name
    read: Callable[[Sequence[int]], pd.DataFrame]  # by position; indexed by row number
    separator: str = ","
    value_labels: Mapping[str, Mapping[float, str]] = {}
    scales: Collection[str] = ()  # declared to be numbers, whatever their labels
    unsuited: Mapping[str, str] = {}  # columns to leave out unless asked for, and why


class Line(NamedTuple):
    """A row that might be the header, split at one separator."""

    separator: str
    number: int
    names: list[str]  # the cells that are not empty


def find_header(lines: Sequence[Line], key: str) -> Line:
    """The line that names the column `key`. That settles the separator, and skips any title."""
    # Titles and long names split at spaces too, so a space is the last resort.
    lines = [line for line in lines if len(line.names) > 1] or lines
    lines = sorted(lines, key=lambda line: (line.separator == " ", -len(line.names), line.number))
    if single := [n for n in lines if len(n.names) == 1 and folded(n.names[0]) == folded(key)]:
        return single[0]
    require(lines, "found no table: it needs an outcome and at least one predictor column")
    naming = [n for n in lines if folded(key) in map(folded, n.names) and not _is_data(n, lines)]
    most = len(lines[0].names)
    if not naming or (naming[0].separator == " " and len(naming[0].names) < most):
        widest = [line for line in lines if len(line.names) >= most - 1]
        find_name(key, min(widest, key=lambda line: (line.separator == " ", line.number)).names)
    return naming[0]


def _is_data(row: Line, lines: Sequence[Line]) -> bool:
    """Whether an earlier row is as wide and has fewer numbers, as a header has."""

    def numbers(cells: list[str]) -> int:
        return sum(not any(map(str.isalpha, cell)) for cell in cells)

    return any(
        line.separator == row.separator
        and line.number < row.number
        and len(line.names) >= len(row.names)
        and numbers(line.names) < numbers(row.names)
        for line in lines
    )
