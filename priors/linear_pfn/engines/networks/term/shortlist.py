"""Models with their posterior weights, and what flipping each term would do to those."""

import math
from typing import NamedTuple

import numpy as np

from linear_pfn.engines.networks.term.fits import (
    WORK,
    Fits,
    copy_fit,
    fit_afresh,
    has_room,
    log_factor,
    noise_variance,
    sweep,
    weigh,
)
from linear_pfn.engines.networks.term.kernels import inline, kernel, lean, softplus
from linear_pfn.engines.networks.term.skipping import among, eligible_in
from linear_pfn.engines.networks.term.slab import integrate_c
from linear_pfn.engines.networks.term.structure import IMPOSSIBLE, MAIN, PAIR, Structure
from linear_pfn.engines.networks.term.vectors import add_multiple, copy
from linear_pfn.model.types import Floats, Ints, Mask

SIZE, BEST = range(2)  # in `Shortlist.state`
ABSENT = -1
_MOST_WORK = 6e8
_REFITS = 4


class Shortlist(NamedTuple):
    """Room for M models. Model m has fit m."""

    state: Ints
    models: Mask  # (M, T)
    log_weight: Floats  # (M,)
    log_c: Floats  # (M,) its posterior mean
    noise: Floats  # (M,) s2
    change: Floats  # (M, T) in the log weight, by a flip; minus infinity if that is not allowed
    leaves: Mask  # (M, T) whether a flip leads to a model that is not listed
    mean: Floats  # (M, d) from `weigh`, like the next, for the terms whose parents are in
    variance: Floats  # (M, d)
    keys: Ints  # (M,)
    table: Ints  # a hash table of model numbers plus 1
    kin: Floats  # scratch (2, mains): each main term's partners and children in the model


@kernel
def empty_shortlist(s: Structure, count: int) -> Shortlist:
    terms, d = len(s.kind), len(s.scale)
    return Shortlist(
        np.zeros(2, np.int64),
        np.zeros((count, terms), np.bool_),
        np.empty(count),
        np.empty(count),
        np.empty(count),
        np.full((count, terms), -math.inf),
        np.zeros((count, terms), np.bool_),
        np.empty((count, d)),
        np.empty((count, d)),
        np.zeros(count, np.int64),
        np.zeros(2 ** int(math.log2(count) + 4), np.int64),
        np.empty((2, len(s.allowed))),
    )


@inline
def fullness(fits: Fits, short: Shortlist) -> float:
    """At 1, no model can be added."""
    if not has_room(fits, 2 * min(len(fits.scale), 600)):
        return 1.0
    return max(short.state[SIZE] / len(short.keys), fits.used[WORK] / _MOST_WORK)


@lean
def start_at(s: Structure, fits: Fits, short: Shortlist, model: Mask, c: float) -> int:
    """Lists this model, and gives its number."""
    key, m = 0, short.state[SIZE]
    for j in among(model):
        if model[j]:
            key ^= s.keys[j]
    known = _find(short, key)
    if known != ABSENT:
        return known
    copy(short.models[m], model)
    fit_afresh(s, fits, m, model, c)
    return _enter(s, fits, short, key)


@lean
def flip(s: Structure, fits: Fits, short: Shortlist, source: int, j: int) -> int:
    """Lists the model that an allowed flip leads to, and gives its number, or ABSENT if full."""
    key, m = short.keys[source] ^ s.keys[j], short.state[SIZE]
    first, end, known = s.starts[j], s.starts[j + 1], _find(short, key)
    if known != ABSENT or fullness(fits, short) >= 1 or not has_room(fits, end - first):
        return known
    copy(short.models[m], short.models[source])
    short.models[m, j] = not short.models[source, j]
    copy_fit(fits, source, m)
    sweep(fits, m, first, end, short.models[m, j])
    return _enter(s, fits, short, key)


