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

from dataclasses import dataclass

import numpy as np

from linear_pfn.model.likelihoods.least_squares import LeastSquares
from linear_pfn.model.likelihoods.likelihood import Reduction
from linear_pfn.model.noise.clusters import RandomEffects
from linear_pfn.model.noise.passes import Passes
from linear_pfn.model.noise.residuals import GroupedResiduals, Residuals, residuals
from linear_pfn.model.noise.sandwich import discounted, score_variance
from linear_pfn.model.noise.variance import VarianceModel
from linear_pfn.model.observed import Observed
from linear_pfn.model.prior import ModelPrior
from linear_pfn.model.problem import Problem, from_sums
from linear_pfn.model.terms import Terms
from linear_pfn.model.types import Floats

_SHARE, _LEAST_LIMIT = 0.1, 3.3  # a row may hold this share, and lie this many sd out in any case
_ROUNDS = 5  # at most; one is enough unless an outlier has dragged the first fit
_VARIANCE_ROWS = 20_000


@dataclass(frozen=True)
class Weighted(LeastSquares):
    unweighted: Problem
    variance: VarianceModel | None
    effects: RandomEffects | None

    @property
    def trims_outliers(self) -> bool:
        return self.variance is not None

    def plain(self, problem: Problem) -> Problem:
        return self.unweighted

    def spread(self, x: Floats) -> Floats:
        if self.effects is None:
            return self._own_spread(x)
        shared = (self.effects.loadings(x) ** 2).sum(axis=1)
        return (self._own_spread(x) + shared) / (1 + self.effects.total)

    def _own_spread(self, x: Floats) -> Floats:
        return np.ones(len(x)) if self.variance is None else self.variance(x)

    def _given_the_others(self, data: Observed, x: Floats, errors: Floats) -> tuple[Floats, Floats]:
        """The others of its group tell of their common intercept."""
        if self.effects is None or data.groups is None:
            return super()._given_the_others(data, x, errors)
        shared = self.effects.ratios[0] / (1 + self.effects.total)
        own = self.spread(x) - shared
        precision, moment = (
            np.bincount(data.groups, v)[data.groups] - v for v in (1 / own, errors / own)
        )
        doubt = 1 / (1 / shared + precision)
        return doubt * moment, own + doubt


def reduce_weighted(
    terms: Terms, prior: ModelPrior, data: Observed, scale: LeastSquares, robust: bool
) -> Reduction:
    variance = None
    fit = residuals(Passes(terms, data), scale.scaled(data.y), np.ones(len(data.y)), robust)
    unweighted = from_sums(terms, prior, data.n, fit.sums)
    if robust:
        variance, fit = _reweighted(fit)

    noise = float(np.average(fit.precision * fit.errors**2, weights=data.weights)) + 1e-300
    effects, clusters, sums, unit, whitened = None, None, fit.sums, 1.0, False
    if isinstance(fit, GroupedResiduals):
        effects, clusters, whitened = fit.effects, fit.clusters(scale.factor), data.survey is None
        noise = max(noise, effects.noise)
        if whitened:
            sums, unit = fit.whitened, 1 + effects.total
        else:
            noise += effects.noise * effects.total
    if robust or data.survey is not None:
        sums = discounted(sums, score_variance(fit, whitened=whitened) / noise).sums

    own = scale.shift, scale.factor, scale.sd, unweighted, variance, effects
    problem = from_sums(terms, prior, data.n, unit * sums)
    return Reduction(Weighted(*own, clusters=clusters), problem)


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
    return variance.times(mean), fit


def _excess(squares: Floats, copies: Floats) -> Floats:
    """Squared residuals over their limit, which is a share of their sum once all are cut to it."""
    order, share = squares.argsort(), max(_SHARE, _LEAST_LIMIT**2 / copies.sum())
    ascending, copies = squares[order], copies[order]
    room = 1 - share * (copies.sum() - copies.cumsum())  # were all larger ones cut
    below = (copies * ascending).cumsum()
    last = np.flatnonzero((room > 0) & (ascending * room <= share * below)).max(initial=0)
    return squares / max(share * below[last] / room[last], 1e-300)
