"""What the pilot fit leaves of each row, with any random effects fitted beside it."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy.linalg import block_diag

from linear_pfn.model.levels import Levels
from linear_pfn.model.noise.clusters import Clusters, RandomEffects
from linear_pfn.model.noise.passes import Passes, by_group, group_products
from linear_pfn.model.noise.pilot import Pilot
from linear_pfn.model.prior import ModelPrior
from linear_pfn.model.problem import Blocks, from_sums
from linear_pfn.model.types import Floats

_FLAT = ModelPrior().widened()  # of which a pilot reads only the intercept's variance
_LEAST_NOISE = 1e-6  # within groups, as a share of the outcome's variance
_MOST_WORK = 1e9  # of a round with crossed groups, beyond which the sandwich alone covers slopes
_ENOUGH_GROUPS = 40
_SAMPLE = 20_000  # rows that show whether a predictor varies within groups


class Residuals:
    """For an outcome y (rows,) whose noise variance is s2 / `precision`.

    `sums` is A'WA for A = [1, Z, y], where W is the precision times the user's weights, and
    `whitened` is the same for generalized least squares. `errors` are each row's residual had it
    been left out, so that a row of high leverage cannot hide.
    """

    errors: Floats

    def __init__(self, passes: Passes, y: Floats, precision: Floats) -> None:
        self.passes, self.y, self.precision = passes, y, precision
        self.sums = self.whitened = passes.sums(y, precision * passes.data.weights)
        self._fit()
        if passes.fixed:  # which were fitted to these rows too
            self.errors *= np.sqrt(passes.data.n / (passes.data.n - passes.levels.rank + 1))

    def within(self) -> Blocks:
        """The blocks of A', less what any random effects predict of each column."""
        return self.passes.blocks(self.y)

    def _fit(self) -> None:
        data = self.passes.data
        self.pilot = self._pilot(self.sums)
        weights = self.precision * data.weights / data.copies
        self.errors = self._held_out(self.passes.blocks(self.y), weights)

    def _pilot(self, sums: Floats, grow: bool = True, caution: float = 1) -> Pilot:
        problem = from_sums(self.passes.terms, _FLAT, self.passes.data.n, sums)
        return Pilot.of(problem, grow, caution)

    def _held_out(self, blocks: Blocks, weights: Floats) -> Floats:
        return np.concatenate([self.pilot.held_out_errors(a, weights[rows]) for rows, a in blocks])


