"""Gaussian outcomes with unequal noise, survey weights or clusters, in any combination.

1. Under robust noise, each row is weighted by the inverse of its modelled variance. A lone outlier
   also loses weight, until it holds only a small share of the squared residuals. That limit grows
   with the rows, so a long tail keeps its weight and the fit stays one of the mean.
2. Groups get random effects, which generalized least squares takes out. With survey weights they
   only enter the next step, since that keeps the estimate one of the population's regression.
3. Under robust noise or survey weights, a sandwich covers what is left.

The problem's noise variance is that of an average row, its group's part included. So the prior
means the same with and without groups.

Fixed effects give least squares within their levels, as their users expect, so robust noise and
groups then enter by the sandwich alone. Step 1 is also left out if the user has named every term,
or if most outcomes are equal, since weights would then follow the few others.
Series in time are whitened first. In crossed groups or under fixed effects, a cluster sandwich
covers the autocorrelation instead.
"""

from dataclasses import replace

import numpy as np

from linear_pfn.model.levels import FixedEffects
from linear_pfn.model.likelihoods.least_squares import LeastSquares
from linear_pfn.model.likelihoods.likelihood import Reduction
from linear_pfn.model.noise.passes import Passes
from linear_pfn.model.noise.residuals import GroupedResiduals, Residuals, residuals
from linear_pfn.model.noise.sandwich import discounted, score_variance, usual_information
from linear_pfn.model.noise.serial import whitened
from linear_pfn.model.noise.variance import VarianceModel
from linear_pfn.model.observed import Observed
from linear_pfn.model.prior import ModelPrior
from linear_pfn.model.problem import Problem, from_sums, summarize
from linear_pfn.model.terms import Terms
from linear_pfn.model.types import Floats
from pfnkit.errors import require

_SHARE, _LEAST_LIMIT = 0.1, 3.3  # a row may hold this share, and lie this many sd out in any case
_ROUNDS = 5  # at most; one is enough unless an outlier has dragged the first fit
_VARIANCE_ROWS = 20_000


def reduce_least_squares(
    terms: Terms, prior: ModelPrior, data: Observed, scale_y: bool, robust: bool
) -> Reduction:
    mean, sd = data.moments
    shift, factor = (mean, sd) if scale_y else (0.0, 1.0)
    y = (data.y - shift) / factor
    if data.absorbed:
        plain, within, problem, fixed = _within(
            Passes(terms, data.clustered_in_time()), prior, y, robust
        )
        return Reduction(
            LeastSquares(shift, factor, sd, plain, None, fixed, within=within), problem
        )
    if not robust and data.is_plain:
        problem = summarize(terms, prior, data.chunks(), y, data.counts)
        return Reduction(LeastSquares(shift, factor, sd, problem, None, None), problem)

    passes = Passes(terms, data)
    plain = from_sums(terms, prior, data.n, passes.sums(y, data.weights))
    fit, variance = weighted_fit(passes, y, robust)
    noise = float(np.average(fit.precision * fit.errors**2, weights=data.weights)) + 1e-300
    effects, clusters, sums, unit, is_gls = None, None, fit.sums, 1.0, False
    if isinstance(fit, GroupedResiduals):
        effects, clusters, is_gls = fit.effects, fit.clusters(factor), data.survey is None
        noise = max(noise, effects.noise)
        if is_gls:
            sums, unit = fit.whitened, 1 + effects.total
        else:
            noise += effects.noise * effects.total
    if has_sandwich := robust or data.survey is not None or (clusters and data.time is not None):
        sums, _ = discounted(sums, score_variance(fit, whitened=is_gls) / noise, fit)

    likelihood = LeastSquares(shift, factor, sd, plain, clusters, None, variance, effects)
    problem = from_sums(terms, prior, data.n, unit * sums)
    if has_sandwich and clusters:
        usual = usual_information(from_sums(terms, prior, data.n, fit.sums), problem)
        problem = replace(problem, usual_information=usual)
    return Reduction(likelihood, problem)


def weighted_fit(passes: Passes, y: Floats, robust: bool) -> tuple[Residuals, VarianceModel | None]:
    """All but the sandwich."""
    terms, data, equal = passes.terms, passes.data, np.ones(len(y))
    if data.absorbed:
        passes = passes.absorbing(y, data.weights)
        return residuals(passes, y - passes.absorbed, equal, slopes=False), None
    has_bulk = robust and (y == np.median(y)).mean() < 0.5  # or else outliers are all that there is
    if data.time is not None and len(data.groupings) < 2:
        passes = whitened(passes, y)
        y = passes.whiten(y)
    fit = residuals(passes, y, equal, robust)
    if has_bulk and (terms.is_counted & ~terms.is_curve).any():
        return _reweighted(fit)
    return fit, None


def _within(
    whole: Passes, prior: ModelPrior, y: Floats, robust: bool
) -> tuple[Problem, Problem, Problem, FixedEffects | None]:
    """The plain sums, those within the levels, and those again under any sandwich."""
    terms, data = whole.terms, whole.data
    plain = from_sums(terms, prior, data.n, whole.sums(y, data.weights))
    (fit, _), spent = weighted_fit(whole, y, robust), whole.levels.rank - 1
    problem = within = from_sums(terms, prior, data.n, fit.sums)
    require(within.total > 1e-12 * plain.total, "the fixed effects leave nothing of the outcome")
    if robust or data.groupings or data.survey is not None:
        squares = within.residual_squares(fit.pilot.coef, fit.pilot.intercept) + 1e-300
        noise = squares / max(data.n - spent - 1 - fit.pilot.is_in[terms.owner].sum(), 1)
        sums, _ = discounted(fit.sums, score_variance(fit) / noise, fit)
        problem = from_sums(terms, prior, data.n, sums)
    share, usual = within.total / plain.total, usual_information(plain, problem)
    problem = replace(problem, spent=spent, noise_unit=share, usual_information=usual)
    return plain, within, problem, fit.passes.fixed


def _reweighted(fit: Residuals) -> tuple[Residuals, VarianceModel]:
    passes, data = fit.passes, fit.passes.data
    sample = data.sample(_VARIANCE_ROWS)
    x = data.x[sample]
    for _ in range(_ROUNDS):
        variance = VarianceModel.fit(passes.terms, fit.pilot.coef, x, fit.errors[sample])
        precision = 1 / (modelled := np.concatenate([*map(variance, data.chunks())]))
        precision /= np.maximum(_excess(precision * fit.errors**2, data.copies), 1)
        mean = float(np.average(precision, weights=data.weights))
        fit = residuals(passes, fit.y, precision / mean, slopes=True)
        if _excess(fit.precision * fit.errors**2, data.copies).max() < 4:
            break
    squares = fit.precision * fit.errors**2 * data.weights + 1e-300
    return fit, variance.scaled(mean, modelled, squares)


def _excess(squares: Floats, copies: Floats) -> Floats:
    """Squared residuals over their limit, which is a share of their sum once all are cut to it."""
    order, share = squares.argsort(), max(_SHARE, _LEAST_LIMIT**2 / copies.sum())
    ascending, copies = squares[order], copies[order]
    room = 1 - share * (copies.sum() - copies.cumsum())  # were all larger ones cut
    below = (copies * ascending).cumsum()
    last = np.flatnonzero((room > 0) & (ascending * room <= share * below)).max(initial=0)
    return squares / max(share * below[last] / room[last], 1e-300)
