"""Formulas such as `log(wage) ~ education * gender + log(age)`.

`formulaic` parses them and expands their terms. It would evaluate a transformation as Python, so
those are computed here instead, from a short list of functions. No text is ever run as code.
"""

import ast
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import formulaic
import numpy as np
import pandas as pd
from formulaic.errors import FormulaicError

from linear_pfn.data.tables.columns import as_numbers, floats
from linear_pfn.model.names import find_name
from pfnkit.errors import InputError, require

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
_MARKS = "C", "curve"  # which say how to model a variable, and do not change it
_LONGEST = 5000  # characters


@dataclass(frozen=True)
class Variable:
    """A column, or arithmetic on columns."""

    name: str
    columns: tuple[str, ...]
    tree: ast.expr | None = None  # whose names are exactly those of `columns`

    def read(self, frame: pd.DataFrame) -> pd.Series:
        if self.tree is None:
            return frame[self.name]
        given = {name: floats(as_numbers(frame[name])) for name in self.columns}
        with np.errstate(all="ignore"):
            values = _evaluate(self.tree, given)
        is_gap = np.isnan([*given.values()]).any(axis=0)
        for row in np.flatnonzero(~np.isfinite(values) & ~is_gap)[:1]:
            cells = " and ".join(f"{name!r} is {own[row]:g}" for name, own in given.items())
            raise InputError(f"{self.name} has no value in row {frame.index[row]}, where {cells}")
        return pd.Series(np.where(is_gap, np.nan, values), frame.index, name=self.name)


@dataclass(frozen=True)
class Formula:
    outcome: Variable
    predictors: Sequence[Variable]
    pairs: Sequence[tuple[str, str]]
    factors: Sequence[str]  # marked by C()
    curves: Sequence[str]

    @classmethod
    def parse(cls, text: str, columns: Sequence[str], dot: Sequence[str] = ()) -> "Formula":
        """`dot` are the columns that a full stop stands for."""
        left, terms = _sides(text, dot)
        outcome, variables = _variable(left, columns)[1], dict[str, Variable]()
        pairs, marked = [], {mark: list[str]() for mark in _MARKS}
        for term in terms:
            parts = [_variable(factor, columns) for factor in term]
            label = ":".join(variable.name for _, variable in parts)
            require(len(parts) <= 2, f"{label} joins more than two; (a + b + c)^2 gives all pairs")
            for mark, variable in parts:
                variables.setdefault(variable.name, variable)
                marked.get(mark, []).append(variable.name)
            if len(parts) == 2:
                pairs.append((parts[0][1].name, parts[1][1].name))
        require(variables, "the formula has no predictor")
        require(outcome.name not in variables, f"{outcome.name!r} is on both sides of the formula")
        return cls(outcome, [*variables.values()], pairs, marked["C"], marked["curve"])

    def table(self, frame: pd.DataFrame) -> pd.DataFrame:
        return pd.DataFrame({variable.name: variable.read(frame) for variable in self.predictors})


def outcome_column(text: str) -> str:
    """The first that the left side names, as typed. A file's header is found by it."""
    return _variable(_sides(text, ())[0], None)[1].columns[0]


def has_dot(text: str) -> bool:
    return len(_sides(text, ["\0"])[1]) != len(_sides(text, ())[1])


def _sides(text: str, dot: Sequence[str]) -> tuple[Any, list[list[Any]]]:
    """The outcome's factor, and the factors of each term on the right but the intercept."""
    require(len(text) <= _LONGEST, f"a formula can have at most {_LONGEST} characters")
    try:
        context = {"__formulaic_variables_available__": list(dot)}
        parsed: Any = formulaic.Formula.from_spec(text, context=context)
    except (FormulaicError, SyntaxError, RecursionError) as error:
        reason = str(error).splitlines()[0]
        raise InputError(
            f"cannot read the formula: {reason} Put an odd name in `backticks`."
        ) from error
    left, right = getattr(parsed, "lhs", []), getattr(parsed, "rhs", [])
    is_plain = all(isinstance(side, formulaic.SimpleFormula) for side in (left, right))
    is_plain = is_plain and [term.degree for term in left] == [1]
    require(is_plain, "a formula is one outcome, a tilde and terms, as in 'log(y) ~ a * b + c'")
    terms = [list(term.factors) for term in right if term.degree]
    require(len(terms) < len(right), "the model always has an intercept, so drop the 0 or -1")
    return left[0].factors[0], terms


def _variable(factor: Any, columns: Sequence[str] | None) -> tuple[str, Variable]:
    """Also gives its mark, if it has one. Without `columns`, names stay as typed."""
    used: list[str] = []

    def column(name: str) -> str:
        used.append(name if columns is None else find_name(name, columns))
        return used[-1]

    if factor.eval_method.value == "lookup":
        return "", Variable(column(factor.expr), tuple(used))
    quoted = re.findall(r"`([^`]*)`", factor.expr)
    stand_ins = {f"_quoted{i}": name for i, name in enumerate(quoted)}
    keys = iter(stand_ins)
    plain = re.sub(r"`[^`]*`", lambda _: next(keys), factor.expr).replace("^", "**")

    def resolved(node: ast.expr) -> ast.expr:
        match node:
            case ast.Name() | ast.Attribute():  # R's names hold full stops
                return ast.Name(column(stand_ins.get(typed := ast.unparse(node), typed)))
            case ast.Constant(value=int() | float()):
                return node
            case ast.UnaryOp(op, operand) if type(op) in _OPERATORS:
                return ast.UnaryOp(op, resolved(operand))
            case ast.BinOp(left, op, right) if type(op) in _OPERATORS:
                return ast.BinOp(resolved(left), op, resolved(right))
            case ast.Call(ast.Name(name) as function, [argument], []) if name in _FUNCTIONS:
                return ast.Call(function, [resolved(argument)], [])
        known = ", ".join([*_FUNCTIONS, *_MARKS])
        raise InputError(f"cannot compute {factor.expr}; a formula has + - * / ^ and {known}")

    mark, tree = "", ast.parse(plain, mode="eval").body
    match tree:
        case ast.Call(ast.Name(name), [argument], []) if name in _MARKS:
            mark, tree = name, argument
    tree = resolved(tree)
    require(used, f"{factor.expr} in the formula names no column")
    if isinstance(tree, ast.Name):
        return mark, Variable(tree.id, (tree.id,))
    return mark, Variable(ast.unparse(tree).replace(" ** ", "^"), tuple(dict.fromkeys(used)), tree)


def _evaluate(node: Any, columns: dict[str, Any]) -> Any:
    match node:
        case ast.Name(name):
            return columns[name]
        case ast.UnaryOp(op, operand):
            return _OPERATORS[type(op)](_evaluate(operand, columns))
        case ast.BinOp(left, op, right):
            return _OPERATORS[type(op)](_evaluate(left, columns), _evaluate(right, columns))
        case ast.Call(ast.Name(name), [argument]):
            return _FUNCTIONS[name](_evaluate(argument, columns))
    return float(node.value)
