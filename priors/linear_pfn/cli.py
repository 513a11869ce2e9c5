"""`python -m linear_pfn`. Commands import their libraries late, so that `--help` is quick."""

import argparse
import sys
import warnings
from collections.abc import Sequence
from pathlib import Path

from pfnkit.errors import Parser, exit_status


def main(argv: Sequence[str] | None = None) -> int:
    def run() -> int:
        args = _parser().parse_args(argv)
        return int(args.run(args))

    return exit_status(run)


def _parser() -> Parser:
    parser = Parser(prog="python -m linear_pfn", description="Bayesian variable selection.")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    select = commands.add_parser("select", help="find the effects that explain an outcome")
    select.set_defaults(run=_select)
    add = select.add_argument
    add("table", type=Path, metavar="TABLE", help="a CSV or TSV file with a header")
    add("--target", required=True, metavar="NAME", help="the outcome's column")
    for flag, meaning in (("--predictors", "use only these"), ("--drop", "leave out these")):
        add(flag, nargs="+", action="extend", default=[], metavar="NAME", help=f"{meaning} columns")
    add("--decimal", choices=[".", ","], metavar="MARK", help="'.' or ',', if the file is unclear")
    add(
        "--method", default="auto", type=str.lower, metavar="M", help="auto (default), pfn or exact"
    )
    add("--weights", metavar="FILE", help="a weights file or run folder; default: the shipped ones")
    add("--json", action="store_true", help="print everything as one JSON object")
    return parser


def _select(args: argparse.Namespace) -> int:
    from linear_pfn.tables.files import read_table

    x, y, notes = read_table(args.table, args.target, args.predictors, args.drop, args.decimal)

    from linear_pfn.estimator import LinearPFN
    from linear_pfn.output import as_json, as_text

    with warnings.catch_warnings(action="ignore", category=UserWarning):  # they are in `notes_`
        fit = LinearPFN(method=args.method, weights=args.weights).fit(x, y)
    notes += fit.notes_
    print(as_json(fit, str(y.name), notes) if args.json else as_text(fit, str(y.name)), flush=True)
    for note in notes:
        print(f"warning: {note}", file=sys.stderr)
    return 0
