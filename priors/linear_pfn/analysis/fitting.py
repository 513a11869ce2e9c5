"""The one path from a user's data to a result."""

import math
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from linear_pfn.analysis import diagnoses
from linear_pfn.analysis.candidates import terms_for
from linear_pfn.analysis.methods import Engines
from linear_pfn.analysis.question import Question
from linear_pfn.analysis.reducing import reductions
from linear_pfn.analysis.result import Result, solve
from linear_pfn.analysis.settings import PARTS, Settings
from linear_pfn.analysis.user_data import Trace, UserData
from linear_pfn.data.tables.arrays import as_frame, as_outcome, order_caution
from linear_pfn.data.tables.cautions import table_cautions
from linear_pfn.data.tables.design import Design, namesakes
from linear_pfn.data.tables.hints import column_hints
from linear_pfn.data.tables.plain import prepare_plain
from linear_pfn.data.tables.prepare import Prepared, prepare
from linear_pfn.engines.exact import Exact
from linear_pfn.engines.networks.engine import Network
from linear_pfn.engines.networks.loading import load
from linear_pfn.engines.sampler.engine import Sampler
from linear_pfn.model.controls import require_testable
from linear_pfn.model.likelihoods.likelihood import Reduction
from linear_pfn.model.observed import Observed
from pfnkit.errors import InputError, require

ROUGH = {"tolerance": 0.03, "imputations": 3}  # for a refit that only explains a result


class Analysis:
    def __init__(self, settings: Settings, network: Network | None = None) -> None:
        self.settings = settings
        self.network = network or load(settings.weights)
        self.prior = settings.prior_from(self.network.trained.prior)

    def fit(self, dataset: UserData, seed: int | None = None, diagnose: bool = True) -> Result:
        settings, (question, table) = self.settings, self._read(dataset)
        seed = settings.next_seed() if seed is None else seed
        family = settings.outcome_family.fitted(table.observed, table.scaling.outcome.levels)
        terms, notes = terms_for(question, table)
        kept = []
        for data, reduction in reductions(family, terms, self.prior, table, seed):
            kept.append(self._with_rows(reduction, data))
        likelihood, problem = kept[-1]
        require_testable(problem)

        sampler = Sampler(seed, settings.tolerance, settings.budget)
        engines = Engines(self.network, Exact(), sampler, likelihood.needs_models)
        engine, method_notes = engines.choose(settings.method, problem)
        if engine is not self.network and (problem.weight or any(map(settings.has, PARTS))):
            method_notes = []  # nobody expected the network
        notes = table.notes + notes + family.cautions(data, self.prior)
        notes += table_cautions(data, table.scaling, likelihood.plain) + method_notes

        posterior = solve(kept, engine, settings.tolerance)
        if settings.method == "auto" and (instead := engines.instead(problem, posterior)):
            engine, note = instead
            posterior, notes = solve(kept, engine, settings.tolerance), [*notes, note]
        require(posterior.is_finite, f"method {engine.name!r} gave no finite answer for this table")
        about_the_table = question, table.scaling, table.account, Trace.of(table, kept[0])
        result = Result(settings, family, *about_the_table, kept, engines, engine, posterior, notes)
        return _diagnosed(result, data, dataset) if diagnose else result

    def _with_rows(self, reduction: Reduction, data: Observed) -> Reduction:
        """For a network that reads them."""
        likelihood, problem = reduction
        if not self.network.keeps_rows(problem.n):
            return reduction
        every = data.sample(most=2 * math.ceil(problem.n))
        rows = data.x[every], likelihood.scaled(data.y[every])
        return Reduction(likelihood, replace(problem, rows=rows))

    def _read(self, dataset: UserData) -> tuple[Question, Prepared]:
        settings, (X, y, weights, groups) = self.settings, dataset
        choices = settings.predictors, settings.categorical, settings.reference, settings.absorb
        is_plain = all(choice is None for choice in (*choices, weights, groups))
        is_plain &= settings.outcome_family.takes_any_numbers
        if is_plain and (table := prepare_plain(X, y)):
            return Question.of(settings, table.scaling.predictors, named=False), table

        frame, named = as_frame(X)
        outcome = as_outcome(y, len(frame))
        question = Question.of(settings, frame.columns.tolist(), named, str(outcome.name))
        is_survey = settings.weight_type == "survey"
        design = Design.of(frame, weights, is_survey, groups, question.absorb, question.companion)
        table = prepare(frame, outcome, question.choices, design)
        given = zip(dataset[1:], UserData._fields[1:], strict=True)
        notes = [note for values, name in given for note in order_caution(X, values, name)]
        notes += namesakes(frame, [weights, groups], table.scaling.sources)
        notes += table.notes + column_hints(frame, table, question.choices)
        return question, replace(table, notes=notes)


def refit(result: Result, dataset: UserData, **changes: Any) -> Result:
    """The same question with these settings changed, on some or all of `result.fitted_rows`."""
    return Analysis(result.restated(**changes), result.engines.network).fit(dataset, diagnose=False)


def _diagnosed(result: Result, data: Observed, dataset: UserData) -> Result:
    notes = diagnoses.prior_conflict(result) + diagnoses.imputation_error(result)
    notes += result.likelihood.checks(result.posterior)
    is_repeated = len(data.y) != result.account.rows_used  # to impute each case of a row
    if not is_repeated and len(odd := diagnoses.odd_rows(result, data)):
        with suppress(InputError):  # as when those rows alone made the outcome vary
            fitted = result.fitted_rows(dataset.X, dataset.y)
            others = fitted.take(np.delete(np.arange(len(data.y)), odd))
            without = refit(result, others, **ROUGH)
            notes += diagnoses.deciding_rows(result, without, fitted.X.index[odd].tolist())
    return replace(result, case_notes=[*result.case_notes, *notes]) if notes else result
