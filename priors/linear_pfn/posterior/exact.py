"""The exact posterior: a sum over every model and over quadrature nodes of the slab scale c.

For a model g with prior variances D, a = a0 + n/2 and the centred statistics,

    A = gram[g, g] + 1/D      mu = A^-1 moment[g]      b = b0 + (total - mu'moment[g]) / 2
    log p(y | g, c) = -(log|D| + log|A| + log(v0 w) + n log(2 pi)) / 2
                      + a0 log b0 - a log b + lgamma(a) - lgamma(a0)

and a centred new row z is Student-t with 2a degrees of freedom, location y_bar + z'mu and squared
scale (b/a)(1 + 1/w + z'A^-1 z).

Models form a binary tree that decides one effect per level. Including an effect is one step of
Gaussian elimination, shared by all models below it, so a model costs a few operations per node.
"""

import math
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp

from linear_pfn.effects import Floats, Ints, parents
from linear_pfn.posterior.predictive import StudentTMixture
from linear_pfn.posterior.statistics import Statistics
from linear_pfn.prior.model import LinearModel
from pfnkit.errors import require

MAX_PREDICTORS = 6  # 40,069 models; seven predictors have 2,350,602
_DROPPED_MASS = 1e-9  # that the predictive may leave out


def require_enumerable(p: int) -> None:
    message = f"the exact posterior takes at most {MAX_PREDICTORS} predictors, but there are {p}"
    require(p <= MAX_PREDICTORS, message)


class _Level(NamedTuple):
    """The step that adds one effect to M models. The grown models go to the end of the list."""

    grown: Ints  # (M,) indices of the models that it is added to
    multipliers: Floats  # (M, later effects + 1, nodes): its regression on those effects and y


class _Block(NamedTuple):
    """M models of one size k, diagonalized: D^1/2 gram D^1/2 = c V diag(eigenvalues) V'."""

    members: Ints  # (M, k)
    basis: Floats  # (M, k, k)
    shrinkage: Floats  # (M, k, nodes): 1 / (eigenvalue + 1/c)
    mean: Floats  # (M, k, nodes): mu in that basis
    models: Ints  # (M,)


