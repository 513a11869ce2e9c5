"""Binary and count outcomes: a generalized linear model, by way of a quadratic stand-in.

Around any point, the log-likelihood is close to that of a weighted Gaussian problem with known
noise, as in iteratively reweighted least squares. An engine solves that, and `reweighted.py`
corrects its answer. If the correction is large, the point moves to the corrected mean and the
engine runs again. Since the correction needs the rows, this likelihood keeps them.

Clusters, survey weights and robust noise enter through a sandwich alone. So coefficients describe
the population's mean, and not that of one group.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from linear_pfn.model.families.discrete import DiscreteLaw
from linear_pfn.model.families.families import Family, Outcomes
from linear_pfn.model.families.laplace import (
    Point,
    Quadratic,
    Slab,
    Surface,
    Tempering,
    members_of,
)
from linear_pfn.model.families.likelihood import (
    Likelihood,
    NewRows,
    Quality,
    Reduction,
    RowDensity,
    Solver,
)
from linear_pfn.model.families.misfit import overdispersion, separation
from linear_pfn.model.families.reweighted import ReweightedPosterior, StandIn
from linear_pfn.model.noise.clusters import Clusters
from linear_pfn.model.noise.passes import Passes
from linear_pfn.model.noise.pilot import Pilot
from linear_pfn.model.noise.residuals import GroupedResiduals, residuals
from linear_pfn.model.noise.sandwich import discounted, score_variance
from linear_pfn.model.notes import Note
from linear_pfn.model.observed import Observed
from linear_pfn.model.posteriors.mixture import Parameters
from linear_pfn.model.posteriors.posterior import JointPosterior, Posterior
from linear_pfn.model.prior import ModelPrior
from linear_pfn.model.problem import Problem, from_sums, summarize
from linear_pfn.model.terms import Terms
from linear_pfn.model.types import Floats

_ROUNDS = 3
_GOOD, _POOR = 0.75, 0.1  # efficiencies: one that ends the rounds, and one that is worth a warning
_DRAWS = 1024  # behind a prediction


@dataclass(frozen=True)
class Generalized(Likelihood):
    family: Family
    data: Observed
    is_robust: bool
    stand_in: StandIn

    def posterior(self, problem: Problem, solve: Solver, tolerance: float) -> Posterior:
        stand_in, tried = self.stand_in, list[ReweightedPosterior]()
        while True:
            found = solve(_problem(problem.terms, problem.prior, self.data, stand_in.sums))
            assert isinstance(found, JointPosterior)
            tried.append(ReweightedPosterior(found, stand_in, self.family, self.data, tolerance))
            if tried[-1].is_complete or tried[-1].efficiency >= _GOOD:
                return tried[-1]
            if len(tried) == _ROUNDS:
                return _best(tried)
            passes = Passes(problem.terms, self.data)
            stand_in, _ = _stand_in(self.family, passes, tried[-1].point, self.is_robust)

    def plain(self, problem: Problem) -> Problem:
        mains, data = Terms.singles(problem.terms.predictors, pairs=()), self.data
        return summarize(mains, problem.prior, data.chunks(), data.y, data.weights)

    def expected(self, linear: Floats) -> Floats:
        return self.family.mean(linear)

    def checks(self, posterior: Posterior) -> list[Note]:
        notes = separation(self.family, self.data, posterior)
        return (
            notes
            if self.stand_in.tempering
            else notes + overdispersion(self.family, self.data, posterior)
        )

    def dispersion(self, posterior: Posterior) -> float | None:
        if not self.family.is_dispersed:
            return None
        return math.exp(np.mean([part.point.log_dispersion for part in _parts(posterior)]))

    def predict(self, posterior: Posterior, rows: NewRows) -> Floats:
        return self.predictive(posterior, rows, quick=True).mean()

    def predictive(self, posterior: Posterior, rows: NewRows, quick: bool) -> DiscreteLaw:
        parts = _parts(posterior)
        each = [part.spread_evenly(max(_DRAWS // len(parts), 2)) for part in parts]
        drawn = Parameters._make(map(np.concatenate, zip(*each, strict=True)))
        return DiscreteLaw(self.family, posterior.problem.terms, drawn, self.shift, rows)

    def quality(self, problem: Problem, posterior: Posterior) -> Quality:
        data = self.data
        rows = NewRows(data.x[:], data.offset - self.shift, np.zeros(len(data.y)))
        squares = data.weights @ (data.y - self.predict(posterior, rows)) ** 2
        total = data.weights @ (data.y - data.weights @ data.y / data.n) ** 2
        return Quality.of(float(squares), float(total), data.n, posterior)

    def row_density(self, terms: Terms, data: Observed, drawn: Parameters) -> RowDensity:
        y, offset, dispersion = data.y[:, None], data.offset[:, None], drawn.noise_sd**2
        return lambda rows, linear: self.family.logpmf(
            y[rows], offset[rows] + self.factor * linear, dispersion
        )


def reduce_generalized(
    terms: Terms, prior: ModelPrior, data: Observed, family: Family, robust: bool
) -> Reduction:
    data = replace(data, x=data.x[:])
    passes = Passes(terms, data)
    stand_in, clusters = _stand_in(family, passes, _pilot_point(family, passes, prior), robust)
    scale = -data.typical_log_exposure, family.unit, 1.0
    likelihood = Generalized(*scale, family, data, robust, stand_in, clusters=clusters)
    return Reduction(likelihood, _problem(terms, prior, data, stand_in.sums))


def _pilot_point(family: Family, passes: Passes, prior: ModelPrior) -> Point:
    """The mode of the main terms' model, and then of the one that a pilot grows from there."""
    terms, data, slab = passes.terms, passes.data, Slab(passes.terms, prior)
    point = Point.null(family, terms, data)
    for grow in (False, True):
        y, precision = _working(family, passes, point)
        sums = passes.sums(y, precision * data.weights)
        used = Pilot.of(_problem(terms, prior, data, sums), grow).is_in[terms.owner]
        members = members_of(used[None])
        first = slab.integrate(members, Quadratic.of(sums, members))
        slab_precision = slab.precision(members, first.slab_scale)
        surface = Surface(family, terms, data, used)
        mode = surface.modes(members, slab_precision, first.mean, point.log_dispersion)
        mean, coef = slab.integrate(members, mode.quadratic).mean[0], np.zeros(len(used))
        coef[used] = mean[1:]
        point = Point(mean[0], coef, mode.log_dispersion[0, 0])
    return point


