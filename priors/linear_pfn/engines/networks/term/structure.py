"""A problem as plain arrays, which kernels can take."""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from linear_pfn.model.evidence import Noise
from linear_pfn.model.prior import ModelPrior
from linear_pfn.model.problem import Problem
from linear_pfn.model.terms import Terms
from linear_pfn.model.types import Floats, Ints, Mask

MAIN, PAIR, CURVE = range(3)
CONSTANTS = 12
IMPOSSIBLE = -1e4  # stands for a log prior of minus infinity


class Sums(NamedTuple):
    """Of `Problem.independent`."""

    gram: Floats  # (d, d)
    moment: Floats  # (d,)
    total: float
    noise: Noise


class Structure(NamedTuple):
    """The terms and the prior."""

    starts: Ints  # (T + 1,) as in `Terms`
    kind: Ints  # (T,)
    parents: Ints  # (2, T). A main term has itself twice, and a curve its one parent.
    forced: Mask  # (T,)
    has_curve: Ints  # (mains,) 0 or 1
    allowed: Floats  # (mains, mains) 1 where two may interact
    keys: Ints  # (T,) random bits. A model's key is the exclusive or of its terms'.
    scale: Floats  # (d,) effects times this have coefficients of prior variance c s2
    log_mains: Floats  # the three of `ActiveSetPrior.log_tables`
    log_pairs: Floats
    log_curves: Floats
    log_c: tuple[float, float, float, float]  # its prior's mean, sd, low and high
    constants: Floats  # (CONSTANTS,) the prior over models, as the network is told it


def arrays_of(problem: Problem) -> tuple[Structure, Sums]:
    gram, moment = map(np.ascontiguousarray, problem.independent())
    noise = Noise._make(map(float, Noise.of(problem)))
    return _structure(problem.terms, problem.prior), Sums(gram, moment, float(problem.total), noise)


@lru_cache(maxsize=16)
def _structure(terms: Terms, prior: ModelPrior) -> Structure:
    active, (low, high) = prior.active, prior.slab_range
    mains = np.arange(terms.mains)
    constants = [active.count_scheme_probability, np.mean(active.curve_rate)]
    for own in (active.main, active.interactions):
        constants += [own.none_probability, 1 / own.mean_count, *own.rate, own.rate[0] ** 0.25]
    log_mains, log_pairs, log_curves = map(np.ascontiguousarray, active.log_tables(terms))
    return Structure(
        terms.starts,
        PAIR * terms.is_pair + CURVE * terms.is_curve,
        np.hstack([[mains, mains], terms.parents]),
        terms.forced,
        (terms.child_of.diagonal() >= 0).astype(int),
        terms.may_interact.astype(float),
        np.random.default_rng(0).integers(2**63, size=len(terms)),
        np.sqrt(prior.slab_ratios(terms)),
        log_mains,
        log_pairs,
        log_curves,
        (math.log(prior.slab_median), float(prior.slab_log_sd), math.log(low), math.log(high)),
        4 * np.array(constants) - 2,
    )
