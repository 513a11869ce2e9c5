"""The density that the chains sample: of the model and the slab scale c, as plain arrays."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar, cast

import numpy as np
from numba import njit

from linear_pfn.model import evidence
from linear_pfn.model.evidence import Noise
from linear_pfn.model.problem import Problem
from linear_pfn.model.types import Floats, Ints, Mask

_WIDE_JUMP_RATE = 0.4  # those moves cost far more where terms have several effects
F = TypeVar("F", bound=Callable[..., object])
# Nothing here allocates, and counting references to arrays would take most of the time.
_OPTIONS: dict[str, Any] = {"_nrt": False, "no_cfunc_wrapper": True, "error_model": "numpy"}
_OPTIONS["fastmath"] = {"reassoc", "contract"}
_INLINED: dict[str, Any] = _OPTIONS | {"no_cpython_wrapper": True, "forceinline": True}


def compiled(function: F) -> F:
    """For a loop that Python calls. Its machine code is cached on disk."""
    return cast(F, njit(function, cache=True, **_OPTIONS))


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
    similarity: Floats  # (mains, mains) about the squared correlation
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
            similarity=terms.largest(mains**2 / (np.outer(*[mains.diagonal()] * 2) + 1e-300)),
            log_mains=log_mains,
            log_pairs=log_pairs,
            log_curves=log_curves,
            log_c_prior=(math.log(prior.slab_median), float(prior.slab_log_sd), low, high),
            jump_rate=1.0 if len(terms) == len(moment) else _WIDE_JUMP_RATE,
        )


log_bayes_factor = inlined(evidence.log_bayes_factor)


@inlined
def is_eligible(t: Target, active: Mask, j: int) -> bool:
    child = j - len(t.child_of)
    return child < 0 or (active[t.parents[0, child]] and active[t.parents[1, child]])


@inlined
def count(t: Target, active: Mask) -> Counts:
    p, mains, pool, pairs, curvable, curves = len(t.child_of), 0, 0, 0, 0, 0
    for j in range(p):
        mains += active[j] and not t.forced[j]
    for j in range(p, len(active)):
        eligible = active[t.parents[0, j - p]] & active[t.parents[1, j - p]]
        if t.is_curve[j]:
            curvable, curves = curvable + eligible, curves + active[j]
        else:
            pool, pairs = pool + eligible, pairs + active[j]
    return Counts(mains, pool, pairs, curvable, curves)
