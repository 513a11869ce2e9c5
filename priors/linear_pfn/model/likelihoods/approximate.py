"""Any law but the Gaussian, by way of a quadratic stand-in.

Around any point, the log-likelihood is close to that of a weighted Gaussian problem with known
noise, as in iteratively reweighted least squares. An engine solves that, and `reweighted.py`
corrects its answer. If the correction is large, the point moves to the corrected mean and the
engine runs again. Since the correction needs the rows, this likelihood keeps them.

Clusters, survey weights and robust noise enter through a sandwich alone. So coefficients describe
the population's mean, and not that of one group.
"""

from dataclasses import dataclass, replace

import numpy as np

from linear_pfn.model.likelihoods.laplace import (
    Point,
    Quadratic,
    Slab,
    Surface,
    Tempering,
    members_of,
    own_precision,
)
from linear_pfn.model.likelihoods.law import Expansion, Law, Outcomes
from linear_pfn.model.likelihoods.likelihood import (
    Likelihood,
    NewRows,
    Quality,
    Reduction,
    RowDensity,
    Solver,
)
from linear_pfn.model.likelihoods.reweighted import ReweightedPosterior, StandIn
from linear_pfn.model.likelihoods.separation import separation
from linear_pfn.model.noise.clusters import Clusters
from linear_pfn.model.noise.passes import Passes
from linear_pfn.model.noise.pilot import Pilot
from linear_pfn.model.noise.residuals import GroupedResiduals, residuals
from linear_pfn.model.noise.sandwich import discounted, score_variance
from linear_pfn.model.notes import Note
from linear_pfn.model.observed import Observed
from linear_pfn.model.posteriors.mixture import Parameters
from linear_pfn.model.posteriors.posterior import JointPosterior, Posterior
from linear_pfn.model.posteriors.predictive import Predictive
from linear_pfn.model.prior import ModelPrior
from linear_pfn.model.problem import Problem, from_sums, summarize
from linear_pfn.model.terms import Terms
from linear_pfn.model.types import Floats

_ROUNDS = 3
_GOOD, _POOR = 0.75, 0.1  # efficiencies: one that ends the rounds, and one that is worth a warning
_DRAWS = 1024  # behind a prediction


