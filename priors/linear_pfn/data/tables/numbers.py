"""Numbers as spreadsheets write them: with either decimal mark, digit groups and unit signs."""

from collections.abc import Sequence
from contextlib import suppress
from decimal import Decimal
from numbers import Real

import numpy as np
import pandas as pd

from pfnkit.errors import InputError

MISSING = ["", ".", "-", "?", "na", "n/a", "#n/a", "<na>", "nan", "null", "#null!"]
MISSING += [f".{letter}" for letter in "abcdefghijklmnopqrstuvwxyz"]  # Stata's
TEXT = "string[pyarrow]"
_SAMPLE = 1000
_UNIT = r"^([-+]?)[$€£¥]\s*|\s*[$€£¥%]$"
_GROUPING = {".": ",'\u2019 \u00a0\u202f", ",": ".'\u2019 \u00a0\u202f"}
_NUMBER = {
    mark: rf"[-+]?((\d+|[1-9]\d{{0,2}}([{group}]\d{{3}})+)([{mark}]\d*)?|[{mark}]\d+)"
    r"([eE][-+]?\d+)?"
    for mark, group in _GROUPING.items()
}


class NumberColumn:
    """A column with text in it, read under both decimal marks. Its index must be unique."""

    def __init__(self, column: pd.Series) -> None:
        self.name, self._index, given = column.name, column.index, column.dropna()
        is_number = np.zeros(len(given), dtype=bool)
        if given.dtype == object:
            is_number[:] = [
                isinstance(c, Real | Decimal) and not isinstance(c, bool) for c in given
            ]
        self._ready = given[is_number].astype(float)
        cells = given[~is_number].astype(TEXT).str.strip()
        self.cells = cells[~cells.str.lower().isin(MISSING)]

        self._plain = _plain_numbers(self.cells)
        text = self.cells if self._plain is None else self.cells.head(_SAMPLE)
        text = text.str.replace("\u2212", "-")
        if text.str.count(_UNIT).gt(0).all():  # among bare numbers, 5% could mean 5 or 0.05
            text = text.str.replace(_UNIT, r"\1", regex=True)
        self._text = text
        self._fits = {mark: text.str.fullmatch(_NUMBER[mark]).astype(bool) for mark in ".,"}

    def share_of_numbers(self) -> float:
        """Of the cells that are not missing."""
        others = (~(self._fits["."] | self._fits[","])).sum()
        return 1 - others / max(len(self._ready) + len(self.cells), 1)

    def own_mark(self) -> str | None:
        """The decimal mark that more cells need: 0,25 needs a comma, but 1,375 fits either."""
        lead = int(self._fits["."].sum()) - int(self._fits[","].sum())
        return None if lead == 0 else "." if lead > 0 else ","

    def values(self, mark: str | None, fallback: str | None) -> pd.Series:
        """Floats, NaN where missing. `mark` is binding; `fallback` decides if the cells do not."""
        mark = mark or self.own_mark() or fallback
        bad = ~self._fits[mark or "."]
        advice = "empty the cell to mark it as missing, or declare the column categorical"
        if bad.any() and bad.idxmax() == self._index[0]:
            advice = "or delete the row if it is a second header"
        self._refuse(bad, f"is not a number like the rest; correct it, {advice}")
        if mark is None:
            self._refuse(
                self._text.str.count("[.,]") > 0,
                "could be a decimal or thousands; give the decimal mark (--decimal)",
            )
        if (parsed := self._plain) is None:
            plain = self._text.str.replace(f"[{_GROUPING[mark or '.']}]", "", regex=True)
            parsed = plain.str.replace(",", ".").astype("float64[pyarrow]").astype(float)
        return pd.concat([self._ready, parsed]).reindex(self._index).rename(self.name)

    def _refuse(self, bad: pd.Series, reason: str) -> None:
        if bad.any():
            row = bad.idxmax()
            cell = self.cells[row]
            raise InputError(f"column {self.name!r} holds {cell!r} in row {row}, which {reason}")


def _plain_numbers(cells: pd.Series) -> pd.Series | None:
    """A shortcut for a long column whose first cells already need a decimal point."""
    if len(cells) > _SAMPLE and not cells.head(_SAMPLE).str.fullmatch(_NUMBER[","]).all():
        with suppress(ValueError):
            return cells.astype("float64[pyarrow]").astype(float)
    return None


def usual_mark(columns: Sequence[NumberColumn], separator: str = ",") -> str | None:
    """The decimal mark of a whole table, or None if its cells and its separator leave it open."""
    marks = {column.own_mark() for column in columns} - {None}
    if marks:
        return marks.pop() if len(marks) == 1 else None
    has_commas = any(column.cells.str.contains(",", regex=False).any() for column in columns)
    # A comma as the separator tells of a locale with decimal points. Tabs tell nothing.
    return None if has_commas or separator in (";", "\t") else "."
