"""An estimator's `__init__` and the documentation of its arguments, both made from `Settings`."""

import inspect
import textwrap
from collections.abc import Callable
from dataclasses import field, fields, make_dataclass
from typing import TypeVar

from linear_pfn.analysis.options import Option, option_of
from linear_pfn.analysis.settings import Settings

Estimator = TypeVar("Estimator", bound=type)


def takes_options(
    *positional: str, where: Callable[[Option], bool] = lambda option: True
) -> Callable[[Estimator], Estimator]:
    """The others are keywords. scikit-learn reads an estimator's parameters off its signature."""
    by_name = {own.name: own for own in fields(Settings) if where(option_of(own))}
    taken = [by_name[name] for name in dict.fromkeys([*positional, *by_name])]

    def decorate(estimator: Estimator) -> Estimator:
        arguments, lines = [], ["Parameters", "----------"]
        for own in taken:
            default = field(default=own.default, kw_only=own.name not in positional)
            arguments.append((own.name, own.type, default))
            rule = option_of(own).values.rule
            lines.append(f"{own.name} : {f'{rule}, ' if rule else ''}default={own.default!r}")
            lines.append(textwrap.indent(textwrap.fill(option_of(own).help, 92), "    "))
        estimator.__init__ = vars(make_dataclass(estimator.__name__, arguments))["__init__"]  # type: ignore[misc]
        estimator.__doc__ = "\n".join([inspect.cleandoc(estimator.__doc__ or ""), "", *lines])
        return estimator

    return decorate
