"""One sweep of a chain that fills the gaps in predictors, column by column.

A gap is drawn given the row's other predictors and its outcome. A regression on the other columns,
and on any squares and products of them that clearly help, offers candidates. The likelihood of the
row's outcome chooses among them. That likelihood is the analysis model's own, so its pairs and
curves carry over into the filled values (Bartlett et al. 2015). Each regression weighs the rows at
random, which stands for the doubt about its coefficients.

A column that is constant within groups is drawn once for each group, given all of its rows.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from linear_pfn.model.observed import Observed
from linear_pfn.model.types import Floats, Ints

_CANDIDATES = 16
_NEIGHBOURS = 0.1  # the share of rows, nearest in fitted value, whose residuals a gap may take
_MOST_PRODUCTS, _CHOOSING_ROWS = 8, 2000
_CELLS = 2**20  # of candidate rows at a time
# The log-likelihood (m, K) of these m rows' outcomes, were their predictors (m, K, p).
RowEvidence = Callable[[Ints, Floats], Floats]


class Evidence(NamedTuple):
    given_the_group: RowEvidence  # given the outcomes of a row's mates
    alone: RowEvidence
    correlation: float  # between the outcomes of two mates


class Gaps(NamedTuple):
    """Those of one column."""

    rows: Ints
    predictors: Ints  # (w,) that stand for the column
    levels: Floats | None  # (levels, w) their values, if the column has only a few
    bounds: tuple[float, float]  # of the observed z-scores
    leaders: Ints | None  # if it is constant within groups: a row of each, observed if any is

    @classmethod
    def of(cls, data: Observed, predictors: Ints) -> "Gaps":
        values = data.x[:][:, predictors]
        is_gap = np.isnan(values[:, 0])
        seen, distinct = values[~is_gap], np.unique(values[~is_gap], axis=0)
        levels = distinct if len(distinct) <= len(predictors) + 1 else None
        gaps = cls(np.flatnonzero(is_gap), predictors, levels, (seen.min(), seen.max()), None)
        if data.groups is None:
            return gaps
        order = np.lexsort([is_gap, data.groups])
        leaders = order[np.unique(data.groups[order], return_index=True)[1]]
        own = leaders[data.groups]
        is_led = ~is_gap & (own != np.arange(len(own)))
        is_shared = is_led.sum() >= 5 and (values[is_led] == values[own[is_led]]).all()
        return gaps._replace(leaders=leaders) if is_shared else gaps


def first_fill(data: Observed, gaps: Sequence[Gaps], rng: np.random.Generator) -> Floats:
    """The predictors (rows, p), with a value from a random other row in each gap."""
    x = data.x[:].copy()
    for own in gaps:
        donors = rng.choice(np.delete(np.arange(len(x)), own.rows), len(own.rows))
        x[np.ix_(own.rows, own.predictors)] = x[np.ix_(donors, own.predictors)]
        if own.leaders is not None:
            x[:, own.predictors] = x[np.ix_(own.leaders[data.groups], own.predictors)]
    return x


def sweep(
    x: Floats, data: Observed, gaps: Sequence[Gaps], evidence: Evidence, rng: np.random.Generator
) -> None:
    """Redraws the gaps of x in place."""
    for own in gaps:
        redraw = _redraw_rows if own.leaders is None else _redraw_groups
        redraw(x, data, own, evidence, rng)


def _redraw_rows(
    x: Floats, data: Observed, gaps: Gaps, evidence: Evidence, rng: np.random.Generator
) -> None:
    others = [np.delete(x, gaps.predictors, axis=1), data.offset]
    for groups in {**data.groupings, **data.absorbed}.values():
        mates = np.maximum(np.bincount(groups)[groups] - 1, 1)
        for values in x.T[gaps.predictors]:  # the column's mean in the rest of a row's group
            others.append((np.bincount(groups, values)[groups] - values) / mates)
    candidates, log_mass = _offer(
        x[:, gaps.predictors], np.column_stack(others), data.weights, gaps, rng
    )
    log_mass += _tried(x, gaps.rows, gaps.predictors, candidates, evidence.given_the_group)
    x[np.ix_(gaps.rows, gaps.predictors)] = _chosen(candidates, log_mass, rng)


def _redraw_groups(
    x: Floats, data: Observed, gaps: Gaps, evidence: Evidence, rng: np.random.Generator
) -> None:
    """Those without any observed value. The others have theirs from `first_fill`."""
    assert gaps.leaders is not None
    assert data.groups is not None
    empty, sizes = np.flatnonzero(np.isin(gaps.leaders, gaps.rows)), np.bincount(data.groups)
    if not len(empty):
        return
    others = np.column_stack([np.delete(x, gaps.predictors, axis=1), data.offset])
    means = np.column_stack([np.bincount(data.groups, values) / sizes for values in others.T])
    values = x[np.ix_(gaps.leaders, gaps.predictors)]
    candidates, log_mass = _offer(
        values, means, np.ones(len(sizes)), gaps._replace(rows=empty), rng
    )

    rows = np.flatnonzero(np.isin(data.groups, empty))
    places = empty.searchsorted(data.groups[rows])
    by_row = _tried(x, rows, gaps.predictors, candidates[places], evidence.alone)
    design_effect = 1 + (sizes[data.groups[rows]] - 1) * evidence.correlation
    np.add.at(log_mass, places, by_row / design_effect[:, None])
    x[np.ix_(rows, gaps.predictors)] = _chosen(candidates, log_mass, rng)[places]


def _tried(
    x: Floats, rows: Ints, predictors: Ints, candidates: Floats, evidence: RowEvidence
) -> Floats:
    """The evidence (m, K) for these rows' candidates (m, K, w)."""
    (m, count, _), found = candidates.shape, []
    for part in np.array_split(np.arange(m), 1 + m * count * x.shape[1] // _CELLS):
        tried = np.repeat(x[rows[part], None], count, axis=1)
        tried[:, :, predictors] = candidates[part]
        found.append(evidence(rows[part], tried))
    return np.vstack(found)


def _chosen(candidates: Floats, log_mass: Floats, rng: np.random.Generator) -> Floats:
    picks = (log_mass + rng.gumbel(size=log_mass.shape)).argmax(axis=1)
    return candidates[np.arange(len(picks)), picks]


def _offer(
    values: Floats, others: Floats, weights: Floats, gaps: Gaps, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """Candidates (m, K, w) for the gaps in these values, and their log masses (m, K)."""
    weights = weights * rng.exponential(size=len(weights))
    others = _with_products(others, values, np.delete(np.arange(len(values)), gaps.rows))
    if gaps.levels is None:
        return _offer_numbers(values, others, weights, gaps, rng)
    return _offer_levels(values, others, weights, gaps.rows, gaps.levels)


def _with_products(others: Floats, values: Floats, seen: Ints) -> Floats:
    """Chosen one at a time on the rows that were seen. A product may then be a factor in turn."""
    seen = seen[:: 1 + len(seen) // _CHOOSING_ROWS]
    factors, hurdle = others.shape[1], 9 + 4 * np.log(others.shape[1])
    while others.shape[1] - factors < _MOST_PRODUCTS and 3 * others.shape[1] < len(seen):
        own = others[seen]
        basis = np.linalg.qr(np.column_stack([np.ones(len(own)), own]))[0]
        errors = values[seen] - basis @ (basis.T @ values[seen])
        errors = errors @ np.linalg.svd(errors, full_matrices=False)[2][0]
        scores = ((own.T * errors) @ own[:, :factors]) ** 2 / (
            (own**2).T @ own[:, :factors] ** 2 + 1e-9
        )
        a, b = np.unravel_index(scores.argmax(), scores.shape)
        new = own[:, a] * own[:, b]
        new -= basis @ (basis.T @ new)
        if (new @ errors) ** 2 <= hurdle * (new @ new + 1e-6) * (np.mean(errors**2) + 1e-9):
            break
        product = others[:, a] * others[:, b]
        others = np.column_stack([others, product / product.std()])
    return others


def _offer_numbers(
    values: Floats, others: Floats, weights: Floats, gaps: Gaps, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """The fitted value plus similar rows' residuals.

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
    values: Floats, others: Floats, weights: Floats, rows: Ints, levels: Floats
) -> tuple[Floats, Floats]:
    """Every level, with its log mass by linear discriminant analysis."""
    own = (values @ levels.T - (levels**2).sum(axis=1) / 2).argmax(axis=1)  # the nearest
    shares = (own == np.arange(len(levels))[:, None]) * weights
    means = shares @ others / shares.sum(axis=1, keepdims=True)
    apart, size = others - means[own], others.shape[1]
    scatter = (apart.T * weights) @ apart + _ridge(weights, size) * np.eye(size)
    slopes = np.linalg.solve(scatter / weights.sum(), means.T)
    log_mass = others[rows] @ slopes - np.vecdot(means, slopes.T) / 2 + np.log(shares.sum(1))
    return np.broadcast_to(levels, (len(rows), *levels.shape)), log_mass


def _ridge(weights: Floats, regressors: int) -> float:
    """Next to nothing, unless the regressors could come near to fitting every row."""
    return float(weights.sum() * (1e-6 + min(regressors / len(weights), 1) ** 2))
