"""The prior over active sets, under strong heredity: a pair needs both its main effects.

A coin picks a scheme for the whole dataset. The scheme then picks k main effects from the pool of
p, and l interactions from the pool of k(k-1)/2 eligible pairs. Given their number, all subsets of
a pool are equally likely, so a model's prior probability depends on (k, l) alone.
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy.special import gammaln, logsumexp, roots_legendre, xlog1py, xlogy

from linear_pfn.effects import Floats, Mask, effect_count, parents
from linear_pfn.prior.checks import check_ordered, check_positive, check_within
from pfnkit.errors import require


@dataclass(frozen=True)
class SubsetPrior:
    """How many members of a pool are active, under each of the two schemes."""

    none_probability: float  # count scheme: the chance of none at all
    mean_count: float  # count scheme: otherwise geometric with this mean, truncated to the pool
    rate: tuple[float, float]  # rate scheme: each is active at one rate, uniform on this range

    def __post_init__(self) -> None:
        check_within(self, "none_probability", "rate", high=1)
        check_within(self, "mean_count", low=1)
        check_ordered(self, "rate")
        check_positive(self, "rate")
        require(self.rate[1] < 1, "rate must stay under 1")

    def draw(self, rng: np.random.Generator, pool: int, by_count: bool) -> Mask:
        if not by_count:
            return rng.random(pool) < rng.uniform(*self.rate)
        count = rng.choice(pool + 1, p=np.exp(self._log_count_probabilities(pool)))
        return rng.permutation(pool) < count

    def log_probabilities(self, pool: int) -> Floats:
        """Of one given subset of each size, as (scheme, pool + 1): by count, then by rate."""
        size = np.arange(pool + 1)
        by_count = self._log_count_probabilities(pool) - _log_binomial(pool, size)
        # This many nodes integrate r^k (1-r)^(pool-k) exactly, and no term is subtracted.
        nodes, weights = roots_legendre(pool // 2 + 1)
        rate = np.interp(nodes, (-1, 1), self.rate)[:, None]
        terms = size * np.log(rate) + (pool - size) * np.log1p(-rate)
        return np.stack([by_count, logsumexp(terms, axis=0, b=weights[:, None] / 2)])

    def _log_count_probabilities(self, pool: int) -> Floats:
        if pool == 0:
            return np.zeros(1)
        geometric = xlog1py(np.arange(pool), -1 / self.mean_count)
        some = xlog1py(1, -self.none_probability) + geometric - np.logaddexp.reduce(geometric)
        return np.append(xlogy(1, self.none_probability), some)


@dataclass(frozen=True)
class ActiveSetPrior:
    count_scheme_probability: float = 0.5
    main: SubsetPrior = SubsetPrior(none_probability=0.09, mean_count=3.5, rate=(0.02, 0.6))
    interactions: SubsetPrior = SubsetPrior(none_probability=0.5, mean_count=1.5, rate=(0.05, 0.4))

    def __post_init__(self) -> None:
        check_within(self, "count_scheme_probability", high=1)

    def draw(self, rng: np.random.Generator, p: int) -> Mask:
        """One active set, (d,)."""
        by_count = rng.random() < self.count_scheme_probability
        active = np.zeros(effect_count(p), dtype=bool)
        active[:p] = self.main.draw(rng, p, by_count)
        first, second = parents(p)
        eligible = p + np.flatnonzero(active[first] & active[second])
        active[eligible] = self.interactions.draw(rng, len(eligible), by_count)
        return active

    def log_table(self, p: int) -> Floats:
        """Entry [k, l] is the log prior of one model with k main effects and l interactions."""
        return _log_table(self, p)

    def inclusion(self, p: int) -> Floats:
        """Each effect's prior probability of being active, (d,)."""
        return np.repeat(_inclusion(self, p), [p, effect_count(p) - p])


@lru_cache(maxsize=256)
def _inclusion(prior: ActiveSetPrior, p: int) -> tuple[float, float]:
    table, mains, interactions = prior.log_table(p), 0.0, 0.0
    for k in range(p + 1):
        pool = k * (k - 1) // 2
        count = np.arange(pool + 1)
        mass = np.exp(table[k, count] + _log_binomial(p, k) + _log_binomial(pool, count))
        mains, interactions = mains + k * mass.sum(), interactions + count @ mass
    return mains / p, interactions / max(effect_count(p) - p, 1)


@lru_cache(maxsize=256)
def _log_table(prior: ActiveSetPrior, p: int) -> Floats:
    scheme = xlogy(1, [[prior.count_scheme_probability], [1 - prior.count_scheme_probability]])
    mains = scheme + prior.main.log_probabilities(p)
    table = np.full((p + 1, effect_count(p) - p + 1), -np.inf)
    for k in range(p + 1):
        pool = k * (k - 1) // 2
        table[k, : pool + 1] = np.logaddexp(
            *(mains[:, [k]] + _pair_terms(prior.interactions, pool))
        )
    return table


_pair_terms = lru_cache(maxsize=256)(SubsetPrior.log_probabilities)  # the same for every p


def _log_binomial(n: int, k: int | np.ndarray) -> Floats:
    return gammaln(n + 1) - gammaln(k + 1) - gammaln(n - k + 1)
