"""The `select` command: read, fit, and only then write."""

import sys
from argparse import Namespace
from dataclasses import replace
from pathlib import Path

import pandas as pd

from linear_pfn.analysis.fitting import Analysis
from linear_pfn.analysis.question import Question
from linear_pfn.analysis.result import Result
from linear_pfn.analysis.sensitivity import check_network, sensitivity
from linear_pfn.analysis.settings import Settings
from linear_pfn.data.files.reading import Contents, DataFile
from linear_pfn.data.files.writing import as_csv
from linear_pfn.model.names import find_name, listing
from linear_pfn.model.notes import Note
from linear_pfn.reports.findings import Findings
from linear_pfn.reports.records import as_json, effects_csv
from linear_pfn.reports.text import as_text
from pfnkit.errors import InputError, require
from pfnkit.files import write_together
from pfnkit.layers import merge_layers


def select(args: Namespace) -> None:
    settings = _settings(args)
    file = DataFile.open(args.table, args.target, args.sheet, args.decimal)
    table = _read(file, args, settings)
    levels = {name: file.level(name, typed) for name, typed in (settings.reference or {}).items()}
    result = Analysis(replace(settings, reference=levels)).fit(table.predictors, table.outcome)
    account = replace(result.account, columns=[*result.account.columns, *table.unread])
    result = replace(result, account=account, case_notes=[*table.notes, *result.case_notes])
    found = _findings(result, file, args)

    files: dict[Path, bytes] = {}
    if args.report:
        from linear_pfn.reports.page import as_page

        files[args.report] = as_page(found, table.predictors, table.outcome).encode()
    if args.csv:
        files[args.csv] = effects_csv(found)
    if args.predictions:
        files[args.predictions] = as_csv(found.predictions)
    printed = as_json(found) if args.json else as_text(found)
    try:
        write_together(files)
    except OSError as error:
        raise InputError(f"cannot write {listing([*map(str, files)])}: {error.strerror}") from error
    for note in found.warnings:
        print(f"warning: {note.text}", file=sys.stderr)
    if found.warnings and not args.json:
        print(file=sys.stderr)
    print(printed, flush=True)


def _settings(args: Namespace) -> Settings:
    require(all("=" in word for word in args.reference), "--reference takes COLUMN=LEVEL")
    pairs = args.interactions or ["all"]
    same = ("method", "weights", "categorical", "always", "moderators", "tolerance", "budget")
    return Settings(
        **{key: getattr(args, key) for key in same},
        random_state=args.seed,
        predictors=args.predictors or None,
        reference=dict(word.split("=", 1) for word in args.reference),
        interactions=pairs[0] if len(pairs) == 1 else pairs,  # one word may be "none"
        prior=merge_layers([], args.prior) if args.prior else None,
    )


def _findings(result: Result, file: DataFile, args: Namespace) -> Findings:
    found = Findings(result)
    if args.predict:
        found.predictions = _predictions(result, file, args)
        if gaps := found.predictions["prediction"].isna().sum():
            text = (
                f"No prediction for {gaps} of {len(found.predictions)} new rows, which have gaps."
            )
            found.later_notes.append(Note.warning("incomplete_new_rows", text))
    if args.check_network and result.engines.network.objection(result.problem):
        text = "The network cannot answer this question, so it is not checked."
        found.later_notes.append(Note.routine("not_checked", text))
    elif args.check_network:
        found.network_check = found.keep_notes(*check_network(result))
    if args.sensitivity:
        found.sensitivity = found.keep_notes(*sensitivity(result))
    return found


def _read(file: DataFile, args: Namespace, settings: Settings) -> Contents:
    target = find_name(args.target, file.names)
    choices = Question.of(settings, file.names, named=True).choices
    named = {*choices.asked, *choices.factors}
    dropped = {find_name(name, file.names) for name in args.drop}
    require(target not in named, f"{target!r} cannot be both the outcome and a predictor")
    both = sorted(named & dropped)
    require(not both, f"{listing(both)} cannot be both used and dropped")
    return file.table(target, choices, dropped, args.numeric)


def _predictions(result: Result, fitted: DataFile, args: Namespace) -> pd.DataFrame:
    codings = result.scaling.codings
    try:
        file = DataFile.open(args.predict, codings[0].column, args.predict_sheet, args.decimal)
        rows, labels = file.new_rows(codings, fitted)
        mean = result.predict(rows)
    except InputError as error:
        raise InputError(f"in {args.predict}: {error}") from error
    lower, upper = result.predictive(rows, quick=True).interval(0.95)
    columns = {"row": rows.index, "prediction": mean, "lower": lower, "upper": upper}
    table = pd.DataFrame(columns, rows.index)
    return pd.concat([labels.drop(columns="row", errors="ignore"), table], axis=1)
