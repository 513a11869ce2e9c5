"""An estimator's `__init__` and the documentation of its arguments, both made from `Settings`."""

import inspect
import textwrap
from collections.abc import Callable
from dataclasses import field, make_dataclass
from typing import TypeVar

from linear_pfn.analysis.options import Option
from linear_pfn.analysis.settings import OPTIONS, Settings

Estimator = TypeVar("Estimator", bound=type)


def takes_options(
    *positional: str, where: Callable[[Option], bool] = lambda option: True
) -> Callable[[Estimator], Estimator]:
    """The others are keywords. scikit-learn reads an estimator's parameters off its signature."""

    def decorate(estimator: Estimator) -> Estimator:
        arguments, lines = [], ["Parameters", "----------"]
        for name in dict.fromkeys([*positional, *OPTIONS]):
            if not where(own := OPTIONS[name]):
                continue
            default = field(default=own.default, kw_only=name not in positional)
            arguments.append((name, Settings.__annotations__[name], default))
            rule = own.values.rule
            lines.append(f"{name} : {f'{rule}, ' if rule else ''}default={own.default!r}")
            lines.append(textwrap.indent(textwrap.fill(own.help, 92), "    "))
        estimator.__init__ = vars(make_dataclass(estimator.__name__, arguments))["__init__"]  # type: ignore[misc]
        estimator.__doc__ = "\n".join([inspect.cleandoc(estimator.__doc__ or ""), "", *lines])
        return estimator

    return decorate
