"""The rows of one fit as numbers, with how they were observed."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Protocol

import numpy as np

from linear_pfn.model.types import Floats, Ints

ROWS_AT_ONCE = 2**15
_FEWEST_PERIODS = 6


def slices(count: int, size: int = ROWS_AT_ONCE) -> list[slice]:
    """Which cover so many rows. There is one even for none."""
    return [slice(start, start + size) for start in range(0, max(count, 1), size)]


class Predictors(Protocol):
    """An array (rows, p) of z-scores, or something that makes its rows on demand."""

    def __getitem__(self, rows: slice | Ints, /) -> Floats: ...


@dataclass(frozen=True, eq=False)
class Observed:
    """All arrays are (rows,). A row is one case, or with `counts` that many equal ones."""

    x: Predictors
    y: Floats  # in the user's units
    counts: Floats | None = None  # frequency weights
    survey: Floats | None = None  # sampling weights, of mean 1
    # Each numbers its groups from 0. The one with the most comes first.
    groupings: Mapping[str, Ints] = field(default_factory=dict)
    absorbed: Mapping[str, Ints] = field(default_factory=dict)  # likewise, with fixed effects
    log_exposure: Floats | None = None
    companion: Floats | None = None  # another part of the outcome: its trials, or its event
    time: Floats | None = None  # along which the noise may be autocorrelated

    @property
    def groups(self) -> Ints | None:
        return next(iter(self.groupings.values()), None)

    @property
    def is_plain(self) -> bool:
        """Whether its rows are independent and equal in weight, or are so many copies."""
        return (
            self.survey is None and self.time is None and not self.groupings and not self.absorbed
        )

    def repeated(self) -> "Observed":
        """With a row for each case, if the frequency weights are whole."""
        rows = np.repeat(np.arange(len(self.y)), self.copies.astype(int))
        return Observed(
            self.x[rows],
            self.y[rows],
            groupings={name: own[rows] for name, own in self.groupings.items()},
            absorbed={name: own[rows] for name, own in self.absorbed.items()},
            log_exposure=None if self.log_exposure is None else self.log_exposure[rows],
            companion=None if self.companion is None else self.companion[rows],
            time=None if self.time is None else self.time[rows],
        )

    def previous(self, groups: Ints | None = None) -> Ints:
        """The row before each one in time and in its group, or -1."""
        assert self.time is not None
        groups = np.zeros(len(self.y), int) if groups is None else groups
        order, previous = np.lexsort([self.time, groups]), np.full(len(self.y), -1)
        follows = (np.diff(groups[order]) == 0) & ~np.isnan(self.time[order[1:]])
        previous[order[1:][follows]] = order[:-1][follows]
        return previous

    @property
    def units(self) -> Ints | None:
        """Of a panel: the largest grouping whose groups go on in time."""
        assert self.time is not None
        every = sorted(
            [*self.groupings.values(), *self.absorbed.values()], key=np.max, reverse=True
        )
        ranks = np.unique(self.time, return_inverse=True)[1]
        return next(
            (own for own in every if len(np.unique(own * len(own) + ranks)) > own.max() + 1), None
        )

    def clustered_in_time(self) -> "Observed":
        """For a sandwich to cover autocorrelation: by a panel's units, or else by long periods."""
        if self.time is None or self.groupings:
            return self
        groups, rows = self.units, len(self.y)
        if groups is None or groups.max() < _FEWEST_PERIODS:
            periods = min(max(int(0.75 * math.sqrt(rows)), _FEWEST_PERIODS), rows // 2 + 1)
            groups = self.time.argsort(kind="stable").argsort() * periods // rows
        return replace(self, groupings={"time": groups})

    @cached_property
    def n(self) -> float:
        """The number of cases."""
        if self.counts is None:
            return len(self.y)
        total = float(self.counts.sum())
        return int(total) if total.is_integer() else total

    @cached_property
    def copies(self) -> Floats:
        return np.ones(len(self.y)) if self.counts is None else self.counts

    @cached_property
    def weights(self) -> Floats:
        """Of either kind. They sum to n."""
        return self.copies if self.survey is None else self.survey

    @cached_property
    def moments(self) -> tuple[float, float]:
        """The outcome's weighted mean and sd."""
        mean = float(self.weights @ self.y / self.n)
        return mean, math.sqrt(self.weights @ np.square(self.y - mean) / self.n)

    @cached_property
    def typical_log_exposure(self) -> float:
        return (
            0.0 if self.log_exposure is None else float(self.weights @ self.log_exposure / self.n)
        )

    @cached_property
    def offset(self) -> Floats:
        """The centred log exposure, so that no prior depends on the exposure's unit."""
        if self.log_exposure is None:
            return np.zeros(len(self.y))
        return self.log_exposure - self.typical_log_exposure

    def chunks(self) -> Iterator[Floats]:
        """All rows, in parts (m, p). A long table is never copied whole."""
        return (self.x[rows] for rows in slices(len(self.y)))

    def sample(self, most: int) -> slice | Ints:
        """The rows of evenly spaced cases: all of them, if there are fewer than `most`."""
        step = 1 + int(self.n // most)
        if self.counts is None:
            return slice(None, None, step)
        return self.counts.cumsum().searchsorted(np.arange(0.5, self.n, step))
