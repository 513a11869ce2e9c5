"""The paper's predictor tables: generic and factor-driven Gaussians, mapped through a copula."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.stats import random_correlation

from linear_pfn.model.ranges import check_ordered, check_positive, check_within
from linear_pfn.model.terms import z_score
from linear_pfn.model.types import Floats
from linear_pfn.training.simulate.marginals import Marginals


@dataclass(frozen=True)
class Communality:
    """The share of a factor column's variance that the factors explain."""

    mean: tuple[float, float]  # over a table's columns, uniform on this range
    cap: float

    def __post_init__(self) -> None:
        check_within(self, "mean", "cap", low=0.001, high=0.9999)
        check_ordered(self, "mean")


@dataclass(frozen=True)
class Columns:
    no_factors_probability: float = 0.15
    factor_share: tuple[float, float] = (1.5, 3.0)  # the two parameters of a Beta law
    columns_per_factor: int = 3  # there are at most ceil(factor columns / this) factors
    communality: Communality = Communality(mean=(0.1, 0.92), cap=0.98)
    high_communality: Communality = Communality(mean=(0.9, 0.995), cap=0.995)
    high_communality_probability: float = 0.15
    concentration: tuple[float, float] = (4.0, 40.0)  # of the Beta law around the mean communality
    primary_share: float = 0.85  # of a communality, on the column's own factor
    negative_loading_probability: float = 0.3
    generic_loading: float = 0.35  # the largest weight of a generic column on the factors
    marginals: Marginals = Marginals()

    def __post_init__(self) -> None:
        check_within(self, "no_factors_probability", "high_communality_probability", high=1)
        check_within(self, "primary_share", "negative_loading_probability", high=1)
        check_within(self, "generic_loading", high=1)
        check_positive(self, "factor_share", "columns_per_factor", "concentration")
        check_ordered(self, "concentration")

    def draw(self, rng: np.random.Generator, n: int, p: int) -> Floats:
        """A z-scored table, (n, p)."""
        normal = self.draw_normal(rng, n, p)
        return z_score(np.column_stack([self.marginals.apply(rng, column) for column in normal.T]))

    def draw_normal(self, rng: np.random.Generator, n: int, p: int) -> Floats:
        """The table before the copula, (n, p), with standard normal columns."""
        share = 0 if rng.random() < self.no_factors_probability else rng.beta(*self.factor_share)
        driven = round(share * p)
        generic = _generic(rng, n, p - driven)
        if driven == 0:
            return generic

        m = int(rng.integers(1, math.ceil(driven / self.columns_per_factor), endpoint=True))
        direction = rng.standard_normal((p - driven, m))  # symmetric, so it carries the sign too
        direction /= np.linalg.norm(direction, axis=1, keepdims=True)
        weight = rng.uniform(0, self.generic_loading, (p - driven, 1))
        loadings = np.vstack([self._loadings(rng, driven, m), weight * direction])  # (p, m)

        unique = np.hstack([rng.standard_normal((n, driven)), generic])
        common = rng.standard_normal((n, m)) @ loadings.T
        return (common + unique * np.sqrt(1 - (loadings**2).sum(axis=1)))[:, rng.permutation(p)]

    def _loadings(self, rng: np.random.Generator, columns: int, m: int) -> Floats:
        high = rng.random() < self.high_communality_probability
        law = self.high_communality if high else self.communality
        mean, concentration = rng.uniform(*law.mean), rng.uniform(*self.concentration)
        communality = rng.beta(mean * concentration, (1 - mean) * concentration, (columns, 1))

        shares = np.ones((columns, m))
        if m > 1:
            primary = np.arange(m) == rng.integers(m, size=(columns, 1))
            shares[primary] = self.primary_share
            others = rng.dirichlet(np.ones(m - 1), columns)
            shares[~primary] = (1 - self.primary_share) * others.ravel()
        sign = np.where(rng.random((columns, m)) < self.negative_loading_probability, -1, 1)
        return sign * np.sqrt(np.minimum(communality, law.cap) * shares)


def _generic(rng: np.random.Generator, n: int, p: int) -> Floats:
    if p < 2:
        return rng.standard_normal((n, p))
    correlation = random_correlation.rvs(p * rng.dirichlet(np.ones(p)), random_state=rng, tol=1e-9)
    # The jitter covers an eigenvalue that rounds to zero.
    return rng.standard_normal((n, p)) @ np.linalg.cholesky(correlation + 1e-10 * np.eye(p)).T
