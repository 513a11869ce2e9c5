"""A question with a formula, as the same question about a table with its columns computed."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from linear_pfn.analysis.options import COLUMN, COLUMNS, is_switch, several
from linear_pfn.analysis.question import Question
from linear_pfn.analysis.settings import OPTIONS, Settings
from linear_pfn.analysis.user_data import UserData
from linear_pfn.data.formulas.formula import Formula
from linear_pfn.data.tables.arrays import as_frame
from linear_pfn.data.tables.groupings import given_groupings
from linear_pfn.data.tables.prepare import usable_columns
from linear_pfn.model.names import find_name, folded
from pfnkit.errors import require


def without_formula(settings: Settings, dataset: UserData) -> tuple[Settings, UserData, Formula]:
    frame, text = as_frame(dataset.X)[0], str(settings.formula)
    for key, option in OPTIONS.items():
        if option.values in (COLUMN, COLUMNS) or key in ("always", "test", "curves", "reference"):
            words = [] if is_switch(own := getattr(settings, key)) else several(own, key)
            parts = [part for word in words for part in np.ravel(np.array(word, object))]
            require(all(isinstance(p, str) for p in parts), f"beside a formula, {key} takes names")
    formula = Formula.of(
        text, [*frame], lambda names: _usable(frame, names, settings, dataset), dataset.y is None
    )
    require(formula.predictors, "the formula has no predictor")
    for made in formula.computed:
        require(
            made.name not in frame, f"{made.name!r} is a column's name too; put it in `backticks`"
        )
    y = formula.observed(frame) if dataset.y is None else dataset.y
    frame = formula.completed(frame, [own.name for own in formula.computed])
    frame = frame.drop(columns=y.name, errors="ignore") if dataset.y is None else frame

    names = [own.name for own in formula.predictors]
    frame = frame[[*dict.fromkeys([*names, *frame])]]  # effects stand in the formula's order
    changes: dict[str, Any] = {
        "formula": None,
        "predictors": names,
        "interactions": formula.pairs,
        "categorical": [*several(settings.categorical, "categorical"), *formula.factors],
    }
    curves = [] if is_switch(settings.curves) else several(settings.curves, "curves")
    if formula.curves and (curves or not settings.has("curves")):  # or else all may curve already
        changes["curves"] = [*formula.curves, *curves]
    if formula.trials:
        require(settings.trials is None, "the formula already says what --trials would")
        changes["trials"] = formula.trials.name
    settings = replace(settings, **changes)

    choices = Question.of(settings, [*frame], True, getattr(y, "name", None) or "y").choices
    for name in (*choices.asked, *choices.factors):
        find_name(name, names, "predictor of the formula")
    return settings, dataset._replace(X=frame, y=y), formula


def _usable(frame: pd.DataFrame, names: list[str], settings: Settings, data: UserData) -> list[str]:
    """Those that would be predictors without a formula."""
    known = {*map(folded, frame)}
    typed = *several(settings.categorical, "categorical"), *(settings.reference or {})
    plain = replace(
        settings,
        formula=None,
        interactions="none",
        categorical=[name for name in typed if folded(str(name)) in known],
        reference=None,
        always=None,
        test=None,
        curves=None,
    )
    question, weights = Question.of(plain, [*frame], named=True), data.sample_weight
    groupings = *question.absorb, *(own.columns for own in given_groupings(frame, data.groups))
    design = {question.time, question.companion and question.companion.column}
    design |= {name for columns in groupings for name in columns}
    design.add(
        find_name(weights, [*frame]) if isinstance(weights, str) else getattr(weights, "name", None)
    )
    return usable_columns(frame[[name for name in names if name not in design]], question.choices)
