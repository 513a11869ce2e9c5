"""What says how the rows were observed: their weights, groups and exposure."""

from collections.abc import Iterator, Sequence
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from linear_pfn.data.tables.account import Use
from linear_pfn.data.tables.arrays import as_column
from linear_pfn.data.tables.columns import as_numbers, distinct_labels, floats, is_factor
from linear_pfn.data.tables.missing import missing_among
from linear_pfn.model.names import find_name
from linear_pfn.model.notes import Note
from linear_pfn.model.types import Floats, Ints
from pfnkit.errors import InputError, require

_MOST_CASES = 1e12


class Design(NamedTuple):
    """Each is numbers for all rows read, under the user's name for it, with NaN for a gap."""

    weights: pd.Series | None = None
    groups: pd.Series | None = None
    exposure: pd.Series | None = None
    is_survey: bool = False  # or else the weights are frequencies

    @classmethod
    def of(
        cls, frame: pd.DataFrame, weights: Any, groups: Any, exposure: str | None, is_survey: bool
    ) -> "Design":
        """Weights and groups are the name of a column, or a value for each row."""
        if isinstance(weights, Real):
            weights = np.full(len(frame), weights)
        design = cls(
            None if weights is None else _weights(_column(frame, weights, "sample_weight")),
            None if groups is None else _groups(_column(frame, groups, "groups")),
            None if exposure is None else read_exposure(frame[exposure]),
            is_survey,
        )
        names = [column.name for _, column in design.roles()]
        for name in (name for name in names if names.count(name) > 1):
            raise InputError(
                f"{name!r} can be only one of the weights, the groups and the exposure"
            )
        return design

    def roles(self) -> Iterator[tuple[str, pd.Series]]:
        given = ("weight", self.weights), ("cluster", self.groups), ("exposure", self.exposure)
        return ((role, column) for role, column in given if column is not None)

    @property
    def copies(self) -> float:
        """The cases that a row stands for on average, and at least one."""
        if self.weights is None or self.is_survey:
            return 1
        return max(float(self.weights.mean()), 1)

    def uses(self, rows: Ints) -> list[Use]:
        return [
            Use(str(own.name), role, self._describe(role, own.iloc[rows]), int(own.isna().sum()))
            for role, own in self.roles()
        ]

    def on_rows(self, rows: Ints) -> dict[str, Any]:
        """The fields of `Observed`, for rows whose group and exposure are known."""
        fields: dict[str, Any] = {}
        if self.weights is not None:
            weights = _on_rows(self.weights.iloc[rows], self.is_survey)
            fields["survey" if self.is_survey else "counts"] = weights
        if self.groups is not None:
            name, fields["groups"] = self.groups.name, pd.factorize(floats(self.groups)[rows])[0]
            sizes = np.bincount(fields["groups"], fields.get("counts"))
            require(len(sizes) > 1, f"{name!r} puts all rows in one group, so it makes no clusters")
            require(sizes.max() > 1, f"{name!r} differs in every row, so it makes no clusters")
        if self.exposure is not None:
            fields["log_exposure"] = np.log(floats(self.exposure)[rows])
        return fields

    def _describe(self, role: str, column: pd.Series) -> str:
        if role == "cluster":
            return f"{column.nunique()} groups"
        if role == "exposure":
            return "the counts are modelled per unit of it"
        weights = floats(column)
        if not self.is_survey:
            return f"frequencies, which stand for {weights.sum():.15g} cases"
        weights = weights / weights.max()
        worth = weights.sum() ** 2 / (weights @ weights)
        return f"survey weights, which leave the precision of about {worth:.0f} rows"


def namesakes(frame: pd.DataFrame, arguments: Sequence[Any], used: Sequence[str]) -> list[Note]:
    """For weights or groups that took a column's place by their name, but not by their values."""
    names = [
        own.name
        for own in arguments
        if isinstance(own, pd.Series) and own.name in frame and own.name not in used
        if not own.set_axis(frame.index).equals(frame[own.name])
    ]
    text = "Left out as the source of the weights or groups: {!r}. To keep it, rename those."
    return [Note.routine("left_out", text.format(name)) for name in names]


def read_exposure(column: pd.Series) -> pd.Series:
    numbers = as_numbers(column)
    _refuse(numbers, floats(numbers) <= 0, "an exposure must be positive")
    return numbers


def _column(frame: pd.DataFrame, given: Any, argument: str) -> pd.Series:
    if isinstance(given, str):
        return frame[find_name(given, [*frame.columns])]
    return as_column(given, len(frame), argument).set_axis(frame.index)


def _weights(column: pd.Series) -> pd.Series:
    numbers = as_numbers(column)
    _refuse(numbers, floats(numbers) < 0, "a weight cannot be negative")
    require((floats(numbers) > 0).any(), f"every weight in {column.name!r} is zero or missing")
    return numbers


def _on_rows(column: pd.Series, is_survey: bool) -> Floats:
    weights = floats(column)
    for row in column.index[np.isnan(weights)][:1]:
        advice = "give it one, or 0 to leave the row out"
        raise InputError(f"the weight {column.name!r} is missing in row {row}; {advice}")
    if is_survey:
        return weights / weights.mean()
    advice = "; for sampling weights, set the weight type to 'survey'"
    total = f"the frequency weights {column.name!r} sum to {weights.sum():.3g}"
    require(3 <= weights.sum() <= _MOST_CASES, f"{total}, which is no number of cases{advice}")
    return weights


def _groups(column: pd.Series) -> pd.Series:
    """As numbers. Letter case tells labels apart, since generated identifiers rely on it."""
    if column.dtype.kind in "biufmM":  # a label would round long numbers
        codes = pd.factorize(column)[0]
    else:
        codes, labels = distinct_labels(column)
        gaps = missing_among(labels, keeps_words=is_factor(column))
        known = pd.Series([None if text in gaps else text for text in labels], dtype=object)
        codes = np.append(pd.factorize(known)[0], -1)[codes]
    return pd.Series(np.where(codes < 0, np.nan, codes), column.index, name=column.name)


def _refuse(numbers: pd.Series, is_bad: np.ndarray, rule: str) -> None:
    for row, value in numbers[is_bad].head(1).items():
        raise InputError(f"{numbers.name!r} is {value:g} in row {row}, but {rule}")
