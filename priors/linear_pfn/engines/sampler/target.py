"""The density that the chains sample: of the model and the slab scale c, as plain arrays."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar, cast

import numpy as np
from numba import njit

from linear_pfn.model import evidence
from linear_pfn.model.compiler import cached_jit
from linear_pfn.model.evidence import Noise
from linear_pfn.model.problem import Problem
from linear_pfn.model.types import Floats, Ints, Mask

_WIDE_JUMP_RATE = 0.4  # those moves cost far more where terms have several effects
_MOST_SIMILAR = 2048  # which is all pairs of 64 terms
F = TypeVar("F", bound=Callable[..., object])
# Nothing here allocates, and counting references to arrays would take most of the time.
_OPTIONS: dict[str, Any] = {"_nrt": False, "no_cfunc_wrapper": True, "error_model": "numpy"}
_OPTIONS["fastmath"] = {"reassoc", "contract"}
_INLINED: dict[str, Any] = _OPTIONS | {"no_cpython_wrapper": True, "forceinline": True}


def compiled(function: F) -> F:
    """For a loop that Python calls."""
    return cast(F, cached_jit(function, **_OPTIONS))


def inlined(function: F) -> F:
    """For its parts. Python cannot call them, which saves most of the compiler's time."""
    return cast(F, njit(function, **_INLINED))


class Counts(NamedTuple):
    """All that a model's prior probability depends on."""

    mains: int  # active and not forced
    pool: int  # eligible pairs
    pairs: int
    curvable: int  # eligible curves
    curves: int


class Target(NamedTuple):
    gram: Floats  # (d, d)
    moment: Floats  # (d,)
    total: float
    noise: Noise
    ratio: Floats  # (d,) prior variances over c
    owner: Ints  # (d,) as in `Terms`, like the next five
    starts: Ints  # (T + 1,)
    forced: Mask  # (T,)
    parents: Ints  # (2, T - mains)
    child_of: Ints  # (mains, mains)
    is_curve: Mask  # (T,)
    is_wide: Mask  # (T,) whether it has several effects
    kin_starts: Ints  # (mains + 1,) of each main term's rows in the next
    kin: Ints  # (any, 2) a partner and their pair, or -1 if it is not formed; or itself and a curve
    similar: Ints  # (any, 2) main terms that may be exchanged
    exchange_rates: Floats  # (any,) how often that is offered
    log_mains: Floats  # (scheme, free main terms)
    log_pairs: Floats  # (scheme, pool, interactions)
    log_curves: Floats  # (pool, curves)
    log_c_prior: tuple[float, float, float, float]  # mean, sd, low, high
    jump_rate: float  # the share of sweeps that also try the moves of several terms

    @classmethod
    def of(cls, problem: Problem) -> "Target":
        terms, prior = problem.terms, problem.prior
        low, high = map(math.log, prior.slab_range)
        gram, moment = problem.independent()
        mains = gram[: terms.starts[terms.mains], : terms.starts[terms.mains]]
        log_mains, log_pairs, log_curves = prior.active.log_tables(terms)
        similar, rates = _similar(
            terms.largest(mains**2 / (np.outer(*[mains.diagonal()] * 2) + 1e-300))
        )
        own, partner = (terms.may_interact | (terms.child_of >= 0)).nonzero()
        return cls(
            gram=np.ascontiguousarray(gram),
            moment=moment,
            total=float(problem.total),
            noise=Noise.of(problem),
            ratio=prior.slab_ratios(terms),
            owner=terms.owner,
            starts=terms.starts,
            forced=terms.forced,
            parents=terms.parents,
            child_of=terms.child_of,
            is_curve=terms.is_curve,
            is_wide=np.diff(terms.starts) > 1,
            kin_starts=own.searchsorted(np.arange(terms.mains + 1)),
            kin=np.column_stack([partner, terms.child_of[own, partner]]),
            similar=similar,
            exchange_rates=rates,
            log_mains=log_mains,
            log_pairs=log_pairs,
            log_curves=log_curves,
            log_c_prior=(math.log(prior.slab_median), float(prior.slab_log_sd), low, high),
            jump_rate=1.0 if len(terms) == len(moment) else _WIDE_JUMP_RATE,
        )


def _similar(squared_correlations: Floats) -> tuple[Ints, Floats]:
    """The closest pairs of main terms, and a rate for each."""
    pairs = np.tril_indices(len(squared_correlations), -1)
    rates = squared_correlations[pairs] ** 2 / 2
    kept = np.sort(np.argsort(-rates)[:_MOST_SIMILAR])
    return np.column_stack(pairs)[kept], rates[kept]


log_bayes_factor = inlined(evidence.log_bayes_factor)


@inlined
def is_eligible(t: Target, active: Mask, j: int) -> bool:
    child = j - len(t.child_of)
    return child < 0 or (active[t.parents[0, child]] and active[t.parents[1, child]])


@inlined
def count(t: Target, active: Mask) -> Counts:
    p, mains, pool, pairs, curvable, curves = len(t.child_of), 0, 0, 0, 0, 0
    for j in range(p):
        if not active[j]:
            continue
        mains += not t.forced[j]
        for row in range(t.kin_starts[j], t.kin_starts[j + 1]):
            other, child = t.kin[row, 0], t.kin[row, 1]
            if other == j:
                curvable, curves = curvable + 1, curves + active[child]
            elif other < j and active[other]:
                pool, pairs = pool + 1, pairs + (child >= 0 and active[child])
    return Counts(mains, pool, pairs, curvable, curves)
