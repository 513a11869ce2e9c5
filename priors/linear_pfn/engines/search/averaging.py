"""Bayesian model averaging over a shortlist.

Averages are of each term's chance given the rest of a listed model, so they reach one flip past the
list. Where the list holds nearly all the posterior, they are its marginals. Elsewhere they favour
small models, and the layers have to correct them.
"""

import math
from typing import NamedTuple

import numpy as np

from linear_pfn.engines.arithmetic import logit, sigmoid
from linear_pfn.engines.jit.loops import each, helper, inlined
from linear_pfn.engines.model_space import MAIN, PAIR, ModelSpace
from linear_pfn.engines.search.fits import Fits
from linear_pfn.engines.search.mean_field import prior_odds
from linear_pfn.engines.search.shortlist import BEST, SIZE, Shortlist, weigh_all
from linear_pfn.model.types import Floats, Mask

_TILTS, _TILT_STEP = 4, 0.6
_DEFAULT = 1e-3  # the weight of the best model's view of a child whose parents are hardly ever in
_FAINT = 12.0  # in log weight, under the best model's


class ModelAverage(NamedTuple):
    best: Mask  # (T,) the likeliest model
    pip: Floats  # (T,)
    log_odds: Floats  # (T,) given that its parents are in, like the next three
    untilted: Floats
    listed: Floats  # by how often it is in
    margin: Floats  # by the likeliest model with it and the likeliest without
    partner: Floats  # (T,) for a pair, the log odds of its likelier parent, given the other
    log_factor: Floats  # (T,) the part of `log_odds` that is not the prior's
    mean: Floats  # (d,) given inclusion, like the next
    variance: Floats  # (d,) in units of s2
    c: float
    noise: float  # s2
    leak: float  # the number of flips out of the list that a sweep of Gibbs sampling would make
    breadth: float  # the effective number of listed models
    is_stuck: bool  # whether the search ran out of room before a summit


class _Tables(NamedTuple):
    """By listed model and term, (M, T)."""

    is_in: Floats
    is_eligible: Floats
    chance: Floats  # given the rest of the model
    leaks: Floats  # (M,)


@inlined
def average(space: ModelSpace, fits: Fits, short: Shortlist) -> ModelAverage:
    best, count, terms = short.state[BEST], short.state[SIZE], len(space.kind)
    shape = count, terms
    tables = _Tables(np.zeros(shape), np.zeros(shape), np.zeros(shape), np.zeros(count))
    _tabulate(short, tables)

    # A model stands in for its neighbours outside the list.
    log_weight = np.empty(count)
    for m in range(count):
        log_weight[m] = short.log_weight[m] + 3 * math.log(1 + tables.leaks[m] / 3)
    weight = _normalized(log_weight)
    first, first_eligible = weight @ tables.chance, weight @ tables.is_eligible
    listed = weight @ tables.is_in
    weight = _tilted(log_weight, tables)
    pip, eligible = weight @ tables.chance, weight @ tables.is_eligible
    share = weight @ tables.is_in

    log_factor = weigh_all(space, fits, short, best)
    odds, by_term = prior_odds(space, pip, log_factor), np.zeros((4, terms))
    log_odds, untilted, listed_odds, partner = by_term[0], by_term[1], by_term[2], by_term[3]
    for j in range(terms):
        a, b = space.parents[0, j], space.parents[1, j]
        default = _DEFAULT * (space.kind[j] != MAIN)
        usual = default * sigmoid(odds.prior[j] + log_factor[j])
        log_odds[j] = logit((pip[j] + usual) / (eligible[j] + default))
        untilted[j] = logit((first[j] + usual) / (first_eligible[j] + default))
        listed_odds[j] = logit((listed[j] + usual) / (first_eligible[j] + default))
        log_factor[j] = log_odds[j] - odds.prior[j] - odds.support[j]
        if space.kind[j] != MAIN:
            pip[j] = sigmoid(log_odds[j]) * min(pip[a], pip[b])
        if space.kind[j] == PAIR:
            both = eligible[j] + default * max(pip[a], pip[b])
            partner[j] = logit(both / (min(share[a], share[b]) + default))
            pip[j] *= sigmoid(partner[j])

    noise, log_c = float(weight @ short.noise[:count]), weight @ short.log_c[:count]
    mean, variance = _coefficients(space, fits, short, tables, weight, noise)
    of_terms = log_odds, untilted, listed_odds, _margins(short, tables), partner, log_factor
    is_stuck = False
    for j in range(terms):
        is_stuck |= short.change[best, j] > 2
    leak, breadth = float(weight @ tables.leaks), 1 / float(weight @ weight)
    of_list = math.exp(log_c), noise, leak, breadth, is_stuck
    return ModelAverage(short.models[best].copy(), pip, *of_terms, mean, variance, *of_list)


