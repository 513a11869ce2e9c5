"""A data file's chosen columns, with its spelling of numbers and its value labels resolved."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from linear_pfn.data.files.conversion import convert_numbers
from linear_pfn.data.files.declared import Gaps
from linear_pfn.data.files.labels import in_order_of_codes, is_fully_labelled, label_notes, labelled
from linear_pfn.data.files.source import UNDECODED, Source
from linear_pfn.data.files.totals import refuse_computed
from linear_pfn.data.tables.account import Use
from linear_pfn.data.tables.coding import Coding
from linear_pfn.data.tables.column_names import may_describe_rows
from linear_pfn.data.tables.columns import (
    DATE,
    IDENTIFIER,
    MAX_LEVELS,
    UNNAMED,
    as_label,
    distinct_labels,
)
from linear_pfn.data.tables.missing import TEXT, is_word
from linear_pfn.data.tables.prepare import MAX_COLUMNS, Choices, require_width, usable_columns
from linear_pfn.model.names import find_name, folded
from linear_pfn.model.notes import Note
from pfnkit.errors import InputError, require

_GLANCED_ROWS = 100


class Contents(NamedTuple):
    predictors: pd.DataFrame  # indexed by row number
    outcome: pd.Series
    unread: list[Use]  # the other columns, and why
    notes: list[Note]


@dataclass(frozen=True)
class DataFile:
    source: Source
    decimal: str | None = None
    gaps: Gaps = Gaps()

    @property
    def names(self) -> list[str]:
        return [name or f"Unnamed: {j}" for j, name in enumerate(self.source.header)]

    def table(
        self, target: str, choices: Choices, dropped: Collection[str], numeric: Sequence[str]
    ) -> Contents:
        """All names but those in `numeric` are exact."""
        source, named = self.source, {target, *choices.asked, *choices.factors}
        unread = {name: reason for name, reason in source.unsuited.items() if name not in named}
        notes = [_left_out(name, why) for name, why in unread.items() if name not in dropped]
        if choices.predictors is not None:
            unread, notes = {name: "not chosen" for name in self.names if name not in named}, []
        unread |= {name: "dropped" for name in self.names if name in dropped and name != target}
        spare = self._spare_columns(unread)
        names = [name for name in self.names if name not in unread and name != target]
        require_width(sum(not UNNAMED.fullmatch(name) for name in names), MAX_COLUMNS)
        require(names, f"the table has no column beside {target!r} to use as a predictor")
        self._refuse_wide([name for name in names if name not in named], choices)
        frame, read_notes = self._read([target, *names], as_is=choices.factors)

        refuse_computed(frame)
        as_numbers = {*source.scales, *(find_name(name, self.names) for name in numeric)}
        notes += read_notes + self._apply_labels(frame, target, choices.factors, as_numbers)
        for name in (name for name in frame if source.marks_gaps or name in self.gaps.kept):
            frame[name] = _keeping_words(frame[name])
        for name in {*source.coded} & {*names} - {*choices.factors, *numeric}:
            if frame[name].nunique() <= MAX_LEVELS:  # numbers still, but with a hint
                frame[name] = frame[name].astype("category")
        blank = [name for name in names if UNNAMED.fullmatch(name) and frame[name].isna().all()]
        notes = [note for note in notes if note not in (_left_out(name, DATE) for name in spare)]
        uses = [Use(name, "left out", why) for name, why in unread.items() if name not in spare]
        frame, outcome = frame.drop(columns=blank).assign(**spare), frame[target]
        return Contents(frame.drop(columns=target), outcome, uses, [*source.notes, *notes])

    def level(self, column: str, typed: str) -> str:
        """A level that a user typed, by its label or by its code."""
        if folded(column) not in map(folded, self.names):
            return typed  # a formula made the column, or the fit will refuse it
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
        frame, _ = self._read([*own, *ids], as_is=[*factors, *ids])
        for name in factors:  # codes without labels mean what they meant in the fitted file
            labels = self.source.value_labels.get(name)
            labels = labels or fitted.source.value_labels.get(own[name].column, {})
            known = set(map(folded, own[name].levels))
            if known & set(map(folded, labels.values())):
                frame[name] = labelled(frame[name], labels)
        rows = frame[list(own)].set_axis([c.column for c in own.values()], axis=1)
        return rows, frame[ids].map(as_label, na_action="ignore")

    def _spare_columns(self, unread: Mapping[str, str]) -> dict[str, pd.Series]:
        """No predictors, but they may show that the rows are clustered or in order of time."""
        spare = {}
        for name, why in unread.items():
            is_date = self.source.unsuited.get(name) == DATE and why != "dropped"
            if is_date or (why == "not chosen" and may_describe_rows(name)):
                with suppress(InputError):  # since nobody asked for it
                    column = self.source.read(self._positions([name])).iloc[:, 0]
                    spare[name] = (
                        pd.to_timedelta(column.rank(method="dense"), "s") if is_date else column
                    )
        return spare

    def _refuse_wide(self, names: Sequence[str], choices: Choices) -> None:
        """If the first rows alone show too many columns of numbers."""
        if len(names) > choices.most_predictors:
            head = self.source.read(self._positions(names), _GLANCED_ROWS)
            cells = pd.Series(head.to_numpy(object).ravel()).astype(TEXT).str.replace(",", ".")
            numbers = pd.to_numeric(cells, errors="coerce").to_numpy(float, na_value=np.nan)
            frame = pd.DataFrame(numbers.reshape(head.shape), columns=names)
            usable_columns(frame, choices._replace(predictors=None, asked=(), factors={}))

    def _positions(self, names: Sequence[str]) -> list[int]:
        every = self.names
        position = {name: j for j, name in enumerate(every)}
        for name in names if len(position) < len(every) else []:
            find_name(name, every)  # refuses a name that two columns share
        return [position[name] for name in names]

    def _read(
        self, names: Sequence[str], as_is: Collection[str]
    ) -> tuple[pd.DataFrame, list[Note]]:
        """With declared gaps emptied, and text that is mostly numbers as numbers."""
        frame, notes = self.source.read(self._positions(names)), []
        frame.columns = names
        for name in names if self.gaps.values else ():
            given, labels = frame[name], self.source.value_labels.get(name, {})
            frame[name] = self.gaps.emptied(given, labels)
            if count := given.count() - frame[name].count():
                text = f"In {name!r}, {count} values are missing as declared."
                notes.append(Note.routine("gap_marks", text))
        texts = [name for name in names if name not in as_is]
        return frame, notes + convert_numbers(frame, texts, self.decimal, self.source.separator)

    def _apply_labels(
        self, frame: pd.DataFrame, target: str, factors: Collection[str], numeric: Collection[str]
    ) -> list[Note]:
        """In place."""
        notes = []
        for name in (name for name in frame if name in self.source.value_labels):
            column, labels = frame[name], self.source.value_labels[name]
            has_levels = name not in numeric and is_fully_labelled(column, labels)
            is_factor = name in factors or (has_levels and name != target)
            if is_factor:
                frame[name] = in_order_of_codes(column, labelled(column, labels))
            elif has_levels and column.nunique() > 2:
                text = f"The outcome's codes have labels, but count as numbers: {name!r}."
                notes.append(Note.warning("labelled_outcome", text))
            notes += label_notes(column, labels, is_factor)
        return notes


def _left_out(name: str, why: str) -> Note:
    text = f"Left out as {why}: {name!r}."
    return Note.warning("encoding", text) if why == UNDECODED else Note.routine("left_out", text)


def _keeping_words(column: pd.Series) -> pd.Series:
    """As a category if it is text with a word such as NA, which is then a level."""
    if column.dtype.kind not in "OU" or column.dtype == "category":
        return column
    if not any(map(is_word, distinct_labels(column)[1])):
        return column
    return column.astype(TEXT).astype("category")
