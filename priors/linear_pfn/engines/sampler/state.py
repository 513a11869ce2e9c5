"""One model with the A^-1, mu and r of `evidence.py`, kept by rank-one updates.

Weighing an absent effect against k members costs k^2, and so does a flip.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from linear_pfn.engines.arithmetic import log_bayes_factor
from linear_pfn.engines.jit.loops import helper, inlined
from linear_pfn.engines.model_space import CURVE, Counts, ModelSpace, Sums, count, log_prior
from linear_pfn.model.problem import Problem
from linear_pfn.model.types import Floats, Ints, Mask

_OVERHEAD = 600  # a step's logarithms and random numbers take as long as this many multiplications
_WIDE_JUMP_RATE = 0.4  # those moves cost far more where terms have several effects
_MOST_SIMILAR = 2048  # which is all pairs of 64 terms
_SCALARS = np.dtype(
    [(name, "i8") for name in ("size", "work", *Counts._fields)]
    + [(name, "f8") for name in ("log_c", "c", "unexplained", "log_prior")]
    + [("seed", "u8")]
)
_KNOWN_PRIOR = np.dtype([("pool", "i8"), ("log", "f8")])


class State(NamedTuple):
    sums: Sums
    similar: Ints  # (any, 2) main terms that may be exchanged
    exchange_rates: Floats  # (any,) how often that is offered
    jump_rate: float  # the share of sweeps that also try the moves of several terms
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
    def empty(cls, problem: Problem) -> "State":
        terms, sums, d = problem.terms, Sums.of(problem), len(problem.moment)
        mains = sums.gram[: terms.starts[terms.mains], : terms.starts[terms.mains]]
        closeness = terms.largest(mains**2 / (np.outer(*[mains.diagonal()] * 2) + 1e-300))
        pairs = np.tril_indices(terms.mains, -1)
        rates = closeness[pairs] ** 2 / 2
        closest = np.sort(np.argsort(-rates)[:_MOST_SIMILAR])
        counts = terms.mains + 1, len(terms) - terms.mains + 1
        return cls(
            sums=sums,
            similar=np.column_stack(pairs)[closest],
            exchange_rates=rates[closest],
            jump_rate=1.0 if len(terms) == d else _WIDE_JUMP_RATE,
            now=np.zeros(1, _SCALARS)[0],
            active=np.zeros(len(terms), bool),
            members=np.zeros(d, int),
            inverse=np.empty((d, d)),
            mean=np.empty(d),
            regression=np.empty(d),
            slot=np.zeros(d, int),
            order=np.arange(len(terms)),
            other=np.zeros(len(terms), bool),
            vector=np.empty(d),
            solved=np.empty(d),
            lower=np.empty((d, d)),
            priors=np.full(counts, np.array((-1, 0.0), _KNOWN_PRIOR)),
        )


class Odds(NamedTuple):
    """A term, given all others. The last two fields mean nothing for a term of several effects."""

    log_odds: float  # that it is in
    precision: float  # of its coefficient if so, in units of 1/s2
    mean: float


@helper
def uniform(s: State) -> float:
    """By SplitMix64. Numba crashes if Ctrl-C arrives while it unpacks a NumPy generator."""
    z = s.now.seed = s.now.seed + np.uint64(0x9E3779B97F4A7C15)
    z = (z ^ z >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ z >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return float(np.int64((z ^ z >> np.uint64(31)) >> np.uint64(11))) * 2.0**-53


@helper
def log_likelihood(space: ModelSpace, s: State, active: Mask, log_c: float) -> float:
    """Of any model, by a Cholesky factor of A. The state needs a `rebuild` afterwards."""
    k, c, log_det, explained = 0, math.exp(log_c), 0.0, 0.0
    for effect in range(len(space.owner)):
        if active[space.owner[effect]]:
            s.members[k], s.solved[k] = effect, s.sums.moment[effect]
            for i in range(k + 1):
                s.lower[k, i] = s.sums.gram[effect, s.members[i]]
            variance = c * space.scale[effect] ** 2
            log_det += math.log(variance * _extend_cholesky(s, k, 1 / variance))
            explained += s.solved[k] ** 2
            k += 1
    s.now.work += k**3 // 4 + 20 * k**2 + _OVERHEAD * (1 + k // 4)
    return log_bayes_factor(s.sums.noise, log_det, s.sums.total, s.sums.total - explained)


@helper
def rebuild(space: ModelSpace, s: State) -> None:
    """From `active` and `log_c` alone, so that rounding errors do not pile up."""
    now = s.now
    now.size, now.unexplained, now.c = 0, s.sums.total, math.exp(now.log_c)
    for effect in range(len(space.owner)):
        if s.active[space.owner[effect]]:
            precision, mean = _regress(space, s, effect)
            _add(s, effect, precision, mean)
    _set_counts(space, s, count(space, s.active))
    now.work += 20 * len(s.active)


@helper
def weigh(space: ModelSpace, s: State, j: int) -> Odds:
    """For an eligible term. The odds are infinite if it is forced, or has children."""
    now, is_in, effect = s.now, s.active[j], space.starts[j]
    if space.is_wide[j]:
        precision, mean = 0.0, 0.0
    elif is_in:
        precision, mean = 1 / s.inverse[s.slot[effect], s.slot[effect]], s.mean[s.slot[effect]]
    else:
        precision, mean = _regress(space, s, effect)
    now.work += _OVERHEAD
    counts, children = _counts_after(space, s, j)
    if space.forced[j] or children:
        return Odds(math.inf, precision, mean)

    if space.is_wide[j]:
        log_det, explained = _weigh_together(space, s, j)
    else:
        log_det, explained = (
            math.log(now.c * space.scale[effect] ** 2 * precision),
            precision * mean**2,
        )
    without = now.unexplained + is_in * explained
    log_factor = log_bayes_factor(s.sums.noise, log_det, without, without - explained)
    change = _log_prior(space, s, counts) - now.log_prior
    return Odds(log_factor + (-change if is_in else change), precision, mean)


@helper
def flip(space: ModelSpace, s: State, j: int, odds: Odds) -> None:
    """Remove a term, or add it if it was the last absent one to be weighed."""
    _set_counts(space, s, _counts_after(space, s, j)[0])
    for effect in range(space.starts[j], space.starts[j + 1]):
        if s.active[j]:
            _remove(s, effect)
        else:
            precision, mean = _regress(space, s, effect) if space.is_wide[j] else odds[1:]
            _add(s, effect, precision, mean)
    s.active[j] = not s.active[j]


@inlined
def _weigh_together(space: ModelSpace, s: State, j: int) -> tuple[float, float]:
    """What a term's effects add to log|D A| and take from r, given the other terms.

    Both follow from their joint covariance if they are in, and from its inverse if they are not.
    """
    first, log_det, explained = space.starts[j], 0.0, 0.0
    for k in range(space.starts[j + 1] - first):
        variance = s.now.c * space.scale[first + k] ** 2
        if s.active[j]:
            s.solved[k] = s.mean[s.slot[first + k]]
            for i in range(k + 1):
                s.lower[k, i] = s.inverse[s.slot[first + k], s.slot[first + i]]
            log_det += math.log(variance / _extend_cholesky(s, k, 1e-300))
        else:
            precision, mean = _regress(space, s, first + k)
            s.solved[k] = precision * mean
            for i in range(k + 1):
                entry = s.sums.gram[first + k, first + i]
                for m in range(s.now.size):
                    entry -= s.regression[m] * s.sums.gram[first + i, s.members[m]]
                s.lower[k, i] = entry
            log_det += math.log(variance * _extend_cholesky(s, k, 1 / variance))
        explained += s.solved[k] ** 2
    return log_det, explained


@helper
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


@helper
def _log_prior(space: ModelSpace, s: State, counts: Counts) -> float:
    """Most flips ask for the same few values again."""
    known = s.priors[counts.mains, counts.pairs]
    if known.pool != counts.pool:
        without_curves = Counts(counts.mains, counts.pool, counts.pairs, 0, 0)
        known.pool, known.log = counts.pool, log_prior(space, without_curves)
    return known.log + space.log_curves[counts.curvable, counts.curves]


@helper
def _set_counts(space: ModelSpace, s: State, counts: Counts) -> None:
    now = s.now
    now.mains, now.pool, now.pairs, now.curvable, now.curves = counts
    now.log_prior = _log_prior(space, s, counts)


@helper
def _counts_after(space: ModelSpace, s: State, j: int) -> tuple[Counts, int]:
    """Once j is flipped. Also gives its number of active children."""
    now, step, p = s.now, -1 if s.active[j] else 1, len(space.child_of)
    counted = step * space.is_counted[j]
    if j >= p:
        pairs, curves = (0, counted) if space.kind[j] == CURVE else (counted, 0)
        return Counts(now.mains, now.pool, now.pairs + pairs, now.curvable, now.curves + curves), 0
    pool, curvable, children = now.pool, now.curvable, 0
    for row in range(space.kin_starts[j], space.kin_starts[j + 1]):
        other, child = space.kin[row, 0], space.kin[row, 1]
        if other == j or s.active[other]:
            pool, curvable = pool + step * (other != j), curvable + step * (other == j)
            children += child >= 0 and s.active[child]
    return Counts(now.mains + counted, pool, now.pairs, curvable, now.curves), children


@helper
def _regress(space: ModelSpace, s: State, j: int) -> tuple[float, float]:
    """An absent effect's precision and mean, were it added."""
    k, cross, inverse = s.now.size, s.vector, s.inverse
    unexplained, residual = s.sums.gram[j, j], s.sums.moment[j]
    for i in range(k):
        cross[i] = s.sums.gram[j, s.members[i]]
    for i in range(k):
        entry = 0.0
        for m in range(k):
            entry += inverse[i, m] * cross[m]
        s.regression[i] = entry
        unexplained -= cross[i] * entry
        residual -= cross[i] * s.mean[i]
    s.now.work += k * (k + 40)
    precision = max(unexplained, 0.0) + 1 / (s.now.c * space.scale[j] ** 2)
    return precision, residual / precision


@helper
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


@helper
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
