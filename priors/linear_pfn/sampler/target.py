"""The density that the chains sample: of the active set g and the slab scale c.

Coefficients and noise are integrated out. With prior variances D, let A = gram[g, g] + 1/D,
mu = A^-1 moment[g] and b = b0 + (total - mu'moment[g]) / 2. Up to a constant,

    log p(y | g, c) = -(log|D| + log|A|) / 2 - (a0 + n/2) log b.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar, cast

import numpy as np
from numba import njit

from linear_pfn.effects import Floats, Ints, Mask
from linear_pfn.posterior.statistics import Statistics
from linear_pfn.prior.model import LinearModel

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
    ratio: Floats  # (d,) prior variances over c
    forced: Mask  # (d,)
    sides: Ints  # (2, d)
    effect_of: Ints  # (p, p)
    log_mains: Floats  # (scheme, free main effects)
    log_pairs: Floats  # (scheme, pool, interactions)
    log_c_prior: tuple[float, float, float, float]  # mean, sd, low, high
    least_scale: float  # b0
    empty_scale: float  # b of the empty model
    shape: float  # a0 + n/2

    @classmethod
    def of(cls, model: LinearModel, stats: Statistics) -> "Target":
        effects, (low, high) = stats.candidates, map(math.log, model.slab_range)
        return cls(
            np.ascontiguousarray(stats.gram),
            stats.moment,
            model.slab_ratios(effects),
            effects.forced,
            effects.sides,
            effects.effect_of,
            *model.active.log_terms(effects),
            (math.log(model.slab_median), float(model.slab_log_sd), low, high),
            float(model.noise_scale),
            float(model.noise_scale + stats.total / 2),
            float(model.noise_shape + stats.n / 2),
        )


@inlined
def is_eligible(t: Target, active: Mask, j: int) -> bool:
    return j < len(t.effect_of) or (active[t.sides[0, j]] and active[t.sides[1, j]])


@inlined
def count(t: Target, active: Mask) -> tuple[int, int, int]:
    """The arguments of `log_prior`."""
    p, mains, pool, pairs = len(t.effect_of), 0, 0, 0
    for j in range(p):
        mains += active[j] and not t.forced[j]
    for j in range(p, len(active)):
        pool += active[t.sides[0, j]] & active[t.sides[1, j]]
        pairs += active[j]
    return mains, pool, pairs
