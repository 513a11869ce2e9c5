"""From the options of `select` to a table and the settings of its fit."""

from argparse import Namespace
from collections.abc import Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from linear_pfn.analysis.question import Question
from linear_pfn.analysis.result import Result
from linear_pfn.analysis.settings import Settings
from linear_pfn.analysis.user_data import UserData
from linear_pfn.cli.arguments import settings_of
from linear_pfn.data.files.declared import Gaps
from linear_pfn.data.files.formats import open_source
from linear_pfn.data.files.reading import Contents, DataFile
from linear_pfn.data.files.source import Request
from linear_pfn.data.formulas.formula import Formula, outcome_column
from linear_pfn.data.tables.coding import Coding
from linear_pfn.data.tables.design import COMPANIONS
from linear_pfn.data.tables.groupings import named_groupings
from linear_pfn.engines.networks.loading import PAIR
from linear_pfn.model.names import as_argument, find_name, folded, listing
from linear_pfn.model.notes import Note
from pfnkit.errors import require


class Input(NamedTuple):
    file: DataFile
    table: Contents
    settings: Settings
    data: UserData

    def new_rows(self, result: Result, args: Namespace) -> tuple[pd.DataFrame, ...]:
        """The columns that a prediction needs from its file, and any identifiers."""
        fitted = {name: Coding.of_numbers(name, np.zeros(1)) for name in result.needed_columns}
        fitted |= {coding.column: coding for coding in result.scaling.given.codings}
        for name in {name for columns in result.question.absorb for name in columns}:
            if name not in result.scaling.sources:  # so it was read as text, with any labels
                labels = self.file.source.value_labels.get(name, {}).values()
                fitted[name] = replace(fitted[name], levels=("", *labels))
        for variable in result.formula.computed if result.formula else ():
            if fitted.pop(variable.name, None):
                fitted = {n: Coding.of_numbers(n, np.zeros(1)) for n in variable.columns} | fitted
        request = Request(args.predict, next(iter(fitted)), args.predict_sheet, args.encoding)
        file = replace(self.file, source=open_source(request))
        return file.new_rows([*fitted.values()], self.file)


def read_input(args: Namespace) -> Input:
    settings = settings_of(args)
    target = outcome_column(args.formula) if args.formula else args.target
    file = _open(args, target)
    formula = Formula.of(args.formula, file.names) if args.formula else None
    named = (
        formula.mentioned if formula else [target, *_question(file, target, settings).named_columns]
    )
    args, notes = _with_declared_weight(file, args, named)
    require(args.case_weights or not args.weight_type, "--weight-type needs --case-weights NAME")
    table = (
        _by_formula(file, formula, args, settings)
        if formula
        else _read(file, target, args, settings)
    )
    table.notes.extend(notes)
    if args.weights not in (None, "", PAIR) and not Path(args.weights).exists():
        is_column = folded(args.weights) in map(folded, file.names)
        advice = f"for the column, use --case-weights {args.weights}"
        require(not is_column, f"--weights takes a network's file; {advice}")
    levels = {name: file.level(name, level) for name, level in (settings.reference or {}).items()}
    target = str(table.outcome.name)
    order = settings.levels and [file.level(target, level) for level in settings.levels]
    X, y = table.predictors, table.outcome
    X, y = (pd.concat([X, y], axis=1), None) if formula else (X, y)
    data = UserData(X, y, args.case_weights, args.cluster or None)
    return Input(file, table, replace(settings, reference=levels, levels=order), data)


def _with_declared_weight(
    file: DataFile, args: Namespace, named: Sequence[str]
) -> tuple[Namespace, list[Note]]:
    """The file's own weight counts, unless the user has given that column another part."""
    name, typed = file.source.weight, [*named, *args.drop, *chain(*_design_columns(file, args))]
    if name is None or folded(name) in map(folded, typed):
        return args, []
    changes: dict[str, object]
    if args.case_weights:
        changes, what = {"drop": [*args.drop, name]}, "left out for --case-weights"
    else:
        changes = {"case_weights": name}
        what = f"used as that; for an unweighted fit, use --drop {as_argument(name)}"
    note = Note.routine(
        "declared_weight", f"The file declares {name!r} as its weight. It is {what}."
    )
    return Namespace(**vars(args) | changes), [note]


def _open(args: Namespace, target: str) -> DataFile:
    file = DataFile(open_source(Request(args.table, target, args.sheet, args.encoding)))
    return DataFile(file.source, args.decimal, Gaps.of(args.na_values, args.keep_na, file.names))


def _question(file: DataFile, target: str, settings: Settings) -> Question:
    reference = {n: v for n, v in (settings.reference or {}).items() if folded(n) != folded(target)}
    return Question.of(replace(settings, reference=reference), file.names, named=True)


def _read(
    file: DataFile,
    target: str,
    args: Namespace,
    settings: Settings,
    numeric: Sequence[str] = (),
    asked: Sequence[str] = (),
) -> Contents:
    target = find_name(target, file.names)
    choices = _question(file, target, settings).choices
    choices = choices._replace(asked={*choices.asked, *asked})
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


def _by_formula(file: DataFile, formula: Formula, args: Namespace, settings: Settings) -> Contents:
    """The columns that it is made from. Other options may name those that it computes."""
    assert formula.outcome
    target, *sources = formula.mentioned
    in_file = {*map(folded, file.names)} - {folded(target)}
    typed = *args.categorical, *(settings.reference or {}), *formula.factors
    terms = *args.always, *args.test, *(args.curves or ())  # which the fit refuses if it lacks them
    sources += [find_name(name, file.names) for name in terms if folded(name) in in_file]
    reading = Settings(
        predictors=None if formula.has_dot else sources,
        categorical=[name for name in typed if folded(name) in in_file],
        interactions="none",
        robust=settings.robust,
        family=settings.family if settings.family_name == "gaussian" else settings.family_name,
    )
    computed = (own for own in (formula.outcome, *formula.computed) if own.tree)
    return _read(file, target, args, reading, [n for own in computed for n in own.columns], sources)
