"""Where the names and the data stand in a text file or a sheet, once its header is found."""

import re
from collections import Counter, deque
from collections.abc import Iterable, Iterator, Sequence
from itertools import dropwhile, islice
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from linear_pfn.data.files.header import JOINT
from linear_pfn.data.tables.columns import as_label
from linear_pfn.data.tables.missing import is_missing
from linear_pfn.data.tables.numbers import are_numbers
from linear_pfn.model.names import listing
from linear_pfn.model.notes import Note
from pfnkit.errors import require

Row: TypeAlias = tuple[int, list[Any]]  # its number, and its cells, of which some hold something
_MOST_CAPTIONS, _MOST_REMARKS, _JUDGED_ROWS, _JUDGED_COLUMNS = 3, 50, 20, 200
_REMARK = re.compile(r"[#*©†]+(\s|$)|[^\W\d][\w ]*:(\s|$)")  # as "Source: ..." starts
_DIGITS = re.compile(r"\W*\d[\W\deE]*")


class Layout:
    def __init__(self, head: Sequence[Row], header: int, has_merges: bool = False) -> None:
        """From the first rows, and the number of the one that is the header."""
        rows = {number: [*map(as_label, cells)] for number, cells in head}
        self.names, above = rows[header], rows.get(header - 1, [])
        below = [number for number, _ in uncommented([row for row in head if row[0] > header])]
        require(below, "the table has a header but no rows")
        cells = _grid([rows[number] for number in below[:_JUDGED_ROWS]])
        is_number = are_numbers(pd.Series(cells.ravel())).reshape(cells.shape)
        captions = below[: _count_captions(self.names, cells, is_number)]
        self._last_header = max([header, *captions])
        self._has_numbers = is_number[len(captions) :].any(axis=1).mean() > 0.5
        self._is_numeric = is_number[len(captions) :].mean(axis=0) > 0.5  # by column
        self.notes = list[Note]()

        if captions and _names_groups(self.names, rows[captions[0]]):
            self.names = _two_row_names(self.names, rows[captions[0]], has_merges, by_lower=False)
            self._note(f"The names stand in rows {header} and {captions.pop(0)}.")
        elif sum(map(bool, above)) > 1 and _needs_upper_row(above, self.names, has_merges):
            self.names = _two_row_names(above, self.names, is_short=True, by_lower=True)
            self._note(f"The names stand in rows {header - 1} and {header}.")
        if captions:
            self._note(f"Skipped {_span(captions)}: text about the columns, under their names.")

    def body(self, rows: Iterable[Row]) -> Iterator[Row]:
        """Of all rows, the data."""
        skipped, doubtful, count = [], [], 0
        for number, cells in self._above_remarks(rows):
            if _has_hash(cells):
                if self._is_comment(cells):
                    skipped.append(number)
                    continue
                doubtful.append(number)
            count += 1
            yield number, cells
        if skipped:
            self._note(f"Skipped the comments that start with #, in rows {listing(skipped)}.")
        if 0 < len(doubtful) < count:  # or else it is how the first column is written
            text = (
                f"{len(doubtful)} rows start with #, but are used as data: {listing(doubtful)}. If "
                "they are commented out, delete them."
            )
            self._add(Note.warning("doubtful_rows", text))

    def _is_comment(self, cells: list[Any]) -> bool:
        """Whether a row that starts with # cannot be a case."""
        has_digits = any(_DIGITS.fullmatch(as_label(cell)) for cell in cells[1:])
        is_ragged = len(cells) < sum(map(bool, self.names)) or any(cells[len(self.names) :])
        return bool(is_ragged or self._is_numeric[0] or (self._has_numbers and not has_digits))

    def _above_remarks(self, rows: Iterable[Row]) -> Iterator[Row]:
        rows = dropwhile(lambda row: row[0] <= self._last_header, rows)
        last = deque(islice(rows, _MOST_REMARKS))
        for row in rows:
            last.append(row)
            yield last.popleft()
        remarks = deque[Row]()
        while len(last) > 1 and self._may_be_remark(last[-1][1]):
            remarks.appendleft(last.pop())
        while remarks and not self._opens_remarks(remarks[0], after=last[-1][0]):
            last.append(remarks.popleft())
        if remarks:
            self._note(
                f"Skipped {_span([number for number, _ in remarks])}: remarks under the table."
            )
        yield from last

    def _may_be_remark(self, cells: list[Any]) -> bool:
        filled, width = [text for text in map(as_label, cells) if text], sum(map(bool, self.names))
        if self._is_stray(cells):
            return True
        if _REMARK.match(filled[0]):
            return len(filled) != width
        is_short = len(filled) <= 2 and len(filled) < width
        return bool(is_short and self._has_numbers and not are_numbers(pd.Series(filled)).any())

    def _opens_remarks(self, row: Row, after: int) -> bool:
        """Otherwise it is a case that lacks all its numbers."""
        number, first = row[0], next(filter(None, map(as_label, row[1])))
        is_lone = len(row[1]) == 1 or (self._is_numeric[0] and not is_missing(as_label(row[1][0])))
        return bool(number > after + 1 or is_lone or _REMARK.match(first) or first.count(" ") > 1)

    def _is_stray(self, cells: list[Any]) -> bool:
        return not any(name and as_label(c) for name, c in zip(self.names, cells, strict=False))

    def _note(self, text: str) -> None:
        self._add(Note.routine("layout", text))

    def _add(self, note: Note) -> None:
        if note not in self.notes:  # as the rows may be read again
            self.notes.append(note)


