"""Column names: finding the one that a user means, and listing them in messages."""

import difflib
import re
import unicodedata
from collections.abc import Callable, Sequence
from functools import cache

from pfnkit.errors import InputError, require


def folded(text: str) -> str:
    """Equal for spellings that differ in letter case, spacing or the coding of accents."""
    return " ".join(unicodedata.normalize("NFC", text).casefold().split())


def find_name(name: str, names: Sequence[str], kind: str = "column") -> str:
    """An exact match, or else the only one up to spelling, or to the # that starts a header."""
    matches = [n for n in names if n == name] or [n for n in names if folded(n) == folded(name)]
    matches = matches or [n for n in names if f"#{n}" == re.sub("^# ", "#", name)]
    require(len(matches) <= 1, f"more than one {kind} is named {name!r}")
    if not matches:
        close = difflib.get_close_matches(name, names, n=1)
        hint = f"did you mean {close[0]!r}?" if close else f"there are {listing(names)}"
        raise InputError(f"no {kind} is named {name!r}; {hint}")
    return matches[0]


def listing(names: Sequence[object], most: int = 12, show: Callable[[object], str] = repr) -> str:
    rest = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(map(show, names[:most])) + rest


def as_argument(text: str) -> str:
    """As it would be typed on a command line."""
    return text if re.fullmatch(r"[\w.][-\w.=/]*", text) else repr(text)


@cache
def position_names(width: int) -> tuple[str, ...]:
    """For columns that have no names of their own."""
    return tuple(f"x{j}" for j in range(width))
