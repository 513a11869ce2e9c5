"""Coefficients, noise and new rows, given a posterior over models.

For a model and a node of c, with A, mu and b as in `exact.py` and a = a0 + n/2,

    s2 ~ InverseGamma(a, b)      beta | s2 ~ N(mu, s2 A^-1)

and a centred new row z is Student-t with 2a degrees of freedom, location y_bar + z'mu and squared
scale (b/a)(1 + 1/w + z'A^-1 z). One eigendecomposition per model serves all nodes.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from linear_pfn.effects import Floats, Ints, Mask
from linear_pfn.posterior.coefficients import CoefficientLaws
from linear_pfn.posterior.predictive import StudentTMixture
from linear_pfn.posterior.statistics import Statistics
from linear_pfn.prior.model import LinearModel, nodes_for

DROPPED_MASS = 5e-10  # of models, and again of their nodes


class Parameters(NamedTuple):
    """Draws from the joint posterior."""

    active: Mask  # (draws, d)
    coef: Floats  # (draws, d)
    intercept: Floats  # (draws,)
    noise_sd: Floats  # (draws,)


class _Block(NamedTuple):
    """M models of one size k, diagonalized: D^1/2 gram D^1/2 = c V diag(eigenvalues) V'."""

    members: Ints  # (M, k)
    basis: Floats  # (M, k, k)
    shrinkage: Floats  # (M, k, nodes): 1 / (eigenvalue + 1/c)
    mean: Floats  # (M, k, nodes): mu in that basis
    noise: Floats  # (M, nodes): b / a
    weights: Floats  # (M, nodes)


class Mixture:
    def __init__(
        self, model: LinearModel, stats: Statistics, models: Mask, probabilities: Floats
    ) -> None:
        self._stats, self._a, sizes = stats, model.noise_shape + stats.n / 2, models.sum(axis=1)
        ratio = model.slab_ratios(stats.candidates)
        c, log_c_weights = model.slab_quadrature(nodes_for(sizes.max()))
        self._blocks = []
        for k in np.unique(sizes):
            members = np.nonzero(models[sizes == k])[1].reshape((sizes == k).sum(), k)
            sd = np.sqrt(ratio[members])[:, :, None]
            gram = stats.gram[members[:, :, None], members[:, None, :]]
            eigenvalues, vectors = np.linalg.eigh(sd * gram * sd.mT)
            basis, shrinkage = sd * vectors, 1 / (eigenvalues.clip(0)[:, :, None] + 1 / c)
            moment = basis.mT @ stats.moment[members][:, :, None]
            b = model.noise_scale + (stats.total - (moment**2 * shrinkage).sum(axis=1)).clip(0) / 2
            log_likelihood = np.log(shrinkage / c).sum(axis=1) / 2 - self._a * np.log(b)
            weights = probabilities[sizes == k, None] * softmax(log_likelihood + log_c_weights, 1)
            block = _Block(members, basis, shrinkage, moment * shrinkage, b / self._a, weights)
            self._blocks.append(block)
        self._weights = np.concatenate([block.weights for block in self._blocks])

    def predictive(self, x: Floats, mean: Floats, components: int | None) -> StudentTMixture:
        """For new rows (m, p). With `components`, of about that many that stand for all."""
        weights = np.where(all_but_a_trace(self._weights), self._weights, 0)
        if components and np.count_nonzero(weights) > components:
            picks = evenly(weights.T.ravel(), components)  # by node, or one node might get all
            weights = np.bincount(picks, minlength=weights.size).reshape(weights.T.shape).T
        parts = []
        for block, own in self._by_block(weights > 0):
            models = own.any(axis=1)
            used = slice(None) if models.all() else models  # a slice copies nothing
            parts.append((_Block._make(field[used] for field in block), own[used]))
        own_variance = 1 + 1 / self._stats.intercept_precision

        def of_rows(rows: Ints) -> tuple[Floats, Floats, Floats]:
            z, locs, variances = self._stats.centred_design(x[rows]), [], []
            for block, kept in parts:
                rotated = z[:, block.members].swapaxes(0, 1) @ block.basis  # (M, rows, k)
                loc, leverage = rotated @ block.mean, rotated**2 @ block.shrinkage
                locs.append(loc.mT[kept])
                variances.append(block.noise[kept, None] * (own_variance + leverage.mT[kept]))
            df = np.full((len(rows), 1), 2 * self._a)
            return df, self._stats.y_bar + np.vstack(locs).T, np.sqrt(np.vstack(variances)).T

        cells = sum(block.members.size + block.weights.size for block, _ in parts)
        return StudentTMixture(mean, weights[weights > 0] / weights.sum(), of_rows, cells)

    def draw(self, rng: np.random.Generator, count: int) -> Parameters:
        """Independent draws."""
        stats, shape = self._stats, (count, len(self._stats.candidates))
        counts = rng.multinomial(count, self._weights.ravel() / self._weights.sum())
        active, coef, noise_sd = np.zeros(shape, dtype=bool), np.zeros(shape), np.empty(count)
        rows = iter(rng.permutation(count))
        for block, own in self._by_block(counts.reshape(self._weights.shape)):
            for m in np.flatnonzero(own.any(axis=1)):
                nodes = np.repeat(np.arange(own.shape[1]), own[m])
                at = np.fromiter(rows, int, len(nodes))
                sd = np.sqrt(block.noise[m, nodes] * self._a / rng.gamma(self._a, size=len(at)))
                spread = sd[:, None] * np.sqrt(block.shrinkage[m, :, nodes])
                cells = np.ix_(at, block.members[m])
                coef[cells] = rng.normal(block.mean[m, :, nodes], spread) @ block.basis[m].T
                active[cells], noise_sd[at] = True, sd
        spread = noise_sd / np.sqrt(stats.intercept_precision)
        return Parameters(
            active, coef, rng.normal(stats.y_bar - coef @ stats.z_bar, spread), noise_sd
        )

    @cached_property
    def coefficients(self) -> CoefficientLaws:
        """Given inclusion. Each effect's components are cut down to evenly spaced ones."""
        d = len(self._stats.candidates)
        size = int(np.clip(2**18 // d, 256, 2048))
        loc, scale = np.full((2, d, size), np.nan)
        marginals = [
            (b, b.basis @ b.mean, b.basis**2 @ b.shrinkage * b.noise[:, None]) for b in self._blocks
        ]
        for j in range(d):
            parts = []
            for block, means, variances in marginals:
                m, slot = np.nonzero(block.members == j)
                parts.append([block.weights[m], means[m, slot], variances[m, slot]])
            weights, means, variances = np.concatenate(parts, axis=1).reshape(3, -1)
            if weights.any():
                order = means.argsort()
                picks = order[evenly(weights[order], size)]
                loc[j], scale[j] = means[picks], np.sqrt(variances[picks])
        return CoefficientLaws(2 * self._a, loc, scale)

    def _by_block(self, values: np.ndarray) -> list[tuple[_Block, np.ndarray]]:
        ends = np.cumsum([len(block.members) for block in self._blocks])
        return list(zip(self._blocks, np.split(values, ends[:-1]), strict=True))


def evenly(weights: Floats, count: int) -> Ints:
    """Indices at equal steps of the cumulated weights: a sample with little noise and no seed."""
    cumulated = weights.cumsum()
    return cumulated.searchsorted((np.arange(count) + 0.5) / count * cumulated[-1])


def all_but_a_trace(weights: Floats) -> Mask:
    ascending = np.sort(weights, axis=None)
    return weights >= ascending[ascending.cumsum().searchsorted(DROPPED_MASS)]
