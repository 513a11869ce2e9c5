"""The prior as pfnkit sees it: a source of labelled batches."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from lightning_utilities.core.apply_func import apply_to_collection
from torch import Tensor

from linear_pfn.engines.networks.inputs import Inputs
from linear_pfn.model.prior import ModelPrior
from linear_pfn.model.ranges import check_ordered, check_within
from linear_pfn.model.terms import Terms
from linear_pfn.model.types import Floats
from linear_pfn.training.simulate.datasets import (
    Simulation,
    as_inputs,
    draw_outcomes,
    stray_outcomes,
    with_known_noise,
)
from linear_pfn.training.simulate.labels import WARM_UP, sweep_averages
from linear_pfn.training.simulate.oddities import add_oddities
from linear_pfn.training.simulate.predictors import Columns
from linear_pfn.training.simulate.question_batches import QuestionBatch, labelled
from linear_pfn.training.simulate.questions import Questions, pose_wide
from linear_pfn.training.simulate.sizes import Focus
from linear_pfn.training.simulate.traps import draw_trap, few_effects
from pfnkit.errors import require

_WIDEST_LONG_STRAY = 12  # with many rows most effects are active, which makes labels slow
_BLOCK = 25  # columns of a wide table that are drawn together


class Batch(NamedTuple):
    inputs: Inputs
    y_query: Tensor  # (B, m)
    pip: Tensor  # (B, d) labels: 0 or 1, or an average of such
    coef: Tensor  # (B, d) labels
    is_drawn: Tensor  # (B,) 0 for a stray outcome, whose query rows follow no posterior


@dataclass(frozen=True)
class LinearPrior:
    """Only `model` decides the posterior. The other fields decide where a network practises."""

    model: ModelPrior = ModelPrior()
    columns: Columns = Columns()
    oddities: float = 0.0  # the share of tables that get real tables' oddities
    strays: float = 0.0  # the share of tables whose outcomes are not from the prior, given sweeps
    rows: tuple[int, int] = (20, 2000)  # context rows
    rows_power: float = 0.0  # n is drawn with weight n^power: 0 is uniform, -1 log-uniform
    predictors: tuple[int, int] = (2, 30)
    predictors_power: float = 0.0
    focus: Focus = Focus()
    drawn_rows: int | None = None  # a longer table repeats this many, and so costs no more
    query_rows: int = 32
    # The paper's batches instead: datasets share n, and a share of those n rows are the queries.
    query_share: tuple[float, float] | None = None
    batch_size: int = 4  # datasets, which share p
    batch_effects: int | None = None  # wide batches shrink to about this many effects in all
    outcomes_per_table: int = 1  # datasets that share X, and so the cost of Z'Z
    label_sweeps: int = 0  # Gibbs sweeps that labels are averaged over; 0 gives 0/1 labels
    label_jumps: int = 0  # sweeps of all the sampler's moves among those
    batches_for: str = "effect"  # the network: "term" asks questions, and "pair" shares one n
    questions: Questions = Questions()  # that those hold

    def __post_init__(self) -> None:
        check_ordered(self, "rows", "predictors")
        check_within(self, "rows", low=2)
        check_within(self, "predictors", "query_rows", "batch_size", "outcomes_per_table", low=1)
        check_within(self, "rows_power", "predictors_power", low=-10, high=10)
        check_within(self, "oddities", "strays", high=1)
        check_within(self, "label_sweeps", "label_jumps")
        if self.batch_effects is not None:
            check_within(self, "batch_effects", low=1)
        if self.drawn_rows is not None:
            check_within(self, "drawn_rows", low=2)
        if self.query_share is not None:
            check_ordered(self, "query_share")
            check_within(self, "query_share", high=1)

    @property
    def asks_questions(self) -> bool:
        return self.batches_for == "term"

    def require_batches_for(self, network: str, reads_rows: bool = False) -> None:
        fits = self.asks_questions == (network == "term")
        require(fits, f"this network needs other batches; set prior.batches_for={network}")
        is_whole = not reads_rows or self.rows[1] <= (self.drawn_rows or math.inf)
        require(
            is_whole, "this network reads every row, so prior.rows must end by prior.drawn_rows"
        )

    def sample(self, rng: np.random.Generator) -> Batch | QuestionBatch:
        if self.asks_questions:
            return self._ask(rng, self.questions)
        p = self.focus.draw(rng, self.focus.predictors, self.predictors, self.predictors_power)
        size, datasets = self._batch_size(p), list[Simulation]()
        shared = self._split(rng) if self.query_share or self.batches_for == "pair" else None
        while len(datasets) < size:
            n, m = shared or self._split(rng)
            count = min(self.outcomes_per_table, size - len(datasets))
            drawn = min(n, self.drawn_rows or n)
            x = self._table(rng, drawn + m, p)
            may_stray = (
                self.strays and self.label_sweeps and (drawn == n or p <= _WIDEST_LONG_STRAY)
            )
            outcomes = stray_outcomes if may_stray and rng.random() < self.strays else draw_outcomes
            datasets += outcomes(rng, self.model, x, drawn, count, n)

        pip, coef = zip(*(self._labels(rng, dataset) for dataset in datasets), strict=True)
        is_drawn = [dataset.truth is not None for dataset in datasets]
        targets = [dataset.y_query for dataset in datasets], pip, coef, is_drawn
        return Batch(
            apply_to_collection(as_inputs(datasets), np.ndarray, torch.from_numpy),
            *(torch.as_tensor(np.stack(target), dtype=torch.float32) for target in targets),
        )

    def _ask(self, rng: np.random.Generator, questions: Questions) -> QuestionBatch:
        """Each table has its own size and question."""
        datasets, effects = list[Simulation](), 0
        while len(datasets) < self.batch_size and effects < (self.batch_effects or math.inf):
            count = min(self.outcomes_per_table, self.batch_size - len(datasets))
            more = self._on_one_table(rng, questions, count)
            if more[0].truth and rng.random() < questions.known_noise:
                more = [with_known_noise(dataset) for dataset in more]
            datasets += more
            effects += len(more) * len(more[0].problem.moment)
        return labelled(rng, datasets, self.label_sweeps, self.label_jumps)

    def _on_one_table(
        self, rng: np.random.Generator, questions: Questions, count: int
    ) -> list[Simulation]:
        p = self.focus.draw(rng, self.focus.predictors, self.predictors, self.predictors_power)
        n, m = self._split(rng)[0], self.query_rows
        drawn, may_stray = min(n, self.drawn_rows or n), self.label_sweeps > 0
        if may_stray and rng.random() < questions.wide:
            p = round(math.exp(rng.uniform(*np.log(questions.wide_predictors))))
            blocks = [self._table(rng, drawn + m, _BLOCK) for _ in range(0, p, _BLOCK)]
            x, terms, prior = pose_wide(rng, np.hstack(blocks)[:, :p], self.model)
            traps = [few_effects(rng, x) for _ in range(count)]
            return [stray_outcomes(rng, prior, x, drawn, 1, n, terms, t.outcome)[0] for t in traps]

        x = self._table(rng, drawn + m, p)
        if may_stray and rng.random() < questions.traps:
            trap = draw_trap(rng, x)
            x, terms, prior = questions.draw(rng, trap.x, self.model)
            return stray_outcomes(rng, prior, x, drawn, min(count, 3), n, terms, trap.outcome)
        x, terms, prior = questions.draw(rng, x, self.model)
        may_stray &= drawn == n or p <= _WIDEST_LONG_STRAY
        outcomes = stray_outcomes if may_stray and rng.random() < self.strays else draw_outcomes
        return outcomes(rng, prior, x, drawn, count, n, terms)

    def _batch_size(self, p: int) -> int:
        if self.batch_effects is None:
            return self.batch_size
        tables = max(1, round(self.batch_effects / len(Terms.every(p)) / self.outcomes_per_table))
        return min(self.batch_size, tables * self.outcomes_per_table)

    def _split(self, rng: np.random.Generator) -> tuple[int, int]:
        """The numbers of context and query rows."""
        n = self.focus.draw(rng, self.focus.rows, self.rows, self.rows_power)
        if self.query_share is None:
            return n, self.query_rows
        m = max(1, round(n * rng.uniform(*self.query_share)))
        return max(2, n - m), m

    def _table(self, rng: np.random.Generator, rows: int, p: int) -> Floats:
        x = self.columns.draw(rng, rows, p)
        return add_oddities(rng, x) if rng.random() < self.oddities else x

    def _labels(self, rng: np.random.Generator, dataset: Simulation) -> tuple[Floats, Floats]:
        truth = dataset.truth
        if truth and self.label_sweeps == 0:
            return truth.active.astype(float), truth.coef
        terms = dataset.problem.terms
        every_main = np.arange(len(terms)) < terms.mains, self.model.slab_median
        start, warm_up = ((truth.active, truth.slab_scale), 0) if truth else (every_main, WARM_UP)
        counts = self.label_sweeps, rng, self.label_jumps, warm_up
        found = sweep_averages(dataset.problem, start, *counts)
        return found.pip, found.coef
