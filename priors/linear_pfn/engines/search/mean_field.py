"""What the prior over models says about each term, given the PIPs of all others.

A model's prior probability depends only on its counts. Here those are sums of PIPs, and its tables
are read between their entries. A main term also gains what its children would bring with them.
"""

import math
from typing import NamedTuple

import numpy as np

from linear_pfn.engines.arithmetic import sigmoid, softplus
from linear_pfn.engines.jit.loops import helper
from linear_pfn.engines.model_space import CURVE, MAIN, PAIR, ModelSpace
from linear_pfn.model.types import Floats

CERTAIN = 30.0  # log odds
_IMPOSSIBLE = -1e4  # stands for a log prior of minus infinity


class Odds(NamedTuple):
    """By term, (T,), in logs."""

    prior: Floats  # its prior odds, given that its parents are in
    scheme: Floats  # the odds of the count scheme, were it out
    support: Floats  # a main term's Bayes factor from its children
    partners: Floats  # a main term's expected number of them; no logarithm
    counts: tuple[float, float, float, float, float]  # expected, as in `Counts`


@helper
def prior_odds(space: ModelSpace, pip: Floats, log_factor: Floats) -> Odds:
    terms, p = len(pip), len(space.allowed)
    partners, children = space.allowed @ pip[:p], np.zeros(p)
    mains = pool = pairs = curvable = curves = 0.0
    for j in range(terms):
        a, b = space.parents[0, j], space.parents[1, j]
        if space.kind[j] == MAIN:
            mains += 0.0 if space.forced[j] else pip[j]
            pool += pip[j] * partners[j] / 2
        elif space.kind[j] == PAIR:
            pairs += pip[j]
            children[a] += pip[j]
            children[b] += pip[j]
        else:
            curvable, curves = curvable + pip[a], curves + pip[j]

    prior, scheme, support = np.zeros(terms), np.zeros(terms), np.zeros(terms)
    for j in range(terms):
        a, b = space.parents[0, j], space.parents[1, j]
        if space.forced[j]:
            prior[j] = CERTAIN
        elif space.kind[j] == MAIN:
            k, m, rest = mains - pip[j], pool - pip[j] * partners[j], pairs - children[j]
            prior[j], scheme[j] = _change(space, (k, m, rest), (k + 1, m + partners[j], rest))
        elif space.kind[j] == PAIR:
            lack_a, lack_b, rest = 1 - pip[a], 1 - pip[b], pairs - pip[j]
            k, m = mains + lack_a + lack_b, pool + lack_a * (partners[a] + lack_b)
            m = max(m + lack_b * partners[b], rest + 1)
            prior[j], scheme[j] = _change(space, (k, m, rest), (k, m, rest + 1))
        else:
            rest = curves - pip[j]
            m = max(curvable + 1 - pip[a], rest + 1)
            prior[j] = _in_table(space.log_curves, m, rest + 1) - _in_table(
                space.log_curves, m, rest
            )
            support[a] += softplus(prior[j] + log_factor[j]) - softplus(prior[j])

    alone = np.empty(p)
    for j in range(p):
        alone[j] = sigmoid(prior[j] + log_factor[j])
    for j in range(p, terms):
        if space.kind[j] != CURVE:
            a, b, odds = space.parents[0, j], space.parents[1, j], prior[j] + log_factor[j]
            support[a] += _gain(odds, _without(pip[b], pip[j], alone[b]))
            support[b] += _gain(odds, _without(pip[a], pip[j], alone[a]))
    return Odds(prior, scheme, support, partners, (mains, pool, pairs, curvable, curves))


@helper
def _gain(log_odds: float, chance: float) -> float:
    """log(1 + chance * odds): what a child adds, if its other parent is in with that chance."""
    if log_odds > CERTAIN:
        return softplus(log_odds + math.log(chance + 1e-300))
    return math.log(1 + chance * math.exp(log_odds))


@helper
def _without(parent: float, child: float, alone: float) -> float:
    """A parent's PIP given that this child is out. If that is hardly ever so, its own evidence."""
    return (max(parent - child, 0.0) + 0.02 * alone) / (1.02 - child)


@helper
def _change(space: ModelSpace, before: tuple, after: tuple) -> tuple[float, float]:
    """In the log prior, between two (mains, pool, pairs). Also the schemes' odds in the first."""
    by_count, by_rate = _under(space, 0, before), _under(space, 1, before)
    later_count, later_rate = _under(space, 0, after), _under(space, 1, after)
    change = later_rate + softplus(later_count - later_rate) - by_rate
    return change - softplus(by_count - by_rate), by_count - by_rate


@helper
def _under(space: ModelSpace, scheme: int, counts: tuple) -> float:
    mains, pool, pairs = counts
    own = _in_row(space.log_mains, scheme, mains, space.log_mains.shape[1] - 1)
    return own + _in_table(space.log_pairs[scheme], pool, pairs)


@helper
def _in_table(table: Floats, pool: float, size: float) -> float:
    pool = min(max(pool, size, 0.0), len(table) - 1.0)
    low = int(pool)
    high, share = min(low + 1, len(table) - 1), pool - low
    return (1 - share) * _in_row(table, low, size, low) + share * _in_row(table, high, size, high)


@helper
def _in_row(table: Floats, row: int, place: float, last: int) -> float:
    place = min(max(place, 0.0), last)
    low = int(place)
    first, second = table[row, low], table[row, min(low + 1, last)]
    return (low + 1 - place) * max(first, _IMPOSSIBLE) + (place - low) * max(second, _IMPOSSIBLE)
