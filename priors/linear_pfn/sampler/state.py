"""One model with its A^-1, mu and b, kept by rank-one updates as effects come and go.

Weighing an absent effect against k members costs k^2, and so does a flip.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from linear_pfn.effects import Floats, Ints, Mask
from linear_pfn.sampler.target import Target, count, inlined

_OVERHEAD = 600  # a step's logarithms and random numbers take as long as this many multiplications
_SCALARS = np.dtype(
    [(name, "i8") for name in ("size", "mains", "pool", "pairs", "work")]
    + [(name, "f8") for name in ("log_c", "c", "scale", "log_prior")]
    + [("seed", "u8")]
)
_KNOWN_PRIOR = np.dtype([("pool", "i8"), ("log", "f8")])


class State(NamedTuple):
    now: Any  # a record of `_SCALARS`; scale is b, and work counts multiplications
    active: Mask  # (d,)
    members: Ints  # (d,) of which the first `size` count, as in the next three
    inverse: Floats  # (d, d)
    mean: Floats  # (d,)
    regression: Floats  # (d,) A^-1 gram[g, j], for the effect j that was last weighed
    slot: Ints  # (d,) the inverse of `members`
    order: Ints  # (d,) in which a sweep visits the effects
    other: Mask  # (d,) scratch, as are the next two
    vector: Floats
    lower: Floats
    priors: np.ndarray  # (mains, pairs) of `_KNOWN_PRIOR`, the last that was asked for

    @classmethod
    def empty(cls, t: Target) -> "State":
        now, p, d = np.zeros(1, _SCALARS)[0], len(t.effect_of), len(t.moment)
        priors = np.zeros((p + 1, d - p + 1), _KNOWN_PRIOR)
        priors["pool"] = -1
        active, other = np.zeros((2, d), dtype=bool)
        members, slot, order = np.tile(np.arange(d), (3, 1))
        (inverse, lower), (mean, regression, vector) = np.empty((2, d, d)), np.empty((3, d))
        model = now, active, members, inverse, mean, regression, slot
        return cls(*model, order, other, vector, lower, priors)


class Weight(NamedTuple):
    """An effect, given all others."""

    log_odds: float  # that it is in
    precision: float  # of its coefficient if so, in units of 1/s2
    mean: float


@inlined
def uniform(s: State) -> float:
    """By SplitMix64. Numba crashes if Ctrl-C arrives while it unpacks a NumPy generator."""
    z = s.now.seed = s.now.seed + np.uint64(0x9E3779B97F4A7C15)
    z = (z ^ z >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ z >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return float(np.int64((z ^ z >> np.uint64(31)) >> np.uint64(11))) * 2.0**-53


@inlined
def log_prior(t: Target, s: State, mains: int, pool: int, pairs: int) -> float:
    """Of a model with these numbers of free main effects, eligible pairs and interactions."""
    known = s.priors[mains, pairs]
    if known.pool != pool:
        by_count = t.log_mains[0, mains] + t.log_pairs[0, pool, pairs]
        by_rate = t.log_mains[1, mains] + t.log_pairs[1, pool, pairs]
        known.pool, known.log = pool, np.logaddexp(by_count, by_rate)
    return known.log


@inlined
def log_likelihood(t: Target, s: State, active: Mask, log_c: float) -> float:
    """Of any model, by a Cholesky factor of A. The state needs a `rebuild` afterwards."""
    lower, solved, members = s.lower, s.vector, s.members
    k, log_det, scale, c = 0, 0.0, t.empty_scale, math.exp(log_c)
    for j in range(len(active)):
        if not active[j]:
            continue
        variance = c * t.ratio[j]
        pivot, residual = t.gram[j, j], t.moment[j]
        for i in range(k):
            entry = t.gram[j, members[i]]
            for m in range(i):
                entry -= lower[k, m] * lower[i, m]
            lower[k, i] = entry * lower[i, i]
            pivot -= lower[k, i] ** 2
            residual -= lower[k, i] * solved[i]
        pivot = max(pivot, 0.0)
        lower[k, k] = 1 / math.sqrt(pivot + 1 / variance)
        members[k], solved[k] = j, residual * lower[k, k]
        log_det += math.log1p(pivot * variance)
        scale -= solved[k] ** 2 / 2
        k += 1
    s.now.work += k**3 // 4 + 20 * k**2 + _OVERHEAD * (1 + k // 4)
    return -log_det / 2 - t.shape * math.log(max(scale, t.least_scale))


@inlined
def rebuild(t: Target, s: State) -> None:
    """From `active` and `log_c` alone, so that rounding errors do not pile up."""
    now = s.now
    now.size, now.scale, now.c = 0, t.empty_scale, math.exp(now.log_c)
    for j in range(len(s.active)):
        if s.active[j]:
            precision, mean = _regress(t, s, j)
            _add(t, s, j, precision, mean)
    now.mains, now.pool, now.pairs = count(t, s.active)
    now.log_prior = log_prior(t, s, now.mains, now.pool, now.pairs)
    now.work += 20 * len(s.active)


@inlined
def weigh(t: Target, s: State, j: int) -> Weight:
    """For an eligible effect. The odds are infinite if it is forced, or has children."""
    now, is_in = s.now, s.active[j]
    if is_in:
        precision, mean = 1 / s.inverse[s.slot[j], s.slot[j]], s.mean[s.slot[j]]
    else:
        precision, mean = _regress(t, s, j)
    now.work += _OVERHEAD
    mains, pool, pairs, children = _counts_after(t, s, j)
    if t.forced[j] or children:
        return Weight(math.inf, precision, mean)

    gain = precision * mean**2 / 2  # by which including j lowers b
    without = now.scale + is_in * gain
    log_factor = -math.log(now.c * t.ratio[j] * precision) / 2
    log_factor -= t.shape * math.log(max(without - gain, t.least_scale) / without)
    change = log_prior(t, s, mains, pool, pairs) - now.log_prior
    return Weight(log_factor + (-change if is_in else change), precision, mean)


@inlined
def flip(t: Target, s: State, j: int, weight: Weight) -> None:
    """Remove j, or add it if it was the last absent effect to be weighed."""
    now = s.now
    now.mains, now.pool, now.pairs, _ = _counts_after(t, s, j)
    now.log_prior = log_prior(t, s, now.mains, now.pool, now.pairs)
    if s.active[j]:
        _remove(t, s, j)
    else:
        _add(t, s, j, weight.precision, weight.mean)
    s.active[j] = not s.active[j]


@inlined
def _counts_after(t: Target, s: State, j: int) -> tuple[int, int, int, int]:
    """The arguments of `log_prior` once j is flipped, and its number of children."""
    now, step, p = s.now, -1 if s.active[j] else 1, len(t.effect_of)
    if j >= p:
        return now.mains, now.pool, now.pairs + step, 0
    partners, children = 0, 0
    for other in range(p):
        pair = t.effect_of[j, other]
        if pair >= p and s.active[other]:
            partners += 1
            children += s.active[pair]
    return now.mains + step, now.pool + step * partners, now.pairs, children


@inlined
def _regress(t: Target, s: State, j: int) -> tuple[float, float]:
    """An absent effect's precision and mean, were it added."""
    k, cross, inverse = s.now.size, s.vector, s.inverse
    unexplained, residual = t.gram[j, j], t.moment[j]
    for i in range(k):
        cross[i] = t.gram[j, s.members[i]]
    for i in range(k):
        entry = 0.0
        for m in range(k):
            entry += inverse[i, m] * cross[m]
        s.regression[i] = entry
        unexplained -= cross[i] * entry
        residual -= cross[i] * s.mean[i]
    s.now.work += k * (k + 40)
    precision = max(unexplained, 0.0) + 1 / (s.now.c * t.ratio[j])
    return precision, residual / precision


