"""What can be selected.

A table has p predictors. An effect is a column of the design Z, with a coefficient of its own: a
predictor, the product of two, or one shape of a predictor's curve. A term is one decision, and its
effects are in a model together or not at all. So PIPs are by term, (T,), and coefficients by
effect, (d,). Pairs and curves are children: they can be in only while their parents are.

A user may name a term beforehand, as a control or as a hypothesis. The prior over models does not
count those, so a hypothesis has even odds, and a named pair does not depend on its parents.

A wide table has too many pairs to form. Those without a term are out of every model, but the prior
still counts them, or else it would favour the few that a screen has picked.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import combinations, product
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from linear_pfn.model.curves import Curve
from linear_pfn.model.names import position_names
from linear_pfn.model.types import Floats, Ints, Mask

MAX_PREDICTORS = 2000
MAX_INTERACTING = 300  # predictors, if every two may interact
# An absorbed term is a control that fixed effects leave nothing of. It is there for its pairs.
Role: TypeAlias = Literal["candidate", "hypothesis", "control", "absorbed"]


class Term(NamedTuple):
    name: str
    kind: Literal["main", "interaction", "curve"]
    effects: tuple[tuple[int, ...], ...]  # each as the predictors that it is made from
    parents: tuple[int, ...] = ()
    forced: bool = False  # into every model
    root: Floats | None = None  # the coefficients are this matrix times independent ones
    curve: Curve | None = None  # which gives the effects, in place of a product
    role: Role = "candidate"
    is_barred: bool = False  # from every model, since it only stands in for additive terms

    def named(self, role: Role) -> "Term":
        return self._replace(role=role, forced=role in ("control", "absorbed"))

    @property
    def prior_root(self) -> Floats:
        return np.eye(len(self.effects)) if self.root is None else self.root


def factor_root(shares: Floats) -> Floats:
    """For a factor's z-scored 0/1 predictors, given the shares of their levels.

    Each level, the reference too, gets an independent mean, so no level is special. The factor then
    adds as much variance to the outcome as one numeric predictor does.
    """
    every = np.append(shares, 1 - shares.sum())
    differences = np.linalg.cholesky(1 + np.eye(len(shares)))  # from the reference's mean
    return np.sqrt(shares * (1 - shares) / (every @ (1 - every)))[:, None] * differences


@dataclass(frozen=True, eq=False)
class Terms:
    predictors: Sequence[str]
    items: Sequence[Term]  # main terms, then pairs, then curves
    allowed: Mask | None = None  # (mains, mains) the question's pairs, if only some are formed

    @classmethod
    def with_pairs(
        cls,
        predictors: Sequence[str],
        mains: Sequence[Term],
        pairs: Iterable[tuple[int, int]],
        allowed: Mask | None = None,
    ) -> "Terms":
        return cls(predictors, [*mains, *(_pair(mains, a, b) for a, b in pairs)], allowed)

    def with_named(self, pairs: Mapping[tuple[int, int], Role]) -> "Terms":
        """Each in its place among the other pairs, before there are curves."""
        mains, others = self.items[: self.mains], self.items[self.mains :]
        named = [_pair(mains, *parents).named(role) for parents, role in pairs.items()]
        ordered = sorted([*others, *named], key=lambda term: term.parents)
        return Terms(self.predictors, [*mains, *ordered], self.allowed)

    def barring(self, barred: Mask) -> "Terms":
        items = [
            term._replace(is_barred=own)
            for term, own in zip(self.items, barred.tolist(), strict=True)
        ]
        return Terms(self.predictors, items, self.allowed)

    def with_curves(self, curves: Mapping[int, Curve]) -> "Terms":
        """For these main terms, each of one predictor."""
        items = list(self.items)
        for j, curve in curves.items():
            main = self.items[j]
            effects = main.effects * curve.width
            items.append(Term(f"curve({main.name})", "curve", effects, (j,), curve=curve))
        return Terms(self.predictors, items, self.allowed)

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
        return Terms, (self.predictors, self.items, self.allowed)  # without what is cached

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
    def roles(self) -> np.ndarray:
        return np.array([term.role for term in self.items], dtype=object)

    @cached_property
    def is_control(self) -> Mask:
        return (self.roles == "control") | (self.roles == "absorbed")

    @cached_property
    def is_barred(self) -> Mask:
        return np.array([term.is_barred for term in self.items])

    @cached_property
    def is_counted(self) -> Mask:
        """By the prior over models."""
        return ~self.forced & (self.roles == "candidate")

    @cached_property
    def is_curve(self) -> Mask:
        return np.array([term.kind == "curve" for term in self.items])

    @cached_property
    def is_pair(self) -> Mask:
        return np.array([term.kind == "interaction" for term in self.items])

    @cached_property
    def parents(self) -> Ints:
        """Of each child, (2, T - mains). A curve has its one parent twice."""
        ends = [(term.parents[0], term.parents[-1]) for term in self.items[self.mains :]]
        return np.array(ends, int).reshape(-1, 2).T.copy()

    @cached_property
    def child_of(self) -> Ints:
        """Two mains' pair unless it is named, and on the diagonal a main's curve, or else -1."""
        own, index = self.is_counted[self.mains :].nonzero()[0], np.full((self.mains,) * 2, -1)
        first, second = self.parents[:, own]
        index[first, second] = index[second, first] = self.mains + own
        return index

    @cached_property
    def may_interact(self) -> Mask:
        """(mains, mains), whether the pair is formed or not."""
        if self.allowed is not None:
            return self.allowed
        return (self.child_of >= 0) & ~np.eye(self.mains, dtype=bool)

    @cached_property
    def allowed_pairs(self) -> int:
        return int(np.count_nonzero(self.may_interact)) // 2

    def eligible(self, mains: Mask) -> Mask:
        """The children that may be in: (..., mains) to (..., T - mains)."""
        first, second = self.parents
        return mains[..., first] & mains[..., second] | ~self.is_counted[self.mains :]

    @cached_property
    def effects(self) -> list[tuple[int, ...]]:
        return [effect for term in self.items for effect in term.effects]

    @cached_property
    def effect_parts(self) -> list[tuple[str, ...]]:
        """The names of what each effect multiplies."""
        return [
            (f"{term.name}[{k}]",) if term.curve else tuple(self.predictors[j] for j in effect)
            for term in self.items
            for k, effect in enumerate(term.effects, 1)
        ]

    @cached_property
    def effect_names(self) -> list[str]:
        return [":".join(parts) for parts in self.effect_parts]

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

    def span(self, j: int) -> slice:
        """A term's effects."""
        return slice(self.starts[j], self.starts[j + 1])

    @cached_property
    def roots(self) -> list[tuple[slice, Floats]]:
        return [(self.span(j), t.root) for j, t in enumerate(self.items) if t.root is not None]

    def times_root(self, values: Floats, transposed: bool = False) -> Floats:
        """R @ values or R' @ values, (d, ...), for the block diagonal R of the terms' roots."""
        values = values.copy() if self.roots else values
        for own, root in self.roots:
            values[own] = (root.T if transposed else root) @ values[own]
        return values

    def precision(self) -> Floats:
        """The inverse of R R', (d, d)."""
        precision = np.eye(len(self.effects))
        for own, root in self.roots:
            precision[own, own] = np.linalg.inv(root @ root.T)
        return precision

    def traces(self, gram: Floats) -> Floats:
        """Of each term's block in R' gram R, (T,). No reference level changes them."""
        turned = self.times_root(self.times_root(gram, transposed=True).T, transposed=True)
        return np.add.reduceat(turned.diagonal(), self.starts[:-1])

    def scales(self, sd: Floats) -> Floats:
        """The predictors' scales (p,) as the effects', (d,). A curve's shapes have no units."""
        scales, padded = np.ones(len(self.effects)), np.concatenate([sd, [1.0]])
        leads, others = padded[self._factors]
        scales[: len(leads)] = leads * others
        return scales

    def design(self, x: Floats, out: Floats | None = None) -> Floats:
        """Predictors (n, p) to effects (n, d), with no intercept. Products are not rescaled.

        `out` (d, n) takes their transpose.
        """
        n, p = x.shape
        padded, z = np.ones((p + 1, n)), np.empty((len(self.effects), n)) if out is None else out
        padded[:p] = x.T  # by effect, so that products are contiguous
        leads, others = self._factors
        np.take(padded, leads, axis=0, out=z[: len(leads)], mode="clip")  # "raise" would copy
        z[: len(leads)] *= padded[others]
        for own, j, curve in self._curves:
            z[own] = curve(padded[j]).T
        return z.T

    def signal(self, x: Floats, coef: Floats) -> Floats:
        """design(x) @ coef, (n,), without the memory that the design takes."""
        p = len(self.predictors)
        matrix, (leads, others) = np.zeros((p, p + 1)), self._factors
        matrix[others, leads] = coef[: len(leads)]
        bends = sum(curve(x[:, j]) @ coef[own] for own, j, curve in self._curves if coef[own].any())
        return np.einsum("jn,nj->n", matrix[:, :p] @ x.T + matrix[:, p:], x) + bends

    @cached_property
    def _curves(self) -> list[tuple[slice, int, Curve]]:
        """Each one's effects, predictor and shapes."""
        return [
            (self.span(j), t.effects[0][0], t.curve) for j, t in enumerate(self.items) if t.curve
        ]

    @cached_property
    def _factors(self) -> Ints:
        """The two predictors of each effect before the curves'. Number p stands for 1."""
        products = (effect for term in self.items if not term.curve for effect in term.effects)
        return np.array([(len(self.predictors), *effect)[-2:] for effect in products]).T


def _pair(mains: Sequence[Term], a: int, b: int) -> Term:
    """It owns every product of an effect of one parent with one of the other."""
    first, second = mains[a], mains[b]
    effects = tuple(i + j for i, j in product(first.effects, second.effects))
    is_plain = first.root is None and second.root is None
    root = None if is_plain else np.kron(first.prior_root, second.prior_root).astype(float)
    return Term(f"{first.name}:{second.name}", "interaction", effects, (a, b), root=root)


def design(x: Floats) -> Floats:
    """Of all main effects and pairs."""
    return Terms.every(x.shape[1]).design(x)


def z_score(x: Floats) -> Floats:
    return (x - x.mean(axis=0)) / x.std(axis=0)
