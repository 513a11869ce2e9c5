"""Each term's prior probability of being active, and the Bayes factor that moves it.

A pair is active if both parents are, and it is then picked from its pool of m eligible pairs:

    P(pair) = sum over schemes of E[both parents active * E(interactions | m) / m].

Main terms that a question treats alike are exchangeable, so the expectation needs only how many of
each kind are active. It is a finite sum, which is simulated where it has too many summands.
"""

import math
from collections.abc import Iterator
from functools import lru_cache

import numpy as np

from linear_pfn.model.active_sets import ActiveSetPrior, log_binomial
from linear_pfn.model.terms import Terms
from linear_pfn.model.types import Floats, Ints

_SUMMANDS = 2**18  # if simulated, the standard error is at most 0.5 / sqrt(this), or 0.001
_SUMMANDS_AT_ONCE = 2**14
_RESOLVED = 0.001  # neither network nor sampler can be trusted with a PIP closer to 0 or 1


@lru_cache(maxsize=256)
def inclusion(prior: ActiveSetPrior, terms: Terms) -> Floats:
    """(T,), and read-only because it is cached."""
    forced, is_counted = terms.forced[: terms.mains], terms.is_counted[: terms.mains]
    leaders, kind, sizes = np.unique(_twins(terms), return_inverse=True, return_counts=True)
    first, second = kind[terms.parents[:, terms.is_pair[terms.mains :]]]
    linked = np.zeros((len(sizes), len(sizes)))
    linked[tuple(kind[np.array(terms.may_interact.nonzero())])] = 1

    free, fixed = sizes * is_counted[leaders], sizes * forced[leaders]
    mains, *_ = prior.log_tables(terms)
    count = np.arange(free.sum() + 1)
    chances = np.exp(mains + log_binomial(free.sum(), count))  # (scheme, k)
    shares = _shares(prior, terms.allowed_pairs)

    both = np.zeros_like(linked)
    for active, weights in _with_coins(_summands(free, chances), sizes - free - fixed):
        active = active + fixed
        pool = ((active @ linked - linked.diagonal()) * active).sum(axis=1).astype(int) // 2
        weight = (weights * shares[:, pool]).sum(axis=0)
        both += (active.T * weight) @ active - np.diag(weight @ active)
    both /= np.maximum(np.outer(sizes, sizes) - np.diag(sizes), 1)

    main = np.select([forced, is_counted], [1, (chances @ count).sum() / max(free.sum(), 1)], 0.5)
    curves = main[terms.parents[0, terms.is_curve[terms.mains :]]] * np.mean(prior.curve_rate)
    result = np.concatenate([main, both[first, second], curves])
    result = np.select([terms.forced, terms.is_counted], [1, result], 0.5)
    result.setflags(write=False)
    return result


def bayes_factors(prior: Floats, pip: Floats) -> tuple[Floats, np.ndarray]:
    """Posterior over prior odds, and "<" or ">" where that is a bound. NaN if the prior is sure."""
    is_open, resolved = (prior > 0) & (prior < 1 - 1e-12), pip.clip(_RESOLVED, 1 - _RESOLVED)
    prior = np.where(is_open, prior, np.nan)
    bound = np.select([is_open & (pip < resolved), is_open & (pip > resolved)], ["<", ">"], "")
    return resolved / (1 - resolved) * (1 - prior) / prior, bound


def _twins(terms: Terms) -> Ints:
    """For each main term, the first one that it could trade places with."""
    allowed, states = terms.may_interact, np.c_[terms.forced, terms.is_counted][: terms.mains]
    leaders = []
    for partners in (allowed, allowed | np.eye(terms.mains, dtype=bool)):  # twins may be a pair
        rows = np.packbits(np.column_stack([partners, states]), axis=1)
        _, firsts, kind = np.unique(rows, axis=0, return_index=True, return_inverse=True)
        leaders.append(firsts[kind.ravel()])
    return np.minimum(*leaders)


def _shares(prior: ActiveSetPrior, pairs: int) -> Floats:
    """The expected share of a pool that is active, as (scheme, pool)."""
    own, count = prior.interactions, np.arange(1, pairs + 1)
    geometric = (1 - 1 / own.mean_count) ** (count - 1)
    by_count = (1 - own.none_probability) * (geometric * count).cumsum() / geometric.cumsum()
    return np.array([np.append(0, by_count / count), np.full(pairs + 1, np.mean(own.rate))])


def _summands(sizes: Ints, chances: Floats) -> Iterator[tuple[Ints, Floats]]:
    """Numbers of active predictors by kind (S, kinds), and their weights (scheme, S)."""
    if math.prod((sizes + 1).tolist()) <= _SUMMANDS:
        active = np.indices((sizes + 1).tolist()).reshape(len(sizes), -1).T
        k = active.sum(axis=1)
        log_split = log_binomial(sizes, active).sum(axis=1) - log_binomial(sizes.sum(), k)
        yield active, chances[:, k] * np.exp(log_split)
        return
    rng = np.random.default_rng(0)  # one question always gets one prior
    for k, chance in enumerate(chances.T):
        draws = math.ceil(_SUMMANDS * chance.sum())
        for start in range(0, draws, _SUMMANDS_AT_ONCE):
            size = min(_SUMMANDS_AT_ONCE, draws - start)
            active = rng.multivariate_hypergeometric(sizes, k, size, method="count")
            yield active, chance[:, None] / draws


def _with_coins(
    summands: Iterator[tuple[Ints, Floats]], sizes: Ints
) -> Iterator[tuple[Ints, Floats]]:
    """With so many hypotheses of each kind too, of which each is active on the toss of a coin."""
    count = np.arange(sizes.sum() + 1)
    coins = [
        *_summands(sizes, np.exp(log_binomial(count[-1], count) - count[-1] * np.log(2))[None])
    ]
    tossed = np.vstack([heads for heads, _ in coins])
    chances = np.concatenate([np.broadcast_to(own[0], len(heads)) for heads, own in coins])
    rng = np.random.default_rng(0)
    for active, weights in summands:
        if len(active) * len(tossed) > max(_SUMMANDS, len(active)):
            repeats = math.ceil(_SUMMANDS_AT_ONCE / len(active))
            for picks in rng.choice(len(tossed), (repeats, len(active)), p=chances / chances.sum()):
                yield active + tossed[picks], weights / repeats
        else:
            yield from (
                (active + heads, weights * p) for heads, p in zip(tossed, chances, strict=True)
            )
