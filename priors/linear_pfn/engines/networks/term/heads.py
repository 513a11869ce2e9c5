"""From a layer's outputs to the next guess. With outputs of zero, that is the survey's.

`training/networks/term_network.py` has the same in torch.
"""

import math

import numpy as np

from linear_pfn.engines.networks.term.beliefs import DAMPING, Guess, refit_sites
from linear_pfn.engines.networks.term.kernels import inline, kernel, sigmoid
from linear_pfn.engines.networks.term.odds import plain_pip
from linear_pfn.engines.networks.term.reading import (
    MEAN_PARTS,
    ODDS_PARTS,
    PARTNER_PARTS,
    VARIANCE_PARTS,
    Reading,
)
from linear_pfn.engines.networks.term.sketch import Sketch
from linear_pfn.engines.networks.term.structure import MAIN, PAIR, Structure
from linear_pfn.model.types import Floats

# Where each of a token's outputs stands, after those for its log odds, and each of a dataset's.
PARTNER = ODDS_PARTS
MEAN = PARTNER + PARTNER_PARTS
VARIANCE = MEAN + MEAN_PARTS
ERROR = VARIANCE + VARIANCE_PARTS
OUTPUTS = ERROR + 1
C, NOISE, OVERALL_ERROR, STRETCH, TAIL, OVERALL_OUTPUTS = range(6)
LARGEST = 4.0  # output; it is squashed to that
TYPICAL_ERROR = 0.01


@kernel
def next_guess(
    s: Structure, own: Sketch, earlier: Guess, given: Reading, out: Floats, overall: Floats
) -> Guess:
    """For the outputs by token (K, OUTPUTS) and for the dataset (OVERALL_OUTPUTS,)."""
    terms, size, parts = len(own.live), len(own.effects), given.parts
    pip, log_odds = np.empty(len(s.kind)), np.empty(terms)
    mean, variance = np.empty(size), np.empty(size)
    i = 0
    for j in range(len(pip)):
        if i == terms or own.live[i] != j:
            pip[j] = plain_pip(s, given.odds, given.log_factor, pip, j)
            continue
        log_odds[i] = _mixed(parts.odds, i, out, i, 0)
        pip[j] = 1.0 if s.forced[j] else sigmoid(log_odds[i])
        if s.kind[j] != MAIN:  # so no child's PIP exceeds a parent's
            pip[j] *= min(pip[s.parents[0, j]], pip[s.parents[1, j]])
        if s.kind[j] == PAIR:
            pip[j] *= sigmoid(_mixed(parts.partner, i, out, i, PARTNER))
        for k in range(own.starts[i], own.starts[i + 1]):
            mean[k] = _mixed(parts.mean, k, out, i, MEAN)
            variance[k] = math.exp(min(_mixed(parts.variance, k, out, i, VARIANCE), 50.0))
        i += 1

    (_, _, low, high), found, noise = s.log_c, own.survey, own.sums.noise
    c = math.exp(min(max(math.log(found.c) + overall[C] / 2, low), high))
    s2 = found.noise * (1.0 if noise.known else math.exp(overall[NOISE] / math.sqrt(noise.df)))
    guess = Guess(pip, log_odds, mean, variance, np.empty(size), np.empty(size), c, s2, DAMPING)
    refit_sites(own, earlier, given.beliefs, guess)
    return guess


@inline
def expected_error(out: Floats, overall: Floats) -> float:
    """The largest among the live terms' PIPs: a soft maximum of their own, times a factor."""
    powers = 0.0
    for i in range(len(out)):
        powers += math.exp(6 * out[i, ERROR])
    return TYPICAL_ERROR * powers**0.25 * math.exp(overall[OVERALL_ERROR])


@inline
def _mixed(parts: Floats, row: int, out: Floats, token: int, first: int) -> float:
    total = parts[row, 0]
    for f in range(1, parts.shape[1]):
        total += parts[row, f] * out[token, first + f - 1]
    return total