def uncommented(rows: list[Row]) -> list[Row]:
    """For a first look. If all start with #, none is a comment."""
    return [row for row in rows if not _has_hash(row[1])] or rows


def _has_hash(cells: list[Any]) -> bool:
    """At the start, and not as part of a spreadsheet's error."""
    first = cells[0]
    return type(first) is str and first.startswith("#") and not is_missing(first.strip())


def _grid(rows: Sequence[list[str]]) -> np.ndarray:
    width = min(max(map(len, rows)), _JUDGED_COLUMNS)
    return np.array([_padded(row, width) for row in rows], dtype=object)


def _padded(row: list[str], width: int) -> list[str]:
    return (row + [""] * width)[:width]


def _count_captions(names: list[str], cells: np.ndarray, is_number: np.ndarray) -> int:
    """The first rows (rows, columns) that hold words where later ones hold numbers."""
    is_text = ~is_number & ~np.vectorize(is_missing)(cells)
    count = 0
    for i in range(min(_MOST_CAPTIONS, len(cells) - 1)):
        has_numbers = is_number[i + 1 :].sum(axis=0) > is_text[i + 2 :].sum(axis=0)
        words = sum(any(map(str.isalpha, cell)) for cell in cells[i, is_text[i] & has_numbers])
        are_names = i == 0 and has_numbers.any() and _names_groups(names, [*cells[0]])
        is_qualtrics = any(cell.startswith('{"ImportId"') for cell in cells[i])
        if is_qualtrics:
            return i + 1
        if count == i and not is_number[i].any() and (words > 1 or are_names):
            count += 1
    return count


def _names_groups(upper: list[str], lower: list[str]) -> bool:
    """Whether the lower row has names in the gaps between the upper's."""
    pairs = zip(_padded(upper, len(lower)), lower, strict=True)
    return any(below and not above for above, below in dropwhile(lambda two: not two[0], pairs))


def _needs_upper_row(upper: list[str], lower: list[str], has_merges: bool) -> bool:
    """A title split at its commas is no row of names, so the upper row must have groups."""
    names = [*filter(None, lower)]
    lacks = any(above and not below for above, below in zip(upper, lower, strict=False))
    is_row_of_names = has_merges or (len(upper) >= len(lower) and _names_groups(upper, lower))
    return len({*names}) < len(names) or (lacks and is_row_of_names)


def _two_row_names(upper: list[str], lower: list[str], is_short: bool, by_lower: bool) -> list[str]:
    """A column in a group gets both names or, if `is_short` and that suffices, the lower one."""
    width, counts, names = max(len(upper), len(lower)), Counter(lower), []
    upper, lower = _padded(upper, width + 1), _padded(lower, width + 1)
    group = ""
    for j in range(width):
        group = upper[j] or group
        is_grouped = not upper[j] or (lower[j + 1] and not upper[j + 1])
        if not lower[j] or not (is_grouped or by_lower):
            names.append(upper[j])
        elif group in ("", lower[j]) or (is_short and counts[lower[j]] == 1):
            names.append(lower[j])
        else:
            names.append(group + JOINT + lower[j])
    return names


def _span(numbers: Sequence[int]) -> str:
    return f"row {numbers[0]}" if len(numbers) == 1 else f"rows {numbers[0]} to {numbers[-1]}"
