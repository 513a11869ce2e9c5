"""From columns to z-scored predictors, for the fitted rows and for new ones."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from linear_pfn.data.tables.columns import BLANK, as_numbers, distinct_labels, level_key
from linear_pfn.data.tables.groupings import Absorbed
from linear_pfn.data.tables.missing import is_missing
from linear_pfn.model.names import find_name, listing
from linear_pfn.model.types import Floats, Ints
from pfnkit.errors import InputError, require

REMEDY = (
    ". To predict such a row as for an average level, use --unseen-levels average (in Python, "
    "unseen_levels='average')"
)


@dataclass(frozen=True)
class Coding:
    """One column as one predictor or, for a factor, as a 0/1 predictor per level but the first."""

    column: str
    levels: tuple[str, ...]  # the reference first; none for numbers
    mean: Floats  # (predictors,)
    sd: Floats
    mean_of: str | None = None  # the column, if this is a mean within groups and not in the table
    order: tuple[int, ...] = ()  # the places in `levels`, in their declared or natural order

    @classmethod
    def of_numbers(cls, name: str, values: Floats, weights: Floats | None = None) -> "Coding":
        mean = np.average(values, weights=weights, keepdims=True)
        variance = np.average((values - mean) ** 2, weights=weights, keepdims=True)
        return cls(name, (), mean, np.sqrt(variance))

    @classmethod
    def of_factor(
        cls, column: pd.Series, reference: object = None, weights: Floats | None = None
    ) -> "Coding":
        """From three levels on the reference matters, and the commonest is the most precise."""
        levels = column.cat.categories
        counts = pd.Series(np.bincount(column.cat.codes, weights, len(levels)), levels)
        counts = counts[counts > 0]
        first, present = counts.index[0], counts.index.tolist()
        if len(counts) > 2 and not column.cat.ordered:
            first = min(counts.index[counts == counts.max()], key=level_key(present))
        if reference is not None:
            first = find_name(str(reference), list(counts.index), f"level of {column.name!r}")
        shares = counts.drop(first) / counts.sum()
        share, own = shares.to_numpy(), (first, *shares.index)
        order = tuple(pd.Index(own).get_indexer(present).tolist())
        return cls(str(column.name), own, share, np.sqrt(share * (1 - share)), order=order)

    @property
    def names(self) -> list[str]:
        return [f"{self.column}[{level}]" for level in self.levels[1:]] or [self.column]

    def __str__(self) -> str:
        if not self.levels:
            return "numbers"
        return f"0/1 for {listing(self.levels[1:])}, against the reference {self.levels[0]!r}"

    def read(self, column: pd.Series, unseen: str = "error", remedy: str = "") -> pd.Series:
        """Any form of this column as numbers. A factor gives positions in `levels`.

        With `unseen="average"`, any other level is -1, which stands for the mean of them all.
        """
        if not self.levels:
            return as_numbers(column)
        # Not `as_levels`: a few new rows cannot show whether case or a lone "-" matters.
        (codes, labels), key = distinct_labels(column), level_key(self.levels)
        known = {key(level): float(place) for place, level in enumerate(self.levels)}
        for code, label in enumerate(labels):
            if key(label) not in known and not is_missing(label):
                if unseen == "average":
                    known[key(label)] = -1.0
                    continue
                row = column.index[np.argmax(codes == code)]
                raise InputError(
                    f"column {self.column!r} holds the level {label!r} in row {row}, "
                    f"but the fit saw only {listing(self.levels)}{remedy}"
                )
        gap = known.get(BLANK, np.nan)
        positions = [known.get(key(label), gap) for label in labels]
        return pd.Series(np.append(positions, gap).astype(np.float32)[codes])

    def z_scores(self, values: Floats) -> Floats:
        """What `read` gave (m,), as predictors (m, predictors)."""
        return (self.unscaled(values).T - self.mean) / self.sd

    def unscaled(self, values: Floats) -> Floats:
        """What `read` gave (m,), as (predictors, m)."""
        if not self.levels:
            return values[None]
        indicators = values == np.arange(1, len(self.levels))[:, None]
        return np.select([np.isnan(values), values < 0], [np.nan, self.mean[:, None]], indicators)


@dataclass(frozen=True)
class Scaling:
    """The codings of one fit."""

    codings: Sequence[Coding]  # any group means come last
    outcome: Coding
    absorbed: Sequence[Absorbed] = ()

    @cached_property
    def given(self) -> "Scaling":
        """Without the group means."""
        return replace(self, codings=[own for own in self.codings if own.mean_of is None])

    @cached_property
    def predictors(self) -> tuple[str, ...]:
        return tuple(name for coding in self.codings for name in coding.names)

    @cached_property
    def owners(self) -> Ints:
        """Each predictor's place in `codings`, (p,)."""
        return np.repeat(np.arange(len(self.codings)), [len(c.names) for c in self.codings])

    @cached_property
    def sources(self) -> tuple[str, ...]:
        """Each predictor's column."""
        return tuple(c.column for c in self.codings for _ in range(len(c.mean)))

    @property
    def center(self) -> Floats:
        return np.concatenate([coding.mean for coding in self.codings])

    @property
    def sd(self) -> Floats:
        return np.concatenate([coding.sd for coding in self.codings])

    def read(self, frame: pd.DataFrame, unseen: str = "error") -> list[pd.Series]:
        absent = [c.column for c in self.codings if c.column not in frame.columns]
        require(not absent, f"the new rows lack {listing(absent)}")
        return [coding.read(frame[coding.column], unseen, REMEDY) for coding in self.codings]


@dataclass(frozen=True, eq=False)
class ZScores:
    """Some rows of what `Scaling.read` gave, as predictors (rows, p) that are made on demand."""

    scaling: Scaling
    columns: Sequence[pd.Series]
    rows: Ints

    def __getitem__(self, part: slice | Ints) -> Floats:
        rows, scaling = self.rows[part], self.scaling
        pairs = zip(scaling.codings, self.columns, strict=True)
        x = np.concatenate([coding.unscaled(_take(column, rows)) for coding, column in pairs]).T
        x -= scaling.center
        x /= scaling.sd
        return x


def _take(column: pd.Series, rows: Ints) -> Floats:
    return column.array[rows].to_numpy(float, na_value=np.nan)  # without the cost of an index
