"""A data file's chosen columns, with its spelling of numbers and its value labels resolved."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from linear_pfn.files.formats import open_source
from linear_pfn.files.source import Source
from linear_pfn.tables.coding import Coding
from linear_pfn.tables.columns import IDENTIFIER, UNNAMED, as_levels
from linear_pfn.tables.names import find_name, folded
from linear_pfn.tables.numbers import NumberColumn, usual_mark
from linear_pfn.tables.prepare import MAX_COLUMNS, require_width
from pfnkit.errors import require


class Table(NamedTuple):
    predictors: pd.DataFrame  # indexed by row number
    outcome: pd.Series
    unread: dict[str, str]  # the other columns, and why


@dataclass(frozen=True)
class DataFile:
    source: Source
    decimal: str | None

    @classmethod
    def open(cls, path: Path, key: str, sheet: str | None, decimal: str | None) -> "DataFile":
        return cls(open_source(path, key, sheet), decimal)

    @property
    def names(self) -> list[str]:
        return [name or f"Unnamed: {j}" for j, name in enumerate(self.source.header)]

    def table(
        self,
        target: str,
        only: Collection[str] | None,
        dropped: Collection[str],
        factors: Collection[str],
        numeric: Sequence[str],
    ) -> Table:
        """All names but those in `numeric` are exact."""
        unread = {
            name: "dropped" if name in dropped else "not chosen"
            for name in self.names
            if name != target and (name in dropped or (only is not None and name not in only))
        }
        names = [name for name in self.names if name not in unread and name != target]
        require_width(sum(not UNNAMED.fullmatch(name) for name in names), MAX_COLUMNS)
        require(names, f"the table has no column beside {target!r} to use as a predictor")

        unlabelled = {target, *(find_name(name, self.names) for name in numeric)}
        frame = self._read([target, *names], as_is=factors)
        for name in (name for name in frame if name not in unlabelled):
            frame[name] = _labelled(frame[name], self.source.value_labels.get(name, {}))
        blank = [name for name in names if UNNAMED.fullmatch(name) and frame[name].isna().all()]
        outcome = frame.pop(target)
        return Table(frame.drop(columns=blank), outcome, unread)

    def new_rows(self, codings: Sequence[Coding]) -> tuple[pd.DataFrame, pd.DataFrame]:
        """A fit's columns under the fit's names, and any identifiers as they stand."""
        own = {find_name(coding.column, self.names): coding for coding in codings}
        labels = [name for name in self.names if IDENTIFIER.fullmatch(name) and name not in own]
        factors = [name for name, coding in own.items() if coding.levels]
        frame = self._read([*own, *labels], as_is=[*factors, *labels])
        for name in factors:
            known = set(map(folded, own[name].levels))
            labelled = self.source.value_labels.get(name, {})
            if known & set(map(folded, labelled.values())):
                frame[name] = frame[name].astype(object).replace(labelled)
        return frame[list(own)].set_axis([c.column for c in own.values()], axis=1), frame[labels]

    def _read(self, names: Sequence[str], as_is: Collection[str]) -> pd.DataFrame:
        """Text that is mostly numbers becomes numbers, under the whole file's decimal mark."""
        position = {name: j for j, name in enumerate(self.names)}
        for name in names if len(position) < len(self.names) else []:
            find_name(name, self.names)  # refuses a name that two columns share
        frame = self.source.read([position[name] for name in names])
        frame.columns = names
        has_text = [name for name in names if frame[name].dtype.kind == "O" and name not in as_is]
        columns = [NumberColumn(frame[n]) for n in has_text if frame[n].dtype != "category"]
        columns = [column for column in columns if column.share_of_numbers() >= 0.5]
        fallback = usual_mark(columns, self.source.separator)
        for column in columns:
            frame[column.name] = column.values(self.decimal, fallback)
        return frame


def _labelled(column: pd.Series, labels: Mapping[float, str]) -> pd.Series:
    """A factor if every value has a label of its own, unlike a scale labelled at its ends."""
    if not labels or not column.dropna().isin(list(labels)).all():
        return column
    levels = as_levels(column.map(labels))
    return levels if levels.nunique() == column.nunique() else column
