"""A formula's arithmetic on columns, from a short list of functions."""

import ast
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from linear_pfn.data.formulas.syntax import spelt
from linear_pfn.data.tables.columns import as_numbers, floats
from pfnkit.errors import InputError, require

MARKS = "C", "curve"  # which say how to model a variable, and do not change it
_FUNCTIONS: dict[str, Callable[[Any], Any]] = {
    **{name: getattr(np, name) for name in ("log", "log2", "log10", "log1p", "exp", "sqrt", "abs")},
    "I": np.positive,
}
_OPERATORS: dict[type, Any] = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.Pow: np.power,
    ast.USub: np.negative,
}


@dataclass(frozen=True)
class Variable:
    """A column, or arithmetic on columns."""

    name: str
    columns: tuple[str, ...]
    tree: ast.expr | None = None  # whose names are exactly those of `columns`

    @classmethod
    def of(cls, tree: ast.expr) -> "Variable":
        if isinstance(tree, ast.Name):
            return cls(tree.id, (tree.id,))
        name, columns = spelt(tree), dict.fromkeys(node.id for node in column_nodes(tree))
        require(not name.startswith("offset("), "a formula has no offset(); use --exposure NAME")
        try:
            _evaluate(tree, dict.fromkeys(columns, np.nan))  # for its faults, not for its value
        except KeyError as error:
            known = ", ".join([*_FUNCTIONS, *MARKS])
            raise InputError(
                f"cannot compute {name}; a formula has + - * / ^ and {known}"
            ) from error
        require(columns, f"{name} in the formula names no column")
        return cls(name, tuple(columns), tree)

    def read(self, frame: pd.DataFrame) -> pd.Series:
        if self.tree is None:
            return frame[self.name]
        try:
            given = {name: floats(as_numbers(frame[name])) for name in self.columns}
        except InputError as error:
            raise InputError(
                f"{self.name} takes only numbers, but {error}".split(";")[0]
            ) from error
        values, is_gap = _evaluate(self.tree, given), np.isnan([*given.values()]).any(axis=0)
        for row in np.flatnonzero(~np.isfinite(values) & ~is_gap)[:1]:
            cells = " and ".join(f"{name!r} is {own[row]:g}" for name, own in given.items())
            raise InputError(f"{self.name} has no value in row {frame.index[row]}, where {cells}")
        return pd.Series(np.where(is_gap, np.nan, values), frame.index, name=self.name)


def column_nodes(tree: ast.expr) -> list[ast.Name]:
    """The names that are no function's, from left to right."""
    found, waiting = [], list[ast.AST]([tree])
    while waiting:
        if isinstance(node := waiting.pop(), ast.Name):
            found.append(node)
        waiting += reversed(
            node.args if isinstance(node, ast.Call) else [*ast.iter_child_nodes(node)]
        )
    return found


def _evaluate(node: ast.expr, columns: Mapping[str, Any]) -> Any:
    """Raises KeyError for all but arithmetic and the known functions."""
    with np.errstate(all="ignore"):
        match node:
            case ast.Name(name):
                return columns[name]
            case ast.Constant(value=int() | float() as number) if number < 1e300:
                return float(number)
            case ast.UnaryOp(op, operand):
                return _OPERATORS[type(op)](_evaluate(operand, columns))
            case ast.BinOp(left, op, right):
                return _OPERATORS[type(op)](_evaluate(left, columns), _evaluate(right, columns))
            case ast.Call(ast.Name(name), [argument]):
                return _FUNCTIONS[name](_evaluate(argument, columns))
    raise KeyError(node)
