"""The prior over active sets, under strong heredity: a pair needs both its main terms.

A coin picks a scheme for the whole dataset. The scheme then picks k main terms from those that
are neither forced nor named, and l interactions from the pool of m allowed pairs with two active
parents. Given their number, all subsets of a pool are equally likely, so a model's prior
depends on (k, m, l) alone. Curves come last, under either scheme: each active main term that can
curve does so at one rate.
"""

from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import numpy as np
from scipy.special import gammaln, logsumexp, roots_legendre, xlog1py, xlogy

from linear_pfn.model.ranges import check_ordered, check_positive, check_within
from linear_pfn.model.terms import Terms
from linear_pfn.model.types import Floats, Ints, Mask
from pfnkit.errors import require

LARGEST_POOL = 2048  # so a model has at most 64 main terms that may all interact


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

    def draw(
        self, rng: np.random.Generator, pool: int, by_count: bool, capped: bool = False
    ) -> Mask:
        if not by_count:
            return rng.random(pool) < rng.uniform(*self.rate)
        count = rng.choice(pool + 1, p=np.exp(self.log_count_probabilities(pool, capped)))
        return rng.permutation(pool) < count

    def log_probabilities(self, pool: int, capped: bool = False) -> Floats:
        """Of one given subset of each size, as (scheme, pool + 1): by count, then by rate."""
        size = np.arange(pool + 1)
        by_count = self.log_count_probabilities(pool, capped) - log_binomial(pool, size)
        # This many nodes integrate r^k (1-r)^(pool-k) exactly, and no term is subtracted.
        nodes, weights = roots_legendre(pool // 2 + 1)
        rate = np.interp(nodes, (-1, 1), self.rate)[:, None]
        terms = size * np.log(rate) + (pool - size) * np.log1p(-rate)
        return np.stack([by_count, logsumexp(terms, axis=0, b=weights[:, None] / 2)])

    def log_count_probabilities(self, pool: int, capped: bool = False) -> Floats:
        """Of each size under the count scheme, (pool + 1,).

        The last members of a nearly full pool have high odds, since there are few such subsets.
        If capped, each after the first has at most even odds, given the others. So has the member
        of a pool of one.
        """
        if pool == 0:
            return np.zeros(1)
        geometric = xlog1py(np.arange(pool), -1 / self.mean_count)
        none = max(self.none_probability, 0.5) if capped and pool == 1 else self.none_probability
        if capped:
            size = np.arange(1, pool)
            odds = (1 - 1 / self.mean_count) * (size + 1) / (pool - size)  # of one more
            geometric[1:] -= np.log(np.maximum(odds, 1)).cumsum()
        some = xlog1py(1, -none) + geometric - np.logaddexp.reduce(geometric)
        return np.append(xlogy(1, none), some)


@dataclass(frozen=True)
class ActiveSetPrior:
    count_scheme_probability: float = 0.5
    main: SubsetPrior = SubsetPrior(none_probability=0.09, mean_count=3.5, rate=(0.02, 0.6))
    interactions: SubsetPrior = SubsetPrior(none_probability=0.5, mean_count=1.5, rate=(0.05, 0.4))
    curve_rate: tuple[float, float] = (0.02, 0.9)  # uniform on this range
    cap_main_odds: bool = False  # so that many real effects do not carry the rest in

    def __post_init__(self) -> None:
        check_within(self, "count_scheme_probability", high=1)
        check_within(self, "curve_rate", low=0.001, high=0.999)
        check_ordered(self, "curve_rate")

    def draw(self, rng: np.random.Generator, terms: Terms) -> Mask:
        """One active set, (T,)."""
        by_count = rng.random() < self.count_scheme_probability
        active, p = terms.forced.copy(), terms.mains
        free, hypotheses = np.flatnonzero(terms.is_counted[:p]), terms.roles == "hypothesis"
        active[hypotheses] = rng.random(hypotheses.sum()) < 0.5
        active[free] = self.main.draw(rng, len(free), by_count, self.cap_main_odds)
        eligible = np.append(np.zeros(p, bool), terms.eligible(active[:p])) & terms.is_counted
        pairs, curves = eligible & terms.is_pair, eligible & terms.is_curve
        active[pairs] = self.interactions.draw(rng, int(pairs.sum()), by_count)
        if curves.any():
            active[curves] = self._curves.draw(rng, int(curves.sum()), by_count=False)
        return active

    def log_tables(self, terms: Terms) -> tuple[Floats, Floats, Floats]:
        """A model's log prior is logsumexp over schemes of mains[:, k] + pairs[:, m, l].

        To that adds curves[pool, count], in the same way.
        """
        by_count = self.count_scheme_probability
        free = np.count_nonzero(terms.is_counted[: terms.mains])
        schemes = xlogy(1, [[by_count], [1 - by_count]])
        mains = schemes + _of_pool(self.main, free, self.cap_main_odds)
        pairs, curves = (  # rounded up, so that questions share a table
            min(2 ** int(count).bit_length(), LARGEST_POOL)
            for count in (terms.allowed_pairs, np.count_nonzero(terms.is_curve))
        )
        return mains, _by_pool(self.interactions, pairs), _by_pool(self._curves, curves)[1]

    def log_probability(self, terms: Terms, models: Mask) -> Floats:
        """Of valid models: (..., T) to (...)."""
        (mains, pairs, curves), p = self.log_tables(terms), terms.mains
        eligible, active = terms.eligible(models[..., :p]), models[..., p:]

        def counts(kind: Mask) -> tuple[Ints, Ints]:
            return eligible[..., kind[p:]].sum(axis=-1), active[..., kind[p:]].sum(axis=-1)

        free = (models[..., :p] & terms.is_counted[:p]).sum(axis=-1)
        pool, count = counts(terms.is_pair & terms.is_counted)
        if terms.allowed is not None:
            pool = np.vecdot(models[..., :p].astype(int) @ terms.allowed, models[..., :p]) // 2
        by_scheme = mains[:, free] + pairs[:, pool, count]
        coins = np.log(2) * np.count_nonzero(terms.roles == "hypothesis")
        return np.logaddexp(*by_scheme) + curves[counts(terms.is_curve)] - coins

    @cached_property
    def _curves(self) -> SubsetPrior:
        """Only its rate scheme is used."""
        return replace(self.interactions, rate=self.curve_rate)


_of_pool = lru_cache(maxsize=128)(SubsetPrior.log_probabilities)


@lru_cache(maxsize=12)
def _by_pool(prior: SubsetPrior, largest: int) -> Floats:
    """`log_probabilities` of every pool up to the largest, as (scheme, pool, size)."""
    table, sizes = np.full((2, largest + 1, largest + 1), -np.inf), np.arange(largest + 1)
    table[:, largest] = prior.log_probabilities(largest)
    counts, factorials = prior.log_count_probabilities(largest), gammaln(sizes + 1)
    # A smaller pool cuts the geometric law sooner, which raises each count's share by this.
    kept = np.logaddexp.accumulate(xlog1py(sizes[:-1], -1 / prior.mean_count))
    raised = kept[-1] - kept
    table[0, :, 0], table[0, 0, 0] = counts[0], 0
    for pool in reversed(range(largest)):
        some, above = slice(1, pool + 1), table[1, pool + 1, : pool + 2]
        subsets = factorials[pool] - factorials[some] - factorials[:pool][::-1]
        table[0, pool, some] = counts[some] + raised[pool - 1] - subsets
        table[1, pool, : pool + 1] = np.logaddexp(above[:-1], above[1:])  # one more is in or out
    return table


def log_binomial(n: int | np.ndarray, k: int | np.ndarray) -> Floats:
    return gammaln(n + 1) - gammaln(k + 1) - gammaln(n - k + 1)
