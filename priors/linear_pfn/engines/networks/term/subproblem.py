"""The part of a problem that the layers work on: the terms that have any real chance.

Those are live, and get a token. Heredity rules out most pairs, so K live terms with D effects are
often a small part of all T. The others keep the Bayes factor that the model average gives them.
"""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from linear_pfn.engines.model_space import ModelSpace, Sums
from linear_pfn.engines.search.averaging import ModelAverage
from linear_pfn.engines.search.greedy import search
from linear_pfn.model.active_sets import ActiveSetPrior
from linear_pfn.model.problem import Problem
from linear_pfn.model.types import Floats, Ints, Mask

CONSTANTS = 12
_MOST_LIVE = 200  # effects
_LEAST_CHANCE = 0.008
_ALL_MAINS_UP_TO = 60


class Subproblem(NamedTuple):
    live: Ints  # (K,) terms, in their order
    starts: Ints  # (K + 1,) of their effects among the D
    effects: Ints  # (D,) among all d
    parents: Ints  # (2, K) as in `ModelSpace`, but among the live
    sums: Sums  # of the D effects, scaled to the prior variance c s2
    average: ModelAverage
    chance: Floats  # (T,) a generous guess at each PIP
    token: Ints  # (D,) each effect's term, among the live
    constants: Floats  # (CONSTANTS,) the prior over models, as the network is told it

    @classmethod
    def of(cls, problem: Problem, compiled: bool = False) -> "Subproblem":
        """By a search. `compiled` waits for the compiler if it must."""
        space, given = ModelSpace.of(problem), Sums.of(problem)
        average = search(space, given, compiled)
        chance, widths = _chances(space, average), space.starts[1:] - space.starts[:-1]
        is_live = _likeliest(chance, widths)
        live, place = is_live.nonzero()[0], is_live.cumsum() - 1
        effects = is_live[space.owner].nonzero()[0]
        token, scale = place[space.owner[effects]], space.scale[effects]
        gram = given.gram.take(effects, 0).take(effects, 1) * scale[:, None] * scale
        return cls(
            live=live,
            starts=token.searchsorted(np.arange(len(live) + 1)),
            effects=effects,
            parents=place[space.parents.take(live, 1)],
            sums=Sums(gram, given.moment[effects] * scale, given.total, given.noise),
            average=average,
            chance=chance,
            token=token,
            constants=_constants(problem.prior.active),
        )


def _chances(space: ModelSpace, average: ModelAverage) -> Floats:
    """The more the shortlist leaks, the further from it the posterior may lie."""
    p, leak = len(space.allowed), average.leak
    mains = np.maximum(expit(average.log_odds[:p] + min(leak, 3)), 0.03 * (p <= _ALL_MAINS_UP_TO))
    a, b = mains[space.parents[:, p:]]
    usual = a * b * np.maximum(expit(average.log_odds[p:]), 0.03 * min(leak, 2))
    return np.concatenate([mains, np.minimum(np.maximum(average.pip[p:], usual), np.minimum(a, b))])


def _likeliest(chance: Floats, widths: Ints) -> Mask:
    """All above a cut, which rises until they fit. If that is none, the first term."""
    cut = _LEAST_CHANCE
    while widths @ (is_live := chance >= cut) > _MOST_LIVE:
        if cut >= 0.9:  # parents come first, so none is lost before its children
            return is_live & ((is_live * widths).cumsum() - widths < _MOST_LIVE)
        cut = min(1.2 * cut, math.sqrt(cut))
    is_live[0] |= not is_live.any()
    return is_live


@lru_cache(maxsize=16)
def _constants(prior: ActiveSetPrior) -> Floats:
    values = [prior.count_scheme_probability, np.mean(prior.curve_rate)]
    for own in (prior.main, prior.interactions):
        values += [own.none_probability, 1 / own.mean_count, *own.rate, own.rate[0] ** 0.25]
    return 4 * np.array(values) - 2
