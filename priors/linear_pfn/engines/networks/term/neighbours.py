"""Each term's evidence beside each of its most correlated terms, with both treated exactly.

A Gaussian site cannot say that one of two near copies is needed, or that only both together help.
Dividing two terms' sites out leaves a cavity in two dimensions, in which their four joint states
have closed forms. What that changes, against the single cavity, is a correction to second order.
"""

import math
from typing import NamedTuple

import numpy as np

from linear_pfn.engines.arithmetic import sigmoid, softplus
from linear_pfn.engines.jit.loops import each, helper, inlined
from linear_pfn.engines.model_space import MAIN, PAIR, ModelSpace
from linear_pfn.engines.networks.term.propagation import Beliefs, Guess
from linear_pfn.engines.networks.term.subproblem import Subproblem
from linear_pfn.engines.search.mean_field import CERTAIN, Odds
from linear_pfn.model.types import Floats, Ints

NEIGHBOURS, EDGE_FEATURES = 4, 12


class Neighbours(NamedTuple):
    who: Ints  # (K, NEIGHBOURS) among the live
    weight: Floats  # (K, NEIGHBOURS) how closely they are coupled; 0 where there is none
    edges: Floats  # (K * NEIGHBOURS, EDGE_FEATURES)
    # By term, (K,): the summed corrections, along its direction.
    log_factor: Floats
    unrest: Floats  # the sum of their sizes
    mean: Floats
    log_variance: Floats
    coupling: Floats  # with all terms, as far as those are uncertain
    own_mean: Floats  # its marginal under the sites
    own_variance: Floats


@inlined
def find_neighbours(
    space: ModelSpace, own: Subproblem, guess: Guess, e: Beliefs, odds: Odds
) -> Neighbours:
    terms, c = len(own.live), guess.c
    mean, cov = _along_directions(own, e)
    sharpness, doubt, slab = np.empty(terms), np.empty(terms), e.precision + 1 / c
    for i, j in enumerate(own.live):
        sharpness[i] = 1 / cov[i, i]
        doubt[i] = 0.0 if space.forced[j] else guess.pip[j] * (1 - guess.pip[j]) + 0.02
    who, edges = (
        np.zeros((terms, NEIGHBOURS), np.int64),
        np.zeros((terms * NEIGHBOURS, EDGE_FEATURES)),
    )
    sums = np.zeros((5, terms))
    weight, score = np.zeros((terms, NEIGHBOURS)), np.empty(terms)

    for i in range(terms):
        sums[4, i] = _couplings(score, cov[i], sharpness, slab, doubt, i)
        alone = _log_factor(slab[i], e.shift[i], c, guess.noise)
        for r in range(NEIGHBOURS):
            k = score.argmax()
            if score[k] < 1e-5:
                break
            who[i, r], weight[i, r] = k, (score[k] / doubt[k]) ** 0.25
            score[k] = 0.0

            # The two terms' precision and shift, with slabs in place of their sites.
            squared = min(cov[i, k] ** 2 * sharpness[i] * sharpness[k], 1 - 1e-12)
            excess = squared / (1 - squared)
            cross = -(1 + excess) * cov[i, k] * sharpness[i] * sharpness[k]
            mine, other = slab[i] + excess * sharpness[i], slab[k] + excess * sharpness[k]
            my_shift = e.shift[i] + excess * sharpness[i] * mean[i] + cross * mean[k]
            its_shift = e.shift[k] + excess * sharpness[k] * mean[k] + cross * mean[i]
            beside = max(mine - cross**2 / other, 1 / c)
            shift_beside = my_shift - cross * its_shift / other

            if_out = _log_factor(mine, my_shift, c, guess.noise)
            if_in = _log_factor(beside, shift_beside, c, guess.noise)
            # Its log odds while this term is out, with what its other directions add.
            single = _log_factor(slab[k], e.shift[k], c, guess.noise)
            prior = _prior_given(space, own, guess, odds, int(k), i)
            its_odds = prior + _log_factor(other, its_shift, c, guess.noise)
            if own.starts[k + 1] > own.starts[k] + 1:
                its_odds += e.log_factor[k] - single
            together = its_odds + if_in - if_out
            is_child = own.parents[0, k] == i or own.parents[1, k] == i
            is_parent = own.parents[0, i] == k or own.parents[1, i] == k
            if is_parent:
                change, chance = if_in - alone, 1.0
            else:  # what a child brings by itself is already in its parent's support
                before = softplus(prior + e.log_factor[k]) if is_child else softplus(its_odds)
                change, chance = if_out + softplus(together) - before - alone, sigmoid(together)

            apart = shift_beside / beside - my_shift / mine
            moved = my_shift / mine + chance * apart - e.shift[i] / slab[i]
            variance = chance / beside + (1 - chance) * (1 / mine + chance * apart**2 / guess.noise)
            log_ratio, unit = math.log(variance * slab[i]), math.sqrt(slab[i] / guess.noise)
            sums[0, i] += change
            sums[1, i] += abs(change)
            sums[2, i] += moved
            sums[3, i] += log_ratio
            its_z = e.shift[k] / math.sqrt(slab[k] * guess.noise)
            values = (
                change,
                if_in - alone,
                if_out - alone,
                its_odds,
                together,
                math.log(mine / beside),
                2 * (chance - guess.pip[own.live[k]]),
                moved * unit,
                log_ratio,
                4 * cross / math.sqrt(mine * other) * min(its_z, 1.0),
                math.log(1 + (shift_beside / beside) ** 2 / (c * guess.noise)),
                3.0 * is_child - 3.0 * is_parent,
            )
            for f in range(EDGE_FEATURES):
                edges[i * NEIGHBOURS + r, f] = values[f] / (2 + abs(values[f]) / 4)
    return Neighbours(
        who, weight, edges, sums[0], sums[1], sums[2], sums[3], sums[4], mean, 1 / sharpness
    )


