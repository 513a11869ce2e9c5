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


class Target(NamedTuple):
    gram: Floats  # (d, d)
    moment: Floats  # (d,)
    total: float
    noise: Noise
    ratio: Floats  # (d,) prior variances over c
    owner: Ints  # (d,) as in `Terms`, like the next four
    starts: Ints  # (T + 1,)
    forced: Mask  # (T,)
    parents: Ints  # (2, T - mains)
    pair_of: Ints  # (mains, mains)
    is_wide: Mask  # (T,) whether it has several effects
    similarity: Floats  # (mains, mains) about the squared correlation
    log_mains: Floats  # (scheme, free main terms)
    log_pairs: Floats  # (scheme, pool, interactions)
    log_c_prior: tuple[float, float, float, float]  # mean, sd, low, high

    @classmethod
    def of(cls, problem: Problem) -> "Target":
        terms, prior = problem.terms, problem.prior
        low, high = map(math.log, prior.slab_range)
        mains = problem.gram[: terms.starts[terms.mains], : terms.starts[terms.mains]]
        log_mains, log_pairs = prior.active.log_tables(terms)
        return cls(
            gram=np.ascontiguousarray(problem.gram),
            moment=problem.moment,
            total=float(problem.total),
            noise=Noise.of(problem),
            ratio=prior.slab_ratios(terms),
            owner=terms.owner,
            starts=terms.starts,
            forced=terms.forced,
            parents=np.ascontiguousarray(terms.parents),
            pair_of=terms.pair_of,
            is_wide=np.diff(terms.starts) > 1,
            similarity=terms.largest(mains**2 / (np.outer(*[mains.diagonal()] * 2) + 1e-300)),
            log_mains=log_mains,
            log_pairs=log_pairs,
            log_c_prior=(math.log(prior.slab_median), float(prior.slab_log_sd), low, high),
        )


log_bayes_factor = inlined(evidence.log_bayes_factor)


@inlined
def is_eligible(t: Target, active: Mask, j: int) -> bool:
    pair = j - len(t.pair_of)
    return pair < 0 or (active[t.parents[0, pair]] and active[t.parents[1, pair]])


@inlined
def count(t: Target, active: Mask) -> tuple[int, int, int]:
    """The arguments of `log_prior`."""
    p, mains, pool, pairs = len(t.pair_of), 0, 0, 0
    for j in range(p):
        mains += active[j] and not t.forced[j]
    for j in range(p, len(active)):
        pool += active[t.parents[0, j - p]] & active[t.parents[1, j - p]]
        pairs += active[j]
    return mains, pool, pairs