@lean
def _enter(s: Structure, fits: Fits, short: Shortlist, key: int) -> int:
    """The next model, which has its terms and its fit."""
    m, effects = short.state[SIZE], 0
    model = short.models[m]
    for j in among(model):
        effects += model[j] * (s.starts[j + 1] - s.starts[j])
    for refits in range(_REFITS + 1):
        over_c, log_c, is_near = integrate_c(s, fits, m, model)
        if is_near or refits == _REFITS or not has_room(fits, effects):
            break
        fit_afresh(s, fits, m, model, math.exp(log_c))

    counts = _count(s, model, short.kin)
    evidence = log_factor(fits, fits.log_det[m], fits.sums.total, fits.unexplained[m]) + over_c
    short.log_weight[m], short.log_c[m] = evidence + _log_prior(s, counts), log_c
    short.noise[m], short.keys[m] = noise_variance(fits, fits.unexplained[m]), key
    _weigh_flips(s, fits, short, m, counts)

    short.table[_slot(short, key)] = short.state[SIZE] = m + 1
    if short.log_weight[m] > short.log_weight[short.state[BEST]]:
        short.state[BEST] = m
    return m


@inline
def _weigh_flips(s: Structure, fits: Fits, short: Shortlist, m: int, counts: tuple) -> None:
    (mains, pool, pairs, curvable, curves), model = counts, short.models[m]
    c, own = math.exp(short.log_c[m]), _log_prior(s, counts)
    fewer_pairs = _log_prior(s, (mains, pool, max(pairs - 1, 0), curvable, curves)) - own
    more_pairs = _log_prior(s, (mains, pool, min(pairs + 1, pool), curvable, curves)) - own
    for j in eligible_in(s, model):
        if s.kind[j] != MAIN and not (model[s.parents[0, j]] and model[s.parents[1, j]]):
            continue
        first, end, step = s.starts[j], s.starts[j + 1], -1 if model[j] else 1
        evidence = weigh(fits, m, first, end, model[j], c, short.mean[m], short.variance[m])
        if s.kind[j] == MAIN and (s.forced[j] or short.kin[1, j] > 0):
            continue
        other = _find(short, short.keys[m] ^ s.keys[j])
        if other != ABSENT:  # then c is integrated out on both sides, which is closer
            short.change[m, j] = short.log_weight[other] - short.log_weight[m]
            short.change[other, j], short.leaves[other, j] = -short.change[m, j], False
            continue
        if s.kind[j] == PAIR:
            prior = fewer_pairs if model[j] else more_pairs
        elif s.kind[j] == MAIN:
            partners, bends = step * int(short.kin[0, j]), step * s.has_curve[j]
            after = mains + step, pool + partners, pairs, curvable + bends, curves
            prior = _log_prior(s, after) - own
        else:
            prior = s.log_curves[curvable, curves + step] - s.log_curves[curvable, curves]
        short.change[m, j], short.leaves[m, j] = step * evidence + prior, True


@inline
def _count(s: Structure, model: Mask, kin: Floats) -> tuple[int, int, int, int, int]:
    """As the sampler's `Counts`. It also fills `kin`."""
    mains = pool = pairs = curvable = curves = 0
    for j in range(len(s.allowed)):
        kin[0, j] = kin[1, j] = 0.0
    for j in among(model):
        if model[j] and s.kind[j] == MAIN:
            mains, curvable = mains + (not s.forced[j]), curvable + s.has_curve[j]
            pool += int(kin[0, j])
            add_multiple(kin[0], 1.0, s.allowed[j])
        elif model[j]:
            pairs, curves = pairs + (s.kind[j] == PAIR), curves + (s.kind[j] != PAIR)
            kin[1, s.parents[0, j]] = kin[1, s.parents[1, j]] = 1.0
    return mains, pool, pairs, curvable, curves


@inline
def _log_prior(s: Structure, counts: tuple) -> float:
    mains, pool, pairs, curvable, curves = counts
    if pool >= s.log_pairs.shape[1]:
        return -1e12  # no evidence must outweigh this
    by_count = max(s.log_mains[0, mains] + s.log_pairs[0, pool, pairs], IMPOSSIBLE)
    by_rate = max(s.log_mains[1, mains] + s.log_pairs[1, pool, pairs], IMPOSSIBLE)
    return by_rate + softplus(by_count - by_rate) + s.log_curves[curvable, curves]


@inline
def _find(short: Shortlist, key: int) -> int:
    return short.table[_slot(short, key)] - 1


@inline
def _slot(short: Shortlist, key: int) -> int:
    """The one that holds this key, or else a free one."""
    table, slot = short.table, key & (len(short.table) - 1)
    while table[slot] and short.keys[table[slot] - 1] != key:
        slot = (slot + 1) & (len(table) - 1)
    return slot
