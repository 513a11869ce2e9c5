"""Models with their posterior weights, and what flipping each term would do to those."""

import math
from typing import NamedTuple

import numpy as np

from linear_pfn.engines.arithmetic import add_multiple, copy, log_bayes_factor
from linear_pfn.engines.jit.loops import each, helper, inlined
from linear_pfn.engines.model_space import (
    MAIN,
    PAIR,
    Counts,
    ModelSpace,
    count,
    is_eligible,
    log_prior,
)
from linear_pfn.engines.search.fits import (
    WORK,
    Fits,
    copy_fit,
    fit_afresh,
    has_room,
    noise_variance,
    sweep,
    weigh,
)
from linear_pfn.engines.search.slab import integrate_c
from linear_pfn.model.types import Floats, Ints, Mask

SIZE, BEST = range(2)  # in `Shortlist.state`
ABSENT = -1
_MOST_WORK = 6e8
_REFITS = 4


class Shortlist(NamedTuple):
    """Room for M models. Model m has fit m."""

    state: Ints
    models: Mask  # (M, T)
    eligible: Mask  # (M, T) whether a term's parents are in
    log_weight: Floats  # (M,)
    log_c: Floats  # (M,) its posterior mean
    noise: Floats  # (M,) s2
    change: Floats  # (M, T) in the log weight, by a flip; minus infinity if that is not allowed
    leaves: Mask  # (M, T) whether a flip leads to a model that is not listed
    mean: Floats  # (M, d) from `weigh`, like the next, for the eligible terms
    variance: Floats  # (M, d)
    keys: Ints  # (M,)
    table: Ints  # a hash table of model numbers plus 1
    partners: Floats  # (mains,) scratch, like the next: each one's in the newest model
    has_children: Mask
    scores: Floats  # (T,) scratch

    @classmethod
    def empty(cls, space: ModelSpace, room: int) -> "Shortlist":
        by_term, by_effect = (room, len(space.kind)), (room, len(space.scale))
        return cls(
            state=np.zeros(2, int),
            models=np.zeros(by_term, bool),
            eligible=np.zeros(by_term, bool),
            log_weight=np.empty(room),
            log_c=np.empty(room),
            noise=np.empty(room),
            change=np.full(by_term, -math.inf),
            leaves=np.zeros(by_term, bool),
            mean=np.empty(by_effect),
            variance=np.empty(by_effect),
            keys=np.zeros(room, int),
            table=np.zeros(2 ** int(math.log2(room) + 4), int),
            partners=np.empty(len(space.allowed)),
            has_children=np.empty(len(space.allowed), bool),
            scores=np.empty(len(space.kind)),
        )


@helper
def fullness(fits: Fits, short: Shortlist) -> float:
    """At 1, no model can be added."""
    if not has_room(fits, 2 * min(len(fits.scale), 600)):
        return 1.0
    return max(short.state[SIZE] / len(short.keys), fits.used[WORK] / _MOST_WORK)


@helper
def start_at(space: ModelSpace, fits: Fits, short: Shortlist, model: Mask, c: float) -> int:
    """Lists this model, and gives its number."""
    key, m = 0, short.state[SIZE]
    for j in range(len(model)):
        if model[j]:
            key ^= space.keys[j]
    known = _find(short, key)
    if known != ABSENT:
        return known
    copy(short.models[m], model)
    fit_afresh(space, fits, m, model, c)
    return _enter(space, fits, short, key)


@helper
def flip(space: ModelSpace, fits: Fits, short: Shortlist, source: int, j: int) -> int:
    """Lists the model that an allowed flip leads to, and gives its number, or ABSENT if full."""
    key, m = short.keys[source] ^ space.keys[j], short.state[SIZE]
    first, end, known = space.starts[j], space.starts[j + 1], _find(short, key)
    if known != ABSENT or fullness(fits, short) >= 1 or not has_room(fits, end - first):
        return known
    copy(short.models[m], short.models[source])
    short.models[m, j] = not short.models[source, j]
    copy_fit(fits, source, m)
    sweep(fits, m, first, end, short.models[m, j])
    return _enter(space, fits, short, key)