@inlined
def _add(t: Target, s: State, j: int, precision: float, mean: float) -> None:
    now, k, inverse, u = s.now, s.now.size, s.inverse, s.regression
    for i in range(k):
        weight = u[i] / precision
        for m in range(k):
            inverse[i, m] += weight * u[m]
        inverse[i, k] = inverse[k, i] = -weight
        s.mean[i] -= u[i] * mean
    inverse[k, k], s.mean[k], s.members[k], s.slot[j] = 1 / precision, mean, j, k
    now.size, now.scale = k + 1, max(now.scale - precision * mean**2 / 2, t.least_scale)
    now.work += k * (k + 40) + _OVERHEAD


@inlined
def _remove(t: Target, s: State, j: int) -> None:
    """The last member moves into the gap."""
    now, k, inverse, u, gap = s.now, s.now.size, s.inverse, s.vector, s.slot[j]
    mean, precision, last = s.mean[gap], 1 / inverse[gap, gap], k - 1
    for i in range(k):
        u[i] = inverse[gap, i]
    for i in range(k):
        weight = u[i] * precision
        for m in range(k):
            inverse[i, m] -= weight * u[m]
        s.mean[i] -= weight * mean
    for i in range(last):
        inverse[i, gap] = inverse[gap, i] = inverse[last, i]
    inverse[gap, gap], s.mean[gap] = inverse[last, last], s.mean[last]
    s.members[gap] = s.members[last]
    s.slot[s.members[gap]] = gap
    now.size, now.scale = last, now.scale + precision * mean**2 / 2
    now.work += k * (k + 40) + _OVERHEAD
