"""From a layer's outputs to the next guess. With outputs of zero, that is the model average's.

`training/networks/term_network.py` has the same in torch.
"""

import math

import numpy as np

from linear_pfn.engines.arithmetic import sigmoid
from linear_pfn.engines.jit.loops import helper, inlined
from linear_pfn.engines.model_space import MAIN, PAIR, ModelSpace
from linear_pfn.engines.networks.term.features import (
    MEAN_PARTS,
    ODDS_PARTS,
    PARTNER_PARTS,
    VARIANCE_PARTS,
    Parts,
)
from linear_pfn.engines.networks.term.propagation import DAMPING, Guess
from linear_pfn.engines.networks.term.subproblem import Subproblem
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


@inlined
def next_guess(
    space: ModelSpace, own: Subproblem, parts: Parts, plain: Floats, out: Floats, overall: Floats
) -> Guess:
    """For the outputs by token (K, OUTPUTS) and for the dataset. Its sites are not yet filled in.

    A term without a token gets its `plain` log odds (T,).
    """
    terms, size, i = len(own.live), len(own.effects), 0
    pip, log_odds = np.empty(len(plain)), np.empty(terms)
    for j in range(len(pip)):
        a, b, odds = space.parents[0, j], space.parents[1, j], plain[j]
        partner = max(pip[a], pip[b]) if space.kind[j] == PAIR else 1.0
        if i < terms and own.live[i] == j:
            log_odds[i] = odds = _mixed(parts.odds[i], out[i], 0)
            if space.kind[j] == PAIR:
                partner = sigmoid(_mixed(parts.partner[i], out[i], PARTNER))
            i += 1
        pip[j] = 1.0 if space.forced[j] else sigmoid(odds)
        if space.kind[j] != MAIN:  # so no child's PIP exceeds a parent's
            pip[j] *= min(pip[a], pip[b]) * partner

    mean, variance = np.empty(size), np.empty(size)
    for k, token in enumerate(own.token):
        mean[k] = _mixed(parts.mean[k], out[token], MEAN)
        variance[k] = math.exp(min(_mixed(parts.variance[k], out[token], VARIANCE), 50.0))
    (_, _, low, high), found, noise = space.log_c, own.average, own.sums.noise
    c = math.exp(min(max(math.log(found.c) + overall[C] / 2, low), high))
    s2 = found.noise * (1.0 if noise.known else math.exp(overall[NOISE] / math.sqrt(noise.df)))
    return Guess(pip, log_odds, mean, variance, np.empty(size), np.empty(size), c, s2, DAMPING)


@inlined
def expected_error(out: Floats, overall: Floats) -> float:
    """The largest among the live terms' PIPs: a soft maximum of their own, times a factor."""
    powers = 0.0
    for i in range(len(out)):
        powers += math.exp(6 * out[i, ERROR])
    return TYPICAL_ERROR * powers**0.25 * math.exp(overall[OVERALL_ERROR])


@helper
def _mixed(parts: Floats, out: Floats, first: int) -> float:
    total = parts[0]
    for f in range(1, len(parts)):
        total += parts[f] * out[first + f - 1]
    return total
