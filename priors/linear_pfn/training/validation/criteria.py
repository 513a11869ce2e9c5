"""The paper's six criteria for a network on a panel, and three more for the term network."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache, partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from linear_pfn.engines.networks.inputs import Runner
from linear_pfn.engines.networks.term.engine import TermEngine
from linear_pfn.model.types import Floats
from linear_pfn.training.loss import ThreeTermLoss
from linear_pfn.training.simulate.batches import LinearPrior
from linear_pfn.training.simulate.datasets import Simulation, as_inputs
from linear_pfn.training.validation.panel import Panel, Slice
from linear_pfn.training.validation.question_panel import Solved, solved_questions
from linear_pfn.training.validation.wide_panel import Sampled, sampled_tables
from pfnkit import Criterion, Report

if TYPE_CHECKING:  # `load_network` reads this section too, and must not load Lightning
    from lightning import Callback

    from pfn_callbacks.comparison import Comparison


class _Asked(NamedTuple):
    """What only the term network is judged on."""

    questions: list[Solved]
    wide: list[Sampled]


@dataclass(frozen=True)
class PanelValidation(Panel):
    def callbacks(self, prior: LinearPrior, loss: ThreeTermLoss) -> list[Callback]:
        from pfnkit.training.criteria_callback import CriteriaCallback

        slices = cache(lambda: list(self._with_progress(prior)))
        asked = cache(lambda: self._asked(prior))
        return [CriteriaCallback(lambda net: self._compare(net, slices(), asked(), loss).report())]

    def judge(self, network: Any, prior: LinearPrior, loss: ThreeTermLoss) -> Report:
        return self._compare(network, self._with_progress(prior), self._asked(prior), loss).report()

    def _asked(self, prior: LinearPrior) -> _Asked | None:
        if not prior.asks_questions:
            return None
        wide = sampled_tables(prior, math.ceil(self.datasets / 2))  # each takes far longer
        return _Asked([*solved_questions(prior, self.datasets)], [*wide])

    def _compare(
        self, network: Any, slices: Iterable[Slice], asked: _Asked | None, loss: ThreeTermLoss
    ) -> Comparison:
        from pfn_callbacks.comparison import Comparison
        from pfn_callbacks.selection import Effects

        # As the estimator runs it.
        answer = (
            partial(_one_by_one, network.engine())
            if asked
            else partial(_together, network.runner())
        )
        ranks, effects, nlls = [], [], defaultdict(list)
        for cell, datasets, y_query, active, exact in slices:
            pip, coef, rank, log_density = answer(datasets, y_query)
            ranks.append(rank.ravel())
            if exact is not None:
                nll, p = -log_density.mean(axis=1), datasets[0].problem.terms.mains
                nlls[cell].append(np.column_stack([nll, exact.nll, exact.marginal_nll]))
                is_main = np.broadcast_to(np.arange(pip.shape[1]) < p, pip.shape)
                columns = active, is_main, pip, exact.pip, coef, exact.coef
                effects.append([column.ravel() for column in columns])
        return Comparison(
            panel=str(self),
            nll={cell: tuple(np.vstack(parts).mean(axis=0)) for cell, parts in nlls.items()},
            ranks=np.concatenate(ranks),
            effects=Effects(*map(np.concatenate, zip(*effects, strict=True))),
            losses_off=getattr(loss, "switched_off", frozenset)(),  # the user's own may lack it
            further=_on_questions(network.engine(), asked) if asked else (),
        )

    def _with_progress(self, prior: LinearPrior) -> Iterator[Slice]:
        from tqdm import tqdm

        with tqdm(
            total=len(self), desc="Panel", unit=" datasets", leave=False, disable=None
        ) as bar:
            for piece in self.slices(prior):
                yield piece
                bar.update(len(piece.y_query))


def _together(runner: Runner, datasets: list[Simulation], y_query: Floats) -> tuple[Floats, ...]:
    """PIPs and coefficients (B, d), and the query outcomes' ranks and log densities (B, m)."""
    (*_, (log_pip, coef)), law = runner.infer(as_inputs(datasets))
    predictive, y = runner.joined([law]), y_query.ravel()
    scores = (score(y).reshape(y_query.shape) for score in (predictive.cdf, predictive.logpdf))
    return np.exp(log_pip), coef, *scores


def _one_by_one(
    network: TermEngine, datasets: list[Simulation], y_query: Floats
) -> tuple[Floats, ...]:
    """The same."""
    rows = []
    for dataset, y in zip(datasets, y_query, strict=True):
        posterior = network.solve(dataset.problem)
        law = posterior.predictive(dataset.x_query)
        rows.append((posterior.pip, posterior.coef, law.cdf(y), law.logpdf(y)))
    return tuple(map(np.array, zip(*rows, strict=True)))


def _on_questions(network: TermEngine, asked: _Asked) -> list[Criterion]:
    from pfn_callbacks import questions

    errors, hits = defaultdict(list), []
    for kind, problem, exact_pip, coef in asked.questions:
        posterior = network.solve(problem)
        errors[kind].append(np.abs(posterior.pip - exact_pip).max())
        _, _, lower, upper = posterior.coefficients.summarize(0.95, np.ones(len(coef)))
        hits += [*((lower <= coef) & (coef <= upper))[coef != 0]]
    wide = [
        np.abs(network.solve(problem).pip - pip).max()
        for problem, pip in asked.wide
        if pip is not None
    ]
    return [
        questions.questions(errors),
        questions.intervals(hits),
        questions.wide_tables(wide, left_out=len(asked.wide) - len(wide)),
    ]
