"""Weighted sums over the rows of A = [1, Z, y], a block of rows at a time."""

import numpy as np

from linear_pfn.model.observed import Observed
from linear_pfn.model.problem import Blocks, cross_products, design_blocks
from linear_pfn.model.terms import Terms
from linear_pfn.model.types import Floats, Ints

_KEPT_CELLS = 2**21


class Passes:
    """The design is kept only if it is small, and else formed anew for each pass."""

    def __init__(self, terms: Terms, data: Observed) -> None:
        self.terms, self.data = terms, data
        is_small = len(data.y) * len(terms.effects) <= _KEPT_CELLS
        self._kept = [*design_blocks(terms, data.chunks(), data.y[None])] if is_small else None

    def blocks(self, y: Floats) -> Blocks:
        """The caller may overwrite them."""
        if self._kept is None:
            return design_blocks(self.terms, self.data.chunks(), y[None])
        return ((rows, np.vstack([a[:-1], y[rows]])) for rows, a in self._kept)

    def sums(self, y: Floats, weights: Floats) -> Floats:
        return cross_products(self.blocks(y), weights)

    def signal(self, coef: Floats) -> Floats:
        return np.concatenate([self.terms.signal(x, coef) for x in self.data.chunks()])


def group_products(blocks: Blocks, u: Floats, groups: Ints) -> Floats:
    """U'A within each group, (groups, q, columns), for U (rows, q)."""
    from scipy.sparse import csr_array  # late, as it is slow to import

    q, products = u.shape[1], np.empty(0)
    for rows, a in blocks:
        present, own = np.unique(groups[rows], return_inverse=True)
        places, starts = (q * own[:, None] + np.arange(q)).ravel(), q * np.arange(len(own) + 1)
        by_group = csr_array((u[rows].ravel(), places, starts), (len(own), q * len(present)))
        if not products.size:
            products = np.zeros((groups.max() + 1, q, len(a)))
        products[present] += (by_group.T @ a.T).reshape(-1, q, len(a))
    return products
