"""One sweep of a chain that fills the gaps in predictors, column by column.

A gap is drawn given the row's other predictors and its outcome. A regression on the other columns
offers candidates, and the likelihood of the row's outcome chooses among them. That likelihood is
the analysis model's own, so its pairs and curves carry over into the filled values (Bartlett et al.
2015). Each regression weighs the rows at random, which stands for the doubt about its coefficients.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from linear_pfn.model.observed import Observed
from linear_pfn.model.types import Floats, Ints

_CANDIDATES = 16
_NEIGHBOURS = (
    0.1  # the share of rows, nearest in their fitted value, whose residuals a gap may take
)
_CELLS = 2**20  # of candidate rows at a time
# The log-likelihood (m, K) of these m rows' outcomes, were their predictors (m, K, p).
Evidence = Callable[[Ints, Floats], Floats]


class Gaps(NamedTuple):
    """Those of one column."""

    rows: Ints
    predictors: Ints  # (w,) that stand for the column
    levels: Floats | None  # (levels, w) their values, if the column has only a few
    bounds: tuple[float, float]  # of the observed z-scores
    mates: Ints | None  # if it is constant within groups: the row whose value each gap takes

    @classmethod
    def of(cls, data: Observed, predictors: Ints) -> "Gaps":
        values = data.x[:][:, predictors]
        is_gap = np.isnan(values[:, 0])
        seen, distinct = values[~is_gap], np.unique(values[~is_gap], axis=0)
        levels = distinct if len(distinct) <= len(predictors) + 1 else None
        mates = None
        if data.groups is not None:
            order = np.lexsort([is_gap, data.groups])  # an observed row leads its group, if any can
            leaders = order[np.unique(data.groups[order], return_index=True)[1]][data.groups]
            is_led = ~is_gap & (leaders != np.arange(len(leaders)))
            if is_led.sum() >= 5 and (values[is_led] == values[leaders[is_led]]).all():
                mates = leaders[is_gap]
        return cls(np.flatnonzero(is_gap), predictors, levels, (seen.min(), seen.max()), mates)


def first_fill(data: Observed, gaps: Sequence[Gaps], rng: np.random.Generator) -> Floats:
    """The predictors (rows, p), with a value from a random other row in each gap."""
    x = data.x[:].copy()
    for own in gaps:
        donors = rng.choice(np.delete(np.arange(len(x)), own.rows), len(own.rows))
        _put(x, own, x[np.ix_(donors, own.predictors)])
    return x


def sweep(
    x: Floats, data: Observed, gaps: Sequence[Gaps], evidence: Evidence, rng: np.random.Generator
) -> None:
    """Redraws the gaps of x in place."""
    for own in gaps:
        others, weights = _regressors(x, data, own), data.weights * rng.exponential(size=len(x))
        offer = _offer_numbers if own.levels is None else _offer_levels
        candidates, log_mass = offer(x[:, own.predictors], others, weights, own, rng)
        every = np.arange(len(own.rows))
        for part in np.array_split(every, 1 + log_mass.size * x.shape[1] // _CELLS):
            tried = np.repeat(x[own.rows[part], None], log_mass.shape[1], axis=1)
            tried[:, :, own.predictors] = candidates[part]
            log_mass[part] += evidence(own.rows[part], tried)
        _put(x, own, candidates[every, (log_mass + rng.gumbel(size=log_mass.shape)).argmax(axis=1)])


def _put(x: Floats, gaps: Gaps, values: Floats) -> None:
    x[np.ix_(gaps.rows, gaps.predictors)] = values
    if gaps.mates is not None:
        x[np.ix_(gaps.rows, gaps.predictors)] = x[np.ix_(gaps.mates, gaps.predictors)]


def _regressors(x: Floats, data: Observed, gaps: Gaps) -> Floats:
    """The other predictors, the exposure, and the column's mean in the rest of a row's group."""
    parts = [np.delete(x, gaps.predictors, axis=1), data.offset]
    if data.groups is not None and gaps.mates is None:
        mates = np.maximum(np.bincount(data.groups)[data.groups] - 1, 1)
        for values in x.T[gaps.predictors]:
            parts.append((np.bincount(data.groups, values)[data.groups] - values) / mates)
    return np.column_stack(parts)


def _offer_numbers(
    values: Floats, others: Floats, weights: Floats, gaps: Gaps, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """Candidates (m, K, 1) and their log masses: the fitted value plus similar rows' residuals.

    The present value is the first, which keeps the chain exact with however few.
    """
    a, values = np.column_stack([np.ones(len(others)), others]), values[:, 0]
    weighted = a.T * weights
    ridge = _ridge(weights, a.shape[1]) * np.diag(np.arange(a.shape[1]) > 0)
    fitted = a @ np.linalg.solve(weighted @ a + ridge, weighted @ values)

    donors = fitted.argsort()  # the filled rows too, since the observed ones are no random sample
    width = min(len(donors), max(_CANDIDATES, int(_NEIGHBOURS * len(donors))))
    first = (fitted[donors].searchsorted(fitted[gaps.rows]) - width // 2).clip(
        0, len(donors) - width
    )
    picks = donors[first[:, None] + rng.integers(width, size=(len(first), _CANDIDATES))]
    candidates = (fitted[gaps.rows, None] + (values - fitted)[picks]).clip(*gaps.bounds)
    candidates[:, 0] = values[gaps.rows]
    return candidates[:, :, None], np.zeros(candidates.shape)


def _offer_levels(
    values: Floats, others: Floats, weights: Floats, gaps: Gaps, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """Every level (m, K, w), with its log mass by linear discriminant analysis."""
    assert gaps.levels is not None
    own = (values @ gaps.levels.T - (gaps.levels**2).sum(axis=1) / 2).argmax(axis=1)  # the nearest
    shares = (own == np.arange(len(gaps.levels))[:, None]) * weights
    means = shares @ others / shares.sum(axis=1, keepdims=True)
    apart, size = others - means[own], others.shape[1]
    scatter = (apart.T * weights) @ apart + _ridge(weights, size) * np.eye(size)
    slopes = np.linalg.solve(scatter / weights.sum(), means.T)
    log_mass = others[gaps.rows] @ slopes - np.vecdot(means, slopes.T) / 2 + np.log(shares.sum(1))
    return np.broadcast_to(gaps.levels, (len(gaps.rows), *gaps.levels.shape)), log_mass


def _ridge(weights: Floats, regressors: int) -> float:
    """Next to nothing, unless the regressors could come near to fitting every row."""
    return float(weights.sum() * (1e-6 + min(regressors / len(weights), 1) ** 2))
