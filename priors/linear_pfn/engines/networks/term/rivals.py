"""Each term's evidence beside each of its closest rivals, with both treated exactly.

A Gaussian site cannot say that one of two near copies is needed, or that only both together help.
Dividing two terms' sites out leaves a cavity in two dimensions, in which their four joint states
have closed forms. What that changes, against the single cavity, is a correction to second order.
"""

import math
from typing import NamedTuple

import numpy as np

from linear_pfn.engines.networks.term.beliefs import Beliefs, Guess
from linear_pfn.engines.networks.term.kernels import compiled_as, inline, kernel, sigmoid, softplus
from linear_pfn.engines.networks.term.odds import CERTAIN, Odds
from linear_pfn.engines.networks.term.sketch import Sketch
from linear_pfn.engines.networks.term.structure import MAIN, PAIR, Structure
from linear_pfn.engines.networks.term.vectors import scaled_square
from linear_pfn.model.types import Floats, Ints

RIVALS, EDGE_FEATURES = 4, 12


class Rivals(NamedTuple):
    who: Ints  # (K, RIVALS) among the live
    weight: Floats  # (K, RIVALS) how closely they are coupled; 0 where there is none
    edges: Floats  # (K, RIVALS, EDGE_FEATURES)
    # By term, (K,): the summed corrections, along its direction.
    log_factor: Floats
    unrest: Floats  # the sum of their sizes
    mean: Floats
    log_variance: Floats
    coupling: Floats  # with all terms, as far as those are uncertain
    own_mean: Floats  # its marginal under the sites
    own_variance: Floats


@kernel
def find_rivals(s: Structure, own: Sketch, guess: Guess, e: Beliefs, odds: Odds) -> Rivals:
    terms, c = len(own.live), guess.c
    mean, cov = _along_directions(own, e)
    sharpness, doubt, slab = np.empty(terms), np.empty(terms), e.precision + 1 / c
    for i, j in enumerate(own.live):
        sharpness[i] = 1 / cov[i, i]
        doubt[i] = 0.0 if s.forced[j] else guess.pip[j] * (1 - guess.pip[j]) + 0.02
    who, edges = np.zeros((terms, RIVALS), np.int64), np.zeros((terms, RIVALS, EDGE_FEATURES))
    sums = np.zeros((5, terms))
    weight, score = np.zeros((terms, RIVALS)), np.empty(terms)

    for i in range(terms):
        _couplings(score, cov[i], sharpness, slab, doubt, i)
        score[i] = 0.0
        sums[4, i] = score.sum()
        alone = _log_factor(slab[i], e.shift[i], c, guess.noise)
        for r in range(RIVALS):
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
            prior = _prior_given(s, own, guess, odds, int(k), i)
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
            spread, unit = math.log(variance * slab[i]), math.sqrt(slab[i] / guess.noise)
            sums[0, i] += change
            sums[1, i] += abs(change)
            sums[2, i] += moved
            sums[3, i] += spread
            values = (
                change,
                if_in - alone,
                if_out - alone,
                its_odds,
                together,
                math.log(mine / beside),
                2 * (chance - guess.pip[own.live[k]]),
                moved * unit,
                spread,
                4
                * cross
                / math.sqrt(mine * other)
                * min(e.shift[k] / math.sqrt(slab[k] * guess.noise), 1.0),
                math.log(1 + (shift_beside / beside) ** 2 / (c * guess.noise)),
                3.0 * is_child - 3.0 * is_parent,
            )
            for f in range(EDGE_FEATURES):
                edges[i, r, f] = values[f] / (2 + abs(values[f]) / 4)
    return Rivals(
        who, weight, edges, sums[0], sums[1], sums[2], sums[3], sums[4], mean, 1 / sharpness
    )


@inline
def _couplings_in_loops(
    score: Floats, cov: Floats, sharpness: Floats, slab: Floats, doubt: Floats, i: int
) -> None:
    for k in range(len(score)):
        squared = cov[k] ** 2 * sharpness[i] * sharpness[k]
        rest = max(1 - squared, 1e-12)
        mine, other = (
            rest * slab[i] + squared * sharpness[i],
            rest * slab[k] + squared * sharpness[k],
        )
        score[k] = doubt[k] * squared * sharpness[i] * sharpness[k] / (mine * other)


@compiled_as(_couplings_in_loops)
def _couplings(
    score: Floats, cov: Floats, sharpness: Floats, slab: Floats, doubt: Floats, i: int
) -> None:
    """Write term i's squared correlation with each, were both in, times the other's `doubt`."""
    squared = cov**2 * sharpness[i] * sharpness
    rest = np.maximum(1 - squared, 1e-12)
    mine, other = rest * slab[i] + squared * sharpness[i], rest * slab + squared * sharpness
    score[:] = doubt * squared * sharpness[i] * sharpness / (mine * other)


@inline
def _log_factor(precision: float, shift: float, c: float, noise: float) -> float:
    return (shift**2 / precision / noise - math.log(c * precision)) / 2


@inline
def _prior_given(s: Structure, own: Sketch, guess: Guess, odds: Odds, k: int, i: int) -> float:
    """Term k's log odds without its own evidence, given that term i is in."""
    j, chance = own.live[k], 1.0
    if s.kind[j] == MAIN:
        return odds.prior[j] + odds.support[j]
    for side in range(2 if s.kind[j] == PAIR else 1):
        parent = own.parents[side, k]
        if parent != i and parent != own.parents[0, i] and parent != own.parents[1, i]:
            chance *= guess.pip[own.live[parent]]
    return min(odds.prior[j], CERTAIN) + math.log(chance + 1e-9)


@kernel
def _along_directions(own: Sketch, e: Beliefs) -> tuple[Floats, Floats]:
    """The mean (K,) and the covariance (K, K)."""
    terms, size = len(own.live), len(e.mean)
    if terms == size:
        return e.mean * e.direction, scaled_square(e.cov, np.arange(size), e.direction)
    basis = np.zeros((terms, size))
    for i in range(terms):
        for k in range(own.starts[i], own.starts[i + 1]):
            basis[i, k] = e.direction[k]
    return basis @ e.mean, basis @ (basis @ e.cov).T.copy()
