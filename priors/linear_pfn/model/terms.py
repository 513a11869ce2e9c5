"""What can be selected.

A table has p predictors. An effect is one predictor or the product of two: a column of the design
Z, with a coefficient of its own. A term is one decision, and its effects are in a model together or
not at all. So PIPs are by term, (T,), and coefficients by effect, (d,).
"""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import combinations, groupby, product
from typing import Literal, NamedTuple

import numpy as np

from linear_pfn.model.names import position_names
from linear_pfn.model.types import Floats, Ints, Mask


class Term(NamedTuple):
    name: str
    kind: Literal["main", "interaction"]
    effects: tuple[tuple[int, ...], ...]  # each as the predictors that it multiplies
    parents: tuple[int, ...] = ()  # the terms that must be in before this one can be
    forced: bool = False  # into every model


@dataclass(frozen=True, eq=False)
class Terms:
    predictors: Sequence[str]
    items: Sequence[Term]  # the main terms first

    @classmethod
    def with_pairs(
        cls, predictors: Sequence[str], mains: Sequence[Term], pairs: Iterable[tuple[int, int]]
    ) -> "Terms":
        """A pair of main terms owns every product of an effect of one with one of the other."""
        items = list(mains)
        for a, b in pairs:
            effects = tuple(i + j for i, j in product(mains[a].effects, mains[b].effects))
            items.append(Term(f"{mains[a].name}:{mains[b].name}", "interaction", effects, (a, b)))
        return cls(predictors, items)

    @classmethod
    def singles(
        cls, names: Sequence[str], pairs: Iterable[tuple[int, int]], always: Collection[int] = ()
    ) -> "Terms":
        """A term for each predictor and for each of these pairs, as in the paper."""
        mains = [Term(name, "main", ((j,),), forced=j in always) for j, name in enumerate(names)]
        return cls.with_pairs(names, mains, pairs)

    @staticmethod
    @cache
    def every(p: int) -> "Terms":
        """Main effects, then the pairs (0,1), (0,2), ..., (p-2,p-1)."""
        return Terms.singles(position_names(p), combinations(range(p), 2))

    def __len__(self) -> int:
        return len(self.items)

    def __reduce__(self) -> tuple[type, tuple]:
        return Terms, (self.predictors, self.items)  # without what is cached

    @cached_property
    def names(self) -> list[str]:
        return [term.name for term in self.items]

    @cached_property
    def mains(self) -> int:
        return sum(term.kind == "main" for term in self.items)

    @cached_property
    def forced(self) -> Mask:
        return np.array([term.forced for term in self.items])

    @cached_property
    def parents(self) -> Ints:
        """Of each pair, (2, T - mains)."""
        return np.array([term.parents for term in self.items[self.mains :]], int).reshape(-1, 2).T

    @cached_property
    def pair_of(self) -> Ints:
        """The term of two mains, or -1: (mains, mains). The diagonal holds the mains themselves."""
        (first, second), index = self.parents, np.full((self.mains, self.mains), -1)
        index[first, second] = index[second, first] = np.arange(self.mains, len(self))
        np.fill_diagonal(index, np.arange(self.mains))
        return index

    def eligible(self, mains: Mask) -> Mask:
        """The pairs whose parents are both in: (..., mains) to (..., T - mains)."""
        first, second = self.parents
        return mains[..., first] & mains[..., second]

    @cached_property
    def effects(self) -> list[tuple[int, ...]]:
        return [effect for term in self.items for effect in term.effects]

    @cached_property
    def effect_names(self) -> list[str]:
        return [":".join(self.predictors[j] for j in effect) for effect in self.effects]

    @cached_property
    def starts(self) -> Ints:
        """Term j owns the effects from starts[j] up to starts[j + 1]."""
        return np.cumsum([0, *(len(term.effects) for term in self.items)])

    @cached_property
    def owner(self) -> Ints:
        """Each effect's term, (d,)."""
        return np.repeat(np.arange(len(self)), np.diff(self.starts))

    @cached_property
    def is_complete(self) -> bool:
        """Whether the terms are those of `every`, apart from names and forcing."""
        p = len(self.predictors)
        return len(self) == p * (p + 1) // 2 and self.effects == Terms.every(p).effects

    def largest(self, values: Floats) -> Floats:
        """Values between the effects of the first terms, as the largest between each two terms."""
        starts = self.starts[self.starts < len(values)]
        return np.maximum.reduceat(np.maximum.reduceat(values, starts, 0), starts, 1)

    def scales(self, sd: Floats) -> Floats:
        """The predictors' scales (p,) as the effects', (d,)."""
        return np.append(sd, 1)[self._factors].prod(axis=0)

    def design(self, x: Floats) -> Floats:
        """Predictors (n, p) to effects (n, d), with no intercept. Products are not rescaled."""
        n, p = x.shape
        padded, z = np.ones((p + 1, n)), np.empty((len(self.effects), n))
        padded[:p] = x.T  # by effect, so that products are contiguous
        for lead, others, own in self._runs:
            np.multiply(padded[lead], padded[others], out=z[own])
        return z.T

    def signal(self, x: Floats, coef: Floats) -> Floats:
        """design(x) @ coef, (n,), without the memory that the design takes."""
        p = len(self.predictors)
        matrix = np.zeros((p + 1, p))
        matrix[tuple(self._factors)] = coef
        return ((x @ matrix[:p] + matrix[p]) * x).sum(axis=1)

    @cached_property
    def _factors(self) -> Ints:
        """Each effect's two predictors, (2, d). Number p stands for the constant 1."""
        return np.array([(len(self.predictors), *effect)[-2:] for effect in self.effects]).T

    @cached_property
    def _runs(self) -> list[tuple[int, slice, slice]]:
        """Stretches of effects that are one predictor times consecutive others."""
        (leads, others), runs, start = self._factors, [], 0
        for (lead, offset), run in groupby(zip(leads, others - range(len(leads)), strict=True)):
            end = start + len(list(run))
            runs.append((lead, slice(start + offset, end + offset), slice(start, end)))
            start = end
        return runs


def design(x: Floats) -> Floats:
    """Of all main effects and pairs."""
    return Terms.every(x.shape[1]).design(x)


def z_score(x: Floats) -> Floats:
    return (x - x.mean(axis=0)) / x.std(axis=0)