@dataclass(frozen=True)
class Approximate(Likelihood):
    law: Law
    data: Observed
    is_robust: bool
    stand_in: StandIn

    needs_models = True

    def posterior(self, problem: Problem, solve: Solver, tolerance: float) -> Posterior:
        stand_in, tried = self.stand_in, list[ReweightedPosterior]()
        while True:
            found = solve(_problem(problem.terms, problem.prior, self.data, stand_in.sums))
            assert isinstance(found, JointPosterior)
            tried.append(ReweightedPosterior(found, stand_in, self.law, self.data, tolerance))
            if tried[-1].is_complete or tried[-1].efficiency >= _GOOD:
                return tried[-1]
            if len(tried) == _ROUNDS:
                return _best(tried)
            passes = Passes(problem.terms, self.data)
            stand_in, _ = _stand_in(self.law, passes, tried[-1].point, self.is_robust)

    def expected(self, linear: Floats, posterior: Posterior) -> Floats:
        return self.law.mean(linear[:, None], posterior.own[None])[:, 0]

    def checks(self, posterior: Posterior) -> list[Note]:
        misfit = [] if self.stand_in.tempering else self.law.misfit(self.data, posterior)
        return separation(self.law, self.data, posterior) + misfit

    def predictive(self, posterior: Posterior, rows: NewRows, quick: bool) -> Predictive:
        parts = [part for part in posterior.parts if isinstance(part, ReweightedPosterior)]
        each = [part.spread_evenly(max(_DRAWS // len(parts), 2)) for part in parts]
        drawn = Parameters._make(map(np.concatenate, zip(*each, strict=True)))
        centred = rows._replace(log_exposure=rows.log_exposure + self.shift)
        return self.law.predictive(posterior.problem.terms, drawn, centred)

    def quality(self, posterior: Posterior) -> Quality:
        data = self.data
        rows = NewRows(data.x[:], data.offset - self.shift, np.zeros(len(data.y)))
        return self.law.quality(data, self.predictive(posterior, rows, quick=True), posterior)

    def row_density(self, terms: Terms, data: Observed, drawn: Parameters) -> RowDensity:
        y, offset = data.y[:, None], data.offset[:, None]
        return lambda rows, linear: self.law.logpmf(
            y[rows], offset[rows] + self.factor * linear, drawn.own
        )


def reduce_approximately(
    terms: Terms, prior: ModelPrior, data: Observed, law: Law, robust: bool
) -> Reduction:
    data = replace(data, x=data.x[:])
    passes = Passes(terms, data)
    stand_in, clusters = _stand_in(law, passes, _pilot_point(law, passes, prior), robust)
    mains = Terms.singles(terms.predictors, pairs=())
    plain = summarize(mains, prior, data.chunks(), data.y, data.weights)
    shift = -data.typical_log_exposure
    likelihood = Approximate(shift, law.unit, 1.0, plain, clusters, law, data, robust, stand_in)
    return Reduction(likelihood, _problem(terms, prior, data, stand_in.sums))


def _pilot_point(law: Law, passes: Passes, prior: ModelPrior) -> Point:
    """The mode of the main terms' model, and then of the one that a pilot grows from there."""
    terms, data, slab = passes.terms, passes.data, Slab(passes.terms, prior)
    point = Point.null(law, terms, data)
    for grow in (False, True):
        y, precision = _working(law, passes, point)
        sums = passes.sums(y, precision * data.weights)
        used = Pilot.of(_problem(terms, prior, data, sums), grow).is_in[terms.owner]
        members = members_of(used[None])
        first = slab.integrate(members, Quadratic.of(sums, members))
        slab_precision = slab.precision(members, first.slab_scale)
        surface = Surface(law, terms, data, used)
        mode = surface.modes(members, slab_precision, first.mean, point.own)
        mean, coef = slab.integrate(members, mode.quadratic).mean, np.zeros(len(used))
        coef[used] = mean[0, 1:]
        point = Point(mean[0, 0], coef, mode.own_mean(mean)[0])
    return point


def _expansion(law: Law, passes: Passes, at: Point, worst: float = 1) -> tuple[Floats, Expansion]:
    """The problem's linear predictor, and the log-likelihood over `worst` around it."""
    data, linear = passes.data, at.intercept + passes.signal(at.coef)
    eta, outcomes = data.offset + law.unit * linear, Outcomes(data.y, data.weights / worst)
    return linear, law.expand(outcomes, eta[None], at.own[None])


def _working(law: Law, passes: Passes, at: Point) -> tuple[Floats, Floats]:
    """The outcome and the precision of each row in the stand-in, on the problem's scale."""
    linear, near = _expansion(law, passes, at)
    curvature = np.maximum(near.curvature[0], 1e-8)
    return linear + near.slope[0] / curvature / law.unit, curvature * law.unit**2


def _explained_by_own(law: Law, passes: Passes, at: Point, worst: float = 1) -> Floats | float:
    """What the stand-in's sums lose, (d + 2, d + 2), since the law's own parameters are unknown."""
    linear, near = _expansion(law, passes, at, worst)
    if near.coupling is None:
        return 0.0
    mean, sd = law.own_prior(passes.data.y)
    coupling = near.coupling[0] * (passes.data.weights * law.unit / worst)
    across = np.sum([coupling[:, rows] @ a.T for rows, a in passes.blocks(linear)], axis=0)
    across[:, -1] += np.ravel(near.own_slope) - (at.own - mean) / sd**2
    return across.T @ np.linalg.solve(own_precision(near, sd)[0], across)


def _stand_in(law: Law, passes: Passes, at: Point, robust: bool) -> tuple[StandIn, Clusters | None]:
    data, (y, precision) = passes.data, _working(law, passes, at)
    if not robust and data.survey is None and data.groups is None:
        sums = passes.sums(y, precision * data.weights)
        return StandIn(at, sums - _explained_by_own(law, passes, at), None), None
    fit = residuals(passes, y, precision, slopes=robust)
    sums, worst = discounted(fit.sums, score_variance(fit, emphasis=precision))
    clusters = fit.clusters(law.unit) if isinstance(fit, GroupedResiduals) else None
    tempering = Tempering(worst, sums - fit.sums / worst)
    return StandIn(at, sums - _explained_by_own(law, passes, at, worst), tempering), clusters


def _problem(terms: Terms, prior: ModelPrior, data: Observed, sums: Floats) -> Problem:
    return replace(from_sums(terms, prior, data.n, sums), noise_variance=1.0)


def _best(tried: list[ReweightedPosterior]) -> ReweightedPosterior:
    best = max(tried, key=lambda posterior: posterior.efficiency)
    if best.efficiency < _POOR:
        text = (
            "The likelihood is far from Gaussian in the coefficients, so the PIPs rest on few "
            "models and may be inaccurate. Lower the tolerance, or try fewer predictors."
        )
        best.notes = [*best.notes, Note.warning("few_models", text)]
    return best
