"""Which row of a text file or a sheet is the header."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from linear_pfn.model.names import find_name, folded
from pfnkit.errors import require

HEADER_SEARCH_ROWS = 50
JOINT = " - "  # between the parts of a name that stands in two rows
_NUMBER = re.compile(r"[-+]?[.,]?\d[\d.,]*([deDE][-+]?\d+)?")
_NUMBERS = re.compile(rf"{_NUMBER.pattern} +(?!\d{{3}}\b){_NUMBER.pattern}( .*)?")  # unlike 1 250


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
    if single := [n for n in lines if len(n.names) == 1 and _holds(n, key)]:
        return single[0]
    require(lines, "found no table: it needs an outcome and at least one predictor column")
    keys = key, key.rpartition(JOINT)[0]
    naming = [n for own in keys for n in lines if own and _holds(n, own) and not _is_data(n, lines)]
    # Any title splits at blanks and may hold the key, so there the header is what fits the data.
    spaced = [line for line in naming if line.separator == " " and _heads_numbers(line, lines)]
    if spaced and not any(_is_table(line, lines) for line in naming if line.separator != " "):
        return min(spaced, key=lambda line: line.number)
    most = len(lines[0].names)
    if not naming or (naming[0].separator == " " and len(naming[0].names) < most):
        widest = [line for line in lines if len(line.names) >= most - 1]
        find_name(key, min(widest, key=lambda line: (line.separator == " ", line.number)).names)
    require(naming, f"{key!r} stands among the values, not in the header")
    return naming[0]


def _holds(line: Line, key: str) -> bool:
    return folded(key) in map(
        folded, [*line.names, line.names[0].lstrip("# ")] if line.names else []
    )


def _below(line: Line, lines: Sequence[Line]) -> list[list[str]]:
    later = (own for own in lines if own.separator == line.separator and own.number > line.number)
    return [own.names for own in sorted(later) if not own.names[0].startswith("#")]


def _heads_numbers(line: Line, lines: Sequence[Line]) -> bool:
    """Whether the next row has numbers, and as many cells or one more for its name."""
    width, first = len(line.names) - (line.names[0] == "#"), next(iter(_below(line, lines)), [])
    return len(first) - width in (0, 1) and any(map(_NUMBER.fullmatch, first))


def _is_table(line: Line, lines: Sequence[Line]) -> bool:
    """Whether its separator splits the rows below. Tabs do not if spaces part cells as well."""
    rows = _below(line, lines)
    if line.separator != "\t" or not rows:
        return bool(rows)
    at_blanks = {len(" ".join(row).split()) for row in (line.names, *rows)}
    is_ragged = any(len(row) != len(line.names) for row in rows)
    is_joined = any(_NUMBERS.fullmatch(cell) for row in rows for cell in row)
    return len(at_blanks) > 1 or not (is_ragged or is_joined)


def _is_data(row: Line, lines: Sequence[Line]) -> bool:
    """Whether an earlier row is as wide and has fewer numbers, as a header has."""

    def numbers(cells: list[str]) -> int:
        return sum(not any(map(str.isalpha, cell)) for cell in cells if cell != "#")

    return any(
        line.separator == row.separator
        and line.number < row.number
        and len(line.names) >= len(row.names)
        and numbers(line.names) < numbers(row.names)
        for line in lines
    )
