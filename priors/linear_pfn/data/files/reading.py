"""A data file's chosen columns, with its spelling of numbers and its value labels resolved."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from linear_pfn.data.files.formats import open_source
from linear_pfn.data.files.labels import is_fully_labelled, labelled, refusal_cautions
from linear_pfn.data.files.source import Source
from linear_pfn.data.files.totals import refuse_computed
from linear_pfn.data.tables.account import Use
from linear_pfn.data.tables.coding import Coding
from linear_pfn.data.tables.columns import IDENTIFIER, UNNAMED, as_label
from linear_pfn.data.tables.numbers import NumberColumn, usual_mark
from linear_pfn.data.tables.prepare import MAX_COLUMNS, Choices, require_width
from linear_pfn.model.names import find_name, folded
from linear_pfn.model.notes import Note
from pfnkit.errors import require


class Contents(NamedTuple):
    predictors: pd.DataFrame  # indexed by row number
    outcome: pd.Series
    unread: list[Use]  # the other columns, and why
    notes: list[Note]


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
        self, target: str, choices: Choices, dropped: Collection[str], numeric: Sequence[str]
    ) -> Contents:
        """All names but those in `numeric` are exact."""
        source, named = self.source, {target, *choices.asked, *choices.factors}
        unread = {name: reason for name, reason in source.unsuited.items() if name not in named}
        notes = [
            Note.routine("left_out", f"Left out as {why}: {n!r}.")
            for n, why in unread.items()
            if n not in dropped
        ]
        if choices.predictors is not None:
            unread, notes = {name: "not chosen" for name in self.names if name not in named}, []
        unread |= {name: "dropped" for name in self.names if name in dropped and name != target}
        names = [name for name in self.names if name not in unread and name != target]
        require_width(sum(not UNNAMED.fullmatch(name) for name in names), MAX_COLUMNS)
        require(names, f"the table has no column beside {target!r} to use as a predictor")

        as_numbers = {*source.scales, *(find_name(name, self.names) for name in numeric)}
        frame = self._read([target, *names], as_is=choices.factors)
        refuse_computed(frame)
        for name in (name for name in frame if name in source.value_labels):
            column, labels = frame[name], source.value_labels[name]
            is_factor = name not in as_numbers and is_fully_labelled(column, labels)
            if name in choices.factors or (is_factor and name != target):
                frame[name] = labelled(column, labels)
            elif is_factor and column.nunique() > 2:
                text = f"The outcome's codes have labels, but count as numbers: {name!r}."
                notes.append(Note.warning("labelled_outcome", text))
            notes += refusal_cautions(column, labels)
        blank = [name for name in names if UNNAMED.fullmatch(name) and frame[name].isna().all()]
        outcome, uses = frame.pop(target), [Use(n, "left out", why) for n, why in unread.items()]
        return Contents(frame.drop(columns=blank), outcome, uses, notes)

    def level(self, column: str, typed: str) -> str:
        """A level that a user typed, by its label or by its code."""
        if folded(column) not in map(
            folded, self.names
        ):  # a formula made it, or the fit will refuse
            return typed
        labels = self.source.value_labels.get(find_name(column, self.names), {})
        is_label = folded(typed) in map(folded, labels.values())
        return typed if is_label else str(labelled(pd.Series([typed]), labels).iloc[0])

    def new_rows(
        self, codings: Sequence[Coding], fitted: "DataFile"
    ) -> tuple[pd.DataFrame, pd.DataFrame]:
        """A fit's columns under the fit's names, and any identifiers as text."""
        own = {find_name(coding.column, self.names): coding for coding in codings}
        ids = [name for name in self.names if IDENTIFIER.fullmatch(name) and name not in own]
        factors = [name for name, coding in own.items() if coding.levels]
        frame = self._read([*own, *ids], as_is=[*factors, *ids])
        for name in factors:  # codes without labels mean what they meant in the fitted file
            labels = self.source.value_labels.get(name)
            labels = labels or fitted.source.value_labels.get(own[name].column, {})
            known = set(map(folded, own[name].levels))
            if known & set(map(folded, labels.values())):
                frame[name] = labelled(frame[name], labels)
        rows = frame[list(own)].set_axis([c.column for c in own.values()], axis=1)
        return rows, frame[ids].map(as_label, na_action="ignore")

    def _read(self, names: Sequence[str], as_is: Collection[str]) -> pd.DataFrame:
        """Text that is mostly numbers becomes numbers, under the whole file's decimal mark."""
        position = {name: j for j, name in enumerate(self.names)}
        for name in names if len(position) < len(self.names) else []:
            find_name(name, self.names)  # refuses a name that two columns share
        frame = self.source.read([position[name] for name in names])
        frame.columns = names
        has_text = [name for name in names if frame[name].dtype.kind == "O" and name not in as_is]
        columns = [NumberColumn(frame[n]) for n in has_text if _is_text(frame[n])]
        columns = [column for column in columns if column.share_of_numbers() >= 0.5]
        fallback = usual_mark(columns, self.source.separator)
        for column in columns:
            frame[column.name] = column.values(self.decimal, fallback)
        return frame


def _is_text(column: pd.Series) -> bool:
    return pd.api.types.infer_dtype(column) not in ("categorical", "bytes")
