"""One fit's input, and how to tell that a later call was given the same."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from linear_pfn.data.tables.prepare import Prepared
from linear_pfn.model.likelihoods.likelihood import Reduction
from linear_pfn.model.observed import Predictors, slices
from linear_pfn.model.types import Floats, Ints


class UserData(NamedTuple):
    """As the user gave them. Weights and groups may name a column of X."""

    X: Any
    y: Any
    sample_weight: Any = None
    groups: Any = None

    def take(self, rows: Ints) -> "UserData":
        """For pandas objects."""
        return UserData._make(None if part is None else part.iloc[rows] for part in self)


class Trace(NamedTuple):
    """What a result keeps of its rows, since `audit` and the report are given only X and y."""

    moments: Floats  # (p,) of the predictors with the outcome
    rows: Ints | None  # those used, unless they are simply the complete ones
    weights: Floats | None
    groupings: Mapping[str, Ints]

    @classmethod
    def of(cls, table: Prepared, reduction: Reduction) -> "Trace":
        data, (likelihood, problem) = table.observed, reduction
        weights = data.counts if data.survey is None else data.survey
        is_plain = data.is_plain and weights is data.log_exposure is data.companion is None
        rows = None if is_plain and not table.account.imputations else table.rows
        if rows is None and problem.weight is None:  # plain sums, which spare a pass over the rows
            moments = problem.moment[: len(table.scaling.predictors)] / problem.n
            return cls(moments * likelihood.factor / likelihood.sd, None, None, {})
        moments = _moments(data.x, data.y, rows is not None)[: len(table.scaling.given.predictors)]
        return cls(moments, rows, weights, data.groupings)

    def matches(self, x: Predictors, y: Floats) -> bool:
        return bool(np.abs(_moments(x, y, self.rows is not None) - self.moments).max() <= 1e-4)


def _moments(x: Predictors, y: Floats, is_ordered: bool) -> Floats:
    """Weights and groups are kept by position, so with those the order of the rows counts."""
    y = y - y.mean()
    y = y * np.cos(np.arange(len(y))) if is_ordered else y
    total = sum(y[rows] @ np.nan_to_num(x[rows]) for rows in slices(len(y)))
    return total / np.sqrt(len(y) * (y @ y) + 1e-300)