@inlined
def _couplings(
    score: Floats, cov: Floats, sharpness: Floats, slab: Floats, doubt: Floats, i: int
) -> float:
    """Write term i's squared correlation with each other, were both in, times the other's `doubt`.

    Gives their sum.
    """
    for k in each(score):
        squared = cov[k] ** 2 * sharpness[i] * sharpness[k]
        rest = np.maximum(1 - squared, 1e-12)
        mine = rest * slab[i] + squared * sharpness[i]
        other = rest * slab[k] + squared * sharpness[k]
        score[k] = doubt[k] * squared * sharpness[i] * sharpness[k] / (mine * other)
    score[i] = 0.0
    return score.sum()


@helper
def _log_factor(precision: float, shift: float, c: float, noise: float) -> float:
    return (shift**2 / precision / noise - math.log(c * precision)) / 2


@inlined
def _prior_given(
    space: ModelSpace, own: Subproblem, guess: Guess, odds: Odds, k: int, i: int
) -> float:
    """Term k's log odds without its own evidence, given that term i is in."""
    j, chance = own.live[k], 1.0
    if space.kind[j] == MAIN:
        return odds.prior[j] + odds.support[j]
    for side in range(2 if space.kind[j] == PAIR else 1):
        parent = own.parents[side, k]
        if parent != i and parent != own.parents[0, i] and parent != own.parents[1, i]:
            chance *= guess.pip[own.live[parent]]
    return min(odds.prior[j], CERTAIN) + math.log(chance + 1e-9)


@inlined
def _along_directions(own: Subproblem, e: Beliefs) -> tuple[Floats, Floats]:
    """The mean (K,) and the covariance (K, K)."""
    terms, token, direction = len(own.live), own.token, e.direction
    mean, cov = np.zeros(terms), np.zeros((terms, terms))
    for k, i in enumerate(token):
        mean[i] += direction[k] * e.mean[k]
        for other, j in enumerate(token):
            cov[i, j] += direction[k] * e.cov[k, other] * direction[other]
    return mean, cov
