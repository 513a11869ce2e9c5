"""A compiled Markov chain over the active set and the slab scale c, on the statistics alone.

Coefficients and noise are integrated out. For a model g with prior variances D, let
A = gram[g, g] + 1/D, mu = A^-1 moment[g] and b = b0 + (total - mu'moment[g]) / 2. Up to a constant,

    log p(y | g, c) = -(log|D| + log|A|) / 2 - (a0 + n/2) log b.

A sweep offers to exchange correlated predictors together with their interactions, proposes a new
c, and then redraws each effect given the others. That last pass keeps A^-1 by rank-one updates.
"""

import math
from typing import NamedTuple

import numpy as np
from numba import njit

from linear_pfn.effects import Floats, Ints, Mask, parents
from linear_pfn.posterior.statistics import Statistics
from linear_pfn.prior.model import LinearModel

_LOG_C_STEP = 0.7


class _Target(NamedTuple):
    gram: Floats  # (d, d)
    moment: Floats  # (d,)
    ratio: Floats  # (d,) prior variances over c
    empty_scale: float  # b of the empty model
    shape: float  # a0 + n/2
    log_prior: Floats  # by the two counts
    first: Ints  # (d,) each effect's two predictors, which are equal for a main effect
    second: Ints
    effect_of: Ints  # (p, p) the inverse of those two
    log_c_prior: tuple[float, float, float, float]  # mean, sd, low, high


def sweep_averages(
    model: LinearModel,
    stats: Statistics,
    active: Mask,
    slab_scale: float,
    sweeps: int,
    rng: np.random.Generator,
) -> tuple[Floats, Floats]:
    """Estimates of the PIPs and the coefficient means, (d,) each, from a chain with no burn-in.

    They are unbiased if the start is a posterior draw, as the parameters that generated y are.
    """
    mains = np.arange(stats.p)
    first, second = (np.concatenate([mains, side]) for side in parents(stats.p))
    effect_of = np.empty((stats.p, stats.p), dtype=np.int64)
    effect_of[first, second] = effect_of[second, first] = np.arange(len(first))
    low, high = map(math.log, model.slab_range)
    target = _Target(
        stats.gram,
        stats.moment,
        model.slab_ratios(stats.p),
        float(model.noise_scale + stats.total / 2),
        float(model.noise_shape + stats.n / 2),
        model.active.log_table(stats.p),
        first,
        second,
        effect_of,
        (math.log(model.slab_median), float(model.slab_log_sd), low, high),
    )
    pip, coef, active = np.zeros(len(active)), np.zeros(len(active)), active.copy()
    _run(target, active, math.log(slab_scale), sweeps, rng, pip, coef)
    return pip / sweeps, coef / sweeps


@njit(cache=True)
def _run(
    t: _Target,
    active: Mask,
    log_c: float,
    sweeps: int,
    rng: np.random.Generator,
    pip: Floats,
    coef: Floats,
) -> None:
    d, p = len(active), len(t.effect_of)
    work, proposal = np.empty((d + 1, d + 1)), np.empty(d, np.bool_)
    mean, sd, low, high = t.log_c_prior
    for _ in range(sweeps):
        current = _log_likelihood(t, active, log_c, work)
        for a in range(p):
            for b in range(a):
                # An exchange undoes itself and keeps the prior, so only the likelihoods count.
                similarity = t.gram[a, b] ** 2 / (t.gram[a, a] * t.gram[b, b] + 1e-300)
                if rng.random() < similarity**2 / 2 and _exchange(t, active, a, b, proposal):
                    proposed = _log_likelihood(t, proposal, log_c, work)
                    if rng.random() < math.exp(proposed - current):
                        active, proposal, current = proposal, active, proposed

        new = log_c + _LOG_C_STEP * (4 * rng.random() - 2)
        if low < new < high:
            log_prior_ratio = ((log_c - mean) ** 2 - (new - mean) ** 2) / (2 * sd**2)
            proposed = _log_likelihood(t, active, new, work)
            if rng.random() < math.exp(proposed - current + log_prior_ratio):
                log_c = new

        _redraw_effects(t, active, math.exp(log_c), rng, work, pip, coef)


@njit(cache=True)
def _exchange(t: _Target, active: Mask, a: int, b: int, out: Mask) -> bool:
    """Write the model with predictors a and b exchanged, and say whether it differs."""
    for j in range(len(active)):
        out[j] = active[j]
    changed = False
    for other in range(len(t.effect_of)):
        if other != b:
            i, j = t.effect_of[a, other], t.effect_of[b, b if other == a else other]
            out[i], out[j] = active[j], active[i]
            changed |= active[i] != active[j]
    return changed


