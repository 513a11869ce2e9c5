"""From the options of `select` to a table and the settings of its fit."""

from argparse import Namespace
from collections.abc import Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd

from linear_pfn.analysis.question import Question
from linear_pfn.analysis.result import Result
from linear_pfn.analysis.settings import Settings
from linear_pfn.cli.arguments import settings_of
from linear_pfn.data.files.declared import Gaps
from linear_pfn.data.files.formats import open_source
from linear_pfn.data.files.reading import Contents, DataFile
from linear_pfn.data.files.source import Request
from linear_pfn.data.tables.coding import Coding
from linear_pfn.data.tables.design import COMPANIONS
from linear_pfn.data.tables.groupings import named_groupings
from linear_pfn.data.tables.prepare import usable_columns
from linear_pfn.engines.networks.loading import PAIR
from linear_pfn.model.names import find_name, folded, listing
from pfnkit.errors import require

if TYPE_CHECKING:
    from linear_pfn.data.formulas import Formula


class Input(NamedTuple):
    file: DataFile
    table: Contents
    settings: Settings
    formula: "Formula | None" = None

    def new_rows(self, result: Result, args: Namespace) -> tuple[pd.DataFrame, ...]:
        """The fitted columns of the file to predict, transformed alike, and its identifiers."""
        fitted = {name: Coding.of_numbers(name, np.zeros(1)) for name in result.needed_columns}
        fitted |= {coding.column: coding for coding in result.scaling.given.codings}
        for name in {name for columns in result.question.absorb for name in columns}:
            if name not in result.scaling.sources:  # so it was read as text, with any labels
                labels = self.file.source.value_labels.get(name, {}).values()
                fitted[name] = replace(fitted[name], levels=("", *labels))
        variables = [v for v in self.formula.predictors if v.name in fitted] if self.formula else []
        for variable in (variable for variable in variables if variable.tree):
            del fitted[variable.name]
            fitted = {n: Coding.of_numbers(n, np.zeros(1)) for n in variable.columns} | fitted
        request = Request(args.predict, next(iter(fitted)), args.predict_sheet, args.encoding)
        file = replace(self.file, source=open_source(request))
        rows, labels = file.new_rows([*fitted.values()], self.file)
        return rows.assign(**{v.name: v.read(rows) for v in variables}), labels


def read_input(args: Namespace) -> Input:
    settings = settings_of(args)
    if args.formula:
        given = _by_formula(args, settings)
    else:
        file = _open(args, args.target)
        given = Input(file, _read(file, args.target, args, settings), settings)
    if args.weights not in (None, "", PAIR) and not Path(args.weights).exists():
        is_column = folded(args.weights) in map(folded, given.file.names)
        advice = f"for the column, use --case-weights {args.weights}"
        require(not is_column, f"--weights takes a network's file; {advice}")
    typed = settings.reference or {}
    levels = {name: given.file.level(name, level) for name, level in typed.items()}
    target = str(given.table.outcome.name)
    order = settings.levels and [given.file.level(target, level) for level in settings.levels]
    return given._replace(settings=replace(given.settings, reference=levels, levels=order))


def _open(args: Namespace, target: str) -> DataFile:
    file = DataFile(open_source(Request(args.table, target, args.sheet, args.encoding)))
    return DataFile(file.source, args.decimal, Gaps.of(args.na_values, args.keep_na, file.names))


def _read(
    file: DataFile, target: str, args: Namespace, settings: Settings, numeric: Sequence[str] = ()
) -> Contents:
    target = find_name(target, file.names)
    reference = {n: v for n, v in (settings.reference or {}).items() if folded(n) != folded(target)}
    choices = Question.of(replace(settings, reference=reference), file.names, named=True).choices
    named, (labels, amounts) = {*choices.asked, *choices.factors}, _design_columns(file, args)
    design = {*labels, *amounts}
    dropped = {find_name(name, file.names) for name in args.drop}
    require(target not in named, f"{target!r} cannot be both the outcome and a predictor")
    require(target not in design, f"{target!r} cannot be the outcome and describe the rows")
    both = sorted((named | design) & dropped)
    require(not both, f"{listing(both)} cannot be both used and dropped")

    as_text = [name for name in labels if name not in named]
    codes, family = file.source.value_labels.get(target, {}), choices.family
    has_levels = family.has_levels or (
        settings.family == "auto"
        and settings.is_robust
        and len(codes) == 2
        and max(codes) - min(codes) == 1
    )
    if has_levels and not codes.keys() <= {0, 1} and target not in numeric:
        as_text.append(target)
    choices = choices._replace(
        asked={*choices.asked, *design},
        factors=dict.fromkeys(as_text) | {**choices.factors},
    )
    return file.table(target, choices, dropped, [*args.numeric, *numeric, *amounts])


def _design_columns(file: DataFile, args: Namespace) -> tuple[list[str], list[str]]:
    """Those that label groups, and those that hold amounts."""
    groupings = (named_groupings(words, file.names) for words in (args.cluster, args.absorb))
    labels = [name for own in groupings for columns in own for name in columns]
    typed = (getattr(args, key) for key in ("case_weights", *COMPANIONS))
    labels += (
        [find_name(args.time, file.names)] if args.time and folded(args.time) != "none" else []
    )
    return labels, [find_name(name, file.names) for name in typed if name is not None]


def _by_formula(args: Namespace, settings: Settings) -> Input:
    from linear_pfn.data.formulas import Formula, has_dot, outcome_column  # slow to import

    target = outcome_column(args.formula)
    file = _open(args, target)
    in_file, design = {*map(folded, file.names)}, [*chain(*_design_columns(file, args))]
    referenced = [name for name in settings.reference or {} if folded(name) != folded(target)]
    declared = [name for name in (*args.categorical, *referenced) if folded(name) in in_file]
    reading, dot = (
        Settings(
            categorical=declared, interactions="none", robust=False, family=settings.family_name
        ),
        [],
    )
    if has_dot(args.formula):  # it stands for what would be used without a formula
        frame = _read(file, target, args, reading).predictors.drop(columns=design)
        dot = usable_columns(frame, Question.of(reading, [*frame], named=True).choices)
    formula = Formula.parse(args.formula, file.names, dot)

    variables, names = [formula.outcome, *formula.predictors], [v.name for v in formula.predictors]
    curves = args.curves if settings.curves else []
    for name in (
        *(name for name in args.always if ":" not in name),
        *args.categorical,
        *referenced,
        *curves,
    ):
        find_name(name, names, "predictor of the formula")
    target, sources = formula.outcome.columns[0], {name for v in variables for name in v.columns}
    as_is = [*declared, *(name for name in formula.factors if name in file.names)]
    reading = replace(reading, predictors=[*sources - {target}], categorical=as_is)
    computed = [name for variable in variables if variable.tree for name in variable.columns]
    table = _read(file, target, args, reading, computed)
    frame = table.predictors.assign(**{target: table.outcome})
    spare = [name for name in table.predictors if name not in sources]
    predictors = formula.table(frame).assign(**{name: frame[name] for name in (*design, *spare)})
    table = table._replace(predictors=predictors, outcome=formula.outcome.read(frame))

    asked: dict[str, Any] = {
        "predictors": names,
        "categorical": [*args.categorical, *formula.factors],
    }
    if formula.curves and (curves or not settings.has("curves")):  # or else all may curve already
        asked["curves"] = [*formula.curves, *curves]
    return Input(file, table, replace(settings, interactions=formula.pairs, **asked), formula)
