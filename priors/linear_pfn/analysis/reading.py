"""From a user's data to a prepared table, with every choice that this takes."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from linear_pfn.analysis.choosing import Chooser
from linear_pfn.analysis.question import Question
from linear_pfn.analysis.user_data import UserData
from linear_pfn.data.tables.arrays import as_frame, as_outcome, order_caution
from linear_pfn.data.tables.columns import floats
from linear_pfn.data.tables.dependence import Dependence
from linear_pfn.data.tables.design import Design, namesakes
from linear_pfn.data.tables.hints import column_hints
from linear_pfn.data.tables.mistakes import exposure_notes, refuse_imputations, restart_notes
from linear_pfn.data.tables.plain import prepare_plain
from linear_pfn.data.tables.prepare import Prepared, interpret_outcome, prepare


def read(dataset: UserData, chooser: Chooser) -> tuple[Question, Prepared]:
    question, table = _plain(dataset, chooser) or _general(dataset, chooser)
    question = chooser.choose_hypotheses(question, table)
    chooser.choose_tolerance(table)
    account = replace(table.account, choices=[*chooser.told, *table.account.choices])
    return question, replace(table, account=account, notes=[*table.notes, *chooser.notes])


def _plain(dataset: UserData, chooser: Chooser) -> tuple[Question, Prepared] | None:
    """Arrays of numbers, with a continuous outcome and no option about columns."""
    own, (X, y, *design) = chooser.settings, dataset
    options = own.predictors, own.categorical, own.reference, own.absorb, own.time
    if any(option is not None for option in (*options, *design)) or not (
        table := prepare_plain(X, y)
    ):
        return None
    chooser.choose_family(table.observed.y)
    if not chooser.family.takes_any_numbers:
        return None
    return Question.of(chooser.settings, table.scaling.predictors, named=False), table


def _general(dataset: UserData, chooser: Chooser) -> tuple[Question, Prepared]:
    frame, is_named = as_frame(dataset.X)
    outcome = as_outcome(dataset.y, len(frame))

    def asked() -> Question:
        question = Question.of(
            chooser.settings, frame.columns.tolist(), is_named, str(outcome.name)
        )
        return replace(question, choices=question.choices._replace(family=chooser.family))

    def prepared(groups: Any) -> tuple[Question, Prepared]:
        own, is_survey = asked(), chooser.settings.weight_type == "survey"
        design = Design.of(frame, weights, is_survey, groups, own.absorb, own.companion, own.time)
        table = prepare(frame, outcome, own.choices, design)
        table.notes.extend(exposure_notes(design, table))
        if is_named and groups is dataset.groups:
            table.notes.extend(restart_notes(frame, design, table))
        return own, table

    named = asked().named_columns
    refuse_imputations(frame, named)
    weights = chooser.choose_weights(frame, outcome, dataset.sample_weight, named)
    if chooser.settings.levels is None:
        chooser.choose_family(interpret_outcome(outcome), _counts(weights, chooser))
    question, table = prepared(dataset.groups)
    if is_named:
        groups, dependence = dataset.groups, Dependence(frame, table, named)
        if groups is None and (groups := chooser.choose_groups(dependence)) is not None:
            question, table = prepared(groups)
            dependence = Dependence(frame, table, named)
        if chooser.choose_time(dependence):
            question, table = prepared(groups)

    given = zip(dataset[1:], UserData._fields[1:], strict=True)
    notes = [note for values, name in given for note in order_caution(dataset.X, values, name)]
    notes += namesakes(frame, dataset[2:], table.scaling.sources)
    notes += table.notes + column_hints(frame, table, question.choices)
    return question, replace(table, notes=notes)


def _counts(weights: pd.Series | None, chooser: Chooser) -> np.ndarray | None:
    """How many cases each row is."""
    if weights is None:
        return None
    values = np.nan_to_num(floats(weights))
    return np.sign(values) if chooser.settings.weight_type == "survey" else values
