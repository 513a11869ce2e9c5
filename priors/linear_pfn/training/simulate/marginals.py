"""The Gaussian copula: monotone maps from a standard normal column to survey-like marginals."""

import math
from dataclasses import astuple, dataclass

import numpy as np
from scipy import special

from linear_pfn.model.ranges import check_ordered, check_positive, check_within
from linear_pfn.model.types import Floats
from pfnkit.errors import require


@dataclass(frozen=True)
class MarginalWeights:
    gaussian: float = 0.6
    likert: float = 0.2
    binary: float = 0.1
    count: float = 0.05
    skewed: float = 0.05

    def __post_init__(self) -> None:
        check_within(self, "gaussian", "likert", "binary", "count", "skewed")
        require(sum(astuple(self)) > 0, "one marginal needs a positive weight")


@dataclass(frozen=True)
class Marginals:
    weights: MarginalWeights = MarginalWeights()
    likert_levels: tuple[int, int] = (2, 7)
    binary_rate: tuple[float, float] = (0.2, 0.5)
    count_mean: tuple[float, float] = (0.5, 10.0)  # log-uniform
    poisson_probability: float = 0.5  # otherwise negative binomial
    count_size: tuple[float, float] = (1.0, 5.0)
    lognormal_probability: float = 0.5  # otherwise exponential
    lognormal_sigma: tuple[float, float] = (0.4, 1.0)

    def __post_init__(self) -> None:
        ranges = ("binary_rate", "count_mean", "count_size", "lognormal_sigma")
        check_positive(self, *ranges)
        check_ordered(self, "likert_levels", *ranges)
        check_within(self, "likert_levels", low=2)
        check_within(self, "binary_rate", high=0.99)
        check_within(self, "poisson_probability", "lognormal_probability", high=1)

    def apply(self, rng: np.random.Generator, normal: Floats) -> Floats:
        """Map one column (n,) through a random marginal, and through another if it is constant."""
        kinds = (_unchanged, self._likert, self._binary, self._count, self._skewed)
        cumulative = np.cumsum(list(vars(self.weights).values()))
        for _ in range(100):  # with few rows and no continuous marginal, all might be constant
            kind = kinds[np.searchsorted(cumulative, rng.random() * cumulative[-1], side="right")]
            column = kind(rng, normal)
            if np.ptp(column) > 0:
                return column
        return normal

    def _likert(self, rng: np.random.Generator, normal: Floats) -> Floats:
        return np.floor(special.ndtr(normal) * rng.integers(*self.likert_levels, endpoint=True))

    def _binary(self, rng: np.random.Generator, normal: Floats) -> Floats:
        return (special.ndtr(-normal) < rng.uniform(*self.binary_rate)).astype(float)

    def _count(self, rng: np.random.Generator, normal: Floats) -> Floats:
        mean = math.exp(rng.uniform(*np.log(self.count_mean)))
        support = np.arange(int(30 * (mean + 1)))
        if rng.random() < self.poisson_probability:
            cdf = special.pdtr(support, mean)
        else:
            size = rng.uniform(*self.count_size)
            cdf = special.betainc(size, support + 1, size / (size + mean))
        return np.searchsorted(cdf, special.ndtr(normal)).astype(float)

    def _skewed(self, rng: np.random.Generator, normal: Floats) -> Floats:
        if rng.random() < self.lognormal_probability:
            return np.exp(rng.uniform(*self.lognormal_sigma) * normal)
        return -special.log_ndtr(-normal)


def _unchanged(_: np.random.Generator, normal: Floats) -> Floats:
    return normal
