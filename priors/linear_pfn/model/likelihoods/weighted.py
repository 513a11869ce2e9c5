"""Gaussian outcomes with unequal noise, survey weights or clusters, in any combination.

1. Under robust noise, each row is weighted by the inverse of its modelled variance. A lone outlier
   also loses weight, until it holds only a small share of the squared residuals. That limit grows
   with the rows, so a long tail keeps its weight and the fit stays one of the mean.
2. Groups get random effects, which generalized least squares takes out. With survey weights they
   only enter the next step, since that keeps the estimate one of the population's regression.
3. Under robust noise or survey weights, a sandwich covers what is left.

The problem's noise variance is that of an average row, its group's part included. So the prior
means the same with and without groups.
"""

import numpy as np

from linear_pfn.model.likelihoods.least_squares import LeastSquares
from linear_pfn.model.likelihoods.likelihood import Reduction
from linear_pfn.model.noise.passes import Passes
from linear_pfn.model.noise.residuals import GroupedResiduals, Residuals, residuals
from linear_pfn.model.noise.sandwich import discounted, score_variance
from linear_pfn.model.noise.variance import VarianceModel
from linear_pfn.model.observed import Observed
from linear_pfn.model.prior import ModelPrior
from linear_pfn.model.problem import from_sums, summarize
from linear_pfn.model.terms import Terms
from linear_pfn.model.types import Floats

_SHARE, _LEAST_LIMIT = 0.1, 3.3  # a row may hold this share, and lie this many sd out in any case
_ROUNDS = 5  # at most; one is enough unless an outlier has dragged the first fit
_VARIANCE_ROWS = 20_000


def reduce_least_squares(
    terms: Terms, prior: ModelPrior, data: Observed, scale_y: bool, robust: bool
) -> Reduction:
    mean, sd = data.moments
    shift, factor = (mean, sd) if scale_y else (0.0, 1.0)
    y, variance = (data.y - shift) / factor, None
    if not robust and data.survey is None and data.groups is None:
        problem = summarize(terms, prior, data.chunks(), y, data.counts)
        return Reduction(LeastSquares(shift, factor, sd, problem, clusters=None), problem)

    fit = residuals(Passes(terms, data), y, np.ones(len(y)), robust)
    plain = from_sums(terms, prior, data.n, fit.sums)
    if robust:
        variance, fit = _reweighted(fit)

    noise = float(np.average(fit.precision * fit.errors**2, weights=data.weights)) + 1e-300
    effects, clusters, sums, unit, whitened = None, None, fit.sums, 1.0, False
    if isinstance(fit, GroupedResiduals):
        effects, clusters, whitened = fit.effects, fit.clusters(factor), data.survey is None
        noise = max(noise, effects.noise)
        if whitened:
            sums, unit = fit.whitened, 1 + effects.total
        else:
            noise += effects.noise * effects.total
    if robust or data.survey is not None:
        sums, _ = discounted(sums, score_variance(fit, whitened=whitened) / noise)

    likelihood = LeastSquares(shift, factor, sd, plain, clusters, variance, effects)
    return Reduction(likelihood, from_sums(terms, prior, data.n, unit * sums))


def _reweighted(fit: Residuals) -> tuple[VarianceModel, Residuals]:
    passes, data = fit.passes, fit.passes.data
    sample = data.sample(_VARIANCE_ROWS)
    x, y = data.x[sample], data.y[sample]
    has_bulk = (y == np.median(y)).mean() < 0.5  # or else the outliers are all that there is
    for _ in range(_ROUNDS):
        variance = VarianceModel.fit(passes.terms, fit.pilot.coef, x, fit.errors[sample])
        precision = 1 / np.concatenate([*map(variance, data.chunks())])
        if has_bulk:
            precision /= np.maximum(_excess(precision * fit.errors**2, data.copies), 1)
        mean = float(np.average(precision, weights=data.weights))
        fit = residuals(passes, fit.y, precision / mean, slopes=True)
        if not has_bulk or _excess(fit.precision * fit.errors**2, data.copies).max() < 4:
            break
    squares = fit.precision * fit.errors**2 * data.weights / data.copies + 1e-300
    return variance.scaled(mean, x, squares[sample]), fit


def _excess(squares: Floats, copies: Floats) -> Floats:
    """Squared residuals over their limit, which is a share of their sum once all are cut to it."""
    order, share = squares.argsort(), max(_SHARE, _LEAST_LIMIT**2 / copies.sum())
    ascending, copies = squares[order], copies[order]
    room = 1 - share * (copies.sum() - copies.cumsum())  # were all larger ones cut
    below = (copies * ascending).cumsum()
    last = np.flatnonzero((room > 0) & (ascending * room <= share * below)).max(initial=0)
    return squares / max(share * below[last] / room[last], 1e-300)
