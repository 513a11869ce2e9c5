"""Coefficients, noise and new rows, given a posterior over models.

For a model and a node of c, with A and mu as in `evidence.py`, beta | s2 ~ N(mu, s2 A^-1). If s2
has the scale v and df degrees of freedom, a centred new row z is Student-t with that df, location
y_bar + z'mu and squared scale v (1 + 1/w + z'A^-1 z). One eigendecomposition per model serves all
nodes.
"""

import copy
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from linear_pfn.model.controls import Controls
from linear_pfn.model.evidence import Noise, log_bayes_factor
from linear_pfn.model.posteriors.coefficients import CoefficientLaws, Components, evenly
from linear_pfn.model.posteriors.predictive import StudentTMixture
from linear_pfn.model.problem import Problem
from linear_pfn.model.types import Floats, Ints, Mask

DROPPED_MASS = 5e-10  # of models, and again of their nodes


class Parameters(NamedTuple):
    """Draws from the joint posterior."""

    active: Mask  # (draws, d)
    coef: Floats  # (draws, d)
    intercept: Floats  # (draws,)
    noise_sd: Floats  # (draws,)
    own: Floats  # (draws, m) the family's own parameters


class _Block(NamedTuple):
    """M models with k effects, diagonalized: D^1/2 gram D^1/2 = c V diag(eigenvalues) V'."""

    members: Ints  # (M, k)
    basis: Floats  # (M, k, k)
    shrinkage: Floats  # (M, k, nodes): 1 / (eigenvalue + 1/c)
    mean: Floats  # (M, k, nodes): mu in that basis
    noise: Floats  # (M, nodes): v
    mass: Floats  # (M, nodes)


