"""The term network's forward pass, on one problem.

1. A search lists the likeliest models, and averages over them.
2. The terms that have any real chance make up the `Subproblem`. Each gets a token.
3. `features` works out what the data, the prior and its neighbours say of each, given the guess.
4. `layer` lets the tokens take that in and exchange messages.
5. `next_guess` corrects the average by the tokens' outputs. Back to 3, unless it is sure enough.

Only step 4 is learned. Every layer is trained to give the posterior by itself, so no gradient
passes through the other steps, and training takes what they give from `steps`.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from linear_pfn.engines.jit.loops import each, entry
from linear_pfn.engines.model_space import ModelSpace
from linear_pfn.engines.networks.term.features import Features, features
from linear_pfn.engines.networks.term.heads import STRETCH, TAIL, expected_error, next_guess
from linear_pfn.engines.networks.term.layers import Maps, layer
from linear_pfn.engines.networks.term.propagation import Guess, first_guess, propagate, refit_sites
from linear_pfn.engines.networks.term.subproblem import Subproblem
from linear_pfn.engines.search.mean_field import prior_odds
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


class Step(NamedTuple):
    given: Features  # to the layer
    overall: Floats  # its outputs for the dataset
    guess: Guess
    error: float


def forward(
    layers: Sequence[Maps], space: ModelSpace, own: Subproblem, good_enough: float
) -> Marginals:
    """Steps 3 to 5."""
    taken, found = [], own.average
    for step in steps(layers, space, own):
        taken.append(step)
        if step.error < good_enough:
            break
    guess, (stretch, tail) = step.guess, taken[0].overall[[STRETCH, TAIL]]

    mean, variance = found.mean.copy(), found.variance.copy()
    mean[own.effects], variance[own.effects] = guess.mean, guess.variance
    mean, variance = mean * space.scale, variance * guess.noise * space.scale**2

    doubt = guess.pip * (1 - guess.pip)  # a term without a token should be sure either way
    doubt[own.live] = 0
    error = 1.0 if found.is_stuck else min(max(step.error, float(doubt.max()) / 2), 1.0)
    return Marginals(guess.pip, mean, variance, error, guess.noise, stretch, tail)


def steps(
    layers: Sequence[Maps], space: ModelSpace, own: Subproblem, compiled: bool = False
) -> Iterator[Step]:
    """One for each layer. `compiled` waits for the compiler if it must."""
    guess, run = first_guess(own), _step.compiled if compiled else _step
    tokens = np.zeros((len(own.live), layers[0].read.shape[1]))
    summary = np.zeros((1, layers[0].gather.shape[1]))
    for maps in layers:
        step = run(own, space, guess, maps, tokens, summary)
        guess = step.guess
        yield step


@entry(plain_seconds=lambda own, *_: len(own.effects) / 1000)
def _step(
    own: Subproblem, space: ModelSpace, guess: Guess, maps: Maps, tokens: Floats, summary: Floats
) -> Step:
    e, log_odds = propagate(own, guess), own.average.log_factor.copy()
    for i, j in enumerate(own.live):
        log_odds[j] = e.log_factor[i]
    odds = prior_odds(space, guess.pip, log_odds)
    for j in each(log_odds):
        log_odds[j] += odds.prior[j] + odds.support[j]

    given = features(space, own, guess, e, odds)
    out, overall = layer(maps, tokens, summary, own, given, guess.pip)
    better = next_guess(space, own, given.parts, log_odds, out, overall)
    refit_sites(own, guess, e, better)
    return Step(given, overall, better, expected_error(out, overall))
