"""Weighted sums over the rows of A = [1, Z, y], a block of rows at a time."""

from collections.abc import Iterable, Iterator

import numpy as np

from linear_pfn.model.observed import Observed
from linear_pfn.model.terms import Terms
from linear_pfn.model.types import Floats, Ints

_BLOCK_CELLS = 2**21


class Passes:
    """The design is kept only if it is small, and else formed anew for each pass."""

    def __init__(self, terms: Terms, data: Observed) -> None:
        self.terms, self.data = terms, data
        self._kept = [*self._form()] if len(data.y) * len(terms.effects) <= _BLOCK_CELLS else None

    def blocks(self, y: Floats) -> Iterator[tuple[slice, Floats]]:
        """Some rows, and their part of A' (d + 2, m), which the caller may overwrite."""
        for rows, z in self._kept or self._form():
            yield rows, np.vstack([np.ones(len(z)), z.T, y[rows]])

    def sums(self, y: Floats, weights: Floats) -> Floats:
        return cross_products(self.blocks(y), weights)

    def signal(self, coef: Floats) -> Floats:
        return np.concatenate([self.terms.signal(x, coef) for x in self.data.chunks()])

    def _form(self) -> Iterator[tuple[slice, Floats]]:
        size = max(1024, _BLOCK_CELLS // len(self.terms.effects))
        for start in range(0, len(self.data.y), size):
            rows = slice(start, start + size)
            yield rows, self.terms.design(self.data.x[rows])


def cross_products(blocks: Iterable[tuple[slice, Floats]], weights: Floats) -> Floats:
    """A'WA, (d + 2, d + 2)."""
    scaled = (a * np.sqrt(weights[rows]) for rows, a in blocks)
    return np.asarray(sum(a @ a.T for a in scaled))


def group_products(blocks: Iterable[tuple[slice, Floats]], u: Floats, groups: Ints) -> Floats:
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
