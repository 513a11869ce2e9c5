"""How an option is declared. It imports little, since `--help` waits for it."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import field
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np

from linear_pfn.model.names import listing
from pfnkit.errors import require


class Values(NamedTuple):
    """Those that an option takes, in Python and as a flag."""

    flag: Mapping[str, Any]  # for `argparse`
    rule: str = ""  # completes "... must be"
    accepts: Callable[[Any], object] = lambda value: True
    read: Callable[[Any], Any] = lambda parsed: parsed  # what `argparse` gave
    refusal: str = "{key} must be {rule}, not {value!r}"


class Option(NamedTuple):
    default: Any
    values: Values
    group: str | None  # of `select --help`, or None if there is no flag
    help: str
    flag: str | None = None  # if it is not the field's name
    command_default: Any = None  # if it is not Python's
    in_classifier: bool = True


def option(default: Any, values: Values, group: str | None, help: str, **more: Any) -> Any:
    """A field of `Settings`."""
    return field(default=default, metadata={"option": Option(default, values, group, help, **more)})


def words(metavar: str = "NAME") -> dict[str, Any]:
    """A flag that takes several, and may be repeated."""
    return {"nargs": "+", "action": "extend", "default": [], "metavar": metavar}


def one_of(choices: Collection[str], /, **flag: Any) -> Values:
    def spelt(text: str) -> str:
        return "_".join(text.lower().replace("-", " ").split())

    rule = " or ".join(map(repr, choices)) if len(choices) == 2 else f"one of {listing([*choices])}"
    flag = {"type": spelt, "choices": choices, **flag}
    return Values(flag, rule, lambda value: isinstance(value, str) and value in choices)


def number(kind: type, rule: str, accepts: Callable[[Any], bool]) -> Values:
    """`kind` is int or float."""
    types, metavar = (Integral, "N") if kind is int else (Real, "X")
    flag = {"type": kind, "metavar": metavar}
    return Values(flag, rule, lambda value: isinstance(value, types) and accepts(value))


def several(value: Any, key: str) -> list[Any]:
    """What an option that takes one or more columns was given."""
    if value is None or isinstance(value, str | Integral):
        return [] if value is None else [value]
    # Not any iterable: a second fit would find an iterator empty.
    require(isinstance(value, Collection), f"{key} must be a list of columns, not {value!r}")
    return list(value)


def is_switch(value: Any) -> bool:
    return isinstance(value, bool | np.bool_)


SWITCH = Values({"action": "store_true"}, "True or False", is_switch)
# Only a table can tell whether these are valid.
COLUMN, COLUMNS = Values({"metavar": "NAME"}), Values(words())
