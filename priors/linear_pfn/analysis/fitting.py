"""The one path from datasets to results. A single fit is a batch of one."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from linear_pfn.analysis.methods import Engines
from linear_pfn.analysis.question import Question
from linear_pfn.analysis.result import Case, Result
from linear_pfn.analysis.settings import Settings, changed_prior
from linear_pfn.data.tables.arrays import as_frame, as_outcome, order_caution
from linear_pfn.data.tables.cautions import table_cautions
from linear_pfn.data.tables.plain import prepare_plain
from linear_pfn.data.tables.prepare import Prepared, prepare
from linear_pfn.engines.exact import Exact
from linear_pfn.engines.network.engine import Network
from linear_pfn.engines.network.trained import TrainedNetwork
from linear_pfn.engines.sampler.engine import Sampler
from linear_pfn.model.likelihood import Gaussian
from linear_pfn.model.names import position_names
from linear_pfn.model.posterior import Posterior
from pfnkit.errors import InputError


class Analysis:
    def __init__(self, settings: Settings) -> None:
        self.settings, self.network = settings, Network(TrainedNetwork.load(settings.weights))
        self.prior = changed_prior(self.network.trained.prior, settings.prior)

    def fit(self, X: Any, y: Any) -> Result:
        (outcome,) = self.fit_each([(X, y, self.settings.next_seed())])
        if isinstance(outcome, InputError):
            raise outcome
        return outcome

    def fit_each(
        self, datasets: Sequence[tuple[Any, Any, int]], rough: bool = False
    ) -> list[Result | InputError]:
        """A result for each X, y and seed, or the reason why there is none."""
        outcomes, waiting = (
            dict[int, Result | InputError](),
            defaultdict[int, dict[int, Case]](dict),
        )
        for i, dataset in enumerate(datasets):
            try:
                case = self._pose(*dataset)
            except InputError as error:
                outcomes[i] = error
                continue
            if case.engine is self.network:
                waiting[len(case.terms)][i] = case
            else:
                outcomes[i] = _conclude(case, case.engine.solve(case.problem))
        for cases in waiting.values():
            posteriors = self.network.solve_together([c.problem for c in cases.values()], rough)
            outcomes.update(zip(cases, map(_conclude, cases.values(), posteriors), strict=True))
        return [outcomes[i] for i in range(len(datasets))]

    def _pose(self, X: Any, y: Any, seed: int) -> Case:
        settings, (question, data) = self.settings, self._read(X, y)
        likelihood = Gaussian.of(data.y, settings.scale_y)
        problem = likelihood.problem(
            question.terms(data.scaling), self.prior, data.chunks(), data.y
        )
        if self.network.keeps_rows(problem.n):
            rows = np.vstack([*data.chunks()]), (data.y - likelihood.shift) / likelihood.factor
            problem = replace(problem, rows=rows)

        engines = Engines(self.network, Exact(), Sampler(seed, settings.tolerance, settings.budget))
        engine, method_notes = engines.choose(settings.method, problem)
        notes = order_caution(X, y) + data.notes + likelihood.cautions(self.prior, data.y)
        notes += table_cautions(data, problem) + method_notes
        return Case(
            question, data.scaling, data.account, likelihood, problem, engines, engine, notes
        )

    def _read(self, X: Any, y: Any) -> tuple[Question, Prepared]:
        settings = self.settings
        takes_all = settings.predictors is settings.categorical is settings.reference is None
        if takes_all and (data := prepare_plain(X, y)):
            return Question.of(settings, position_names(X.shape[1]), named=False), data
        frame, named = as_frame(X)
        question = Question.of(settings, frame.columns.tolist(), named)
        return question, prepare(frame, as_outcome(y, len(frame)), question.choices)


def _conclude(case: Case, posterior: Posterior) -> Result | InputError:
    if posterior.is_finite:
        return Result(**vars(case), posterior=posterior)
    return InputError(f"method {case.engine.name!r} gave no finite answer for this table")
