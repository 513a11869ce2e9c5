"""One model with the A^-1, mu and r of `evidence.py`, kept by rank-one updates.

Weighing an absent effect against k members costs k^2, and so does a flip.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from linear_pfn.engines.sampler.target import Counts, Target, count, inlined, log_bayes_factor
from linear_pfn.model.types import Floats, Ints, Mask

_OVERHEAD = 600  # a step's logarithms and random numbers take as long as this many multiplications
_RULED_OUT = -1e12  # a log probability; finite, so that differences are numbers
_SCALARS = np.dtype(
    [(name, "i8") for name in ("size", "work", *Counts._fields)]
    + [(name, "f8") for name in ("log_c", "c", "unexplained", "log_prior")]
    + [("seed", "u8")]
)
_KNOWN_PRIOR = np.dtype([("pool", "i8"), ("log", "f8")])


class State(NamedTuple):
    now: Any  # a record of `_SCALARS`; unexplained is r, and work counts multiplications
    active: Mask  # (T,)
    members: Ints  # (d,) effects, of which the first `size` count, as in the next three
    inverse: Floats  # (d, d)
    mean: Floats  # (d,)
    regression: Floats  # (d,) A^-1 gram[g, j], for the effect j that was last weighed
    slot: Ints  # (d,) the inverse of `members`
    order: Ints  # (T,) in which a sweep visits the terms
    other: Mask  # (T,) scratch, as are the next three
    vector: Floats
    solved: Floats
    lower: Floats
    priors: np.ndarray  # (mains, pairs) of `_KNOWN_PRIOR`, the last that was asked for

    @classmethod
    def empty(cls, t: Target) -> "State":
        p, terms, d = len(t.child_of), len(t.forced), len(t.moment)
        priors = np.zeros((p + 1, terms - p + 1), _KNOWN_PRIOR)
        priors["pool"] = -1
        now, (active, other) = np.zeros(1, _SCALARS)[0], np.zeros((2, terms), dtype=bool)
        (inverse, lower), (members, slot) = np.empty((2, d, d)), np.zeros((2, d), dtype=int)
        mean, regression, vector, solved = np.empty((4, d))
        model = now, active, members, inverse, mean, regression, slot
        return cls(*model, np.arange(terms), other, vector, solved, lower, priors)


class Odds(NamedTuple):
    """A term, given all others. The last two fields mean nothing for a term of several effects."""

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
def log_prior(t: Target, s: State, counts: Counts) -> float:
    mains, pool, pairs, curvable, curves = counts
    if pool >= t.log_pairs.shape[1]:
        return _RULED_OUT
    known = s.priors[mains, pairs]
    if known.pool != pool:
        by_count = t.log_mains[0, mains] + t.log_pairs[0, pool, pairs]
        by_rate = t.log_mains[1, mains] + t.log_pairs[1, pool, pairs]
        known.pool, known.log = pool, np.logaddexp(by_count, by_rate)
    return known.log + t.log_curves[curvable, curves]


@inlined
def log_likelihood(t: Target, s: State, active: Mask, log_c: float) -> float:
    """Of any model, by a Cholesky factor of A. The state needs a `rebuild` afterwards."""
    k, c, log_det, explained = 0, math.exp(log_c), 0.0, 0.0
    for effect in range(len(t.owner)):
        if active[t.owner[effect]]:
            s.members[k], s.solved[k] = effect, t.moment[effect]
            for i in range(k + 1):
                s.lower[k, i] = t.gram[effect, s.members[i]]
            variance = c * t.ratio[effect]
            log_det += math.log(variance * _extend_cholesky(s, k, 1 / variance))
            explained += s.solved[k] ** 2
            k += 1
    s.now.work += k**3 // 4 + 20 * k**2 + _OVERHEAD * (1 + k // 4)
    return log_bayes_factor(t.noise, log_det, t.total, t.total - explained)


@inlined
def rebuild(t: Target, s: State) -> None:
    """From `active` and `log_c` alone, so that rounding errors do not pile up."""
    now = s.now
    now.size, now.unexplained, now.c = 0, t.total, math.exp(now.log_c)
    for effect in range(len(t.owner)):
        if s.active[t.owner[effect]]:
            precision, mean = _regress(t, s, effect)
            _add(s, effect, precision, mean)
    _set_counts(t, s, count(t, s.active))
    now.work += 20 * len(s.active)


@inlined
def weigh(t: Target, s: State, j: int) -> Odds:
    """For an eligible term. The odds are infinite if it is forced, or has children."""
    now, is_in, effect = s.now, s.active[j], t.starts[j]
    if t.is_wide[j]:
        precision, mean = 0.0, 0.0
    elif is_in:
        precision, mean = 1 / s.inverse[s.slot[effect], s.slot[effect]], s.mean[s.slot[effect]]
    else:
        precision, mean = _regress(t, s, effect)
    now.work += _OVERHEAD
    counts, children = _counts_after(t, s, j)
    if t.forced[j] or children:
        return Odds(math.inf, precision, mean)

    if t.is_wide[j]:
        log_det, explained = _weigh_together(t, s, j)
    else:
        log_det, explained = math.log(now.c * t.ratio[effect] * precision), precision * mean**2
    without = now.unexplained + is_in * explained
    log_factor = log_bayes_factor(t.noise, log_det, without, without - explained)
    change = log_prior(t, s, counts) - now.log_prior
    return Odds(log_factor + (-change if is_in else change), precision, mean)


@inlined
def flip(t: Target, s: State, j: int, odds: Odds) -> None:
    """Remove a term, or add it if it was the last absent one to be weighed."""
    _set_counts(t, s, _counts_after(t, s, j)[0])
    for effect in range(t.starts[j], t.starts[j + 1]):
        if s.active[j]:
            _remove(s, effect)
        else:
            precision, mean = _regress(t, s, effect) if t.is_wide[j] else odds[1:]
            _add(s, effect, precision, mean)
    s.active[j] = not s.active[j]


@inlined
def _weigh_together(t: Target, s: State, j: int) -> tuple[float, float]:
    """What a term's effects add to log|D A| and take from r, given the other terms.

    Both follow from their joint covariance if they are in, and from its inverse if they are not.
    """
    first, log_det, explained = t.starts[j], 0.0, 0.0
    for k in range(t.starts[j + 1] - first):
        variance = s.now.c * t.ratio[first + k]
        if s.active[j]:
            s.solved[k] = s.mean[s.slot[first + k]]
            for i in range(k + 1):
                s.lower[k, i] = s.inverse[s.slot[first + k], s.slot[first + i]]
            log_det += math.log(variance / _extend_cholesky(s, k, 1e-300))
        else:
            precision, mean = _regress(t, s, first + k)
            s.solved[k] = precision * mean
            for i in range(k + 1):
                entry = t.gram[first + k, first + i]
                for m in range(s.now.size):
                    entry -= s.regression[m] * t.gram[first + i, s.members[m]]
                s.lower[k, i] = entry
            log_det += math.log(variance * _extend_cholesky(s, k, 1 / variance))
        explained += s.solved[k] ** 2
    return log_det, explained


@inlined
def _extend_cholesky(s: State, k: int, ridge: float) -> float:
    """Turn a matrix's row in lower[k] into its factor's, and solve for solved[k]. Gives the pivot.

    The factor's diagonal is kept inverted.
    """
    lower, pivot, residual = s.lower, s.lower[k, k], s.solved[k]
    for i in range(k):
        entry = lower[k, i]
        for m in range(i):
            entry -= lower[k, m] * lower[i, m]
        lower[k, i] = entry * lower[i, i]
        pivot -= lower[k, i] ** 2
        residual -= lower[k, i] * s.solved[i]
    pivot = max(pivot, 0.0) + ridge
    lower[k, k] = 1 / math.sqrt(pivot)
    s.solved[k] = residual * lower[k, k]
    return pivot


@inlined
def _set_counts(t: Target, s: State, counts: Counts) -> None:
    now = s.now
    now.mains, now.pool, now.pairs, now.curvable, now.curves = counts
    now.log_prior = log_prior(t, s, counts)


@inlined
def _counts_after(t: Target, s: State, j: int) -> tuple[Counts, int]:
    """Once j is flipped. Also gives its number of active children."""
    now, step, p = s.now, -1 if s.active[j] else 1, len(t.child_of)
    if j >= p:
        pairs, curves = (0, step) if t.is_curve[j] else (step, 0)
        return Counts(now.mains, now.pool, now.pairs + pairs, now.curvable, now.curves + curves), 0
    pool, curvable, children = now.pool, now.curvable, 0
    for row in range(t.kin_starts[j], t.kin_starts[j + 1]):
        other, child = t.kin[row, 0], t.kin[row, 1]
        if other == j or s.active[other]:
            pool, curvable = pool + step * (other != j), curvable + step * (other == j)
            children += child >= 0 and s.active[child]
    return Counts(now.mains + step, pool, now.pairs, curvable, now.curves), children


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
def _add(s: State, j: int, precision: float, mean: float) -> None:
    now, k, inverse, u = s.now, s.now.size, s.inverse, s.regression
    for i in range(k):
        weight = u[i] / precision
        for m in range(k):
            inverse[i, m] += weight * u[m]
        inverse[i, k] = inverse[k, i] = -weight
        s.mean[i] -= u[i] * mean
    inverse[k, k], s.mean[k], s.members[k], s.slot[j] = 1 / precision, mean, j, k
    now.size, now.unexplained = k + 1, max(now.unexplained - precision * mean**2, 0.0)
    now.work += k * (k + 40) + _OVERHEAD


@inlined
def _remove(s: State, j: int) -> None:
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
    now.size, now.unexplained = last, now.unexplained + precision * mean**2
    now.work += k * (k + 40) + _OVERHEAD
