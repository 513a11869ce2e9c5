"""Formulas such as `log(wage) ~ education * gender + log(age)`.

Each name is first replaced by a stand-in for its column. `formulaic` then parses the formula and
expands its terms. It would evaluate a transformation as Python, so those are computed here instead,
from a short list of functions. No text is ever run as code.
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
_NAME = re.compile(r"`([^`]*)`|(?<![\w.])([^\W\d][\w.]*+)(?!\s*\()")  # quoted, or no function's
_FORM = "a formula is one outcome, a tilde and terms, as in 'log(y) ~ a * b + c'"


@dataclass(frozen=True)
class Variable:
    """A column, or arithmetic on columns."""

    name: str
    columns: tuple[str, ...]
    tree: ast.expr | None = None  # whose names are exactly those of `columns`

    def read(self, frame: pd.DataFrame) -> pd.Series:
        if self.tree is None:
            return frame[self.name]
        try:
            given = {name: floats(as_numbers(frame[name])) for name in self.columns}
        except InputError as error:
            raise InputError(
                f"{self.name} takes only numbers, but {error}".split(";")[0]
            ) from error
        with np.errstate(all="ignore"):
            values = _evaluate(self.tree, lambda node: given[node.id])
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
        require(len(text) <= _LONGEST, f"a formula can have at most {_LONGEST} characters")
        require("|" not in _NAME.sub("", text), "a formula has no (1 | group); use --cluster NAME")
        require("offset(" not in text, "a formula has no offset(); use --exposure NAME")
        plain = _NAME.sub(lambda name: _stand_in(name[2] or name[1], columns), text)
        left, terms = _sides(plain, [_stand_in(name, columns) for name in dot], columns)
        outcome, variables = _variable(left, columns)[1], dict[str, Variable]()
        pairs, marked = [], {mark: list[str]() for mark in _MARKS}
        for term in terms:
            parts = [_variable(factor, columns) for factor in term]
            label = ":".join(variable.name for _, variable in parts)
            require(len(parts) <= 2, f"{label} joins more than two; (a + b + c)^2 gives all pairs")
            for mark, variable in parts:
                earlier = variables.setdefault(variable.name, variable)
                require(
                    earlier.columns == variable.columns, f"{variable.name!r} is a column's name too"
                )
                marked.get(mark, []).append(variable.name)
            if len(parts) == 2:
                pairs.append((parts[0][1].name, parts[1][1].name))
        require(variables, "the formula has no predictor")
        require(outcome.name not in variables, f"{outcome.name!r} is on both sides of the formula")
        return cls(outcome, [*variables.values()], pairs, marked["C"], marked["curve"])

    def table(self, frame: pd.DataFrame) -> pd.DataFrame:
        return pd.DataFrame({variable.name: variable.read(frame) for variable in self.predictors})


def outcome_column(text: str) -> str:
    """The first that it names, as typed. A file's header is found by it."""
    if not ("~" in text and (name := _NAME.search(text))):
        raise InputError(_FORM)
    return name[2] or name[1]


def has_dot(text: str) -> bool:
    return bool(re.search(r"(?<!\d)\.(?!\d)", _NAME.sub("", text)))


def _stand_in(name: str, columns: Sequence[str]) -> str:
    try:
        return f"_{list(columns).index(find_name(name, columns))}"
    except InputError as error:
        raise InputError(f"{error} (put a name with spaces or signs in `backticks`)") from error


def _spelt_out(text: str, columns: Sequence[str]) -> str:
    return re.sub(r"\b_(\d+)\b(?!\s*\()", lambda found: columns[int(found[1])], text)


def _sides(text: str, dot: Sequence[str], columns: Sequence[str]) -> tuple[str, list[list[str]]]:
    """The outcome, and the parts of each term on the right but the intercept."""
    try:
        context = {"__formulaic_variables_available__": list(dot)}
        parsed: Any = formulaic.Formula.from_spec(text, context=context)
    except (FormulaicError, SyntaxError, RecursionError) as error:
        reason = _spelt_out(str(error).splitlines()[0], columns)
        raise InputError(f"cannot read the formula: {reason}") from error
    left, right = getattr(parsed, "lhs", []), getattr(parsed, "rhs", [])
    is_plain = all(isinstance(side, formulaic.SimpleFormula) for side in (left, right))
    require(is_plain and [term.degree for term in left] == [1], _FORM)
    terms = [[factor.expr for factor in term.factors] for term in right if term.degree]
    require(len(terms) < len(right), "the model always has an intercept, so drop the 0 or -1")
    return left[0].factors[0].expr, terms


def _variable(text: str, columns: Sequence[str]) -> tuple[str, Variable]:
    """Also gives its mark, if it has one."""
    used, typed = list[str](), _spelt_out(text, columns)

    def resolve(node: ast.Name) -> float:
        node.id = _spelt_out(node.id, columns)
        used.append(node.id)
        return np.nan

    try:
        mark, tree = "", ast.parse(text.replace("^", "**"), mode="eval").body
        match tree:
            case ast.Call(ast.Name(name), [argument], []) if name in _MARKS:
                mark, tree = name, argument
        with np.errstate(all="ignore"):
            _evaluate(tree, resolve)  # for its names and its faults, not for its value
    except KeyError as error:
        known = ", ".join([*_FUNCTIONS, *_MARKS])
        raise InputError(f"cannot compute {typed}; a formula has + - * / ^ and {known}") from error
    except (SyntaxError, RecursionError) as error:
        raise InputError(f"cannot read {typed} in the formula") from error
    require(used, f"{typed} in the formula names no column")
    if isinstance(tree, ast.Name):
        return mark, Variable(tree.id, (tree.id,))
    return mark, Variable(ast.unparse(tree).replace(" ** ", "^"), tuple(dict.fromkeys(used)), tree)


def _evaluate(node: ast.expr, column: Callable[[ast.Name], Any]) -> Any:
    """Raises KeyError for all but arithmetic and the known functions."""
    match node:
        case ast.Name():
            return column(node)
        case ast.Constant(value=int() | float() as number) if abs(number) < 1e300:
            return float(number)
        case ast.UnaryOp(op, operand):
            return _OPERATORS[type(op)](_evaluate(operand, column))
        case ast.BinOp(left, op, right):
            return _OPERATORS[type(op)](_evaluate(left, column), _evaluate(right, column))
        case ast.Call(ast.Name(name), [argument], []):
            return _FUNCTIONS[name](_evaluate(argument, column))
    raise KeyError(node)
