"""Evidence discounted to what the residuals bear out (Müller 2013). It makes a quasi-posterior.

Let G = Z'WZ, and M be the variance of the score Z'We over s2. Solve M v = k G v. In a direction v
with k > 1 the estimate varies k times as much as G says, so the information there is divided by k.
No direction gains information.

M from the residuals alone is noisy, and singular with more effects than rows or groups. So it is
shrunk towards what the fitted variances and the survey weights imply, the more the fewer those are.
A single term's own variance takes few groups to estimate, so shrinking never lowers that. Several
groupings combine as in Cameron, Gelbach and Miller (2011).
"""

from collections.abc import Callable
from itertools import combinations

import numpy as np
from scipy.linalg import eigh
from scipy.linalg.lapack import dpstrf

from linear_pfn.model.levels import Levels
from linear_pfn.model.noise.passes import group_products
from linear_pfn.model.noise.residuals import GroupedResiduals, Residuals
from linear_pfn.model.problem import Blocks, Problem, cross_products
from linear_pfn.model.terms import Terms
from linear_pfn.model.types import Floats, Ints, Mask

_PRIOR_ROWS, _SKEWED = 10, 2.0
_MANY_GROUPS = 30
_AMPLE = 1500  # rows' worth of information
_FEW_ROWS, _CHANCE = 500, 3.0  # the latter in standard errors, at which half an excess counts


def discounted(sums: Floats, meat: Floats, fit: Residuals) -> tuple[Floats, float]:
    """What stands in place of A'WA, and the largest k."""
    _, pivots, rank, _ = dpstrf(sums[:-1, :-1], tol=1e-9 * sums[0, 0])
    own = pivots[:rank] - 1  # columns that span all, which are few if the rows are
    inflation, directions = eigh(meat[np.ix_(own, own)], sums[np.ix_(own, own)])
    inflation, data = inflation.clip(1), fit.passes.data
    if not data.groupings and (data.n <= _FEW_ROWS or data.survey is not None):
        inflation = _from_few_rows(inflation, fit, own, directions)
    along = directions.T @ sums[own] * np.sqrt(1 - 1 / inflation)[:, None]
    return sums - along.T @ along, float(inflation.max())


def _from_few_rows(inflation: Floats, fit: Residuals, columns: Ints, directions: Floats) -> Floats:
    """A few rows can show an excess by chance, so only a clear one counts.

    Survey weights or skewed noise leave no model to lean on. There it has the doubt of Student's t
    instead, with Satterthwaite's degrees of freedom.
    """
    data, totals = fit.passes.data, np.zeros((3, len(inflation)))
    weights = fit.precision * data.weights / data.copies
    for rows, a in fit.passes.blocks(fit.y):
        share = (directions.T @ a[columns]) ** 2 * weights[rows]
        part = share * (weights * fit.errors**2)[rows]
        totals += [own @ data.copies[rows] for own in (share**2, part, part**2)]
    if _is_lopsided(fit):
        freedom = 2 * totals[1] ** 2 / (totals[2] + 1e-300)
        return inflation * (1 + 2 / np.maximum(freedom - 2, 4))
    excess, chance = inflation - 1, _CHANCE * np.sqrt(2 * totals[0])
    return 1 + excess**5 / (excess**4 + chance**4)


def dispersion_kept(fit: Residuals) -> float:
    """For a family whose noise variance is 1: how much of the held-out errors' to believe.

    In a short table those are far too large. Pearson's estimate is not, and it leans on the family.
    """
    passes, pilot = fit.passes, fit.pilot
    both = fit.y - pilot.intercept - passes.signal(pilot.coef), fit.errors
    weights, n = passes.data.weights * fit.precision, passes.data.n
    fitted, held_out = (np.average(fit.precision * own**2, weights=weights) for own in both)
    spent = pilot.whitener.shape[1] + (passes.levels.rank - 1 if passes.fixed else 0)
    pearson = (n * fitted + _PRIOR_ROWS) / (max(n - spent, 0) + _PRIOR_ROWS)
    return float(min(pearson / (held_out + 1e-300), 1))


