"""The candidate effects of p predictors: main effects, then pairs (0,1), (0,2), ..., (p-2,p-1)."""

from collections.abc import Sequence
from functools import cache
from itertools import combinations
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
Ints: TypeAlias = NDArray[np.int64]
Mask: TypeAlias = NDArray[np.bool_]


def effect_count(p: int) -> int:
    return p * (p + 1) // 2


@cache
def parents(p: int) -> tuple[Ints, Ints]:
    """The first and the second predictor of each pair."""
    first, second = np.triu_indices(p, 1)
    return first, second


def effect_names(predictors: Sequence[str]) -> list[str]:
    return [*predictors, *(f"{a}:{b}" for a, b in combinations(predictors, 2))]


def design(x: Floats) -> Floats:
    """Predictors (n, p) to effects (n, d). There is no intercept, and products are not rescaled."""
    first, second = parents(x.shape[1])
    return np.concatenate([x, x[:, first] * x[:, second]], axis=1)


def signal(x: Floats, coef: Floats) -> Floats:
    """design(x) @ coef, (n,), without the memory that the design takes."""
    p = x.shape[1]
    pairs = np.zeros((p, p))
    pairs[parents(p)] = coef[p:]
    return ((x @ pairs + coef[:p]) * x).sum(axis=1)


def z_score(x: Floats) -> Floats:
    return (x - x.mean(axis=0)) / x.std(axis=0)
