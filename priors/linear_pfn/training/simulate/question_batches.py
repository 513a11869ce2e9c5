"""Labelled batches for the term network, whose datasets may each have other terms and priors.

N live terms with E effects, from B datasets with m query rows each.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from linear_pfn.engines.model_space import ModelSpace
from linear_pfn.engines.networks.term.covariance import Covariance
from linear_pfn.engines.networks.term.subproblem import Subproblem
from linear_pfn.training.simulate.datasets import Simulation
from linear_pfn.training.simulate.labels import sweep_averages

if TYPE_CHECKING:
    from torch import Tensor

_USUAL_COST = 2e5  # of a sweep, in multiplications; a dearer one is done less often
_WARM_UP = 20  # full sweeps


class Cases:
    """What the network reads. No tuple, so that it stays in NumPy on the CPU."""

    def __init__(self, cases: Sequence[tuple[ModelSpace, Subproblem]]) -> None:
        self.cases = cases


class QuestionBatch(NamedTuple):
    """Coefficients are scaled like a subproblem's sums. The framework makes the tensors."""

    residuals: Tensor  # (B, m) of the query rows, by the model average's coefficients
    leverage: Tensor  # (B, m)
    is_drawn: Tensor  # (B,) 0 for a stray outcome, whose query rows follow no posterior
    df: Tensor  # (B,) of the noise
    log_c: Tensor  # (B,)
    log_noise: Tensor  # (B,)
    pips: Tensor  # (N, 2) from two chains, whose disagreement tells their own error
    share: Tensor  # (E,) how often the effect was in, which is the weight of the next two
    mean: Tensor  # (E,) given inclusion
    variance: Tensor  # (E,)
    given: Cases


def labelled(
    rng: np.random.Generator, datasets: Sequence[Simulation], sweeps: int, jumps: int
) -> QuestionBatch:
    cases, rows = [], []
    for dataset in datasets:
        space, own = ModelSpace.of(dataset.problem), Subproblem.of(dataset.problem, compiled=True)
        labels = _averaged(rng, dataset, own, sweeps, jumps) if sweeps else _as_drawn(dataset)
        cases.append((space, own))
        rows.append(_rows(dataset, space, own, labels))
    return QuestionBatch._make([*map(np.concatenate, zip(*rows, strict=True)), Cases(cases)])


def _rows(dataset: Simulation, space: ModelSpace, own: Subproblem, labels: tuple) -> tuple:
    """One dataset's part of each array."""
    (problem, x, y, truth), found, live = dataset, own.average, own.effects
    pips, share, coef, square, log_c, noise = labels
    averaged = problem.terms.times_root(found.pip[problem.terms.owner] * found.mean * space.scale)
    residuals = y - problem.intercept(averaged) - problem.terms.signal(x, averaged)
    of_queries = residuals, Covariance(problem, own).leverage(x), float(bool(truth))
    about_all = *of_queries, own.sums.noise.df, log_c, np.log(noise)
    mean, square = coef / (share + 1e-30) / space.scale, square / (share + 1e-30) / space.scale**2
    by_effect = share[live], mean[live], np.maximum(square - mean**2, 0)[live]
    return *([value] for value in about_all), pips.T[own.live], *by_effect


def _averaged(
    rng: np.random.Generator, dataset: Simulation, own: Subproblem, sweeps: int, jumps: int
) -> tuple:
    terms, truth, found = dataset.problem.terms, dataset.truth, own.average
    if truth:
        starts = [(truth.active[terms.starts[:-1]], truth.slab_scale)] * 2
    else:  # one chain is kept from the shortlist, so that its faults are not taught
        mains = (np.arange(len(terms)) < terms.mains) & (own.chance > 0.02) | terms.forced
        starts = [(mains, found.c), (found.best, found.c)]
    # The effort goes by the data alone. If it went by the truth, the labels would be biased.
    size = (found.pip + own.chance)[terms.owner].sum() / 2
    cost = (len(own.effects) + terms.mains) * (size * (size + 40) + 600)
    effort = min((_USUAL_COST / cost) ** 0.5, 1) / 2
    counts = max(round(effort * sweeps), 1), rng, round(effort * jumps), 0 if truth else _WARM_UP
    first, second = (sweep_averages(dataset.problem, start, *counts) for start in starts)
    *by_effect, (log_c, precision) = (
        (a + b) / 2 for a, b in zip(first[1:], second[1:], strict=True)
    )
    return np.array([first.pip, second.pip]), *by_effect, log_c, 1 / precision


def _as_drawn(dataset: Simulation) -> tuple:
    terms, truth = dataset.problem.terms, dataset.truth
    assert truth
    coef = np.linalg.solve(terms.times_root(np.eye(len(truth.coef))), truth.coef)
    share, scales = truth.active.astype(float), (np.log(truth.slab_scale), truth.noise_variance)
    return np.array([share[terms.starts[:-1]]] * 2), share, coef, coef**2, *scales