def _working(family: Family, passes: Passes, at: Point) -> tuple[Floats, Floats]:
    """The outcome and the precision of each row in the stand-in, on the problem's scale."""
    data, linear = passes.data, at.intercept + passes.signal(at.coef)
    eta, outcomes = data.offset + family.unit * linear, Outcomes(data.y, data.weights)
    own = family.expand(outcomes, eta[None], np.array([[at.log_dispersion]]))
    curvature = np.maximum(own.curvature[0], 1e-8)
    return linear + own.slope[0] / curvature / family.unit, curvature * family.unit**2


def _stand_in(
    family: Family, passes: Passes, at: Point, robust: bool
) -> tuple[StandIn, Clusters | None]:
    data, (y, precision) = passes.data, _working(family, passes, at)
    if not robust and data.survey is None and data.groups is None:
        return StandIn(at, passes.sums(y, precision * data.weights), None), None
    fit = residuals(passes, y, precision, slopes=robust)
    sums, worst = discounted(fit.sums, score_variance(fit, emphasis=precision))
    clusters = fit.clusters(family.unit) if isinstance(fit, GroupedResiduals) else None
    return StandIn(at, sums, Tempering(worst, sums - fit.sums / worst)), clusters


def _problem(terms: Terms, prior: ModelPrior, data: Observed, sums: Floats) -> Problem:
    return replace(from_sums(terms, prior, data.n, sums), noise_variance=1.0)


def _parts(posterior: Posterior) -> list[ReweightedPosterior]:
    return [part for part in posterior.parts if isinstance(part, ReweightedPosterior)]


def _best(tried: list[ReweightedPosterior]) -> ReweightedPosterior:
    best = max(tried, key=lambda posterior: posterior.efficiency)
    if best.efficiency < _POOR:
        text = (
            "The likelihood is far from Gaussian in the coefficients, so the PIPs rest on few "
            "models and may be inaccurate. Lower the tolerance, or try fewer predictors."
        )
        best.notes = [*best.notes, Note.warning("few_models", text)]
    return best
