"""`python -m linear_pfn`. Commands import their libraries late, so that `--help` is quick."""

import argparse
import io
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from pfnkit.errors import Parser, exit_status, require
from pfnkit.files import check_writable, same_file


def main(argv: Sequence[str] | None = None) -> int:
    def run() -> int:
        args = _parser().parse_args(argv)
        return int(args.run(args))

    if isinstance(sys.stdout, io.TextIOWrapper):  # a name must not fail on an old code page
        sys.stdout.reconfigure(errors="backslashreplace")
    return exit_status(run)


def _parser() -> Parser:
    parser = Parser(prog="python -m linear_pfn", description="Bayesian variable selection.")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    # No abbreviations: a later flag could make a script's one ambiguous.
    select = commands.add_parser("select", help="find what explains an outcome", allow_abbrev=False)
    select.set_defaults(run=_select)
    names: dict[str, Any] = {"nargs": "+", "action": "extend", "default": [], "metavar": "NAME"}
    settings: dict[str, Any] = names | {"metavar": "KEY=VALUE"}
    pairs: dict[str, Any] = names | {"metavar": "A:B"}
    file: dict[str, Any] = {"type": Path, "metavar": "FILE"}
    amount: dict[str, Any] = {"type": float, "metavar": "X"}

    add = select.add_argument_group("the data").add_argument
    add("table", type=Path, metavar="TABLE", help="a CSV, TSV, Excel, Parquet, SPSS or Stata file")
    add("--target", required=True, metavar="NAME", help="the outcome's column")
    add("--predictors", **names, help="use only these columns")
    add("--drop", **names, help="leave out these columns")
    add("--categorical", **names, help="treat these columns of codes as factors")
    add("--numeric", **names, help="keep these labelled SPSS or Stata columns as numbers")
    add("--reference", **settings, help="a factor's reference level, as COLUMN=LEVEL")
    add("--sheet", metavar="NAME", help="the workbook's sheet, if several hold the outcome")
    add("--decimal", choices=[".", ","], metavar="MARK", help="'.' or ',', if the file is unclear")

    add = select.add_argument_group("the question").add_argument
    add("--always", **names, help="predictors that are in every model")
    add("--moderators", **names, help="allow only the interactions with one of these")
    add("--interactions", **pairs, help="allow only these pairs, or 'none'")
    add("--prior", **settings, help="other prior constants, such as slab_median=0.3")

    add = select.add_argument_group("the method").add_argument
    add("--method", default="auto", type=str.lower, metavar="M", help="auto, pfn, exact or mcmc")
    add("--weights", metavar="FILE", help="a weights file or run folder; default: the shipped ones")
    add("--seed", type=int, default=0, metavar="N", help="of the sampler; default 0")
    add("--tolerance", **amount, default=0.01, help="its error in a pip; default 0.01")
    add("--budget", **amount, default=60, help="its most work, in about seconds; default 60")

    add = select.add_argument_group("the output").add_argument
    add("--json", action="store_true", help="print everything as one JSON object")
    add("--csv", **file, help="save every effect for a spreadsheet")
    add("--report", **file, help="save a self-contained HTML report")
    add("--check-network", action="store_true", help="show where network and sampler differ")
    add("--sensitivity", action="store_true", help="show each pip under four other priors")
    add("--predict", **file, help="predict the outcome for the rows of a second table")
    add("--predict-sheet", metavar="NAME", help="that table's sheet")
    add("--predictions", **file, help="save those predictions as CSV")
    return parser


def _select(args: argparse.Namespace) -> int:
    require(
        args.predict or not args.predictions, "--predictions needs the new rows: --predict FILE"
    )
    taken = [Path(path) for path in (args.table, args.predict, args.weights) if path]
    endings = {"report": (".html", ".htm"), "csv": (".csv",), "predictions": (".csv",)}
    for flag, allowed in endings.items():
        if path := getattr(args, flag):
            clash = any(same_file(path, other) for other in taken)
            require(not clash, f"--{flag} {path} would overwrite an input or another output")
            require(path.suffix.lower() in allowed, f"--{flag} {path} must end in {allowed[0]}")
            check_writable(path)
            taken.append(path)

    from linear_pfn.selecting import select

    select(args)
    return 0
