"""Groupings of the rows as sparse dummy columns, and the fixed effects that those can absorb."""

from collections.abc import Iterable
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from linear_pfn.model.problem import Blocks
from linear_pfn.model.types import Floats, Ints


class Levels:
    """The L levels of one or more groupings, each of which numbers the rows' groups from 0."""

    def __init__(self, groupings: Iterable[Ints]) -> None:
        from scipy.sparse import csr_array  # late, as it is slow to import

        codes = np.column_stack([*groupings])
        self.sizes = codes.max(axis=0) + 1
        self.owner = np.repeat(np.arange(len(self.sizes)), self.sizes)  # (L,) each one's grouping
        self._places = codes + self.sizes.cumsum() - self.sizes
        cells = (
            np.ones(codes.size),
            self._places.ravel(),
            codes.shape[1] * np.arange(len(codes) + 1),
        )
        self.dummies = csr_array(cells, (len(codes), len(self.owner)))  # D

    def gram(self, weights: Floats) -> Any:
        """D'WD, sparse."""
        return self.dummies.T @ (self.dummies * weights[:, None])

    def sums(self, blocks: Blocks, weights: Floats) -> Floats:
        """D'WA, (L, columns)."""
        return np.asarray(sum(self.dummies[rows].T @ (a * weights[rows]).T for rows, a in blocks))

    def on_rows(self, values: Floats, rows: slice = slice(None)) -> Floats:
        """D values, for values (L, ...)."""
        return values[self._places[rows]].sum(axis=1)

    def regression(self, blocks: Blocks, weights: Floats, ridge: float = 0.0) -> Floats:
        """Of each column on the dummies, (L, columns). One grouping takes a single step."""
        from scipy.sparse import diags_array
        from scipy.sparse.linalg import cg

        gram = self.gram(weights)
        gram = (gram + diags_array(ridge + 1e-13 * gram.diagonal() + 1e-300)).tocsr()
        inverse = diags_array(1 / gram.diagonal())
        solved = [cg(gram, own, rtol=1e-9, M=inverse)[0] for own in self.sums(blocks, weights).T]
        return np.column_stack(solved)

    @cached_property
    def rank(self) -> int:
        """Exact for two groupings. A further one is set against only the one that repeats most."""
        from scipy.sparse.csgraph import connected_components

        gram, repeated = self.gram(np.ones(len(self._places))).tocsr(), 0
        for later in range(1, len(self.sizes)):
            pairs = (np.isin(self.owner, (earlier, later)) for earlier in range(later))
            repeated += max(connected_components(gram[own][:, own])[0] for own in pairs)
        return len(self.owner) - repeated


class FixedEffects(NamedTuple):
    """What each level accounts for, on the problem's scale. The rest is within the levels."""

    of_design: Floats  # (L, d)
    of_outcome: Floats  # (L,)
    weights: Floats  # (L,) of its rows together

    def given(self, coef: Floats) -> Floats:
        """Each level's effect, (L,)."""
        return self.of_outcome - self.of_design @ coef
