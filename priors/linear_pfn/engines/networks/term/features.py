"""All that a layer is given about one dataset: features for its tokens, and parts of an answer.

Everything is free of signs and of the columns' order, so an answer follows any flip or reordering.
"""

import math
from typing import NamedTuple

import numpy as np

from linear_pfn.engines.arithmetic import logit, sigmoid
from linear_pfn.engines.jit.loops import helper, inlined
from linear_pfn.engines.model_space import CURVE, MAIN, PAIR, ModelSpace
from linear_pfn.engines.networks.term.neighbours import Neighbours, find_neighbours
from linear_pfn.engines.networks.term.propagation import Beliefs, Guess
from linear_pfn.engines.networks.term.subproblem import CONSTANTS, Subproblem
from linear_pfn.engines.search.mean_field import Odds
from linear_pfn.model.types import Floats, Ints

FEATURES, OVERALL = 39, 30 + CONSTANTS
ODDS_PARTS, PARTNER_PARTS, MEAN_PARTS, VARIANCE_PARTS = 9, 2, 4, 4


class Parts(NamedTuple):
    """A head takes the first column, the model average's, plus learned multiples of the rest."""

    odds: Floats  # (K, 1 + ODDS_PARTS)
    partner: Floats  # (K, 1 + PARTNER_PARTS)
    mean: Floats  # (D, 1 + MEAN_PARTS)
    variance: Floats  # (D, 1 + VARIANCE_PARTS) in logs


class Features(NamedTuple):
    by_term: Floats  # (K, FEATURES)
    overall: Floats  # (OVERALL,)
    parts: Parts
    who: Ints  # these three as in `Neighbours`
    weight: Floats
    edges: Floats


@inlined
def features(space: ModelSpace, own: Subproblem, guess: Guess, e: Beliefs, odds: Odds) -> Features:
    near = find_neighbours(space, own, guess, e, odds)
    by_term, odds_parts, partner_parts = _of_terms(space, own, guess, e, odds, near)
    mean_parts, variance_parts = _of_effects(own, guess, e, near)
    parts = Parts(odds_parts, partner_parts, mean_parts, variance_parts)
    overall = _of_dataset(space, own, guess, e, odds, near)
    return Features(by_term, overall, parts, near.who, near.weight, near.edges)


@helper
def _temper(log_odds: float) -> float:
    """Keeps moderate log odds as they are, and stops huge ones from drowning all else."""
    size = abs(log_odds)
    return log_odds if size < 8 else math.copysign(8 + 4 * math.log(size / 4 - 1), log_odds)


@helper
def _squash(value: float) -> float:
    return value / (2 + abs(value) / 4)


@inlined
def _of_terms(
    space: ModelSpace, own: Subproblem, guess: Guess, e: Beliefs, odds: Odds, near: Neighbours
) -> tuple[Floats, Floats, Floats]:
    terms, found, c = len(own.live), own.average, guess.c
    by_term, parts = np.empty((terms, FEATURES)), np.empty((terms, 1 + ODDS_PARTS))
    partners = np.empty((terms, 1 + PARTNER_PARTS))
    for i, j in enumerate(own.live):
        first, pip, prior = own.starts[i], guess.pip[j], _temper(odds.prior[j])
        evidence, support = _temper(e.log_factor[i]), _temper(odds.support[j])
        change = _temper(e.log_factor[i] + near.log_factor[i]) - evidence
        plain, averaged = evidence + prior + support, found.log_odds[j]
        by_part = (
            averaged,
            1.0,
            (plain + change / 2 - averaged) / 2,
            guess.log_odds[i] - averaged,
            prior / 4,
            support / 2,
            change / 2,
            averaged / 4,
            averaged - found.untilted[j],
            min(averaged - found.listed[j], 3.0),
        )
        for f in range(1 + ODDS_PARTS):
            parts[i, f] = by_part[f]
        a, b = guess.pip[space.parents[0, j]], guess.pip[space.parents[1, j]]
        is_pair, partner = space.kind[j] == PAIR, found.partner[j]
        partners[i, 0], partners[i, 1], partners[i, 2] = partner, 1.0, logit(max(a, b)) - partner

        slab, size = e.precision[i] + 1 / c, own.sums.gram[first, first] + 1 / c
        unit, mean_in = math.sqrt(slab / guess.noise), e.shift[i] / slab
        of_odds = (
            3.0 * is_pair,
            3.0 * (space.kind[j] == CURVE),
            3.0 * space.forced[j],
            2 * math.log(own.starts[i + 1] - first),
            evidence,
            prior,
            support,
            odds.scheme[j],
            plain,
            6 * sigmoid(plain + change) - 3,
            change,
            near.unrest[i],
            4 * math.sqrt(near.coupling[i]),
            near.mean[i] * unit,
            guess.log_odds[i],
            logit(pip),
            6 * pip - 3,
            16 * pip * (1 - pip),
        )
        of_size = (
            mean_in * unit,
            math.log(c * slab),
            math.log(slab / size),
            math.log(0.1 + mean_in**2 / (c * guess.noise)),
            2 * (near.own_mean[i] - pip * mean_in) * unit,
            math.log(near.own_variance[i] * slab),
            math.log(guess.tau[first] * c),
            odds.partners[j] / 2 if space.kind[j] == MAIN else 6 * a * b - 3,
            0.0 if space.kind[j] == MAIN else 4 * (pip + 0.01) / (min(a, b) + 0.01),
        )
        effect = own.effects[first]
        of_average = (
            averaged,
            6 * found.pip[j] - 3,
            6 * (averaged - found.untilted[j]),
            3 * (averaged - found.listed[j]),
            found.margin[j],
            found.log_factor[j] * (not space.forced[j]),
            partner,
            20 * (pip - found.pip[j]),
            2 * (guess.log_odds[i] - averaged),
            2 * (plain + change / 2 - averaged),
            2 * (found.mean[effect] - e.mean_in[first]) * e.direction[first] * unit,
            2 * math.log(found.variance[effect] / e.variance_in[first]),
        )
        for f, value in enumerate(of_odds + of_size + of_average):
            by_term[i, f] = _squash(value)
    return by_term, parts, partners


