"""Whether a column with text in it holds numbers, and which."""

from collections.abc import Collection
from contextlib import suppress
from decimal import Decimal
from numbers import Real

import numpy as np
import pandas as pd

from linear_pfn.data.tables import spellings
from linear_pfn.data.tables.missing import TEXT, are_missing
from linear_pfn.model.types import Floats, Mask
from pfnkit.errors import InputError

_SAMPLE = 1000
_STRAYS = 0.1  # the share of other text that a column of numbers and limits may have


class NumberColumn:
    """A column read under both decimal marks."""

    def __init__(self, column: pd.Series) -> None:
        self.name, self._index = column.name, column.index
        self._ready, column = _ready_numbers(column.reset_index(drop=True))
        cells = column.astype(TEXT).str.strip()
        is_gap = are_missing(cells)
        self.cells = cells[~is_gap] if is_gap.any() else cells  # indexed by position

        self._plain = _plain_numbers(self.cells)
        text = self.cells if self._plain is None else self.cells.head(_SAMPLE)
        fits = _fits(text)
        self._dressed = text[~(fits["."] | fits[","])]
        if len(self._dressed):
            are_codes = self._ready.empty and text.str.fullmatch(r"\(\d+\)").all()
            fits = _fits(text := spellings.undressed(text, brackets=not are_codes))
        self._text, self._fits = text, fits
        self._others = self.cells.head(len(text))[~(fits["."] | fits[","])]

    def is_numbers(self, least_share: float = 0.5) -> bool:
        """By the cells that are not missing. Values under a detection limit count at any share."""
        count, others = len(self._ready) + len(self.cells), self._others
        if len(others) <= (1 - least_share) * count:
            return True
        is_under = _match(others, spellings.UNDER_LIMIT)
        is_limit = is_under | _match(others, spellings.OVER_LIMIT)
        has_values = len(others) < count or (is_under.all() and others.nunique() > 1)
        return bool(
            least_share < 1 and has_values and (~is_limit).sum() <= _STRAYS * is_limit.sum()
        )

    def own_mark(self) -> str | None:
        """The decimal mark that more cells need: 0,25 needs a comma, but 1,375 fits either."""
        lead = int(self._fits["."].sum()) - int(self._fits[","].sum())
        return None if lead == 0 else "." if lead > 0 else ","

    def has(self, marks: str) -> bool:
        return bool(self._text.str.contains(f"[{marks}]").any())

    def values(self, mark: str | None, fallback: str | None = None) -> pd.Series:
        """Floats, NaN where missing. `mark` is binding; `fallback` decides if the cells do not."""
        mark = mark or self.own_mark() or fallback
        self._refuse_text(self._text[~self._fits[mark or "."]])
        if mark is None:
            reason = "could be a decimal or thousands; give the decimal mark (--decimal)"
            self._refuse(self._text[self._text.str.contains("[.,]")], reason)
        if (parsed := self._plain) is None:
            plain = self._text.str.replace(f"[{spellings.GROUPING[mark or '.']}]", "", regex=True)
            parsed = _floats(plain.str.replace(",", "."))
        values = parsed
        if len(parsed) < len(self._index):
            values = np.full(len(self._index), np.nan)
            values[self._ready.index], values[self.cells.index] = self._ready, parsed
        if len(self._dressed):
            self._refuse_mixed_units(values)
        return pd.Series(values, self._index, name=self.name, copy=False)

    def _refuse_text(self, bad: pd.Series) -> None:
        if bad.empty:
            return
        self._refuse(
            bad[_match(bad, spellings.UNDER_LIMIT)],
            "is a value under a detection limit. Such values are not missing, and the model "
            "cannot take them: put a number in their place, such as half the limit, or drop the "
            "column",
        )
        self._refuse(
            bad[_match(bad, spellings.OVER_LIMIT)],
            "is a value over an upper limit; put a number in its place or, if the values are "
            "classes, declare the column categorical",
        )
        advice = "declare it missing (--na-values), or declare the column categorical"
        if bad.index[0] == 0:
            advice = "or delete the row if it is a second header"
        self._refuse(bad, f"is not a number like the rest; correct it, {advice}")

    def _refuse_mixed_units(self, values: Floats) -> None:
        units = self._dressed.str.extract(spellings.UNIT, expand=False).dropna().str.rstrip(".")
        if units.empty:
            return
        usual = units.mode().iloc[0]
        self._refuse(units[units != usual], f"is not in {usual} like the rest; use one unit")
        sizes = np.abs(np.delete(values, units.index))
        if usual == "%" and ((sizes > 0) & (sizes <= 1)).any():
            reason = "stands among bare numbers that may be shares or percentages; write all alike"
            self._refuse(units, reason)

    def _refuse(self, bad: pd.Series, reason: str) -> None:
        for position in bad.index[:1]:
            cell, row = self.cells[position], self._index[position]
            raise InputError(f"column {self.name!r} holds {cell!r} in row {row}, which {reason}")


def usual_mark(own_marks: Collection[str | None], has_commas: bool, separator: str) -> str | None:
    """The decimal mark of a whole table, or None if its cells and its separator leave it open."""
    if marks := {*own_marks} - {None}:
        return marks.pop() if len(marks) == 1 else None
    # A comma as the separator tells of a locale with decimal points. Tabs tell nothing.
    return None if has_commas or separator in (";", "\t") else "."


def are_numbers(cells: pd.Series) -> Mask:
    """Cell by cell, for a first look at a table."""
    text = cells.astype(TEXT).str.strip()
    is_other = ~_match(text, spellings.ANY_NUMBER)
    text[is_other] = spellings.undressed(text[is_other], brackets=True)
    return _match(text, spellings.ANY_NUMBER)


def _fits(cells: pd.Series) -> dict[str, Mask]:
    """Which are numbers under each decimal mark."""
    return {mark: _match(cells, pattern) for mark, pattern in spellings.NUMBER.items()}


def _match(cells: pd.Series, pattern: str) -> Mask:
    return cells.str.fullmatch(f"(?:{pattern})", na=False).to_numpy(bool)


def _ready_numbers(column: pd.Series) -> tuple[pd.Series, pd.Series]:
    """A workbook's column may mix numbers with text. Gives each part."""
    if column.dtype != object:
        return pd.Series(index=np.arange(0), dtype=float), column
    is_number = [isinstance(c, Real | Decimal) and not isinstance(c, bool) for c in column]
    return column[is_number].astype(float).dropna(), column[~np.array(is_number, bool)]


def _plain_numbers(cells: pd.Series) -> Floats | None:
    """A shortcut for a long column whose first cells already need a decimal point."""
    if len(cells) > _SAMPLE and not _match(cells.head(_SAMPLE), spellings.NUMBER[","]).all():
        with suppress(ValueError):
            return _floats(cells)
    return None


def _floats(cells: pd.Series) -> Floats:
    return cells.astype("float64[pyarrow]").to_numpy(float, na_value=np.nan)
