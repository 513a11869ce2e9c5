"""The part of a problem that the layers work on: the terms that have any real chance.

Those are live, and get a token. Heredity rules out most pairs, so K live terms with D effects are
often a small part of all T. The others keep the Bayes factor that the survey gives them.
"""

import math
from typing import NamedTuple

import numpy as np

from linear_pfn.engines.networks.term.kernels import kernel, sigmoid
from linear_pfn.engines.networks.term.structure import MAIN, Structure, Sums
from linear_pfn.engines.networks.term.survey import Survey, survey
from linear_pfn.engines.networks.term.vectors import scaled_square
from linear_pfn.model.types import Floats, Ints

MOST_LIVE = 200  # effects
_LEAST_CHANCE = 0.008
_ALL_MAINS_UP_TO = 60


class Sketch(NamedTuple):
    live: Ints  # (K,) terms, in their order
    starts: Ints  # (K + 1,) of their effects among the D
    effects: Ints  # (D,) among all d
    parents: Ints  # (2, K) as in `Structure`, but among the live
    sums: Sums  # of the D effects, scaled to the prior variance c s2
    survey: Survey
    chance: Floats  # (T,) a generous guess at each PIP


@kernel
def sketch(s: Structure, given: Sums) -> Sketch:
    found = survey(s, given)
    chance = _chances(s, found)
    live, place = _likeliest(s, chance), np.zeros(len(s.kind), np.int64)
    starts, parents = np.zeros(len(live) + 1, np.int64), np.zeros((2, len(live)), np.int64)
    effects, moment = np.zeros(len(s.scale), np.int64), np.zeros(len(s.scale))
    for i, j in enumerate(live):
        place[j], starts[i + 1] = i, starts[i] + s.starts[j + 1] - s.starts[j]
        parents[0, i], parents[1, i] = place[s.parents[0, j]], place[s.parents[1, j]]
        for k in range(starts[i], starts[i + 1]):
            effects[k] = e = s.starts[j] + k - starts[i]
            moment[k] = given.moment[e] * s.scale[e]
    effects, moment = effects[: starts[-1]], moment[: starts[-1]]
    sums = Sums(scaled_square(given.gram, effects, s.scale), moment, given.total, given.noise)
    return Sketch(live, starts, effects, parents, sums, found, chance)


@kernel
def _chances(s: Structure, found: Survey) -> Floats:
    """The more the shortlist leaks, the further from it the posterior may lie."""
    chance, p = np.empty(len(s.kind)), len(s.allowed)
    for j in range(len(chance)):
        if s.kind[j] == MAIN:
            chance[j] = sigmoid(found.log_odds[j] + min(found.leak, 3.0))
            chance[j] = max(chance[j], 0.03 * (p <= _ALL_MAINS_UP_TO))
        else:
            a, b = chance[s.parents[0, j]], chance[s.parents[1, j]]
            usual = a * b * max(sigmoid(found.log_odds[j]), 0.03 * min(found.leak, 2.0))
            chance[j] = min(max(found.pip[j], usual), a, b)
    return chance


@kernel
def _likeliest(s: Structure, chance: Floats) -> Ints:
    """All above a cut, which rises until they fit. The first term is live in any case."""
    live, cut = np.zeros(len(chance), np.int64), _LEAST_CHANCE
    while True:
        is_live, count, size = np.zeros(len(chance), np.bool_), 0, 0
        for j in range(len(chance)):
            has_parents = s.kind[j] == MAIN or is_live[s.parents[0, j]] & is_live[s.parents[1, j]]
            if has_parents and chance[j] >= cut and (size < MOST_LIVE or cut < 0.9):
                is_live[j], live[count] = True, j
                count, size = count + 1, size + s.starts[j + 1] - s.starts[j]
        if size <= MOST_LIVE or cut >= 0.9:
            return live[: max(count, 1)]
        cut = min(1.2 * cut, math.sqrt(cut))