class ExactPosterior:
    def __init__(self, model: LinearModel, stats: Statistics, nodes: int = 20) -> None:
        require_enumerable(stats.p)
        self.stats = stats
        self._ratio = model.slab_ratios(stats.p)
        self._c, log_c_weights = model.slab_quadrature(nodes)
        levels, log_det, residual = self._eliminate()

        a0, b0 = model.noise_shape, model.noise_scale
        self._a, self._b = a0 + stats.n / 2, b0 + np.maximum(residual, 0) / 2
        constant = a0 * math.log(b0) + math.lgamma(self._a) - math.lgamma(a0)
        constant -= math.log(model.intercept_variance * stats.intercept_precision) / 2
        constant -= stats.n * math.log(2 * math.pi) / 2
        self.log_likelihood = constant - log_det / 2 - self._a * np.log(self._b)  # (models, nodes)

        counts = self.models[:, : stats.p].sum(axis=1), self.models[:, stats.p :].sum(axis=1)
        log_prior = model.active.log_table(stats.p)[counts][:, None] + log_c_weights
        self.log_evidence = float(logsumexp(self.log_likelihood + log_prior))
        self.weights = np.exp(self.log_likelihood + log_prior - self.log_evidence)
        self.weights /= self.weights.sum()  # (models, nodes)
        self.pip = np.minimum(self.weights.sum(axis=1) @ self.models, 1)  # (d,)
        self.coef = self._back_substitute(levels)  # (d,)

    def predictive(self, x: Floats) -> StudentTMixture:
        """For new rows (m, p), on the scale of the fitted ones."""
        z, kept, blocks = self.stats.centred_design(x), self._kept, self._blocks
        weights = np.concatenate([self.weights[b.models][kept[b.models]] for b in blocks])
        own = 1 + 1 / self.stats.intercept_precision

        def components(rows: Ints) -> tuple[Floats, Floats, Floats]:
            locs, variances = [], []
            for block in blocks:
                rotated = z[rows][:, block.members].swapaxes(0, 1) @ block.basis  # (M, rows, k)
                loc, leverage = rotated @ block.mean, rotated**2 @ block.shrinkage
                model, node = np.nonzero(kept[block.models])
                noise = self._b[block.models[model], node, None] / self._a
                locs.append(loc[model, :, node])
                variances.append(noise * (own + leverage[model, :, node]))
            df = np.full((len(rows), 1), 2 * self._a)
            return df, self.stats.y_bar + np.vstack(locs).T, np.sqrt(np.vstack(variances)).T

        return StudentTMixture(
            self.stats.y_bar + z @ self.coef, weights / weights.sum(), components
        )

    def _eliminate(self) -> tuple[list[_Level], Floats, Floats]:
        """Grow `self.models` (models, d). Also gives log|D A| and 2(b - b0), (models, nodes)."""
        stats, d = self.stats, len(self._ratio)
        first, second = parents(stats.p)
        bordered = np.block([[stats.gram, stats.moment[:, None]], [stats.moment, stats.total]])
        # What each model leaves unexplained of the undecided effects and y: (models, r, r, nodes).
        left = np.repeat(bordered[None, :, :, None], len(self._c), axis=3)
        models, log_det, levels = np.zeros((1, d), dtype=bool), np.zeros((1, len(self._c))), []
        for j in range(d):
            needs = [first[j - stats.p], second[j - stats.p]] if j >= stats.p else []
            grown = np.flatnonzero(models[:, needs].all(axis=1))
            variance = self._c * self._ratio[j]
            pivot, row = np.maximum(left[grown, 0, 0], 0), left[grown, 0, 1:]
            multipliers = row / (pivot + 1 / variance)[:, None]
            left = left[:, 1:, 1:]
            left = np.concatenate([left, left[grown] - row[:, :, None] * multipliers[:, None]])
            log_det = np.concatenate([log_det, log_det[grown] + np.log1p(pivot * variance)])
            models = np.concatenate([models, models[grown] | (np.arange(d) == j)])
            levels.append(_Level(grown, multipliers))
        self.models = models
        return levels, log_det, left[:, 0, 0]

    def _back_substitute(self, levels: list[_Level]) -> Floats:
        """Fold the tree up again. Substitution is linear, so it works on weighted sums of mu."""
        sums = -self.weights[:, None]  # (models, decided effects + 1, nodes); y counts as -1
        for grown, multipliers in reversed(levels):
            without, included = np.split(sums, [len(sums) - len(grown)])
            sums = np.concatenate([np.zeros_like(without[:, :1]), without], axis=1)
            sums[grown, 0] = -(multipliers * included).sum(axis=1)
            sums[grown, 1:] += included
        return sums[0, :-1].sum(axis=1)

    @cached_property
    def _kept(self) -> np.ndarray:
        ascending = np.sort(self.weights, axis=None)
        return self.weights >= ascending[np.searchsorted(ascending.cumsum(), _DROPPED_MASS)]

    @cached_property
    def _blocks(self) -> list[_Block]:
        """One eigendecomposition per kept model, which serves all nodes and any new rows."""
        sizes, wanted, blocks = self.models.sum(axis=1), self._kept.any(axis=1), []
        for k in np.unique(sizes[wanted]):
            models = np.flatnonzero(wanted & (sizes == k))
            members = np.nonzero(self.models[models])[1].reshape(len(models), k)
            sd = np.sqrt(self._ratio[members])[:, :, None]
            gram = self.stats.gram[members[:, :, None], members[:, None, :]]
            eigenvalues, vectors = np.linalg.eigh(sd * gram * sd.mT)
            basis = sd * vectors
            shrinkage = 1 / (np.maximum(eigenvalues, 0)[:, :, None] + 1 / self._c)
            mean = shrinkage * (basis.mT @ self.stats.moment[members][:, :, None])
            blocks.append(_Block(members, basis, shrinkage, mean, models))
        return blocks
