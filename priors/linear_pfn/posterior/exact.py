"""The exact posterior: a sum over every model and over quadrature nodes of the slab scale c.

For a model g with prior variances D, a = a0 + n/2 and the centred statistics,

    A = gram[g, g] + 1/D      mu = A^-1 moment[g]      b = b0 + (total - mu'moment[g]) / 2
    log p(y | g, c) = -(log|D| + log|A| + log(v0 w) + n log(2 pi)) / 2
                      + a0 log b0 - a log b + lgamma(a) - lgamma(a0)

Models form a binary tree that decides one effect per level. Including an effect is one step of
Gaussian elimination, shared by all models below it, so a model costs a few operations per node.
"""

import math
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp

from linear_pfn.effects import Candidates, Floats, Ints
from linear_pfn.posterior.joint import JointPosterior
from linear_pfn.posterior.mixture import Mixture, all_but_a_trace
from linear_pfn.posterior.statistics import Statistics
from linear_pfn.prior.model import LinearModel, nodes_for
from pfnkit.errors import require

MAX_MODELS = 2**16  # six predictors have 40,069 models, and seven have 2,350,602


def is_enumerable(candidates: Candidates) -> bool:
    if 2 ** len(candidates.pairs) > MAX_MODELS:
        return False
    mains = candidates.forced[None, : candidates.p]
    for j in np.flatnonzero(~mains[0]):
        mains = np.concatenate([mains, mains | (np.arange(candidates.p) == j)])
        if np.exp2(candidates.eligible(mains).sum(axis=1).clip(max=64)).sum() > MAX_MODELS:
            return False
    return True


def require_enumerable(candidates: Candidates) -> None:
    require(
        is_enumerable(candidates),
        f"the exact posterior takes at most 6 predictors, or {MAX_MODELS:,} models if the question "
        f"is restricted; these {candidates.p} predictors have more, so use the method 'mcmc'",
    )


class _Level(NamedTuple):
    """The step that adds one effect to M models. The grown models go to the end of the list."""

    grown: Ints  # (M,) indices of the models that it is added to
    multipliers: Floats  # (M, later effects + 1, nodes): its regression on those effects and y


class ExactPosterior(JointPosterior):
    def __init__(self, model: LinearModel, stats: Statistics, nodes: int | None = None) -> None:
        require_enumerable(effects := stats.candidates)
        self.model, self.stats = model, stats
        self._order = np.argsort(~effects.forced, kind="stable")  # forced ones start no branch
        self._c, log_c_weights = model.slab_quadrature(nodes or nodes_for(len(effects)))
        levels, log_det, residual = self._eliminate()

        a0, b0 = model.noise_shape, model.noise_scale
        a, b = a0 + stats.n / 2, b0 + np.maximum(residual, 0) / 2
        constant = a0 * math.log(b0) + math.lgamma(a) - math.lgamma(a0)
        constant -= math.log(model.intercept_variance * stats.intercept_precision) / 2
        constant -= stats.n * math.log(2 * math.pi) / 2
        log_likelihood = constant - log_det / 2 - a * np.log(b)  # (models, nodes)

        log_prior = model.active.log_probability(effects, self.models)[:, None] + log_c_weights
        self.log_evidence = float(logsumexp(log_likelihood + log_prior))
        weights = np.exp(log_likelihood + log_prior - self.log_evidence)
        weights /= weights.sum()
        self.log_likelihood, self.probabilities = log_likelihood, weights.sum(axis=1)
        self.pip = np.where(effects.forced, 1, np.minimum(self.probabilities @ self.models, 1))
        self.coef = _back_substitute(levels, weights)[np.argsort(self._order)]

    @cached_property
    def mixture(self) -> Mixture:
        kept = all_but_a_trace(self.probabilities)
        return Mixture(self.model, self.stats, self.models[kept], self.probabilities[kept])

    def _eliminate(self) -> tuple[list[_Level], Floats, Floats]:
        """Grow `self.models` (models, d). Also gives log|D A| and 2(b - b0), (models, nodes)."""
        stats, effects = self.stats, self.stats.candidates
        d, ratio = len(effects), self.model.slab_ratios(effects)
        bordered = np.block([[stats.gram, stats.moment[:, None]], [stats.moment, stats.total]])
        bordered = bordered[np.ix_([*self._order, d], [*self._order, d])]
        # What each model leaves unexplained of the undecided effects and y: (models, r, r, nodes).
        left = np.repeat(bordered[None, :, :, None], len(self._c), axis=3)
        models, log_det, levels = np.zeros((1, d), dtype=bool), np.zeros((1, len(self._c))), []
        for j in self._order:
            needs = effects.sides[:, j].tolist() if j >= stats.p else []
            grown = np.flatnonzero(models[:, needs].all(axis=1))
            without = slice(0 if effects.forced[j] else None)
            variance = self._c * ratio[j]
            pivot, row = np.maximum(left[grown, 0, 0], 0), left[grown, 0, 1:]
            multipliers = row / (pivot + 1 / variance)[:, None]
            left = left[:, 1:, 1:]
            eliminated = left[grown] - row[:, :, None] * multipliers[:, None]
            left = np.concatenate([left[without], eliminated])
            log_det = np.concatenate(
                [log_det[without], log_det[grown] + np.log1p(pivot * variance)]
            )
            models = np.concatenate([models[without], models[grown] | (np.arange(d) == j)])
            levels.append(_Level(grown, multipliers))
        self.models = models
        return levels, log_det, left[:, 0, 0]


def _back_substitute(levels: list[_Level], weights: Floats) -> Floats:
    """Fold the tree up again. Substitution is linear, so it works on weighted sums of mu."""
    sums = -weights[:, None]  # (models, decided effects + 1, nodes); y counts as -1
    for grown, multipliers in reversed(levels):
        without, included = np.split(sums, [len(sums) - len(grown)])
        sums = np.zeros((max(len(without), 1), sums.shape[1] + 1, sums.shape[2]))
        sums[: len(without), 1:] = without
        sums[grown, 0] = -(multipliers * included).sum(axis=1)
        sums[grown, 1:] += included
    return sums[0, :-1].sum(axis=1)
