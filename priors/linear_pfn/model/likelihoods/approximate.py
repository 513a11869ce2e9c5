"""Any law but the Gaussian, by way of a quadratic stand-in.

Around any point, the log-likelihood is close to that of a weighted Gaussian problem with known
noise, as in iteratively reweighted least squares. An engine solves that, and `reweighted.py`
corrects its answer. If the correction is large, the point moves to the corrected mean and the
engine runs again. Since the correction needs the rows, this likelihood keeps them.

Clusters, survey weights and robust noise enter through a sandwich alone. So coefficients describe
the population's mean, and not that of one group.

Fixed effects are fitted at the pilot. From there they follow the coefficients to first order, which
is what taking them out of the design with the pilot's weights does.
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
    offset,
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
from linear_pfn.model.noise.residuals import GroupedResiduals, Residuals, residuals
from linear_pfn.model.noise.sandwich import (
    discounted,
    dispersion_kept,
    score_variance,
    usual_information,
)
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
_ABSORBING_ROUNDS, _SETTLED = 12, 1e-3  # the latter is a weighted mean square of the changes in eta


@dataclass(frozen=True)
class Approximate(Likelihood):
    law: Law
    data: Observed
    is_robust: bool
    stand_in: StandIn

    needs_models = True

    def posterior(self, problem: Problem, solve: Solver, tolerance: float) -> Posterior:
        stand_in, tried = self.stand_in, list[ReweightedPosterior]()
        passes = Passes(problem.terms, self.data, self.fixed)
        while True:
            found = solve(
                _problem(passes, problem.prior, stand_in.sums, stand_in.usual_information)
            )
            assert isinstance(found, JointPosterior)
            tried.append(ReweightedPosterior(found, stand_in, self.law, passes, tolerance))
            if tried[-1].is_complete or tried[-1].efficiency >= _GOOD:
                return tried[-1]
            if len(tried) == _ROUNDS:
                return _best(tried)
            stand_in, _ = _stand_in(
                self.law, passes, problem.prior, tried[-1].point, self.is_robust
            )

    def expected(self, linear: Floats, posterior: Posterior) -> Floats:
        return self.law.mean(linear[:, None], posterior.own[None])[:, 0]

    def checks(self, posterior: Posterior) -> list[Note]:
        passes = Passes(posterior.problem.terms, self.data, self.fixed)
        notes = separation(self.law, passes, posterior)
        if not self.stand_in.tempering:
            notes += self.law.misfit(self.data, self._eta(posterior), posterior.own)
        return notes

    def predictive(self, posterior: Posterior, rows: NewRows, quick: bool) -> Predictive:
        parts = [part for part in posterior.parts if isinstance(part, ReweightedPosterior)]
        each = [part.spread_evenly(max(self.law.draws // len(parts), 2)) for part in parts]
        drawn = Parameters._make(map(np.concatenate, zip(*each, strict=True)))
        centred = rows._replace(offset=rows.offset + self.shift)
        return self.law.predictive(posterior.problem.terms, drawn, centred)

    def quality(self, posterior: Posterior) -> Quality:
        data, eta = self.data, self._eta(posterior)
        x, given = data.x[:], data.offset + data.typical_log_exposure
        if self.fixed:  # as for new rows
            x, given = np.zeros_like(x), eta - self.shift - self.factor * posterior.intercept
        rows = NewRows(x, given, np.zeros(len(x)), Outcomes(data).companion)
        return self.law.quality(
            data, eta, posterior, lambda: self.predictive(posterior, rows, True)
        )

    def row_density(self, terms: Terms, data: Observed, drawn: Parameters) -> RowDensity:
        columns = data.y, Outcomes(data).companion, self.law.center + data.offset
        y, companion, given = (own[:, None] for own in columns)
        return lambda rows, linear: self.law.logpmf(
            y[rows], companion[rows], given[rows] + self.factor * linear, drawn.own
        )

    def _eta(self, posterior: Posterior) -> Floats:
        """Of the fitted rows, at the posterior's mean."""
        data, coef = self.data, posterior.coef
        linear = posterior.problem.terms.signal(data.x[:], coef) + self.absorbed(data, coef)
        return self.law.center + data.offset + self.factor * (posterior.intercept + linear)


def linearized(
    terms: Terms, prior: ModelPrior, data: Observed, law: Law, robust: bool
) -> Residuals:
    passes, point = _pilot(law, Passes(terms, data), prior)
    return residuals(passes, *_working(law, passes, point), slopes=robust and not data.absorbed)


def reduce_approximately(
    terms: Terms, prior: ModelPrior, data: Observed, law: Law, robust: bool
) -> Reduction:
    has_groups, data = bool(data.groupings), replace(data, x=data.x[:]).clustered_in_time()
    passes, point = _pilot(law, Passes(terms, data), prior)
    stand_in, clusters = _stand_in(law, passes, prior, point, robust)
    mains = Terms.singles(terms.predictors, pairs=())
    plain = summarize(mains, prior, data.chunks(), data.y, data.weights)
    scales = law.center - data.typical_log_exposure, law.unit, law.standard
    likelihood = Approximate(
        *scales, plain, clusters if has_groups else None, passes.fixed, law, data, robust, stand_in
    )
    return Reduction(likelihood, _problem(passes, prior, stand_in.sums, stand_in.usual_information))


