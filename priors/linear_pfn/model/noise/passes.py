"""Weighted sums over the rows of A = [1, Z, y], a block of rows at a time."""

from functools import cached_property
from typing import Any

import numpy as np

from linear_pfn.model.levels import FixedEffects, Levels
from linear_pfn.model.observed import Observed
from linear_pfn.model.problem import Blocks, cross_products, design_blocks
from linear_pfn.model.terms import Terms
from linear_pfn.model.types import Floats, Ints

_KEPT_CELLS = 2**21


class Passes:
    """The design is kept only if it is small, and else formed anew for each pass.

    With fixed effects, Z is what they leave of the design.
    """

    def __init__(self, terms: Terms, data: Observed, fixed: FixedEffects | None = None) -> None:
        self.terms, self.data, self.fixed = terms, data, fixed
        is_small = len(data.y) * len(terms.effects) <= _KEPT_CELLS
        self._kept = [*self._formed(data.y)] if is_small else None

    @cached_property
    def levels(self) -> Levels:
        """Of the fixed effects."""
        return Levels(self.data.absorbed.values())

    def absorbing(self, y: Floats, weights: Floats, ridge: float = 0.0) -> "Passes":
        """With the fixed effects of the whole design and of this outcome."""
        blocks = design_blocks(self.terms, self.data.chunks(), y[None])
        found = self.levels.regression(blocks, weights, ridge)
        fixed = FixedEffects(found[:, 1:-1], found[:, -1], self.levels.dummies.T @ weights + ridge)
        return Passes(self.terms, self.data, fixed)

    @cached_property
    def absorbed(self) -> Floats:
        """What the fixed effects account for in the outcome, (rows,)."""
        if self.fixed is None:
            return np.zeros(len(self.data.y))
        return self.levels.on_rows(self.fixed.of_outcome)

    def whiten(self, values: Floats) -> Floats:
        """Columns (rows, ...) as the design's are transformed, which here is not at all."""
        return values

    def blocks(self, y: Floats) -> Blocks:
        """The caller may overwrite them."""
        if self._kept is None:
            return self._formed(y)
        return ((rows, np.vstack([a[:-1], y[rows]])) for rows, a in self._kept)

    def sums(self, y: Floats, weights: Floats) -> Floats:
        return cross_products(self.blocks(y), weights)

    def signal(self, coef: Floats) -> Floats:
        """Z coef, (rows,)."""
        signal = np.concatenate([self.terms.signal(x, coef) for x in self.data.chunks()])
        return signal - self.levels.on_rows(self.fixed.of_design @ coef) if self.fixed else signal

    def _formed(self, y: Floats) -> Blocks:
        for rows, a in design_blocks(self.terms, self.data.chunks(), y[None]):
            if self.fixed:
                a[1:-1] -= self.levels.on_rows(self.fixed.of_design, rows).T
            yield rows, a


def group_products(blocks: Blocks, u: Floats, groups: Ints) -> Floats:
    """U'A within each group, (groups, q, columns), for U (rows, q)."""
    q, products = u.shape[1], np.empty(0)
    for rows, a in blocks:
        present, own = np.unique(groups[rows], return_inverse=True)
        if not products.size:
            products = np.zeros((groups.max() + 1, q, len(a)))
        products[present] += (by_group(u[rows], own).T @ a.T).reshape(-1, q, len(a))
    return products


def by_group(u: Floats, groups: Ints) -> Any:
    """U (rows, q) as a sparse matrix with q columns for each group."""
    from scipy.sparse import csr_array  # late, as it is slow to import

    q = u.shape[1]
    places, starts = (q * groups[:, None] + np.arange(q)).ravel(), q * np.arange(len(groups) + 1)
    return csr_array((u.ravel(), places, starts), (len(groups), q * (groups.max() + 1)))
