"""The exact posterior: a sum over every model and over quadrature nodes of the slab scale c.

Models form a binary tree that decides one term per level. Including an effect is one step of
Gaussian elimination, shared by all models below it, so a model costs a few operations per node.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp

from linear_pfn.engines.engine import Engine
from linear_pfn.model.evidence import Noise, log_bayes_factor, log_null_evidence
from linear_pfn.model.posteriors.mixture import Mixture, all_but_a_trace
from linear_pfn.model.posteriors.posterior import MixturePosterior
from linear_pfn.model.problem import Problem
from linear_pfn.model.terms import Terms
from linear_pfn.model.types import Floats, Ints

MAX_MODELS = 2**16  # six predictors have 40,069 models, and seven have 2,350,602
# In one step of the elimination. Only terms of several effects need these limits.
_MAX_CELLS, _QUICK_CELLS = 2**25, 2**21


class Exact(Engine):
    name, title = "exact", "the exact posterior"

    def objection(self, problem: Problem) -> str | None:
        terms = problem.terms
        if is_enumerable(terms, problem.prior.nodes_for(len(terms.effects))):
            return None
        if len(terms) < len(terms.effects):
            return (
                "with these factors and curves, which --no-robust turns off, the exact posterior "
                "has too many models to hold"
            )
        return (
            f"the exact posterior takes at most 6 predictors, or {MAX_MODELS:,} models if the "
            f"question is restricted, and these {terms.mains} predictors have more"
        )

    def is_quick(self, problem: Problem) -> bool:
        """Whether it can answer, and about as fast as the sampler."""
        terms = problem.terms
        return is_enumerable(terms, problem.prior.nodes_for(len(terms.effects)), _QUICK_CELLS)

    def solve(self, problem: Problem) -> "ExactPosterior":
        return ExactPosterior(problem)


def is_enumerable(terms: Terms, nodes: int = 20, cells: int = _MAX_CELLS) -> bool:
    mains, is_open = terms.forced[None, : terms.mains], ~terms.forced[terms.mains :]
    if 2 ** int(max(is_open.sum(), (~mains).sum())) > MAX_MODELS:
        return False
    counts = [1] * mains.sum()
    for j in np.flatnonzero(~mains[0]):
        mains = np.concatenate([mains, mains | (np.arange(terms.mains) == j)])
        counts.append(len(mains))
        if np.exp2((terms.eligible(mains) & is_open).sum(axis=1)).sum() > MAX_MODELS:
            return False
    order = _term_order(terms)
    choices = (terms.eligible(mains) & is_open)[:, order[terms.mains :] - terms.mains].cumsum(
        axis=1
    )
    models = np.append(counts, np.exp2(choices).sum(axis=0))  # after each term
    undecided = np.diff(terms.starts)[order][::-1].cumsum()[::-1]
    return len(terms) == len(terms.effects) or (models * undecided**2).max() * nodes <= cells


def _term_order(terms: Terms) -> Ints:
    """Forced terms never branch, and wide ones cost least while there are few models."""
    is_child = np.arange(len(terms)) >= terms.mains
    return np.lexsort([-np.diff(terms.starts), ~terms.forced, is_child])


class _Step(NamedTuple):
    """Adding one effect to M models. The list keeps its first `kept`, and the grown ones follow."""

    kept: int
    grown: Ints  # (M,) indices of the models that it is added to
    multipliers: Floats  # (M, later effects + 1, nodes): its regression on those effects and y


class ExactPosterior(MixturePosterior):
    is_exact = True

    def __init__(self, problem: Problem, nodes: int | None = None) -> None:
        self.problem, terms, prior = problem, problem.terms, problem.prior
        order = np.argsort(np.argsort(_term_order(terms))[terms.owner], kind="stable")
        c, log_c_weights = prior.slab_quadrature(nodes or prior.nodes_for(len(order)))
        steps, log_det, unexplained = self._eliminate(order, c)

        log_mass = log_bayes_factor(Noise.of(problem), log_det, problem.total, unexplained)
        log_mass += prior.active.log_probability(terms, self.models)[:, None] + log_c_weights
        log_total = float(logsumexp(log_mass))
        mass = np.exp(log_mass - log_total)  # (models, nodes)
        mass /= mass.sum()
        self.log_evidence = log_null_evidence(problem) + log_total
        self.probabilities = mass.sum(axis=1)
        self.pip = np.where(terms.forced, 1, np.minimum(self.probabilities @ self.models, 1))
        self.coef = terms.times_root(_back_substitute(steps, mass)[np.argsort(order)])

    @cached_property
    def mixture(self) -> Mixture:
        kept = all_but_a_trace(self.probabilities)
        return Mixture(self.problem, self.models[kept], self.probabilities[kept])

    def _eliminate(self, order: Ints, c: Floats) -> tuple[list[_Step], Floats, Floats]:
        """Grow `self.models`. Also gives log|D A| and r of `evidence.py`, (models, nodes) each."""
        problem, terms = self.problem, self.problem.terms
        ratio, with_y = problem.prior.slab_ratios(terms), [*order, len(order)]
        gram, moment = problem.independent()
        bordered = np.block([[gram, moment[:, None]], [moment, problem.total]])
        # What each model leaves unexplained of the undecided effects and y: (models, r, r, nodes).
        left = np.repeat(bordered[np.ix_(with_y, with_y)][None, :, :, None], len(c), axis=3)
        models, log_det, steps = np.zeros((1, len(terms)), dtype=bool), np.zeros((1, len(c))), []
        for effect in order:
            j = terms.owner[effect]
            if effect == terms.starts[j]:
                needed = list(terms.items[j].parents if terms.is_counted[j] else ())
                grown = np.flatnonzero(models[:, needed].all(axis=1))
                kept = 0 if terms.forced[j] else len(models)
            else:  # the term's other effects follow its first
                grown = np.arange(kept, len(models))
            variance = c * ratio[effect]
            pivot, row = np.maximum(left[grown, 0, 0], 0), left[grown, 0, 1:]
            multipliers = row / (pivot + 1 / variance)[:, None]
            left = left[:, 1:, 1:]
            left = np.concatenate(
                [left[:kept], left[grown] - row[:, :, None] * multipliers[:, None]]
            )
            log_det = np.concatenate([log_det[:kept], log_det[grown] + np.log1p(pivot * variance)])
            models = np.concatenate([models[:kept], models[grown] | (np.arange(len(terms)) == j)])
            steps.append(_Step(kept, grown, multipliers))
        self.models = models
        return steps, log_det, left[:, 0, 0]


def _back_substitute(steps: list[_Step], mass: Floats) -> Floats:
    """Fold the tree up again. Substitution is linear, so it works on weighted sums of mu."""
    sums = -mass[:, None]  # (models, decided effects + 1, nodes); y counts as -1
    for kept, grown, multipliers in reversed(steps):
        without, included = np.split(sums, [kept])
        sums = np.zeros((max(kept, grown[-1] + 1), sums.shape[1] + 1, sums.shape[2]))
        sums[:kept, 1:] = without
        sums[grown, 0] = -(multipliers * included).sum(axis=1)
        sums[grown, 1:] += included
    return sums[0, :-1].sum(axis=1)
