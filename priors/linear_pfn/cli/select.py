"""The `select` command: read, fit, and only then write."""

import sys
from argparse import Namespace
from dataclasses import replace
from pathlib import Path

import pandas as pd

from linear_pfn.analysis.fitting import Analysis
from linear_pfn.analysis.result import Result
from linear_pfn.analysis.sensitivity import check_network, sensitivity
from linear_pfn.cli.table import Input, read_input
from linear_pfn.data.files.writing import as_csv
from linear_pfn.model.names import listing
from linear_pfn.model.notes import Note
from linear_pfn.reports.findings import Findings
from linear_pfn.reports.manuscript import MainTable
from linear_pfn.reports.records import as_json, effects_csv
from linear_pfn.reports.text import as_text
from pfnkit.errors import InputError, printable, require
from pfnkit.formats.files import check_writable, same_file, write_together


def run(args: Namespace) -> None:
    _check(args)
    given = read_input(args)
    table = given.table
    result = Analysis(given.settings).fit(given.data)
    account = replace(result.account, columns=[*result.account.columns, *table.unread])
    result = replace(result, account=account, case_notes=[*table.notes, *result.case_notes])
    found = _findings(result, given, args)

    files: dict[Path, bytes] = {}
    if args.report:
        from linear_pfn.reports.page import as_page

        files[args.report] = as_page(found, given.data.X, given.data.y).encode()
    if args.latex:
        files[args.latex] = MainTable.of(found).as_latex().encode()
    if args.word:
        files[args.word] = MainTable.of(found).as_word()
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
        print(printable(f"warning: {note.text}"), file=sys.stderr)
    if found.warnings and not args.json:
        print(file=sys.stderr)
    print(printable(printed), flush=True)


def _check(args: Namespace) -> None:
    require(args.target or args.formula, "name the outcome, with --target or in a --formula")
    require(not (args.target and args.formula), "the formula already says what --target would")
    require(
        args.predict or not args.predictions, "--predictions needs the new rows: --predict FILE"
    )
    imputes = args.missing == "impute" or (args.missing != "drop" and args.robust is not False)
    require(imputes or args.imputations is None, "--imputations needs --missing impute")
    taken = [Path(path) for path in (args.table, args.predict, args.weights) if path]
    endings = {"report": (".html", ".htm"), "csv": (".csv",), "predictions": (".csv",)}
    endings |= {"latex": (".tex",), "word": (".docx",)}
    for flag, allowed in endings.items():
        if path := getattr(args, flag):
            clash = any(same_file(path, other) for other in taken)
            require(not clash, f"--{flag} {path} would overwrite an input or another output")
            require(path.suffix.lower() in allowed, f"--{flag} {path} must end in {allowed[0]}")
            check_writable(path)
            taken.append(path)


def _findings(result: Result, given: Input, args: Namespace) -> Findings:
    found = Findings(result)
    if not args.no_audit:
        found.add_audit(given.data.X, given.data.y)
    if args.predict:
        found.predictions = _predictions(result, given, args)
        if gaps := found.predictions["prediction"].isna().sum():
            cause = "have gaps" + " that cannot be imputed" * result.imputes
            text = f"No prediction for {gaps} of {len(found.predictions)} new rows, which {cause}."
            found.later_notes.append(Note.warning("incomplete_new_rows", text))
    if args.check_network and not result.is_checkable:
        text = "The network cannot answer this question, so it is not checked."
        found.later_notes.append(Note.routine("not_checked", text))
    elif args.check_network:
        found.network_check = found.keep_notes(*check_network(result))
    if args.sensitivity:
        found.sensitivity = found.keep_notes(*sensitivity(result))
    return found


def _predictions(result: Result, given: Input, args: Namespace) -> pd.DataFrame:
    try:
        rows, labels = given.new_rows(result, args)
        mean = result.predict(rows)
    except InputError as error:
        raise InputError(f"in {args.predict}: {error}") from error
    beside = result.family.beside_prediction(result.predictive(rows, quick=True), 0.95)
    columns = {"row": rows.index, "prediction": mean, **beside}
    table = pd.DataFrame(columns, rows.index)
    return pd.concat([labels.drop(columns="row", errors="ignore"), table], axis=1)
