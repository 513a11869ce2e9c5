"""A problem as plain arrays, which the compiled loops of all engines take."""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from linear_pfn.engines.arithmetic import softplus
from linear_pfn.engines.jit.loops import helper
from linear_pfn.model.evidence import Noise
from linear_pfn.model.prior import ModelPrior
from linear_pfn.model.problem import Problem
from linear_pfn.model.terms import Terms
from linear_pfn.model.types import Floats, Ints, Mask

MAIN, PAIR, CURVE = range(3)
_ALL_MAINS_UP_TO = 60
RULED_OUT = -1e12  # a log probability; finite, so that differences are numbers


class Sums(NamedTuple):
    """The sufficient statistics, as `Problem.independent` gives them."""

    gram: Floats  # (d, d)
    moment: Floats  # (d,)
    total: float
    noise: Noise

    @classmethod
    def of(cls, problem: Problem) -> "Sums":
        # To numba, an array that is read-only or in another order is of another type.
        gram, moment = (own if own.flags.carray else own.copy() for own in problem.independent())
        return cls(gram, moment, float(problem.total), Noise._make(map(float, Noise.of(problem))))


class ModelSpace(NamedTuple):
    """The terms, and the prior over their models."""

    starts: Ints  # (T + 1,) as in `Terms`, like the next four
    owner: Ints  # (d,)
    forced: Mask  # (T,)
    is_counted: Mask  # (T,)
    child_of: Ints  # (mains, mains)
    kind: Ints  # (T,)
    is_wide: Mask  # (T,) whether it has several effects
    parents: Ints  # (2, T). A main term has itself twice, and a curve its one parent.
    allowed: Floats  # (mains, mains) 1 where two may interact
    kin_starts: Ints  # (mains + 1,) of each main term's rows in the next
    kin: Ints  # (any, 2) a partner and their pair, or -1 if it is not formed; or itself and a curve
    keys: Ints  # (T,) random bits. A model's key is the exclusive or of its terms'.
    scale: Floats  # (d,) effects times this have coefficients of prior variance c s2
    log_mains: Floats  # the three of `ActiveSetPrior.log_tables`
    log_pairs: Floats
    log_curves: Floats
    log_c: tuple[float, float, float, float]  # its prior's mean, sd, low and high

    @classmethod
    def of(cls, problem: Problem) -> "ModelSpace":
        return _model_space(problem.terms, problem.prior)


class Counts(NamedTuple):
    """All that a model's prior probability depends on."""

    mains: int  # active and counted
    pool: int  # eligible pairs
    pairs: int
    curvable: int  # eligible curves
    curves: int


@lru_cache(maxsize=16)
def _model_space(terms: Terms, prior: ModelPrior) -> ModelSpace:
    mains, (low, high) = np.arange(terms.mains), prior.slab_range
    own, partner = (terms.may_interact | (terms.child_of >= 0)).nonzero()
    log_mains, log_pairs, log_curves = map(np.ascontiguousarray, prior.active.log_tables(terms))
    return ModelSpace(
        starts=terms.starts,
        owner=terms.owner,
        forced=terms.forced,
        is_counted=terms.is_counted,
        child_of=terms.child_of,
        kind=PAIR * terms.is_pair + CURVE * terms.is_curve,
        is_wide=np.diff(terms.starts) > 1,
        parents=np.hstack([[mains, mains], terms.parents]),
        allowed=terms.may_interact.astype(float, order="C"),
        kin_starts=own.searchsorted(np.arange(terms.mains + 1)),
        kin=np.column_stack([partner, terms.child_of[own, partner]]),
        keys=np.random.default_rng(0).integers(2**63, size=len(terms)),
        scale=np.sqrt(prior.slab_ratios(terms)),
        log_mains=log_mains,
        log_pairs=log_pairs,
        log_curves=log_curves,
        log_c=(
            math.log(prior.slab_median),
            float(prior.slab_log_sd),
            math.log(low),
            math.log(high),
        ),
    )


def broad_model(space: ModelSpace, sums: Sums) -> Mask:
    """A start from which effects show that do so only together, (T,).

    It holds every main term or, of too many, those that a ridge regression on all of them needs.
    """
    p, model = len(space.allowed), space.forced.copy()
    if p <= _ALL_MAINS_UP_TO:
        model[:p] = True
        return model
    own = slice(space.starts[p])
    inverse = np.linalg.inv(sums.gram[own, own] + np.diag(1e-2 + 1e-9 * sums.gram.diagonal()[own]))
    coef = inverse @ sums.moment[own]
    gains = np.maximum.reduceat(coef**2 / inverse.diagonal(), space.starts[:p])
    noise = sums.noise.known or (sums.total - coef @ sums.moment[own]) / max(
        sums.noise.df - len(coef), 1
    )
    needed = np.argsort(-gains)[: min(_ALL_MAINS_UP_TO, int(sums.noise.df // 3))]
    model[needed[gains[needed] > 6 * noise]] = True
    return model


@helper
def is_eligible(space: ModelSpace, model: Mask, j: int) -> bool:
    """Whether term j may be in this model (T,), which a child may only with its parents."""
    is_free = (space.kind[j] == MAIN) | ~space.is_counted[j]
    return is_free | (model[space.parents[0, j]] & model[space.parents[1, j]])


@helper
def count(space: ModelSpace, model: Mask) -> Counts:
    mains = pool = pairs = curvable = curves = 0
    for j in range(len(space.child_of)):
        if not model[j]:
            continue
        mains += space.is_counted[j]
        for row in range(space.kin_starts[j], space.kin_starts[j + 1]):
            other, child = space.kin[row, 0], space.kin[row, 1]
            if other == j:
                curvable, curves = curvable + 1, curves + model[child]
            elif other < j and model[other]:
                pool, pairs = pool + 1, pairs + (child >= 0 and model[child])
    return Counts(mains, pool, pairs, curvable, curves)


@helper
def log_prior(space: ModelSpace, counts: Counts) -> float:
    mains, pool, pairs, curvable, curves = counts
    if pool >= space.log_pairs.shape[1]:
        return RULED_OUT
    by_count = max(space.log_mains[0, mains] + space.log_pairs[0, pool, pairs], RULED_OUT)
    by_rate = max(space.log_mains[1, mains] + space.log_pairs[1, pool, pairs], RULED_OUT)
    either = max(by_count, by_rate) + softplus(-abs(by_count - by_rate))
    return either + space.log_curves[curvable, curves]
