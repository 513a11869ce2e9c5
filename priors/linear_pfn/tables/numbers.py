"""Numbers as spreadsheets write them: with either decimal mark, digit groups and unit signs."""

import re

import pandas as pd

from pfnkit.errors import InputError

MISSING = {"", ".", "-", "?", "na", "n/a", "#n/a", "<na>", "nan", "null", "#null!"}
_UNIT = re.compile(r"^(?P<sign>[-+]?)[$€£¥]\s*|\s*[$€£¥%]$")
_GROUPING = {".": ",'\u2019 \u00a0\u202f", ",": ".'\u2019 \u00a0\u202f"}


def _pattern(mark: str) -> re.Pattern[str]:
    whole = rf"(?:\d+|[1-9]\d{{0,2}}(?:[{_GROUPING[mark]}]\d{{3}})+)"
    return re.compile(rf"[-+]?(?:{whole}(?:[{mark}]\d*)?|[{mark}]\d+)(?:[eE][-+]?\d+)?")


_NUMBER = {mark: _pattern(mark) for mark in ".,"}


class NumberColumn:
    """One column of text cells, read under both decimal marks."""

    def __init__(self, name: str, cells: pd.Series) -> None:
        self.name, self.index = name, cells.index
        self.cells = cells[~cells.str.casefold().isin(MISSING)]
        text = self.cells.str.replace("\u2212", "-")
        if text.str.count(_UNIT).gt(0).all():  # mixed with bare numbers, 5% could mean 5 or 0.05
            text = text.str.replace(_UNIT, r"\g<sign>", regex=True)
        self._text = text
        self._fits = {mark: text.str.fullmatch(_NUMBER[mark]).astype(bool) for mark in ".,"}

    def is_numeric(self) -> bool:
        """Whether it is mostly numbers, so that anything else in it is a mistake."""
        return 2 * (self._fits["."] | self._fits[","]).sum() >= len(self.cells)

    def own_mark(self) -> str | None:
        """The decimal mark that more cells need: 0,25 needs a comma, but 1,375 fits either."""
        lead = int(self._fits["."].sum()) - int(self._fits[","].sum())
        return None if lead == 0 else "." if lead > 0 else ","

    def values(self, mark: str | None, fallback: str | None) -> pd.Series:
        """Floats, NaN where missing. `mark` is binding; `fallback` decides if the cells do not."""
        mark = mark or self.own_mark() or fallback
        stray = self.cells[~self._fits[mark or "."]]
        if len(stray):
            raise InputError(
                f"column {self.name!r} holds {stray.iloc[0]!r} on line {stray.index[0]}, which is "
                "not a number like the rest; correct it, or empty the cell to mark it as missing"
            )
        if mark is None and len(unclear := self.cells[self._text.str.count("[.,]") > 0]):
            raise InputError(
                f"column {self.name!r} holds {unclear.iloc[0]!r} on line {unclear.index[0]}, which "
                "could be a decimal or thousands; give the decimal mark with --decimal"
            )
        plain = self._text.str.replace(f"[{_GROUPING[mark or '.']}]", "", regex=True)
        return plain.str.replace(",", ".").astype(float).reindex(self.index)


def usual_mark(columns: list[NumberColumn], separator: str) -> str | None:
    """The decimal mark of a whole file, or None if its cells and its separator leave it open."""
    marks = {column.own_mark() for column in columns} - {None}
    if marks:
        return marks.pop() if len(marks) == 1 else None
    has_commas = any(column.cells.str.contains(",", regex=False).any() for column in columns)
    return None if has_commas or separator == ";" else "."
