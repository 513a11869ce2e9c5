"""The one path from a user's data to a result."""

import math
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np

from linear_pfn.analysis import diagnoses
from linear_pfn.analysis.by_formula import without_formula
from linear_pfn.analysis.candidates import terms_for
from linear_pfn.analysis.choosing import Chooser
from linear_pfn.analysis.methods import Engines
from linear_pfn.analysis.reading import read
from linear_pfn.analysis.reducing import reductions
from linear_pfn.analysis.result import Result, solve
from linear_pfn.analysis.settings import PARTS, Settings
from linear_pfn.analysis.user_data import Trace, UserData
from linear_pfn.data.tables.cautions import table_cautions
from linear_pfn.engines.engine import Engine
from linear_pfn.engines.exact import Exact
from linear_pfn.engines.networks.engine import Network
from linear_pfn.engines.networks.loading import load
from linear_pfn.engines.sampler.engine import Sampler
from linear_pfn.model.controls import require_testable
from linear_pfn.model.likelihoods.likelihood import Reduction
from linear_pfn.model.names import listing
from linear_pfn.model.notes import Note
from linear_pfn.model.observed import Observed
from linear_pfn.model.posteriors.posterior import Posterior
from linear_pfn.model.stand_ins import stand_ins
from pfnkit.errors import InputError, require

_MOST_IMPUTATIONS = 40  # that a fit goes on to unasked
ROUGH = {"tolerance": 0.03, "imputations": 3}  # for a refit that only explains a result


class Analysis:
    def __init__(self, settings: Settings, network: Network | None = None) -> None:
        self.network = network or load(settings.weights)
        is_implied = settings.robust == "auto" and self.network.only_the_paper
        self.settings = replace(settings, robust=False) if is_implied else settings
        self.settings.prior_from(self.network.trained.prior)  # refuses bad constants at once

    def fit(self, dataset: UserData, seed: int | None = None, diagnose: bool = True) -> Result:
        settings, formula = self.settings, None
        if settings.formula is not None:
            settings, dataset, formula = without_formula(settings, dataset)
        question, table = read(dataset, chooser := Chooser(settings))
        settings, seed = chooser.settings, self.settings.next_seed() if seed is None else seed
        family = chooser.family.fitted(table.observed, table.scaling.outcome.levels)
        prior = settings.prior_from(self.network.trained.prior)
        terms, notes = terms_for(question, table, family, prior)
        versions, kept = reductions(family, terms, prior, table, seed), []
        for data, reduction in islice(versions, max(table.account.imputations, 1)):
            kept.append(self._with_rows(reduction, data))
        likelihood, problem = kept[-1]
        require_testable(problem)

        sampler = Sampler(seed, settings.pip_tolerance, settings.budget)
        engines = Engines(self.network, Exact(), sampler, likelihood.needs_models)
        notes = table.notes + notes + family.cautions(data, prior)
        notes += table_cautions(data, table.scaling, likelihood.plain, settings.has("noise"))
        engine, posterior, answer_notes = _answer(settings, engines, kept)
        account = table.account
        if (
            settings.imputations is None
            and len(kept) < _MOST_IMPUTATIONS / 2
            and diagnoses.loose_pips(posterior, settings)
        ):
            kept += [
                self._with_rows(own, rows)
                for rows, own in islice(versions, _MOST_IMPUTATIONS - len(kept))
            ]
            engine, posterior, answer_notes = _answer(settings, engines, kept)
            account = replace(account, imputations=len(kept))

        if (barred := stand_ins(family, data, problem, posterior.pip)).any():
            notes.append(_barring_note([*np.array(terms.names)[barred & (posterior.pip > 0.5)]]))
            terms = terms.barring(barred)
            kept = [own._replace(problem=replace(own.problem, terms=terms)) for own in kept]
            engine, posterior, answer_notes = _answer(settings, engines, kept)

        about_the_table = family, question, table.scaling, account, Trace.of(table, kept[0])
        notes += answer_notes
        result = Result(
            settings, *about_the_table, kept, engines, engine, posterior, notes, formula
        )
        return _diagnosed(result, data, dataset) if diagnose else result

    def _with_rows(self, reduction: Reduction, data: Observed) -> Reduction:
        """For a network that reads them."""
        likelihood, problem = reduction
        if not self.network.keeps_rows(problem.n):
            return reduction
        every = data.sample(most=2 * math.ceil(problem.n))
        rows = data.x[every], likelihood.scaled(data.y[every])
        return Reduction(likelihood, replace(problem, rows=rows))


def _answer(
    settings: Settings, engines: Engines, kept: list[Reduction]
) -> tuple[Engine, Posterior, list[Note]]:
    problem = kept[-1].problem
    engine, notes = engines.choose(settings.method, problem)
    if engine is not engines.network and (problem.weight or any(map(settings.has, PARTS))):
        notes = []  # nobody expected the network
    posterior = solve(kept, engine, settings.pip_tolerance)
    if settings.method == "auto" and (instead := engines.instead(problem, posterior)):
        engine, note = instead
        posterior, notes = solve(kept, engine, settings.pip_tolerance), [*notes, note]
    require(posterior.is_finite, f"method {engine.name!r} gave no finite answer for this table")
    return engine, posterior, notes


def _barring_note(names: list[str]) -> Note:
    text = (
        f"Set aside {listing([*map(str, names)])}, and any pair like that: curves and main effects "
        "can mimic much of the product, and the rest of it shows no clear effect."
    )
    return Note.routine("stand_in", text)


def refit(result: Result, dataset: UserData, **changes: Any) -> Result:
    """The same question with these settings changed, on some or all of `result.fitted_rows`."""
    return Analysis(result.restated(**changes), result.engines.network).fit(dataset, diagnose=False)


def _diagnosed(result: Result, data: Observed, dataset: UserData) -> Result:
    notes = diagnoses.prior_conflict(result) + diagnoses.imputation_error(result)
    notes += result.likelihood.checks(result.posterior) + diagnoses.far_predictions(result, data)
    is_repeated = len(data.y) != result.account.rows_used  # to impute each case of a row
    if not is_repeated and len(odd := diagnoses.odd_rows(result, data)):
        with suppress(InputError):  # as when those rows alone made the outcome vary
            fitted = result.fitted_rows(dataset.X, dataset.y)
            others = fitted.take(np.delete(np.arange(len(data.y)), odd))
            without = refit(result, others, **ROUGH)
            notes += diagnoses.deciding_rows(result, without, fitted.X.index[odd].tolist())
    if scaled := _scale_dependent(result, data, dataset):
        notes += diagnoses.scale_note(result, scaled)
    return (
        replace(result, case_notes=[*result.case_notes, *notes], scale_dependent=scaled)
        if notes
        else result
    )


def _scale_dependent(result: Result, data: Observed, dataset: UserData) -> tuple[int, ...]:
    """The selected pairs that a skewed outcome loses on another scale."""
    terms = result.terms
    pairs = np.flatnonzero(terms.is_pair & ~terms.is_control & (result.posterior.pip > 0.5))
    is_due = len(pairs) and result.settings.is_robust and result.family.takes_any_numbers
    if not is_due or not diagnoses.is_skewed(data):
        return ()
    fitted, lost = result.fitted_rows(dataset.X, dataset.y), set[int]()
    for y in diagnoses.other_scales(result.outcome(fitted.y, len(fitted.y))):
        other = refit(result, fitted._replace(y=y), **ROUGH)
        pips = dict(zip(other.terms.names, other.posterior.pip, strict=True))
        lost |= {int(j) for j in pairs if pips.get(terms.names[j], 0) <= 0.5}
    return tuple(sorted(lost))
