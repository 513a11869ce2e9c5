"""Questions beyond the paper's, for training: other terms, other priors and wide tables."""

import math
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from linear_pfn.engines.networks.term.familiar_priors import RANGES
from linear_pfn.model.curves import Curve
from linear_pfn.model.names import position_names
from linear_pfn.model.prior import ModelPrior
from linear_pfn.model.ranges import check_ordered, check_within
from linear_pfn.model.terms import Term, Terms, factor_root, z_score
from linear_pfn.model.types import Floats

_MOST_FACTORS, _MOST_LEVELS = 3, 6


class Posed(NamedTuple):
    x: Floats  # (rows, p) z-scored, with any factors as 0/1 predictors
    terms: Terms
    prior: ModelPrior


@dataclass(frozen=True)
class Questions:
    """Each number is a share of the tables. They are drawn independently."""

    restricted: float = 0.2  # forced terms, moderators, listed pairs or none
    factors: float = 0.08
    robust: float = 0.16  # the wide prior, curves and whole factors, or some of them
    other_prior: float = 0.15
    known_noise: float = 0.04
    traps: float = 0.1  # outcomes on which approximations tend to fail
    wide: float = 0.02  # tables with `wide_predictors`, few effects and few formed pairs
    wide_predictors: tuple[int, int] = (41, 400)

    def __post_init__(self) -> None:
        shares = "restricted", "factors", "robust", "other_prior", "known_noise", "traps", "wide"
        check_within(self, *shares, high=1)
        check_ordered(self, "wide_predictors")
        check_within(self, "wide_predictors", low=1)

    def draw(self, rng: np.random.Generator, x: Floats, prior: ModelPrior) -> Posed:
        is_robust = rng.random() < self.robust
        is_wide, has_curves = is_robust & (rng.random(2) < 0.85)
        prior = prior.widened() if is_wide else prior
        return pose(
            rng,
            x,
            other_prior(rng, prior) if rng.random() < self.other_prior else prior,
            factors=rng.random() < (0.4 if is_robust else self.factors),
            whole=is_robust or rng.random() < 0.3,
            restricted=rng.random() < self.restricted,
            curves=has_curves,
        )


def pose(
    rng: np.random.Generator,
    x: Floats,
    prior: ModelPrior,
    factors: bool = False,
    whole: bool = False,
    restricted: bool = False,
    curves: bool = False,
) -> Posed:
    """A random question of this kind on the table (rows, columns)."""
    if not (factors or restricted or curves):
        return Posed(x, Terms.every(x.shape[1]), prior)
    columns = [column[:, None] for column in x.T]
    for j in rng.permutation(len(columns))[: factors * rng.integers(1, _MOST_FACTORS + 1)]:
        columns[j] = _levels(rng, x[:, j])
    allowed, forced = _restriction(rng, len(columns)) if restricted else (None, ())

    mains, sources, start = list[Term](), list[int](), 0
    for j, block in enumerate(columns):
        effects = tuple((k,) for k in range(start, start + block.shape[1]))
        root = factor_root(block.mean(axis=0)) if whole and len(effects) > 1 else None
        for own in [effects] if whole else [(effect,) for effect in effects]:
            mains.append(Term(f"x{own[0][0]}", "main", own, (), j in forced, root))
            sources.append(j)
        start += block.shape[1]
    pairs = [
        (a, b)
        for a, b in combinations(range(len(mains)), 2)
        if sources[a] != sources[b] and (allowed is None or allowed[sources[a], sources[b]])
    ]
    x = z_score(np.hstack(columns))
    terms = Terms.with_pairs(position_names(start), mains, pairs)
    if curves:
        shapes = {j: Curve.through(x[:, main.effects[0][0]]) for j, main in enumerate(mains)}
        terms = terms.with_curves({j: curve for j, curve in shapes.items() if curve})
    return Posed(x, terms, prior)


def pose_wide(rng: np.random.Generator, x: Floats, prior: ModelPrior) -> Posed:
    """Without pairs, or as after a screen that formed those of the first few predictors."""
    p, has_pairs = x.shape[1], rng.random() < 0.5
    mains = [Term(name, "main", ((j,),)) for j, name in enumerate(position_names(p))]
    pairs = combinations(range(min(p, 14) * has_pairs), 2)
    allowed = ~np.eye(p, dtype=bool) if has_pairs else None
    return Posed(x, Terms.with_pairs(position_names(p), mains, pairs, allowed), prior)


def other_prior(rng: np.random.Generator, prior: ModelPrior) -> ModelPrior:
    """With some constants drawn anew, each from its range."""
    chance, median = rng.uniform(0.1, 0.6), prior.slab_median
    low, high = prior.slab_range
    prior = replace(prior, slab_range=(1e-9, 1e9))
    for key, bounds in RANGES.items():
        if rng.random() < chance:
            prior = _changed(rng, prior, key.split("."), bounds)
    by = prior.slab_median / median
    if rng.random() < 0.5 and low < prior.slab_median < high:  # the range is left as it was
        by = 1.0
    return replace(prior, slab_range=(by * low, by * high))


def _changed(rng: np.random.Generator, part: Any, path: list[str], bounds: tuple) -> Any:
    value = getattr(part, path[0])
    if path[1:]:
        value = _changed(rng, value, path[1:], bounds)
    elif isinstance(value, tuple):
        value = tuple(sorted([_log_uniform(rng, *bounds), rng.uniform(*bounds)]))
    else:
        value = rng.uniform(*bounds) if bounds[1] < 1 else _log_uniform(rng, *bounds)
    return replace(part, **{path[0]: value})


def _log_uniform(rng: np.random.Generator, low: float, high: float) -> float:
    return math.exp(rng.uniform(math.log(low), math.log(high)))


def _levels(rng: np.random.Generator, column: Floats) -> Floats:
    """A factor that follows the column loosely, as (rows, levels - 1) of 0 and 1."""
    latent = column + rng.uniform(0.1, 2) * rng.standard_normal(len(column))
    shares = rng.dirichlet(np.full(rng.integers(3, _MOST_LEVELS + 1), 3.0))
    codes = np.searchsorted(np.quantile(latent, shares.cumsum()[:-1]), latent)
    return (codes[:, None] == rng.permutation(np.unique(codes))[1:]).astype(float)


def _restriction(rng: np.random.Generator, columns: int) -> tuple[np.ndarray, list[int]]:
    """Which columns may interact, as (columns, columns), and which are forced in."""
    kind, few = rng.integers(4), np.arange(columns) < rng.integers(1, 4)
    few = rng.permutation(few)
    allowed = [
        np.ones((columns, columns), dtype=bool),
        np.zeros((columns, columns), dtype=bool),
        few[:, None] | few,
        rng.random((columns, columns)) < rng.uniform(0, 0.7) ** 2,
    ][kind]
    forced = rng.random(columns) < rng.uniform(0.3, 1) ** 3
    forced[rng.integers(columns)] = True
    return allowed, np.flatnonzero(forced).tolist() if kind == 0 or rng.random() < 0.4 else []
