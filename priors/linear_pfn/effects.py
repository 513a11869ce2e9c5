"""The effects of p predictors: main effects, then pairs (0,1), (0,2), ..., (p-2,p-1)."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property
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


@dataclass(frozen=True)
class Candidates:
    """The d effects that a question allows: every main effect, then the allowed pairs."""

    p: int
    pairs: tuple[tuple[int, int], ...]  # in the order above
    always: tuple[int, ...] = ()  # predictors that are in every model

    @staticmethod
    @cache
    def every(p: int) -> "Candidates":
        return Candidates(p, tuple(combinations(range(p), 2)))

    def __len__(self) -> int:
        return self.p + len(self.pairs)

    @property
    def restricted(self) -> bool:
        return bool(self.always) or len(self) < effect_count(self.p)

    @cached_property
    def sides(self) -> Ints:
        """Each effect's two predictors, (2, d). A main effect has its own twice."""
        return np.array([*((j, j) for j in range(self.p)), *self.pairs]).T.copy()

    @cached_property
    def effect_of(self) -> Ints:
        """The inverse of `sides`, (p, p), with -1 for a pair that is not allowed."""
        (first, second), index = self.sides, np.full((self.p, self.p), -1)
        index[first, second] = index[second, first] = np.arange(len(self))
        return index

    @cached_property
    def forced(self) -> Mask:
        """Whether an effect is in every model, (d,)."""
        return np.isin(np.arange(len(self)), self.always)

    @cached_property
    def positions(self) -> Ints:
        """Where each stands among all effects, (d,)."""
        return Candidates.every(self.p).effect_of[tuple(self.sides)]

    def eligible(self, mains: Mask) -> Mask:
        """The pairs whose parents are both active: (..., p) to (..., pairs)."""
        first, second = self.sides[:, self.p :]
        return mains[..., first] & mains[..., second]

    def names(self, predictors: Sequence[str]) -> list[str]:
        return [*predictors, *(f"{predictors[a]}:{predictors[b]}" for a, b in self.pairs)]

    def scales(self, sd: Floats) -> Floats:
        """The predictors' scales (..., p) as the effects', (..., d)."""
        first, second = self.sides[:, self.p :]
        return np.concatenate([sd, sd[..., first] * sd[..., second]], axis=-1)

    def design(self, x: Floats) -> Floats:
        return design(x)[:, self.positions] if self.restricted else design(x)

    def signal(self, x: Floats, coef: Floats) -> Floats:
        """design(x) @ coef, (n,), without the memory that the design takes."""
        pairs = np.zeros((self.p, self.p))
        pairs[tuple(self.sides[:, self.p :])] = coef[self.p :]
        return ((x @ pairs + coef[: self.p]) * x).sum(axis=1)


def design(x: Floats) -> Floats:
    """Predictors (n, p) to all effects (n, d), with no intercept. Products are not rescaled."""
    n, p = x.shape
    z, start = np.empty((effect_count(p), n)), p  # by effect, so that products are contiguous
    z[:p] = x.T
    for j in range(1, p):
        np.multiply(z[j - 1], z[j:p], out=z[start : start + p - j])
        start += p - j
    return z.T


def z_score(x: Floats) -> Floats:
    return (x - x.mean(axis=0)) / x.std(axis=0)