class Mixture:
    def __init__(self, problem: Problem, models: Mask, probabilities: Floats) -> None:
        prior, noise, effects = problem.prior, Noise.of(problem), models[:, problem.terms.owner]
        ratio, sizes = prior.slab_ratios(problem.terms), effects.sum(axis=1)
        c, log_c_weights = prior.slab_quadrature(prior.nodes_for(sizes.max()))
        self._problem, self._df, self._blocks = problem, noise.df, []
        whole_gram, whole_moment = problem.independent()
        root = problem.terms.times_root(np.eye(len(ratio))) if problem.terms.roots else None
        for k in np.unique(sizes):
            members = np.nonzero(effects[sizes == k])[1].reshape((sizes == k).sum(), k)
            sd = np.sqrt(ratio[members])[:, :, None]
            square = members[:, :, None], members[:, None, :]
            eigenvalues, vectors = np.linalg.eigh(sd * whole_gram[square] * sd.mT)
            basis, shrinkage = sd * vectors, 1 / (eigenvalues.clip(0)[:, :, None] + 1 / c)
            moment = basis.mT @ whole_moment[members][:, :, None]
            basis = basis if root is None else root[square] @ basis
            unexplained = problem.total - (moment**2 * shrinkage).sum(axis=1)
            log_det = np.log(c / shrinkage).sum(axis=1)
            log_factor = log_bayes_factor(noise, log_det, problem.total, unexplained)
            mass = probabilities[sizes == k, None] * softmax(log_factor + log_c_weights, 1)
            mean, variance = moment * shrinkage, noise.variance(unexplained)
            self._blocks.append(_Block(members, basis, shrinkage, mean, variance, mass))
        self._mass = np.concatenate([block.mass for block in self._blocks])

    def with_controls(self, controls: Controls) -> "Mixture":
        """From that of `controls.free`. Each control adds a direction that no c shrinks."""
        blocks, lift = [], controls.lift()
        roots = np.zeros((len(lift), len(controls.root)))
        roots[controls.held] = controls.root
        for block in self._blocks:
            own, (models, nodes) = block.members, block.mass.shape
            ones = np.ones((models, len(controls.root), nodes))
            lifted = lift[own[:, :, None], own[:, None, :]] @ block.basis
            blocks.append(
                block._replace(
                    basis=np.concatenate([lifted, roots[own]], axis=2),
                    shrinkage=np.concatenate([block.shrinkage, ones], axis=1),
                    mean=np.concatenate([block.mean, controls.center[:, None] * ones], axis=1),
                )
            )
        whole = copy.copy(self)
        vars(whole).update(_problem=controls.problem, _blocks=blocks)
        return whole

    def mean(self) -> Floats:
        """Of the coefficients, (d,)."""
        mean = np.zeros(len(self._problem.moment))
        for block in self._blocks:
            np.add.at(mean, block.members, np.vecdot(block.basis @ block.mean, block.mass[:, None]))
        return mean / self._mass.sum()

    def predictive(
        self, x: Floats, mean: Floats, components: int | None, spread: Floats
    ) -> StudentTMixture:
        """For new rows (m, p). With `components`, of about that many that stand for all."""
        mass = np.where(all_but_a_trace(self._mass), self._mass, 0)
        if components and np.count_nonzero(mass) > components:
            picks = evenly(mass.T.ravel(), components)  # by node, or one node might get all
            mass = np.bincount(picks, minlength=mass.size).reshape(mass.T.shape).T
        parts = []
        for block, own in self._by_block(mass > 0):
            models = own.any(axis=1)
            used = slice(None) if models.all() else models  # a slice copies nothing
            parts.append((_Block._make(field[used] for field in block), own[used]))
        return _NewRows(self._problem, parts, x, spread, mean, mass[mass > 0] / mass.sum())

    def noise_sd(self) -> float:
        return float(
            np.sqrt(sum((b.mass * b.noise).sum() for b in self._blocks) / self._mass.sum())
        )

    def draw(self, rng: np.random.Generator, count: int) -> Parameters:
        """Independent draws."""
        problem, shape = self._problem, (count, len(self._problem.moment))
        counts = rng.multinomial(count, self._mass.ravel() / self._mass.sum())
        active, coef, noise_sd = np.zeros(shape, dtype=bool), np.zeros(shape), np.empty(count)
        rows = iter(rng.permutation(count))
        for block, own in self._by_block(counts.reshape(self._mass.shape)):
            for m in np.flatnonzero(own.any(axis=1)):
                nodes = np.repeat(np.arange(own.shape[1]), own[m])
                at = np.fromiter(rows, int, len(nodes))
                sd = np.sqrt(block.noise[m, nodes] * self._df / rng.chisquare(self._df, len(at)))
                spread = sd[:, None] * np.sqrt(block.shrinkage[m, :, nodes])
                cells = np.ix_(at, block.members[m])
                coef[cells] = rng.normal(block.mean[m, :, nodes], spread) @ block.basis[m].T
                active[cells], noise_sd[at] = True, sd
        spread = noise_sd / np.sqrt(problem.intercept_precision)
        intercept = rng.normal(problem.y_bar - coef @ problem.z_bar, spread)
        return Parameters(active, coef, intercept, noise_sd, np.empty((count, 0)))

    @cached_property
    def coefficients(self) -> CoefficientLaws:
        blocks = []
        for b in self._blocks:
            scale = np.sqrt(b.basis**2 @ b.shrinkage * b.noise[:, None])
            blocks.append(Components(b.members, b.mass, b.basis @ b.mean, scale))
        return CoefficientLaws.thinned(self._df, len(self._problem.moment), blocks)

    def _by_block(self, values: np.ndarray) -> list[tuple[_Block, np.ndarray]]:
        ends = np.cumsum([len(block.members) for block in self._blocks])
        return list(zip(self._blocks, np.split(values, ends[:-1]), strict=True))


class _NewRows(StudentTMixture):
    """Forms the components of a few rows at a time, from blocks and the nodes kept of each."""

    def __init__(
        self,
        problem: Problem,
        parts: list[tuple[_Block, Mask]],
        x: Floats,
        spread: Floats,
        mean: Floats,
        shares: Floats,
    ) -> None:
        super().__init__(mean, shares, sum(b.members.size + b.mass.size for b, _ in parts))
        self._problem, self._parts, self._x, self._spread = problem, parts, x, spread

    def _components(self, rows: Ints) -> tuple[Floats, Floats, Floats]:
        problem, locs, variances = self._problem, [], []
        z = problem.centred_design(self._x[rows])
        own_variance = self._spread[rows] + 1 / problem.intercept_precision
        for block, kept in self._parts:
            rotated = z[:, block.members].swapaxes(0, 1) @ block.basis  # (M, rows, k)
            loc, leverage = rotated @ block.mean, rotated**2 @ block.shrinkage
            locs.append(loc.mT[kept])
            variances.append(block.noise[kept, None] * (own_variance + leverage.mT[kept]))
        df = np.full((len(rows), 1), Noise.of(problem).df)
        return df, problem.y_bar + np.vstack(locs).T, np.sqrt(np.vstack(variances)).T


def all_but_a_trace(mass: Floats) -> Mask:
    ascending = np.sort(mass, axis=None)
    return mass >= ascending[ascending.cumsum().searchsorted(DROPPED_MASS)]
