"""Errors that are the user's to fix, and their one-line form on a command line."""

import argparse
import re
import sys
from collections.abc import Callable
from typing import NoReturn


class InputError(ValueError):
    """A config, file or table that cannot be used. The message names the cause."""


class TrainingError(RuntimeError):
    """A run that cannot go on."""

    def __init__(self, message: str, status: int = 1) -> None:
        super().__init__(message)
        self.status = status


def require(condition: object, message: str) -> None:
    if not condition:
        raise InputError(message)


class Parser(argparse.ArgumentParser):
    """Reports a bad argument like any other bad input, without the usage block."""

    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message} (see `{self.prog} --help`)")


def printable(text: str) -> str:
    """With control characters spelt out, so that no name from a file can steer a terminal."""
    controls = "[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]"
    return re.sub(controls, lambda found: f"\\u{ord(found[0]):04x}", text)


def exit_status(command: Callable[[], int]) -> int:
    """Run a command, turning the failures that we expect into one line on stderr."""
    try:
        return command()
    except (InputError, TrainingError) as error:
        print("error:", *printable(str(error)).split(), file=sys.stderr)
        return 2 if isinstance(error, InputError) else error.status
    except KeyboardInterrupt:
        return 130