def usual_information(plain: Problem, clustered: Problem) -> Floats:
    """For `controls.py`, which widens each slab until its term has this much.

    A term with little evidence left is the easiest to select by chance, and is shrunk the most. So
    it gets back well over what groups took. But more than is ample would only cost it power.
    """
    usual, left, terms = plain.information(), clustered.information(), plain.terms
    loss = np.clip(usual / (left + 1e-300), 1, 1e3)
    ample = _AMPLE / plain.prior.slab_ratios(terms)[terms.starts[:-1]]
    return np.maximum(left, np.minimum(usual * loss**2, ample))


def score_variance(
    fit: Residuals, emphasis: Floats | float = 1.0, whitened: bool = False
) -> Floats:
    """M times s2, for `fit.sums` or else for `fit.whitened`.

    `emphasis` weighs the rows in the mean squared residual that each one's own is shrunk towards.
    """
    variance = _shrunk_variance(fit, emphasis, whitened)
    return _term_by_term(variance, fit) if _is_lopsided(fit) else variance


def _term_by_term(variance: Floats, fit: Residuals) -> Floats:
    """Without its cross terms, but for those among the effects that the pilot lacks.

    With lopsided noise, M's errors are tied to the score's. Through its cross terms, one effect
    would then tell of another's largest residuals, and pull it from the mean towards the median.
    The pilot's terms are first made orthogonal in the way that changes them least.
    """
    owner = np.append(-1, fit.passes.terms.owner)
    own = np.flatnonzero(np.append(True, fit.pilot.is_in)[owner + 1])
    gram, is_same = fit.sums[np.ix_(own, own)], owner[own, None] == owner[own]
    basis = np.eye(len(own))
    basis[0, 1:] = -gram[0, 1:] / gram[0, 0]
    for among in is_same, True:
        basis = basis @ _inverse_root(basis.T @ gram @ basis * among)
    across, rest = fit.sums[:, own] @ basis, np.eye(len(variance))
    rest[:, own] -= across @ basis.T
    inflation = basis.T @ variance[np.ix_(own, own)] @ basis * is_same
    return across @ inflation @ across.T + rest @ variance @ rest.T


def _inverse_root(gram: Floats) -> Floats:
    sizes, vectors = np.linalg.eigh(gram)
    kept = sizes > 1e-10 * sizes.max()
    return vectors[:, kept] / np.sqrt(sizes[kept]) @ vectors[:, kept].T


def _is_lopsided(fit: Residuals) -> bool:
    """Whether the noise is very skewed, or the rows have weights that may follow the outcome."""
    data, scaled = fit.passes.data, np.sqrt(fit.precision) * fit.errors
    second, third = (np.average(scaled**power, weights=data.weights) for power in (2, 3))
    return data.survey is not None or bool(abs(third) > _SKEWED * second**1.5)


