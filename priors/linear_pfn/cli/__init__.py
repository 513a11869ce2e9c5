"""`python -m linear_pfn`. Only the command that runs is imported."""

import errno
import io
import os
import sys
from collections.abc import Sequence
from importlib import import_module

from linear_pfn.cli.arguments import parser
from linear_pfn.data.formulas.syntax import parse
from pfnkit.errors import InputError, exit_status


def main(argv: Sequence[str] | None = None) -> int:
    def run() -> int:
        args = parser().parse_args(argv)
        if formula := vars(args).get("formula"):  # a bad one need not wait for the libraries
            parse(formula)
        try:
            import_module(f"{__name__}.{args.command}").run(args)
        except BrokenPipeError:  # as after `| head`
            _discard_output()
            return 141
        except OSError as error:  # from the output, or from any temporary file
            if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
                raise
            _discard_output()
            where = error.filename or "the output or a temporary file"
            raise InputError(f"cannot write {where}: {error.strerror}") from error
        return 0

    if isinstance(sys.stdout, io.TextIOWrapper):  # a name must not fail on an old code page
        sys.stdout.reconfigure(errors="backslashreplace")
    return exit_status(run)


def _discard_output() -> None:
    """If it cannot be written, since Python would try again at exit."""
    try:
        sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