@njit(cache=True, fastmath={"reassoc", "contract"})
def _log_likelihood(t: _Target, active: Mask, log_c: float, lower: Floats) -> float:
    """By a Cholesky factor of A, built row by row in `lower`."""
    members, solved = np.empty(len(active), np.int64), lower[-1]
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
            lower[k, i] = entry / lower[i, i]
            pivot -= lower[k, i] ** 2
            residual -= lower[k, i] * solved[i]
        lower[k, k] = math.sqrt(pivot + 1 / variance)
        members[k], solved[k] = j, residual / lower[k, k]
        log_det += math.log1p(pivot * variance)
        scale -= solved[k] ** 2 / 2
        k += 1
    return -log_det / 2 - t.shape * math.log(scale)


@njit(cache=True, fastmath={"reassoc", "contract"})
def _redraw_effects(
    t: _Target,
    active: Mask,
    c: float,
    rng: np.random.Generator,
    inverse: Floats,
    pip: Floats,
    coef: Floats,
) -> None:
    """One Gibbs pass. Adds each effect's conditional PIP and mean to `pip` and `coef`."""
    d, p = len(active), len(t.effect_of)
    members, mu, u, cross = np.empty(d, np.int64), np.empty(d), np.empty(d), np.empty(d)
    k, mains, scale = 0, 0, t.empty_scale

    # Steps below zero rebuild A^-1 for the present model, so rounding errors do not pile up.
    for step in range(-d, d):
        j = step % d
        eligible = j < p or (active[t.first[j]] and active[t.second[j]])
        if not (active[j] if step < 0 else eligible):
            continue
        variance, was_in, slot = c * t.ratio[j], step >= 0 and active[j], 0

        if was_in:
            while members[slot] != j:
                slot += 1
            precision, mean = 1 / inverse[slot, slot], mu[slot]
        else:
            precision, residual = t.gram[j, j] + 1 / variance, t.moment[j]
            for i in range(k):
                cross[i] = t.gram[j, members[i]]
            for i in range(k):
                entry = 0.0
                for m in range(k):
                    entry += inverse[i, m] * cross[m]
                u[i] = entry
                precision -= cross[i] * entry
                residual -= cross[i] * mu[i]
            mean = residual / precision
        gain = precision * mean**2 / 2  # by which including j lowers b

        include = True
        if step >= 0:
            probability = 1.0
            if not (was_in and j < p and _has_child(t, active, j)):
                is_main = int(j < p)
                others, pairs = mains - was_in * is_main, k - mains - was_in * (1 - is_main)
                log_odds = t.log_prior[others + is_main, pairs + 1 - is_main]
                log_odds -= t.log_prior[others, pairs] + math.log(variance * precision) / 2
                log_odds -= t.shape * math.log1p(-gain / (scale + was_in * gain))
                probability = 1 / (1 + math.exp(-log_odds))
            pip[j] += probability
            coef[j] += probability * mean
            include = rng.random() < probability
            active[j] = include

        if include and not was_in:
            _add(inverse, mu, u, k, precision, mean)
            members[k] = j
            k, mains, scale = k + 1, mains + (j < p), scale - gain
        elif was_in and not include:
            _remove(inverse, mu, u, k, slot)
            members[slot] = members[k - 1]
            k, mains, scale = k - 1, mains - (j < p), scale + gain


@njit(cache=True)
def _has_child(t: _Target, active: Mask, j: int) -> bool:
    children = 0
    for effect in t.effect_of[j]:
        children += effect != j and active[effect]
    return children > 0


@njit(cache=True)
def _add(inverse: Floats, mu: Floats, u: Floats, k: int, precision: float, mean: float) -> None:
    """Grow A^-1 and mu from k members to k + 1, where u = A^-1 gram[g, j]."""
    for i in range(k):
        weight = u[i] / precision
        for m in range(k):
            inverse[i, m] += weight * u[m]
        inverse[i, k] = inverse[k, i] = -weight
        mu[i] -= u[i] * mean
    inverse[k, k], mu[k] = 1 / precision, mean


@njit(cache=True)
def _remove(inverse: Floats, mu: Floats, u: Floats, k: int, slot: int) -> None:
    """Shrink A^-1 and mu from k members to k - 1. The last member moves into `slot`."""
    mean, last = mu[slot], k - 1
    for i in range(k):
        u[i] = inverse[slot, i]
    for i in range(k):
        weight = u[i] / u[slot]
        for m in range(k):
            inverse[i, m] -= weight * u[m]
        mu[i] -= weight * mean
    for i in range(last):
        inverse[i, slot] = inverse[slot, i] = inverse[last, i]
    inverse[slot, slot], mu[slot] = inverse[last, last], mu[last]
