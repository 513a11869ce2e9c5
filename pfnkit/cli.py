"""`python -m pfnkit`. Commands import torch and Lightning late, so that mistakes fail fast."""

import argparse
from collections.abc import Sequence

from pfnkit.config.layering import merge_layers
from pfnkit.config.run import Config
from pfnkit.errors import Parser, exit_status, printable, require
from pfnkit.registry import load_plugin, plugin_names
from pfnkit.runtime.threads import single_threaded_numpy


def main(argv: Sequence[str] | None = None) -> int:
    def run() -> int:
        # argparse cannot collect positionals from both sides of an option.
        args, extra = _parser().parse_known_args(argv)
        for word in extra:
            require("overrides" in args and not word.startswith("-"), f"unknown argument {word}")
            args.overrides.append(word)
        return int(args.run(args))

    return exit_status(run)


def _parser() -> Parser:
    parser = Parser(prog="python -m pfnkit", description="Train prior-data fitted networks.")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    fit = commands.add_parser("fit", help="train a network")
    check = commands.add_parser("check", help="try a prior before training; exit 1 on a fault")
    for command, run in ((fit, _fit), (check, _check)):
        command.set_defaults(run=run)
        command.add_argument(
            "--config",
            action="append",
            required=True,
            metavar="FILE",
            help="a YAML file or a bundled config's name; later ones override earlier ones",
        )
        command.add_argument(
            "overrides", nargs="*", default=[], metavar="key=value", help="applied last"
        )
    resume = fit.add_mutually_exclusive_group().add_argument
    resume("--resume", action="store_true", help="continue the run in run_dir")
    resume("--auto-resume", action="store_true", help="the same if there is one, or else start it")

    validate = commands.add_parser("validate", help="judge a network; exit 1 if a criterion fails")
    validate.set_defaults(run=_validate)
    validate.add_argument("weights", metavar="RUN_DIR_OR_WEIGHTS")
    validate.add_argument(
        "overrides", nargs="*", default=[], metavar="key=value", help="of `validation` or `prior`"
    )
    validate.add_argument("--json", action="store_true", help="print every cell and subset as JSON")

    compare = commands.add_parser("compare", help="tabulate runs' criteria, with means over seeds")
    compare.set_defaults(run=_compare)
    compare.add_argument("folders", nargs="+", metavar="FOLDER", help="a run, or a folder of runs")

    commands.add_parser("priors", help="list the registered priors").set_defaults(run=_priors)
    return parser


def _fit(args: argparse.Namespace) -> int:
    config = Config.from_dict(merge_layers(args.config, args.overrides))
    from pfnkit.training.fit import fit

    fit(config, "auto" if args.auto_resume else args.resume)
    return 0


def _check(args: argparse.Namespace) -> int:
    config = Config.from_dict(merge_layers(args.config, args.overrides))
    from pfnkit.checks.prior import check

    failed = False
    with single_threaded_numpy():
        for finding in check(config):
            print(finding, flush=True)
            failed |= finding.passed is False
    return int(failed)


def _validate(args: argparse.Namespace) -> int:
    overrides = merge_layers([], args.overrides)
    from pfnkit.training.judging import judge_weights

    report = judge_weights(args.weights, overrides)
    print(report.to_json() if args.json else report)
    return 0 if report.passed else 1


def _compare(args: argparse.Namespace) -> int:
    from pfnkit.runtime.comparison import compare

    print(printable(compare(args.folders).to_string(index=False)))
    return 0


def _priors(_: argparse.Namespace) -> int:
    for name in plugin_names():
        plugin = load_plugin(name)
        networks = f" (networks: {', '.join(plugin.networks)})" if plugin.networks else ""
        print(f"{name}  {plugin.description}{networks}")
    return 0
