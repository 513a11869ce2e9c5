"""The posterior under a binary or count likelihood, from an engine's for a quadratic stand-in.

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
from linear_pfn.model.families.families import Family
from linear_pfn.model.families.laplace import (
    Point,
    Quadratic,
    Slab,
    Surface,
    Tempering,
    members_of,
)
from linear_pfn.model.observed import Observed
from linear_pfn.model.posteriors.coefficients import CoefficientLaws, evenly
from linear_pfn.model.posteriors.mixture import Parameters
from linear_pfn.model.posteriors.posterior import JointPosterior, Posterior
from linear_pfn.model.types import Floats, Ints

_MOST_MODELS = 10_000  # that take part whole, and again by sample


class StandIn(NamedTuple):
    """The log-likelihood's quadratic expansion, under any sandwich."""

    at: Point
    sums: Floats  # (d + 2, d + 2)
    tempering: Tempering | None


class _Normals(NamedTuple):
    """The parameters of M models with k of them each."""

    places: Ints  # (M,) among all models
    members: Ints  # (M, k)
    mean: Floats  # (M, k)
    covariance: Floats  # (M, k, k)


class ReweightedPosterior(JointPosterior):
    def __init__(
        self,
        found: JointPosterior,
        stand_in: StandIn,
        family: Family,
        data: Observed,
        tolerance: float,
    ) -> None:
        self.problem, self._found, self._is_dispersed = found.problem, found, family.is_dispersed
        self.converged, self.notes, terms = found.converged, [*found.notes], found.problem.terms
        chosen, shares = _thinned(found.probabilities, tolerance)
        self.models, self._normals = found.models[chosen], list[_Normals]()
        effects = self.models[:, terms.owner]
        surface = Surface(family, terms, data, effects.max(axis=0), stand_in.tempering)
        slab, sizes = Slab(terms, self.problem.prior), effects.sum(axis=1)

        log_ratios, self._log_dispersion = np.empty(len(chosen)), np.empty((len(chosen), 2))
        for size in np.unique(sizes):
            places = np.flatnonzero(sizes == size)
            members = members_of(effects[places])
            first = slab.integrate(members, Quadratic.of(stand_in.sums, members))
            precision = slab.precision(members, first.slab_scale)
            mode = surface.modes(members, precision, first.mean, stand_in.at.log_dispersion)
            own = slab.integrate(members, mode.quadratic)
            log_ratios[places] = own.log_evidence - first.log_evidence
            self._log_dispersion[places] = mode.log_dispersion
            self._normals.append(_Normals(places, members, own.mean + mode.skew, own.covariance))

        self.probabilities = softmax(np.log(shares) + log_ratios)
        # The effective share of the engine's work: 1 if the stand-in was perfect.
        self.efficiency = float(1 / (self.probabilities**2 / shares).sum())
        self.is_complete = len(chosen) == len(found.models) and found.is_exact
        self.pip = np.where(terms.forced, 1, np.minimum(self.probabilities @ self.models, 1))
        mean = np.zeros(1 + effects.shape[1])
        for places, members, means, _ in self._normals:
            np.add.at(mean, members, self.probabilities[places, None] * means)
        self.coef, log_dispersion = mean[1:], self.probabilities @ self._log_dispersion[:, 0]
        self.point = Point(float(mean[0]), self.coef, float(log_dispersion))

    @property
    def intercept(self) -> float:
        return self.point.intercept

    @property
    def answers(self) -> Sequence[Posterior]:
        return [self._found]

    @cached_property
    def coefficients(self) -> CoefficientLaws:
        def components(j: int) -> Floats:
            parts = []
            for places, members, mean, covariance in self._normals:
                m, slot = np.nonzero(members == j + 1)
                sd = np.sqrt(covariance[m, slot, slot])
                parts.append([self.probabilities[places[m]], mean[m, slot], sd])
            return np.concatenate(parts, axis=1)

        d = len(self.coef)
        return CoefficientLaws.thinned(GAUSSIAN_DF, d, map(components, range(d)))

    def draw(self, rng: np.random.Generator, count: int) -> Parameters:
        """`noise_sd` is the root of the dispersion, or 0 for a family that has none."""
        picks = rng.choice(len(self.models), count, p=self.probabilities)
        return self._parameters(picks, rng.standard_normal((count, len(self.coef) + 2)))

    def spread_evenly(self, count: int) -> Parameters:
        """Draws with little noise and no seed of their own, in mirrored pairs."""
        normal = np.random.default_rng(0).standard_normal((count // 2, len(self.coef) + 2))
        picks = evenly(self.probabilities, count // 2)
        drawn = self._parameters(np.tile(picks, 2), np.vstack([normal, -normal]))
        coef = drawn.coef + self.coef - drawn.coef.mean(axis=0)
        intercept = drawn.intercept + self.intercept - drawn.intercept.mean()
        return drawn._replace(coef=coef, intercept=intercept)

    def _parameters(self, picks: Ints, normal: Floats) -> Parameters:
        """In these models, from standard normal numbers (draws, d + 2)."""
        values = np.zeros((len(picks), len(self.coef) + 1))
        for places, members, mean, covariance in self._normals:
            for m in np.flatnonzero(np.isin(places, picks)):
                cells = np.ix_(picks == places[m], members[m])
                values[cells] = mean[m] + normal[cells] @ _root(covariance[m]).T
        center, sd = self._log_dispersion[picks].T
        noise_sd = self._is_dispersed * np.exp((center + sd * normal[:, -1]) / 2)
        active = self.models[picks][:, self.problem.terms.owner]
        return Parameters(active, values[:, 1:], values[:, 0], noise_sd)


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
