"""The `select` command: read, fit, and only then write."""

import sys
import warnings
from argparse import Namespace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from linear_pfn.estimator import LinearPFN
from linear_pfn.files.reading import DataFile, Table
from linear_pfn.question import Question
from linear_pfn.reports.findings import Findings
from linear_pfn.reports.records import as_csv, as_json, effects_csv
from linear_pfn.reports.text import as_text
from linear_pfn.tables.names import find_name, listing
from pfnkit.errors import InputError, require
from pfnkit.files import write_together
from pfnkit.layers import merge_layers


def select(args: Namespace) -> None:
    params = _estimator_arguments(args)
    file = DataFile.open(args.table, args.target, args.sheet, args.decimal)
    table = _read(file, args, params)
    params["reference"] = {n: file.level(n, typed) for n, typed in params["reference"].items()}
    with warnings.catch_warnings(record=True, action="always") as caught:
        fit = LinearPFN(**params).fit(table.predictors, table.outcome)
        fit.account_ = fit.account_._with_unread(table.unread)
        found = Findings(fit, [])
        if args.predict:
            found.predictions = _predictions(fit, file, args)
        if args.check_network and fit._solver.has_network:
            found.network_check = fit.check_network()
        elif args.check_network:
            warnings.warn(
                "The network cannot answer this question, so it is not checked.", stacklevel=1
            )
        if args.sensitivity:
            found.sensitivity = fit.sensitivity()
    notes = (str(w.message) for w in caught if issubclass(w.category, UserWarning))
    found.notes = list(dict.fromkeys([*table.notes, *notes]))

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
    print(printed, flush=True)
    for note in found.notes:
        if args.json or not note.startswith("Coded "):  # the text has just given the codings
            print(f"warning: {note}", file=sys.stderr)


def _estimator_arguments(args: Namespace) -> dict[str, Any]:
    require(all("=" in word for word in args.reference), "--reference takes COLUMN=LEVEL")
    pairs = args.interactions or ["all"]
    same = ("method", "weights", "categorical", "always", "moderators", "tolerance", "budget")
    return {key: getattr(args, key) for key in same} | {
        "random_state": args.seed,
        "predictors": args.predictors or None,
        "reference": dict(word.split("=", 1) for word in args.reference),
        "interactions": pairs[0] if len(pairs) == 1 else pairs,  # one word may be "none"
        "prior": merge_layers([], args.prior) if args.prior else None,
    }


def _read(file: DataFile, args: Namespace, params: dict[str, Any]) -> Table:
    target = find_name(args.target, file.names)
    choices = Question.of(params, file.names, named=True).choices
    named = {*choices.asked, *choices.factors}
    dropped = {find_name(name, file.names) for name in args.drop}
    require(target not in named, f"{target!r} cannot be both the outcome and a predictor")
    both = sorted(named & dropped)
    require(not both, f"{listing(both)} cannot be both used and dropped")
    return file.table(target, choices, dropped, args.numeric)


def _predictions(fit: LinearPFN, fitted: DataFile, args: Namespace) -> pd.DataFrame:
    codings = fit._scaling.codings
    try:
        file = DataFile.open(args.predict, codings[0].column, args.predict_sheet, args.decimal)
        rows, labels = file.new_rows(codings, fitted)
        mean = fit.predict(rows)
    except InputError as error:
        raise InputError(f"in {args.predict}: {error}") from error
    if gaps := np.isnan(mean).sum():
        note = f"No prediction for {gaps} of {len(mean)} new rows, which have gaps."
        warnings.warn(note, stacklevel=1)
    lower, upper = fit._predictive(rows, quick=True).interval(0.95)
    columns = {"row": rows.index, "prediction": mean, "lower": lower, "upper": upper}
    table = pd.DataFrame(columns, rows.index)
    return pd.concat([labels.drop(columns="row", errors="ignore"), table], axis=1)
