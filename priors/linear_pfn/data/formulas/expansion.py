"""The terms that the right side of a formula stands for."""

import ast
from collections import Counter
from collections.abc import Sequence
from typing import TypeAlias

from linear_pfn.data.formulas.syntax import DOT, spelt, term_power
from linear_pfn.data.formulas.variables import MARKS, Variable
from pfnkit.errors import InputError, require

# In order, each term's variables, under the same as a set.
Terms: TypeAlias = dict[frozenset[str], tuple[str, ...]]
_MOST_STEPS = 300_000  # three times what all pairs of 300 columns take
_INTERCEPT = "the model always has an intercept, so drop the 0 or -1"


class Expansion:
    def __init__(self, dot: Sequence[str]) -> None:
        """`dot` are the columns that a full stop stands for."""
        self.variables = {name: Variable(name, (name,)) for name in dot}
        self.marked = {mark: list[str]() for mark in MARKS}
        self._dot, self._steps = dot, 0

    def terms(self, node: ast.expr) -> Terms:
        match node:
            case ast.BinOp(op=ast.Add() | ast.Sub()):
                return self._sum(node)
            case ast.BinOp(base) if power := term_power(node):  # which is 1 or 2
                terms = self.terms(base)
                return terms | self._product(terms, terms) if power == 2 else terms
            case ast.BinOp(left, ast.Mult() | ast.MatMult() | ast.Div() as op, right):
                return self._crossed(node, self.terms(left), op, self.terms(right))
            case ast.Constant(value) if value is DOT:
                self._spend(len(self._dot))
                return {frozenset([name]): (name,) for name in self._dot}
            case ast.Name() | ast.Call():
                return {frozenset([name := self._variable(node)]): (name,)}
        require(spelt(node) not in ("0", "-1"), _INTERCEPT)
        require(spelt(node) != "1", "the formula has no predictor")
        raise InputError(_arithmetic(node))

    def _sum(self, node: ast.expr) -> Terms:
        parts, terms = [], Terms()
        while isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add | ast.Sub):
            parts.append((isinstance(node.op, ast.Add), node.right))  # a long sum is a deep tree
            node = node.left
        for is_added, part in reversed([*parts, (True, node)]):
            if isinstance(part, ast.Constant) and part.value == 1:
                require(is_added, _INTERCEPT)
            elif is_added:
                terms |= {key: own for key, own in self.terms(part).items() if key not in terms}
            else:
                for key in self.terms(part):
                    terms.pop(key, None)
        return terms

    def _crossed(self, node: ast.expr, left: Terms, op: ast.operator, right: Terms) -> Terms:
        for name, count in Counter(_factors(node)).items():
            require(count == 1, f"for the square of {name} in a formula, write I({name}^2)")
        if isinstance(op, ast.Div):  # b within all of a
            outer = tuple(dict.fromkeys(name for own in left.values() for name in own))
            return left | self._product({frozenset(outer): outer}, right)
        pairs = self._product(left, right)
        return left | right | pairs if isinstance(op, ast.Mult) else pairs

    def _product(self, left: Terms, right: Terms) -> Terms:
        self._spend(sum(map(len, left)) * sum(map(len, right)))
        terms = Terms()
        for first, own in left.items():
            for second, other in right.items():
                if (key := first | second) not in terms:
                    terms[key] = tuple(dict.fromkeys(own + other))
        return terms

    def _spend(self, steps: int) -> None:
        """Before they are taken."""
        self._steps += steps
        require(
            self._steps <= _MOST_STEPS,
            "the formula has too many terms; the most is all pairs of 300 columns",
        )

    def _variable(self, node: ast.expr) -> str:
        mark = None
        match node:
            case ast.Call(ast.Name(name), [argument]) if name in MARKS:
                mark, node = name, argument
        new = Variable.of(node)
        earlier = self.variables.setdefault(new.name, new)
        require(earlier.columns == new.columns, f"{new.name!r} is a column's name too")
        if mark:
            self.marked[mark].append(new.name)
        return new.name


def _factors(node: ast.expr) -> list[str]:
    """The single variables of a product."""
    if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Mult | ast.MatMult):
        return _factors(node.left) + _factors(node.right)
    return [spelt(node)] if isinstance(node, ast.Name | ast.Call) else []


def _arithmetic(node: ast.expr) -> str:
    if isinstance(node, ast.Constant):
        return f"{spelt(node)} is no term; put arithmetic inside I(), as in I(2 * a)"
    return f"{spelt(node)} is no term of a formula; for arithmetic, write I({spelt(node)})"
