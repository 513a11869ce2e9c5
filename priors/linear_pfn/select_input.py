"""From the options of `select` to a table and the settings of its fit."""

from argparse import Namespace
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd

from linear_pfn.analysis.question import Question
from linear_pfn.analysis.settings import Settings
from linear_pfn.data.files.reading import Contents, DataFile
from linear_pfn.data.tables.coding import Coding
from linear_pfn.data.tables.prepare import usable_columns
from linear_pfn.model.names import find_name, folded, listing
from pfnkit.errors import require

if TYPE_CHECKING:
    from linear_pfn.data.formulas import Formula


class Input(NamedTuple):
    file: DataFile
    table: Contents
    settings: Settings
    formula: "Formula | None" = None

    def new_rows(self, codings: Sequence[Coding], args: Namespace) -> tuple[pd.DataFrame, ...]:
        """The fitted columns of the file to predict, transformed alike, and its identifiers."""
        fitted = {coding.column: coding for coding in codings}
        variables = [v for v in self.formula.predictors if v.name in fitted] if self.formula else []
        for variable in (variable for variable in variables if variable.tree):
            del fitted[variable.name]
            fitted = {n: Coding.of_numbers(n, np.zeros(1)) for n in variable.columns} | fitted
        file = DataFile.open(args.predict, next(iter(fitted)), args.predict_sheet, args.decimal)
        rows, labels = file.new_rows([*fitted.values()], self.file)
        return rows.assign(**{v.name: v.read(rows) for v in variables}), labels


def read_input(args: Namespace) -> Input:
    settings = _settings(args)
    if args.formula:
        given = _by_formula(args, settings)
    else:
        file = DataFile.open(args.table, args.target, args.sheet, args.decimal)
        given = Input(file, _read(file, args.target, args, settings), settings)
    typed = settings.reference or {}
    levels = {name: given.file.level(name, level) for name, level in typed.items()}
    return given._replace(settings=replace(given.settings, reference=levels))


def _settings(args: Namespace) -> Settings:
    require(all("=" in word for word in args.reference), "--reference takes COLUMN=LEVEL")
    pairs, curves = args.interactions or ["all"], args.curves
    if curves is not None and [*map(folded, curves)] in ([], ["none"]):
        curves = not curves
    same = "method weights categorical always moderators tolerance budget robust factors noise"
    return Settings(
        **{key: getattr(args, key) for key in same.split()},
        random_state=args.seed,
        predictors=args.predictors or None,
        reference=dict(word.split("=", 1) for word in args.reference),
        interactions=pairs[0] if len(pairs) == 1 else pairs,  # one word may be "none"
        curves=curves,
        prior=_prior(args.prior) if args.prior else None,
    )


def _prior(words: Sequence[str]) -> dict[str, Any]:
    from pfnkit.layers import merge_layers  # slow to import

    return merge_layers([], [word if "=" in word else f"name={word.lower()}" for word in words])


def _read(
    file: DataFile, target: str, args: Namespace, settings: Settings, numeric: Sequence[str] = ()
) -> Contents:
    target = find_name(target, file.names)
    choices = Question.of(settings, file.names, named=True).choices
    named = {*choices.asked, *choices.factors}
    dropped = {find_name(name, file.names) for name in args.drop}
    require(target not in named, f"{target!r} cannot be both the outcome and a predictor")
    both = sorted(named & dropped)
    require(not both, f"{listing(both)} cannot be both used and dropped")
    return file.table(target, choices, dropped, [*args.numeric, *numeric])


def _by_formula(args: Namespace, settings: Settings) -> Input:
    from linear_pfn.data.formulas import Formula, has_dot, outcome_column  # slow to import

    target = outcome_column(args.formula)
    file = DataFile.open(args.table, target, args.sheet, args.decimal)
    in_file = {*map(folded, file.names)}
    declared = [n for n in (*args.categorical, *(settings.reference or {})) if folded(n) in in_file]
    reading, dot = Settings(categorical=declared), []
    if has_dot(args.formula):  # it stands for what would be used without a formula
        frame = _read(file, target, args, reading).predictors
        dot = usable_columns(frame, Question.of(reading, [*frame], named=True).choices)
    formula = Formula.parse(args.formula, file.names, dot)

    variables, names = [formula.outcome, *formula.predictors], [v.name for v in formula.predictors]
    curves = args.curves if settings.curves else []
    for name in (*args.always, *args.categorical, *(settings.reference or {}), *curves):
        find_name(name, names, "predictor of the formula")
    target, sources = formula.outcome.columns[0], {name for v in variables for name in v.columns}
    as_is = [*declared, *(name for name in formula.factors if name in file.names)]
    reading = Settings(predictors=[*sources - {target}], categorical=as_is)
    computed = [name for variable in variables if variable.tree for name in variable.columns]
    table = _read(file, target, args, reading, computed)
    frame = table.predictors.assign(**{target: table.outcome})
    table = table._replace(predictors=formula.table(frame), outcome=formula.outcome.read(frame))

    asked: dict[str, Any] = {
        "predictors": names,
        "categorical": [*args.categorical, *formula.factors],
    }
    if formula.curves and (curves or not settings.has("curves")):  # or else all may curve already
        asked["curves"] = [*formula.curves, *curves]
    return Input(file, table, replace(settings, interactions=formula.pairs, **asked), formula)
