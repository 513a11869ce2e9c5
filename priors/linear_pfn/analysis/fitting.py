"""The one path from datasets to results. A single fit is a batch of one."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from linear_pfn.analysis import diagnoses
from linear_pfn.analysis.candidates import terms_for
from linear_pfn.analysis.methods import Engines
from linear_pfn.analysis.question import Question
from linear_pfn.analysis.result import Case, Result
from linear_pfn.analysis.settings import PARTS, Settings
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
from linear_pfn.model.notes import Note
from linear_pfn.model.posterior import Posterior
from linear_pfn.model.problem import Problem
from linear_pfn.model.robust import RobustGaussian
from pfnkit.errors import InputError

ROUGH_TOLERANCE = 0.03  # of a refit that only explains a result


class Analysis:
    def __init__(self, settings: Settings, network: Network | None = None) -> None:
        self.settings = settings
        self.network = network or Network(TrainedNetwork.load(settings.weights))
        self.prior = settings.prior_from(self.network.trained.prior)
        self._by_width: dict[int, Question] = {}  # for arrays, whose columns have no names

    def fit(self, X: Any, y: Any, diagnose: bool = True) -> Result:
        (outcome,) = self.fit_each([(X, y, self.settings.next_seed())], diagnose=diagnose)
        if isinstance(outcome, InputError):
            raise outcome
        return outcome

    def fit_each(
        self, datasets: Sequence[tuple[Any, Any, int]], rough: bool = False, diagnose: bool = True
    ) -> list[Result | InputError]:
        """A result for each X, y and seed, or the reason why there is none."""
        cases, tables, outcomes = dict[int, Case](), {}, dict[int, Result | InputError]()
        for i, (X, y, seed) in enumerate(datasets):
            try:
                question, tables[i] = self._read(X, y)
                cases[i] = self._pose(question, tables[i], seed, order_caution(X, y))
            except InputError as error:
                outcomes[i] = error
        for i, posterior in self._solve(cases, rough):
            if not posterior.is_finite:
                method = cases[i].engine.name
                outcomes[i] = InputError(f"method {method!r} gave no finite answer for this table")
                continue
            result = Result(**vars(cases[i]), posterior=posterior)
            outcomes[i] = _diagnosed(result, tables[i], *datasets[i][:2]) if diagnose else result
        return [outcomes[i] for i in range(len(datasets))]

    def _pose(self, question: Question, data: Prepared, seed: int, notes: list[Note]) -> Case:
        settings, terms = self.settings, terms_for(question, data)
        outcome_model = RobustGaussian if settings.has("noise") else Gaussian
        likelihood, problem = outcome_model.reduce(
            terms, self.prior, data.chunks, data.y, settings.scale_y
        )
        if self.network.keeps_rows(problem.n):
            rows = np.vstack([*data.chunks()]), (data.y - likelihood.shift) / likelihood.factor
            problem = replace(problem, rows=rows)

        engines = Engines(self.network, Exact(), Sampler(seed, settings.tolerance, settings.budget))
        engine, method_notes = engines.choose(settings.method, problem)
        if engine is not self.network and any(map(settings.has, PARTS)):
            method_notes = []  # nobody expected the network
        notes = notes + data.notes + likelihood.cautions(self.prior, data.y)
        notes += table_cautions(data, likelihood.unweighted(problem)) + method_notes
        about_the_table = settings, question, data.scaling, data.account
        return Case(*about_the_table, likelihood, problem, engines, engine, notes)

    def _solve(self, cases: dict[int, Case], rough: bool) -> Iterator[tuple[int, Posterior]]:
        """The network takes all problems of one width together."""
        waiting = defaultdict[int, dict[int, Problem]](dict)
        for i, case in cases.items():
            if case.engine is self.network:
                waiting[len(case.terms)][i] = case.problem
            else:
                yield i, case.engine.solve(case.problem)
        for problems in waiting.values():
            yield from zip(
                problems, self.network.solve_together([*problems.values()], rough), strict=True
            )

    def _read(self, X: Any, y: Any) -> tuple[Question, Prepared]:
        settings = self.settings
        takes_all = settings.predictors is settings.categorical is settings.reference is None
        if takes_all and (data := prepare_plain(X, y)):
            if (width := X.shape[1]) not in self._by_width:
                self._by_width[width] = Question.of(settings, position_names(width), named=False)
            return self._by_width[width], data
        frame, named = as_frame(X)
        question = Question.of(settings, frame.columns.tolist(), named)
        return question, prepare(frame, as_outcome(y, len(frame)), question.choices)


def refit(result: Result, X: pd.DataFrame, y: pd.Series, **changes: Any) -> Result:
    """The same question with these settings changed, on some or all of `result.fitted_rows`."""
    return Analysis(result.restated(**changes), result.engines.network).fit(X, y, diagnose=False)


def _diagnosed(result: Result, data: Prepared, X: Any, y: Any) -> Result:
    notes = diagnoses.prior_conflict(result)
    if len(odd := diagnoses.odd_rows(result, data)):
        kept = np.delete(np.arange(len(data.y)), odd)
        with suppress(InputError):  # as when those rows alone made the outcome vary
            frame, outcome = result.fitted_rows(X, y)
            without = refit(result, frame.iloc[kept], outcome.iloc[kept], tolerance=ROUGH_TOLERANCE)
            notes += diagnoses.deciding_rows(result, without, frame.index[odd].tolist())
    return replace(result, case_notes=[*result.case_notes, *notes]) if notes else result