@inlined
def _of_effects(
    own: Subproblem, guess: Guess, e: Beliefs, near: Neighbours
) -> tuple[Floats, Floats]:
    size, found = len(own.effects), own.average
    means, variances = np.empty((size, 1 + MEAN_PARTS)), np.empty((size, 1 + VARIANCE_PARTS))
    for i in range(len(own.live)):
        for k in range(own.starts[i], own.starts[i + 1]):
            mean, variance = found.mean[own.effects[k]], found.variance[own.effects[k]]
            sd = math.sqrt(variance * found.noise)
            means[k, 0], means[k, 1] = mean, min(max(mean, -sd), sd) / 4
            means[k, 2], means[k, 3] = (e.mean_in[k] - mean) / 4, (guess.mean[k] - mean) / 2
            means[k, 4] = e.direction[k] * near.mean[i] / 4
            variances[k, 0], variances[k, 1] = math.log(variance), 0.5
            variances[k, 2] = math.log(e.variance_in[k] / variance) / 4
            variances[k, 3] = math.log(guess.variance[k] / variance) / 2
            variances[k, 4] = e.direction[k] ** 2 * near.log_variance[i] / 4
    return means, variances


@inlined
def _of_dataset(
    space: ModelSpace, own: Subproblem, guess: Guess, e: Beliefs, odds: Odds, near: Neighbours
) -> Floats:
    found, doubts = own.average, np.zeros(3)
    squares = count = live = unrest = drift = moved = grown = wish = 0.0
    for i, j in enumerate(own.live):
        pip = guess.pip[j]
        live += pip
        doubts[space.kind[j]] += pip * (1 - pip)
        unrest += pip * (1 - pip) * near.unrest[i]
        plain = sigmoid(e.log_factor[i] + odds.prior[j] + odds.support[j])
        eligible = min(pip / sigmoid(guess.log_odds[i]), 1.0) if pip > 0 else 0.0
        drift, wish = max(drift, abs(plain * eligible - pip)), wish + plain * eligible - pip
        moved, grown = max(moved, abs(pip - found.pip[j])), grown + pip - found.pip[j]
        for k in range(own.starts[i], own.starts[i + 1]):
            squares += pip * (e.mean_in[k] ** 2 / guess.noise + e.variance_in[k])
            count += pip
    noise, p, log_c = own.sums.noise, len(space.allowed), math.log(guess.c)
    (middle, sd, low, high), sharpness = space.log_c, math.sqrt(min(noise.df, 1e6)) / 2
    mains, pool, pairs, curvable, curves = odds.counts
    values = (
        math.log(min(noise.df, 1e6) / 200),
        3.0 * (noise.known > 0),
        2 * math.log(p / 8),
        2 * math.log(mains + 0.3),
        8 * mains / p,
        math.log(pool + 0.3),
        2 * math.log(pairs + 0.1),
        12 * pairs / (pool + 1),
        math.log(curvable + 0.3),
        6 * curves / (curvable + 1),
        2 * math.log(doubts[MAIN] + 0.1),
        2 * math.log(doubts[PAIR] + 0.1),
        2 * math.log(doubts[CURVE] + 0.1),
        8 * e.freedom / noise.df,
        2 * (log_c - middle) / sd,
        4 * ((squares / guess.c - count) / 2 - (log_c - middle) / sd**2) / (count / 2 + 1 / sd**2),
        2 * math.log(sd),
        min(high - log_c, 3.0) - min(log_c - low, 3.0),
        math.log(e.noise / found.noise) * sharpness,
        4 * math.sqrt(max(guess.pip.sum() - live, 0.0) + 1e-4),
        2 * math.log(unrest + 0.05),
        8 * drift,
        2 * wish,
        2 * math.log(moved + 0.01) + 5,
        2 * grown,
        math.log(len(own.live) / 20),
        2 * math.log(found.leak + 0.01) + 2,
        2 * found.leak,
        2 * math.log(found.breadth / 20),
        4 * math.log(guess.c / found.c),
    )
    overall = np.empty(OVERALL)
    for f in range(OVERALL - CONSTANTS):
        overall[f] = _squash(values[f])
    for f in range(CONSTANTS):
        overall[OVERALL - CONSTANTS + f] = own.constants[f] / 2
    return overall