@inlined
def _tabulate(short: Shortlist, tables: _Tables) -> None:
    for m in range(len(tables.leaks)):
        model, eligible = short.models[m], short.eligible[m]
        for j in range(len(model)):
            if eligible[j]:
                flips = sigmoid(short.change[m, j]) if short.change[m, j] > -30 else 0.0
                tables.is_in[m, j], tables.is_eligible[m, j] = model[j], 1.0
                tables.chance[m, j] = 1 - flips if model[j] else flips
                tables.leaks[m] += flips * short.leaves[m, j]


@inlined
def _tilted(log_weight: Floats, tables: _Tables) -> Floats:
    """Under the true posterior, each term is in as often as its chances say. Move towards that."""
    tilt = np.empty(tables.chance.shape[1])
    for _ in range(_TILTS):
        weight = _normalized(log_weight)
        due, share = weight @ tables.chance, weight @ tables.is_in
        for j in range(len(tilt)):
            tilt[j] = _TILT_STEP * math.log(_soft_odds(due[j]) / _soft_odds(share[j]))
        log_weight = log_weight + tables.is_in @ tilt
    return _normalized(log_weight)


@helper
def _soft_odds(chance: float) -> float:
    return (chance + 0.02) / (1.02 - chance)


@helper
def _normalized(log_weight: Floats) -> Floats:
    weight = np.exp(log_weight - log_weight.max())
    return weight / weight.sum()


@inlined
def _margins(short: Shortlist, tables: _Tables) -> Floats:
    floor, terms = short.log_weight[short.state[BEST]] - _FAINT, tables.is_in.shape[1]
    with_it, without = np.zeros(terms), np.zeros(terms)
    for m in range(len(tables.is_in)):
        is_in, height = tables.is_in[m], max(short.log_weight[m] - floor, 0.0)
        for j in each(is_in):
            with_it[j] = np.maximum(with_it[j], height * is_in[j])
            without[j] = np.maximum(without[j], height * (1 - is_in[j]))
    return with_it - without


@inlined
def _coefficients(
    space: ModelSpace, fits: Fits, short: Shortlist, tables: _Tables, weight: Floats, noise: float
) -> tuple[Floats, Floats]:
    best, df = short.state[BEST], max(fits.sums.noise.df, 3.0)
    sums = np.zeros((3, len(space.scale)))  # of 1, and of deviations from the best model's mean
    for m in range(len(weight)):
        eligible = short.eligible[m]
        for j in range(len(eligible)):
            if not (eligible[j] or m == best):
                continue
            mass = weight[m] * tables.chance[m, j] + 1e-12 * (m == best)
            if mass >= 1e-12:
                for e in range(space.starts[j], space.starts[j + 1]):
                    apart = short.mean[m, e] - short.mean[best, e]
                    within = short.variance[m, e] * short.noise[m] * df / (df - 2)
                    sums[0, e] += mass
                    sums[1, e] += mass * apart
                    sums[2, e] += mass * (apart**2 + within)
    mean, variance = np.empty(len(space.scale)), np.empty(len(space.scale))
    for e in range(len(mean)):
        apart, unit = sums[1, e] / sums[0, e], fits.scale[e] / space.scale[e]
        mean[e] = (short.mean[best, e] + apart) * unit
        variance[e] = max(sums[2, e] / sums[0, e] - apart**2, 1e-100) * unit**2 / noise
    return mean, variance