def _pilot(law: Law, passes: Passes, prior: ModelPrior) -> tuple[Passes, Point]:
    """The mode of the main terms' model, and then of the one that a pilot grows from there."""
    point, data = Point.null(law, passes.terms, passes.data), passes.data
    if not data.absorbed:
        return passes, _mode(law, passes, prior, _mode(law, passes, prior, point, False), True)
    for number in range(_ABSORBING_ROUNDS):
        y, precision = _working(law, passes, point)
        before = passes.absorbed + point.intercept + passes.signal(point.coef)
        # Far from the mode, Newton's step for a level can overshoot by any amount.
        y = before + (y + passes.absorbed - before).clip(*np.array([-3, 3]) * (1 + number) ** 2)
        weights = precision * data.weights
        passes = passes.absorbing(y - point.intercept, weights, 1 / prior.intercept_variance)
        point = _mode(law, passes, prior, point, grow=number > 1)
        change = passes.absorbed + point.intercept + passes.signal(point.coef) - before
        if number > 1 and np.average(change**2, weights=weights) < _SETTLED**2:
            break
    return passes, point


def _mode(law: Law, passes: Passes, prior: ModelPrior, start: Point, grow: bool) -> Point:
    y, precision = _working(law, passes, start)
    sums, terms = passes.sums(y, precision * passes.data.weights), passes.terms
    problem = _problem(passes, prior, sums, _usual(passes, prior, y, precision))
    slab, used = Slab(problem), Pilot.of(problem, grow).is_in[terms.owner]
    members = members_of(used[None])
    first = slab.integrate(members, Quadratic.of(sums, members))
    slab_precision = slab.precision(members, first.slab_scale)
    mode = Surface(law, passes, used).modes(members, slab_precision, first.mean, start.own)
    mean, coef = slab.integrate(members, mode.quadratic).mean, np.zeros(len(used))
    coef[used] = mean[0, 1:]
    return Point(mean[0, 0], coef, mode.own_mean(mean)[0])


def _expansion(law: Law, passes: Passes, at: Point, worst: float = 1) -> tuple[Floats, Expansion]:
    """The problem's linear predictor, and the log-likelihood over `worst` around it."""
    linear = at.intercept + passes.signal(at.coef)
    eta = offset(law, passes) + law.unit * linear
    return linear, law.expand(Outcomes(passes.data, worst), eta[None], at.own[None])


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


def _stand_in(
    law: Law, passes: Passes, prior: ModelPrior, at: Point, robust: bool
) -> tuple[StandIn, Clusters | None]:
    data, (y, precision) = passes.data, _working(law, passes, at)
    usual = _usual(passes, prior, y, precision)
    if not (robust and law.can_overdisperse) and data.survey is None and not data.groupings:
        sums = passes.sums(y, precision * data.weights)
        return StandIn(at, sums - _explained_by_own(law, passes, at), None, usual), None
    fit = residuals(passes, y, precision, slopes=robust and not data.absorbed)
    meat = score_variance(fit, emphasis=precision)
    if data.survey is None and not data.groupings:
        meat *= dispersion_kept(fit)
    sums, worst = discounted(fit.sums, meat, fit)
    clusters = None
    if isinstance(fit, GroupedResiduals) and not data.absorbed:
        clusters = fit.clusters(law.unit)
        usual = usual_information(*(_problem(passes, prior, own) for own in (fit.sums, sums)))
    tempering = Tempering(worst, sums - fit.sums / worst)
    return StandIn(at, sums - _explained_by_own(law, passes, at, worst), tempering, usual), clusters


def _usual(passes: Passes, prior: ModelPrior, y: Floats, precision: Floats) -> Floats | None:
    """The information on each term without the fixed effects, if there are any."""
    if passes.fixed is None:
        return None
    whole = Passes(passes.terms, passes.data)
    return _problem(whole, prior, whole.sums(y, precision * passes.data.weights)).information()


def _problem(
    passes: Passes, prior: ModelPrior, sums: Floats, usual: Floats | None = None
) -> Problem:
    problem = from_sums(passes.terms, prior, passes.data.n, sums)
    return replace(problem, noise_variance=1.0, usual_information=usual)


def _best(tried: list[ReweightedPosterior]) -> ReweightedPosterior:
    best = max(tried, key=lambda posterior: posterior.efficiency)
    if best.efficiency < _POOR:
        text = (
            "The likelihood is far from Gaussian in the coefficients, so the PIPs rest on few "
            "models and may be inaccurate. Lower the tolerance, or try fewer predictors."
        )
        best.notes = [*best.notes, Note.warning("few_models", text)]
    return best