class GroupedResiduals(Residuals):
    """The `errors` are what neither the pilot nor a row's group explains.

    `loadings` (rows, q) and `predicted` (groups, q, d + 2) are U and B of `clusters.py`, and
    `by_level` (L, d + 2) is B for the dummies of any further groupings.
    """

    def __init__(self, passes: Passes, y: Floats, precision: Floats, slopes: bool) -> None:
        self.groups, *others = passes.data.groupings.values()
        self._crossed = Levels(others) if others else None
        self._owner = self._crossed.owner if self._crossed else np.empty(0, int)
        sloped = _sloped(passes) if slopes else []
        self.effects = RandomEffects.candidates(passes.terms, sloped, len(others))
        if (self.groups.max() + 1) * len(self.effects.owner) * len(self._owner) ** 2 > _MOST_WORK:
            self.effects = RandomEffects.candidates(passes.terms, [], len(others))
        super().__init__(passes, y, precision)

    def within(self) -> Blocks:
        for rows, a in self.passes.blocks(self.y):
            for u, predicted in zip(self.loadings.T, self.predicted.swapaxes(0, 1), strict=True):
                a -= u[rows] * predicted[self.groups[rows]].T
            if self._crossed:
                a -= self._crossed.on_rows(self.by_level, rows).T
            yield rows, a

    def clusters(self, unit: float) -> Clusters:
        precision = float(np.average(self.precision, weights=self.passes.data.weights))
        _, *crossed = self.passes.data.groupings
        return self.effects.summary(
            self.passes.terms, len(self.predicted), crossed, precision, unit
        )

    def _fit(self) -> None:
        """The variances come first under the main terms alone, so that no pair takes them up."""
        data, sums, weights = self.passes.data, self.sums, self.precision * self.passes.data.copies
        if data.survey is not None:  # a group then counts as its effective number of rows
            sizes = np.bincount(self.groups, data.survey) / np.bincount(self.groups, data.survey**2)
            weights = weights * data.survey * sizes[self.groups]
            sums = self.passes.sums(self.y, weights)
        # An outcome that is constant within groups would make the variance ratio infinite.
        sums = sums.copy()
        sums[-1, -1] += _LEAST_NOISE * (sums[-1, -1] - sums[0, -1] ** 2 / sums[0, 0])

        self.pilot = self._pilot(sums, grow=False)
        # A chance pair in the pilot would hide its own variance, the more so the fewer the groups.
        caution = max(_ENOUGH_GROUPS / (self.groups.max() + 1), 1) ** 2
        for _ in range(2):
            self.effects = self._refitted(sums, weights)
            self.loadings = self.passes.whiten(
                np.vstack([*map(self.effects.loadings, data.chunks())])
            )
            covariance = self._whiten(sums, weights)
            self.pilot = self._pilot(self.whitened, caution=caution)

        weights, u = weights / data.copies, self.loadings
        own = sum(np.vecdot(covariance[self.groups, j], u) * u[:, j] for j in range(u.shape[1]))
        kept = np.maximum(1 - weights * own, 1e-9)  # the share of its noise that a row keeps
        self.errors = self._held_out(self.within(), weights / kept) / np.sqrt(kept)

    def _whiten(self, sums: Floats, weights: Floats) -> Floats:
        """Gives each group's (U'WU + I)^-1."""
        blocks, size = lambda: self.passes.blocks(self.y), len(self._owner)
        inner, cross, sums = self._by_group(blocks, self.loadings, weights, sums)
        covariance = np.linalg.inv(inner + np.eye(inner.shape[1]))
        predicted = covariance @ cross
        left = sums - np.tensordot(cross, predicted, ([0, 1], [0, 1]))
        among = left[:size, :size] + np.diag(1 / self.effects.crossed[self._owner])
        self.by_level = np.linalg.solve(among, left[:size, size:]).astype(float)
        self.predicted = predicted[..., size:] - predicted[..., :size] @ self.by_level
        self.whitened = left[size:, size:] - left[size:, :size] @ self.by_level
        return covariance.astype(float)

    def _refitted(self, sums: Floats, weights: Floats) -> RandomEffects:
        data, basis = self.passes.data, block_diag(1, self.pilot.prior_root, 1)

        def blocks() -> Blocks:
            return ((rows, basis.T @ a) for rows, a in self.passes.blocks(self.y))

        u = self.passes.whiten(np.vstack([*map(self.effects.unscaled, data.chunks())]))
        n = max(float((weights / self.precision).sum()), 2)
        effects = replace(self.effects, ratios=np.maximum(self.effects.ratios, 1e-3))
        products = self._by_group(blocks, u, weights, basis.T @ sums @ basis)
        return effects.fitted(*products, n, self._owner)

    def _by_group(
        self, blocks: Callable[[], Blocks], u: Floats, weights: Floats, sums: Floats
    ) -> tuple[Floats, Floats, Floats]:
        """U'WU, U'WC and C'WC, for C = [D, A] and the `sums` of A."""
        weighted, levels = u * weights[:, None], self._crossed
        inner = group_products([(slice(None), u.T)], weighted, self.groups)
        cross = group_products(blocks(), weighted, self.groups)
        if levels:
            shared = (by_group(weighted, self.groups).T @ levels.dummies).toarray()
            cross = np.concatenate([shared.reshape(*cross.shape[:2], -1), cross], axis=2)
            across = levels.sums(blocks(), weights)
            sums = np.block([[levels.gram(weights).toarray(), across], [across.T, sums]])
        return inner, cross, sums


def residuals(passes: Passes, y: Floats, precision: Floats, slopes: bool) -> Residuals:
    if passes.data.groups is None:
        return Residuals(passes, y, precision)
    return GroupedResiduals(passes, y, precision, slopes)


def _sloped(passes: Passes) -> list[int]:
    """The main terms that vary within groups."""
    terms, data = passes.terms, passes.data
    assert data.groups is not None
    order = data.groups.argsort(kind="stable")
    pairs = np.flatnonzero(np.diff(data.groups[order]) == 0)
    pairs = pairs[:: 1 + len(pairs) // _SAMPLE]
    varies = (data.x[order[pairs]] != data.x[order[pairs + 1]]).any(axis=0)
    return [j for j in range(terms.mains) if varies[[k for (k,) in terms.items[j].effects]].any()]
