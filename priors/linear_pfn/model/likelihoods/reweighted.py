"""The posterior under any law but the Gaussian, from an engine's for a quadratic stand-in.

Each model that the engine found is weighted by its Laplace evidence over its evidence under the
stand-in. The likelier models all take part, and an even sample stands for the others.
"""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from linear_pfn.model.evidence import GAUSSIAN_DF
from linear_pfn.model.likelihoods.laplace import (
    Point,
    Quadratic,
    Slab,
    Surface,
    Tempering,
    members_of,
)
from linear_pfn.model.likelihoods.law import Law
from linear_pfn.model.noise.passes import Passes
from linear_pfn.model.posteriors.coefficients import CoefficientLaws, Components, evenly
from linear_pfn.model.posteriors.mixture import Parameters
from linear_pfn.model.posteriors.posterior import JointPosterior, Posterior
from linear_pfn.model.types import Floats, Ints

_MOST_MODELS = 10_000  # that take part whole, and again by sample


class StandIn(NamedTuple):
    """The log-likelihood's quadratic expansion, under any sandwich."""

    at: Point
    sums: Floats  # (d + 2, d + 2)
    tempering: Tempering | None
    usual_information: Floats | None  # as a `Problem` has it


class _Normals(NamedTuple):
    """The parameters of M models with k of them each, counting the law's own, which come last."""

    places: Ints  # (M,) among all models
    members: Ints  # (M, k)
    mean: Floats  # (M, k)
    covariance: Floats  # (M, k, k)


class ReweightedPosterior(JointPosterior):
    def __init__(
        self, found: JointPosterior, stand_in: StandIn, law: Law, passes: Passes, tolerance: float
    ) -> None:
        self.problem, self._found, self._law = found.problem, found, law
        self.converged, self.notes, terms = found.converged, [*found.notes], found.problem.terms
        chosen, shares = _thinned(found.probabilities, tolerance)
        self.models, self._normals = found.models[chosen], list[_Normals]()
        effects = self.models[:, terms.owner]
        surface = Surface(law, passes, effects.max(axis=0), stand_in.tempering)
        slab, sizes = Slab(self.problem), effects.sum(axis=1)

        log_ratios, width = np.empty(len(chosen)), 1 + effects.shape[1]
        own = width + np.arange(len(stand_in.at.own))
        for size in np.unique(sizes):
            places = np.flatnonzero(sizes == size)
            members = members_of(effects[places])
            first = slab.integrate(members, Quadratic.of(stand_in.sums, members))
            precision = slab.precision(members, first.slab_scale)
            mode = surface.modes(members, precision, first.mean, stand_in.at.own)
            second = slab.integrate(members, mode.quadratic)
            log_ratios[places] = second.log_evidence - first.log_evidence
            members = np.hstack([members, np.tile(own, (len(places), 1))])
            self._normals.append(_Normals(places, members, *mode.with_own(second)))

        self.probabilities = softmax(np.log(shares) + log_ratios)
        # The effective share of the engine's work: 1 if the stand-in was perfect.
        self.efficiency = float(1 / (self.probabilities**2 / shares).sum())
        self.is_complete = len(chosen) == len(found.models) and found.is_exact
        self.pip = np.where(terms.forced, 1, np.minimum(self.probabilities @ self.models, 1))
        mean = np.zeros(width + len(own))
        for places, members, means, _ in self._normals:
            np.add.at(mean, members, self.probabilities[places, None] * means)
        self.coef, self.own = mean[1:width], mean[width:]
        self.point = Point(float(mean[0]), self.coef, self.own)

    @property
    def intercept(self) -> float:
        return self.point.intercept

    @property
    def answers(self) -> Sequence[Posterior]:
        return self._found.answers

    @cached_property
    def coefficients(self) -> CoefficientLaws:
        blocks = []
        for places, members, mean, covariance in self._normals:
            mass, sd = self.probabilities[places, None], np.sqrt(covariance.diagonal(0, 1, 2))
            blocks.append(Components(members - 1, mass, mean[..., None], sd[..., None]))
        return CoefficientLaws.thinned(GAUSSIAN_DF, len(self.coef), blocks)

    def draw(self, rng: np.random.Generator, count: int) -> Parameters:
        picks = rng.choice(len(self.models), count, p=self.probabilities)
        return self._parameters(picks, self._standard_normal(rng, count))

    def spread_evenly(self, count: int) -> Parameters:
        """Draws with little noise and no seed of their own, in mirrored pairs."""
        normal = self._standard_normal(np.random.default_rng(0), count // 2)
        picks = evenly(self.probabilities, count // 2)
        drawn = self._parameters(np.tile(picks, 2), np.vstack([normal, -normal]))
        coef = drawn.coef + self.coef - drawn.coef.mean(axis=0)
        intercept = drawn.intercept + self.intercept - drawn.intercept.mean()
        return drawn._replace(coef=coef, intercept=intercept)

    def _standard_normal(self, rng: np.random.Generator, count: int) -> Floats:
        """For the intercept, the effects and the law's own parameters, of which one may be idle."""
        return rng.standard_normal((count, 1 + len(self.coef) + max(len(self.own), 1)))

    def _parameters(self, picks: Ints, normal: Floats) -> Parameters:
        """In these models."""
        values = np.zeros((len(picks), 1 + len(self.coef) + len(self.own)))
        for places, members, mean, covariance in self._normals:
            for m in np.flatnonzero(np.isin(places, picks)):
                cells = np.ix_(picks == places[m], members[m])
                values[cells] = mean[m] + normal[cells] @ _root(covariance[m]).T
        intercept, coef, own = np.split(values, [1, 1 + len(self.coef)], axis=1)
        active = self.models[picks][:, self.problem.terms.owner]
        return Parameters(active, coef, intercept[:, 0], self._law.noise_sd(own), own)


def _root(covariance: Floats) -> Floats:
    return np.linalg.cholesky(covariance * (1 + 1e-10 * np.eye(len(covariance)))).astype(float)


def _thinned(probabilities: Floats, tolerance: float) -> tuple[Ints, Floats]:
    """Some of the models, and the share of the mass that each stands for.

    No sampled model stands for more than 4 tolerance^2, which holds a PIP's error to the tolerance.
    """
    order = np.argsort(-probabilities.round(12), kind="stable")
    order = order[probabilities[order] > 0]
    mass, count = probabilities[order], min(math.ceil(0.0125 / tolerance**2), _MOST_MODELS)
    whole = max(count, int((mass[:_MOST_MODELS] > 4 * tolerance**2).sum()))
    if len(order) <= whole + count:
        return order, mass
    rest = mass[whole:].sum()
    count = min(max(count, math.ceil(rest / (4 * tolerance**2))), _MOST_MODELS)
    picks, times = np.unique(whole + evenly(mass[whole:], count), return_counts=True)
    return np.append(order[:whole], order[picks]), np.append(mass[:whole], times * rest / count)
