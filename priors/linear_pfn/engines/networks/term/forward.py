"""The term network's forward pass, on one problem.

1. `survey` searches for the likeliest models, and averages over them.
2. `sketch` picks the terms that have any real chance. Each gets a token.
3. `read` works out what the data, the prior and its rivals say of each, given the guess so far.
4. `layer` lets the tokens take that in and exchange messages.
5. `next_guess` corrects the survey by the tokens' outputs. Back to 3, unless it is sure enough.

Only step 4 is learned. Every layer is trained to give the posterior by itself, so no gradient
passes through the other steps, and training runs them just as they stand here.
"""

from typing import NamedTuple

import numpy as np

from linear_pfn.engines.networks.term import heads
from linear_pfn.engines.networks.term.beliefs import first_guess
from linear_pfn.engines.networks.term.kernels import kernel
from linear_pfn.engines.networks.term.layers import Maps, layer
from linear_pfn.engines.networks.term.reading import read
from linear_pfn.engines.networks.term.sketch import Sketch
from linear_pfn.engines.networks.term.structure import Structure
from linear_pfn.model.types import Floats


class Marginals(NamedTuple):
    """Coefficients are those of `Problem.independent`."""

    pip: Floats  # (T,)
    mean: Floats  # (d,) given inclusion, like the next
    variance: Floats  # (d,)
    error: float  # the largest error in a PIP that it expects of itself
    noise: float  # s2
    stretch: float  # these two shape the law of a new row
    tail: float


@kernel
def forward(maps: Maps, s: Structure, own: Sketch, good_enough: float) -> Marginals:
    """Steps 3 to 5."""
    guess, found, error = first_guess(own), own.survey, 1.0
    tokens = np.zeros((len(own.live), maps.read.shape[2]))
    summary = np.zeros((1, maps.gather.shape[2]))
    for depth in range(len(maps.read)):
        given = read(s, own, guess)
        out, overall = layer(maps, depth, tokens, summary, own, given, guess.pip)
        guess = heads.next_guess(s, own, guess, given, out, overall)
        error = heads.expected_error(out, overall)
        if depth == 0:
            stretch, tail = overall[heads.STRETCH], overall[heads.TAIL]
        if error < good_enough:
            break

    mean, variance = found.mean.copy(), found.variance.copy()
    for k, e in enumerate(own.effects):
        mean[e], variance[e] = guess.mean[k], guess.variance[k]
    for e in range(len(mean)):
        mean[e], variance[e] = mean[e] * s.scale[e], variance[e] * guess.noise * s.scale[e] ** 2

    doubt = guess.pip.copy()  # a term without a token should be sure, one way or the other
    for j in own.live:
        doubt[j] = 0.0
    for j in range(len(doubt)):
        error = max(error, doubt[j] * (1 - doubt[j]) / 2)
    error = 1.0 if found.is_stuck else min(error, 1.0)
    return Marginals(guess.pip, mean, variance, error, guess.noise, stretch, tail)