def _shrunk_variance(fit: Residuals, emphasis: Floats | float, whitened: bool) -> Floats:
    data, size = fit.passes.data, len(fit.sums) - 1
    design, squares = data.weights**2 / data.copies, fit.precision * fit.errors**2
    typical = np.average(squares, weights=design * emphasis)
    rows = data.n
    if data.survey is not None:  # a few heavy rows can be calm by chance
        typical = max(typical, np.average(squares, weights=data.survey * emphasis))
        rows = design.sum() ** 2 / (design @ design)
    squares = typical + _trust(rows, size) * (squares - typical)
    if not isinstance(fit, GroupedResiduals):
        return cross_products(fit.passes.blocks(fit.y), design * fit.precision * squares)

    blocks = fit.within if whitened else lambda: fit.passes.blocks(fit.y)
    weights, errors = data.weights * fit.precision, fit.y - fit.passes.signal(fit.pilot.coef)
    errors -= fit.pilot.intercept if whitened else np.average(errors, weights=weights)
    loadings = fit.loadings * (np.sqrt(fit.effects.noise) * weights[:, None])
    effects = [group_products(blocks(), loadings, fit.groups).reshape(-1, size + 1)]
    for groups, ratio in zip([*data.groupings.values()][1:], fit.effects.crossed, strict=True):
        effects.append(
            Levels([groups]).sums(blocks(), weights) * np.sqrt(ratio * fit.effects.noise)
        )
    modelled = cross_products(blocks(), design * fit.precision * squares)
    modelled += sum(own.T @ own for own in effects)

    seen, groupings = np.zeros_like(modelled), [*data.groupings.values()]
    for count in range(1, len(groupings) + 1):
        for chosen in combinations(groupings, count):
            cells = np.unique(np.column_stack(chosen), axis=0, return_inverse=True)[1].ravel()
            seen -= (-1) ** count * _between(fit, blocks, weights * errors, cells)
    shrunk = modelled + _trust(groupings[-1].max() + 1, size) * (seen - modelled)
    # Many groups give good random effects. A pair's evidence may lie in too few to correct those.
    terms, is_modelled = fit.passes.terms, whitened and groupings[-1].max() + 1 >= _MANY_GROUPS
    spared = terms.is_pair & terms.is_counted & is_modelled
    return _raised(shrunk, seen, fit.whitened if whitened else fit.sums, terms, spared)


def _between(fit: Residuals, blocks: Callable[[], Blocks], scores: Floats, groups: Ints) -> Floats:
    """The variance of the groups' scores.

    The pilot's effects use up degrees of freedom in so far as they lie between groups. With df
    left, an estimate over its error is Student's t, whose variance is df / (df - 2).
    Any other effect is first fitted alone, or else its own signal would count as variance. With few
    groups that is left as a caution, since their scores often agree by chance.
    """
    levels, weights = Levels([groups]), fit.passes.data.weights * fit.precision
    totals = levels.sums(fit.passes.blocks(fit.y), weights)[:, :-1]
    used = np.append(True, fit.pilot.is_in[fit.passes.terms.owner])
    between = totals[:, used].T @ (totals[:, used] / totals[:, :1])
    spent = np.trace(np.linalg.pinv(fit.sums[:-1, :-1][np.ix_(used, used)], 1e-10) @ between)
    by_group = levels.sums(blocks(), scores)
    if len(totals) >= _MANY_GROUPS:
        both = zip(blocks(), fit.passes.blocks(fit.y), strict=True)
        information = levels.sums(((rows, a * b) for (rows, a), (_, b) in both), weights).clip(0)
        share = information / (information.sum(axis=0) + 1e-300)
        refitted = (by_group - share * by_group.sum(axis=0)) / np.sqrt(np.maximum(1 - share, 0.05))
        by_group = np.where(np.append(used, True), by_group, refitted)
    return by_group.T @ by_group * len(totals) / max(len(totals) - spent - 2, len(totals) / 4)


def _raised(meat: Floats, seen: Floats, sums: Floats, terms: Terms, spared: Mask) -> Floats:
    """With no other term's own variance under the one that was seen, around the columns' means."""
    centring = np.eye(len(sums))
    centring[0, 1:] = -sums[0, 1:] / sums[0, 0]
    meat, seen = (centring.T @ own @ centring for own in (meat, seen))
    ratios = terms.traces(seen[1:-1, 1:-1]) / (
        terms.traces(meat[1:-1, 1:-1]).clip(0) + 1e-9 * meat.trace()
    )
    ratios = np.where(spared, 1, ratios.clip(1))
    scaling = np.r_[1, np.sqrt(ratios)[terms.owner], 1][:, None] * np.linalg.inv(centring)
    return scaling.T @ meat @ scaling


def _trust(units: float, size: int) -> float:
    """In an estimate from so many rows or groups, of a matrix of this size."""
    return units / (units + 2 * min(size, units))