@helper
def weigh_all(space: ModelSpace, fits: Fits, short: Shortlist, m: int) -> Floats:
    """Each term's log Bayes factor in model m, even with its parents out. Fills in the means."""
    evidence, c = np.empty(len(space.kind)), math.exp(short.log_c[m])
    for j in range(len(evidence)):
        first, end, is_in = space.starts[j], space.starts[j + 1], short.models[m, j]
        evidence[j] = weigh(fits, m, first, end, is_in, c, short.mean[m], short.variance[m])
    return evidence


@helper
def _enter(space: ModelSpace, fits: Fits, short: Shortlist, key: int) -> int:
    """The next model, which has its terms and its fit."""
    m = short.state[SIZE]
    model, effects = short.models[m], _note_relatives(space, short, m)
    for refits in range(_REFITS + 1):
        over_c, log_c, is_near = integrate_c(space, fits, m, model)
        if is_near or refits == _REFITS or not has_room(fits, effects):
            break
        fit_afresh(space, fits, m, model, math.exp(log_c))

    sums, counts = fits.sums, count(space, model)
    evidence = log_bayes_factor(sums.noise, fits.log_det[m], sums.total, fits.unexplained[m])
    short.log_weight[m], short.log_c[m] = evidence + over_c + log_prior(space, counts), log_c
    short.noise[m], short.keys[m] = noise_variance(fits, fits.unexplained[m]), key
    _weigh_flips(space, fits, short, m, counts)

    short.table[_slot(short, key)] = short.state[SIZE] = m + 1
    if short.log_weight[m] > short.log_weight[short.state[BEST]]:
        short.state[BEST] = m
    return m


@inlined
def _note_relatives(space: ModelSpace, short: Shortlist, m: int) -> int:
    """Fill in `eligible`, `partners` and `has_children`. Gives the model's number of effects."""
    model, eligible, effects = short.models[m], short.eligible[m], 0
    for j in each(model):
        eligible[j] = is_eligible(space, model, j)
    for j in each(short.partners):
        short.partners[j], short.has_children[j] = 0.0, False
    for j in range(len(model)):
        if not model[j]:
            continue
        effects += space.starts[j + 1] - space.starts[j]
        if space.kind[j] == MAIN:
            add_multiple(short.partners, 1.0, space.allowed[j])
        else:
            short.has_children[space.parents[0, j]] = short.has_children[space.parents[1, j]] = True
    return effects


@inlined
def _weigh_flips(space: ModelSpace, fits: Fits, short: Shortlist, m: int, counts: Counts) -> None:
    (mains, pool, pairs, curvable, curves), model = counts, short.models[m]
    c, own = math.exp(short.log_c[m]), log_prior(space, counts)
    fewer_pairs = log_prior(space, Counts(mains, pool, max(pairs - 1, 0), curvable, curves))
    more_pairs = log_prior(space, Counts(mains, pool, min(pairs + 1, pool), curvable, curves))
    eligible, mean, variance = short.eligible[m], short.mean[m], short.variance[m]
    for j in range(len(model)):
        if not eligible[j]:
            continue
        kind, step = space.kind[j], -1 if model[j] else 1
        evidence = weigh(fits, m, space.starts[j], space.starts[j + 1], model[j], c, mean, variance)
        if kind == MAIN and (space.forced[j] or short.has_children[j]):
            continue
        other = _find(short, short.keys[m] ^ space.keys[j])
        if other != ABSENT:  # then c is integrated out on both sides, which is closer
            short.change[m, j] = short.log_weight[other] - short.log_weight[m]
            short.change[other, j], short.leaves[other, j] = -short.change[m, j], False
            continue
        if kind == PAIR:
            prior = fewer_pairs if model[j] else more_pairs
        elif kind == MAIN:
            partners, bends = step * int(short.partners[j]), step * int(space.child_of[j, j] >= 0)
            after = Counts(mains + step, pool + partners, pairs, curvable + bends, curves)
            prior = log_prior(space, after)
        else:
            prior = log_prior(space, Counts(mains, pool, pairs, curvable, curves + step))
        short.change[m, j], short.leaves[m, j] = step * evidence + (prior - own), True


@helper
def _find(short: Shortlist, key: int) -> int:
    return short.table[_slot(short, key)] - 1


@helper
def _slot(short: Shortlist, key: int) -> int:
    """The one that holds this key, or else a free one."""
    table, slot = short.table, key & (len(short.table) - 1)
    while table[slot] and short.keys[table[slot] - 1] != key:
        slot = (slot + 1) & (len(table) - 1)
    return slot
