"""What says how the rows were observed: their weights and groups, and the outcome's companion."""

from collections.abc import Iterator, Sequence
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from linear_pfn.data.tables.account import Use
from linear_pfn.data.tables.arrays import as_column
from linear_pfn.data.tables.column_names import LOGGED, is_named
from linear_pfn.data.tables.columns import as_numbers, floats
from linear_pfn.data.tables.groupings import Absorbed, Grouping, given_groupings
from linear_pfn.data.tables.times import read_times
from linear_pfn.model.families.family import refuse_any
from linear_pfn.model.names import find_name, folded
from linear_pfn.model.notes import Note
from linear_pfn.model.types import Floats, Ints
from pfnkit.errors import InputError, require

_MOST_CASES = 1e12
LARGEST_LOG = 25  # of any time or population
MOST_GROUPINGS, MOST_CROSSED = 3, 2000  # the latter of groups, beside the largest grouping's
_ANSWERS = {"no": "0", "yes": "1"}
COMPANIONS = {
    "exposure": "the counts are modelled per unit of it",
    "trials": "the outcome counts successes among these",
    "event": "1 where it happened, and 0 where the time is censored",
}


class Companion(NamedTuple):
    """The column that completes the outcome."""

    role: str  # a key of `COMPANIONS`
    column: str

    def read(self, frame: pd.DataFrame) -> pd.Series:
        require(self.column in frame, f"the new rows lack the {self.role} {self.column!r}")
        column = frame[self.column]
        if column.dtype.kind == "O":
            column = column.astype(object).map(lambda v: _ANSWERS.get(folded(str(v)), v))
        return as_numbers(column)


class Design(NamedTuple):
    """Each is for all rows read, under the user's name for it."""

    weights: pd.Series | None
    is_survey: bool  # or else the weights are frequencies
    groups: Sequence[Grouping]
    absorbed: Sequence[Grouping]
    companions: dict[str, pd.Series]  # by role; at most one
    time: pd.Series | None

    @classmethod
    def of(
        cls,
        frame: pd.DataFrame,
        weights: pd.Series | None,
        is_survey: bool,
        groups: Any,
        absorb: Sequence[Sequence[str]],
        companion: Companion | None,
        time: str | None,
    ) -> "Design":
        """The groups name columns, or are labels for each row."""
        design = cls(
            weights,
            is_survey,
            given_groupings(frame, groups),
            [Grouping.of([frame[name] for name in columns]) for columns in absorb],
            {companion.role: companion.read(frame)} if companion else {},
            None if time is None else pd.Series(read_times(frame[time]), name=time),
        )
        roles: dict[Any, str] = {}
        for role, column in design.roles():
            other = roles.setdefault(column.name, role)
            is_fine = other == role or {other, role} == {"cluster", "absorbed"}
            require(is_fine, f"{column.name!r} can be only one of the {other} and the {role}")
        if (exposure := design.companions.get("exposure")) is not None:
            require(
                not is_named(exposure.name, LOGGED) or exposure.max() > LARGEST_LOG,
                f"{exposure.name!r} is named like a logarithm, but an exposure is not logged: give "
                "the time or size itself. If it is that, rename it",
            )
        count = len(design.groups)
        require(count <= MOST_GROUPINGS, f"{count} groupings are over the limit of three")
        return design

    def roles(self) -> Iterator[tuple[str, pd.Series]]:
        if self.weights is not None:
            yield "weight", self.weights
        yield from (("cluster", own.labels) for own in self.groups)
        yield from (("absorbed", own.labels) for own in self.absorbed)
        yield from self.companions.items()

    @property
    def taken(self) -> set[Any]:
        """The columns that are no predictors. In clusters a:b, a still is one."""
        inner = (own.columns[-1] for own in self.groups)
        absorbed = (name for own in self.absorbed for name in own.columns)
        return {*(column.name for _, column in self.roles()), *inner, *absorbed}

    @property
    def copies(self) -> float:
        """The cases that a row stands for on average, and at least one."""
        if self.weights is None or self.is_survey:
            return 1
        return max(float(self.weights.mean()), 1)

    def uses(self, rows: Ints) -> list[Use]:
        return [
            Use(str(own.name), role, self._describe(role, own.iloc[rows]), int(own.isna().sum()))
            for role, own in (*self.roles(), ("time", self.time))
            if own is not None
        ]

    def levels(self, rows: Ints) -> list[Absorbed]:
        return [Absorbed(own.columns, own.on_rows(rows)[1]) for own in self.absorbed]

    def on_rows(self, rows: Ints) -> dict[str, Any]:
        """The fields of `Observed`, for rows that lack at most a weight."""
        fields: dict[str, Any] = {}
        if self.weights is not None:
            weights = _on_rows(self.weights.iloc[rows], self.is_survey)
            fields["survey" if self.is_survey else "counts"] = weights
        fields["groupings"] = _clusters(self.groups, rows, fields.get("counts"))
        fields["absorbed"] = {own.name: own.on_rows(rows)[0] for own in self.absorbed}
        if self.time is not None:
            fields["time"] = floats(self.time)[rows]
        for role, column in self.companions.items():
            values = floats(column)[rows]
            fields |= (
                {"log_exposure": np.log(values)} if role == "exposure" else {"companion": values}
            )
        return fields

    def _describe(self, role: str, column: pd.Series) -> str:
        if role == "cluster":
            return f"{column.nunique()} groups"
        if role == "absorbed":
            return f"a fixed effect for each of {column.nunique()} levels"
        if role == "time":
            return "the noise may be autocorrelated along it"
        if role in COMPANIONS:
            return COMPANIONS[role]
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


def _clusters(groups: Sequence[Grouping], rows: Ints, counts: Floats | None) -> dict[str, Ints]:
    """Those with the most groups first."""
    found = sorted(((g.name, g.on_rows(rows)[0]) for g in groups), key=lambda own: -own[1].max())
    for name, codes in found:
        sizes = np.bincount(codes, counts)
        require(len(sizes) > 1, f"{name!r} puts all rows in one group, so it makes no clusters")
        require(sizes.max() > 1, f"{name!r} differs in every row, so it makes no clusters")
    crossed = sum(codes.max() + 1 for _, codes in found[1:])
    require(
        crossed <= MOST_CROSSED,
        f"{crossed:,} groups beside the largest grouping's are over the limit of "
        f"{MOST_CROSSED:,}; absorb those instead",
    )
    return dict(found)


def read_weights(frame: pd.DataFrame, given: Any) -> pd.Series:
    """From the name of a column, or a value for each row."""
    if isinstance(given, str):
        column = frame[find_name(given, [*frame.columns])]
    else:
        given = np.full(len(frame), given) if isinstance(given, Real) else given
        column = as_column(given, len(frame), "sample_weight").set_axis(frame.index)
    numbers = as_numbers(column)
    refuse_any(numbers, lambda values: values < 0, "a weight cannot be negative")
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
