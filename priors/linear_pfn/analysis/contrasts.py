"""What moving one column does to the linear predictor, the others being at their means.

A curve or an interaction spreads that over several coefficients, so its interval takes draws.
"""

from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from linear_pfn.analysis import joint
from linear_pfn.analysis.result import Result
from linear_pfn.model.types import Floats

_FEWEST_DRAWS, _MOST_DRAWS, _CELLS = 2000, 10_000, 2**22
_ENOUGH = 200  # draws, for an interval


class Size(NamedTuple):
    """A posterior mean and its 95% interval, in the outcome's units or on the link's scale."""

    mean: float
    lower: float
    upper: float

    def times(self, factor: float) -> "Size":
        return Size(*(factor * own for own in self))


def contrast(
    result: Result,
    start: Mapping[str, float],
    end: Mapping[str, float],
    given: int,
    curved: bool = True,
) -> Size | None:
    """From one row to another, over the models with the term `given`. None if those are too few.

    A row gives some columns a number, or a place among their levels. Without `curved`, only the
    straight part of each effect counts.
    """
    terms, draws = result.terms, shared_draws(result.reference)
    first, second = effects_at(result, np.array([_z_scores(result, own) for own in (start, end)]))
    weights = (second - first) * (curved | ~terms.is_curve[terms.owner])
    values = (draws.coef.to_numpy() @ weights)[draws.active.to_numpy()[:, terms.starts[given]]]
    if len(values) < _ENOUGH:
        return None
    return Size(values.mean(), *np.quantile(values, [0.025, 0.975]))


def effects_at(result: Result, rows: Floats) -> Floats:
    """What the user's coefficients multiply in z-scored rows: (m, p) to (m, d)."""
    return result.terms.design(rows) * result.likelihood.factor / result.units


@lru_cache(maxsize=1)  # a page takes many intervals and bands from one result
def shared_draws(result: Result) -> joint.Draws:
    count = np.clip(_CELLS // len(result.terms.effects), _FEWEST_DRAWS, _MOST_DRAWS)
    return joint.draws(result, int(count))


def _z_scores(result: Result, row: Mapping[str, float]) -> Floats:
    parts = [
        own.z_scores(np.array([row[own.column]]))[0] if own.column in row else 0 * own.mean
        for own in result.scaling.codings
    ]
    return np.concatenate(parts)
