"""The laws of binary and count outcomes, as functions of the linear predictor eta.

Arrays are (M, rows) for M sets of parameters, with a `log_dispersion` (M, 1) for each. Only the
negative binomial reads that: its variance is mu + dispersion mu^2.
"""

import math
from abc import ABC, abstractmethod
from dataclasses import replace
from functools import cached_property
from typing import ClassVar, NamedTuple

import numpy as np
from scipy import special

from linear_pfn.model.prior import ModelPrior
from linear_pfn.model.types import Floats

LOG_DISPERSION_PRIOR = math.log(0.3), 1.5  # the mean and sd of a normal law
_LARGEST_ETA = 80.0  # of a count, so that a wild step of Newton's method does not overflow


class Outcomes:
    def __init__(self, y: Floats, weights: Floats) -> None:
        self.y, self.weights = y, weights

    @cached_property
    def tally(self) -> tuple[Floats, Floats]:
        """The distinct values and their weights, since gamma functions are slow."""
        values, places = np.unique(self.y, return_inverse=True)
        return values, np.bincount(places, self.weights).astype(float)


class Expansion(NamedTuple):
    """The log-likelihood around eta, up to a constant."""

    value: Floats  # (M,) weighted and summed
    slope: Floats  # (M, rows) of each row's own, unweighted
    curvature: Floats  # minus the second derivative
    skew: Floats | float  # the derivative of the curvature's logarithm
    dispersion_slope: Floats | float = 0.0  # (M,) of the value
    dispersion_curvature: Floats | float = 0.0


class Family(ABC):
    name: ClassVar[str]  # as `family` spells it
    title: ClassVar[str]  # as a sentence does
    scale: ClassVar[str]  # that of eta
    ratio: ClassVar[str]  # what exp(coefficient) is
    unit: ClassVar[float]  # of eta, which takes the noise sd's place in the prior
    largest: ClassVar[float] = math.inf  # of the outcome
    is_dispersed: ClassVar[bool] = False

    def prior(self, gaussian: ModelPrior) -> ModelPrior:
        """The outcome is not centred, so the intercept is vague. No noise can vanish, so even a
        wide slab ends, which keeps a perfect prediction's coefficients within reason.
        """
        low, high = gaussian.slab_range
        return replace(gaussian, intercept_variance=25.0, slab_range=(low, min(high, 10.0)))

    @abstractmethod
    def mean(self, eta: Floats) -> Floats: ...

    @abstractmethod
    def link(self, mean: float) -> float: ...

    @abstractmethod
    def expand(self, data: Outcomes, eta: Floats, log_dispersion: Floats) -> Expansion: ...

    @abstractmethod
    def logpmf(self, y: Floats, eta: Floats, dispersion: Floats) -> Floats:
        """For possible outcomes, like the next. The arguments broadcast."""

    @abstractmethod
    def cdf(self, y: Floats, eta: Floats, dispersion: Floats) -> Floats: ...


class Binomial(Family):
    name, title, scale, ratio = "binomial", "logistic", "log odds", "odds ratio"
    unit, largest = math.pi / math.sqrt(3), 1  # the sd of the latent logistic noise

    def mean(self, eta: Floats) -> Floats:
        return special.expit(eta)

    def link(self, mean: float) -> float:
        return float(special.logit(mean))

    def expand(self, data: Outcomes, eta: Floats, log_dispersion: Floats) -> Expansion:
        softplus, p, variance = _logistic(eta)
        return Expansion((data.y * eta - softplus) @ data.weights, data.y - p, variance, 1 - 2 * p)

    def logpmf(self, y: Floats, eta: Floats, dispersion: Floats) -> Floats:
        return special.log_expit((2 * y - 1) * eta)

    def cdf(self, y: Floats, eta: Floats, dispersion: Floats) -> Floats:
        return np.where(y >= 1, 1, special.expit(-eta))


class _Count(Family):
    scale, ratio, unit = "log rate", "rate ratio", 1.0

    def mean(self, eta: Floats) -> Floats:
        return np.exp(np.minimum(eta, _LARGEST_ETA))

    def link(self, mean: float) -> float:
        return math.log(mean)


class Poisson(_Count):
    name, title = "poisson", "Poisson"

    def expand(self, data: Outcomes, eta: Floats, log_dispersion: Floats) -> Expansion:
        mean = self.mean(eta)
        return Expansion((data.y * eta - mean) @ data.weights, data.y - mean, mean, 1.0)

    def logpmf(self, y: Floats, eta: Floats, dispersion: Floats) -> Floats:
        return y * eta - self.mean(eta) - special.gammaln(y + 1)

    def cdf(self, y: Floats, eta: Floats, dispersion: Floats) -> Floats:
        return special.pdtr(y, self.mean(eta))


class NegativeBinomial(_Count):
    """With size = 1 / dispersion, it is logistic in eta - log(size), with y + size trials."""

    name, title, is_dispersed = "negative_binomial", "negative binomial", True

    def expand(self, data: Outcomes, eta: Floats, log_dispersion: Floats) -> Expansion:
        (values, totals), weights = data.tally, data.weights
        size, logit = np.exp(-log_dispersion), eta + log_dispersion
        (softplus, p, variance), trials = _logistic(logit), data.y + size
        slope, curvature = data.y - trials * p, trials * variance
        gamma, digamma, trigamma = (
            (f(values + size) - f(size)) @ totals
            for f in (special.gammaln, special.digamma, lambda v: special.zeta(2, v))
        )
        value = gamma + (data.y * logit - trials * softplus) @ weights
        size, by_size = size[:, 0], digamma - softplus @ weights
        bend = curvature @ weights - size * (by_size + size * trigamma + 2 * p @ weights)
        return Expansion(value, slope, curvature, 1 - 2 * p, slope @ weights - size * by_size, bend)

    def logpmf(self, y: Floats, eta: Floats, dispersion: Floats) -> Floats:
        size, logit = 1 / dispersion, eta + np.log(dispersion)
        ways = -special.betaln(y + 1, size) - np.log(y + size)
        return ways + y * special.log_expit(logit) + size * special.log_expit(-logit)

    def cdf(self, y: Floats, eta: Floats, dispersion: Floats) -> Floats:
        return special.betainc(1 / dispersion, y + 1, special.expit(-eta - np.log(dispersion)))


FAMILIES = {family.name: family for family in (Binomial(), Poisson(), NegativeBinomial())}


def _logistic(logit: Floats) -> tuple[Floats, Floats, Floats]:
    """log(1 + exp(logit)) and its first two derivatives, from one exponential."""
    small = np.exp(-np.abs(logit))
    larger = 1 / (1 + small)
    p = 0.5 + np.copysign(larger - 0.5, logit)
    return np.maximum(logit, 0) - np.log(larger), p, small * larger**2
