"""`python -m linear_pfn`. Only the command that runs is imported."""

import io
import os
import sys
from collections.abc import Sequence
from importlib import import_module

from linear_pfn.cli.arguments import parser
from pfnkit.errors import exit_status


def main(argv: Sequence[str] | None = None) -> int:
    def run() -> int:
        args = parser().parse_args(argv)
        try:
            import_module(f"{__name__}.{args.command}").run(args)
        except BrokenPipeError:  # as after `| head`; Python would flush into it again at exit
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            return 141
        return 0

    if isinstance(sys.stdout, io.TextIOWrapper):  # a name must not fail on an old code page
        sys.stdout.reconfigure(errors="backslashreplace")
    return exit_status(run)
