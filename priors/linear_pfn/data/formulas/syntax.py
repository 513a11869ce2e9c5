"""A formula's text as two trees, by R's order of operations.

Python's parser would not do: `^` binds too loosely there, and `class` or `a.b` is no name. Its
nodes serve, though, since `ast.unparse` prints them with the right brackets.
"""

import ast
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from pfnkit.errors import InputError, require

FORM = "a formula is one outcome, a tilde and terms, as in 'log(y) ~ a * b + c'"
ONLY_PAIRS = "joins more than two; (a + b + c)^2 gives all pairs"
_LONGEST = 5000  # characters
_TOKEN = re.compile(
    r"(?P<number>(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?)|`(?P<quoted>[^`]+)`"
    r"|(?P<name>\.*[^\W\d][^-+*/^:~|%(),`\s]*)|\*\*|%in%|\S"
)
_SIGN = 4  # how tightly a sign binds, among these
_BINARY: dict[str, tuple[int, type[ast.operator]]] = {
    "+": (1, ast.Add),
    "-": (1, ast.Sub),
    "*": (2, ast.Mult),
    "/": (2, ast.Div),
    ":": (3, ast.MatMult),
    "%in%": (3, ast.MatMult),
    "^": (5, ast.Pow),
    "**": (5, ast.Pow),
}


class _Dot:
    def __repr__(self) -> str:
        return "."


DOT: Any = _Dot()


def parse(text: str) -> tuple[ast.expr | None, ast.expr]:
    """The outcome, if it names one, and the terms. A full stop is the constant `DOT`."""
    require(len(text) <= _LONGEST, f"a formula can have at most {_LONGEST} characters")
    parser = _Parser(text)
    signs = [token[0] for token in parser.tokens]
    require("|" not in signs, "a formula has no (1 | group); use --cluster NAME")
    require(signs.count("~") == 1, FORM)
    with bounded():
        left = None if parser.take("~") else parser.closed_by("~")
        right = parser.closed_by("")
    waiting = [right]
    while waiting:  # through the terms, but not into the arithmetic of a function
        if isinstance(node := waiting.pop(), ast.BinOp):
            waiting += node.left, node.right
            require((power := term_power(node)) <= 2, f"the power {power} {ONLY_PAIRS}")
    return left, right


@contextmanager
def bounded() -> Iterator[None]:
    try:
        yield
    except RecursionError as error:
        raise InputError("the formula is nested too deeply") from error


def term_power(node: ast.expr) -> int:
    """The k of (a + b)^k, or 0 for anything else. a^2 and (a - 40)^2 are meant as arithmetic."""
    match node:
        case ast.BinOp(ast.Name() | ast.Call() | ast.BinOp(right=ast.Constant(int() | float()))):
            return 0
        case ast.BinOp(_, ast.Pow(), ast.Constant(int(power))):
            return power
    return 0


def spelt(node: ast.expr) -> str:
    """As the output names it."""
    return ast.unparse(node).replace(" ** ", "^").replace(" @ ", ":")


class _Parser:
    """By precedence climbing."""

    def __init__(self, text: str) -> None:
        self.tokens = [*_TOKEN.finditer(text)][::-1]  # the next one last

    def take(self, sign: str) -> bool:
        if found := self._next() == sign:
            del self.tokens[-1:]
        return found

    def closed_by(self, sign: str) -> ast.expr:
        node = self._expression()
        if not self.take(sign):
            raise self._error()
        return node

    def _next(self) -> str:
        return self.tokens[-1][0] if self.tokens else ""

    def _expression(self, least: int = 1) -> ast.expr:
        node = self._operand()
        while self._next() in _BINARY and _BINARY[self._next()][0] >= least:
            strength, operator = _BINARY[self.tokens.pop()[0]]
            node = ast.BinOp(node, operator(), self._expression(strength + (strength < _SIGN)))
        return node

    def _operand(self) -> ast.expr:
        if self.take("("):
            return self.closed_by(")")
        if self.take("-"):
            return ast.UnaryOp(ast.USub(), self._expression(_SIGN))
        if self.take("+"):
            return self._expression(_SIGN)
        if self.take("."):
            return ast.Constant(DOT)
        if not (self.tokens and self.tokens[-1].lastgroup):
            raise self._error()
        if number := (token := self.tokens.pop())["number"]:
            return ast.Constant(int(number) if re.fullmatch(r"\d{1,15}", number) else float(number))
        name = ast.Name(token["name"] or token["quoted"])
        if not self.take("("):
            return name
        arguments = [self._expression()]
        while self.take(","):
            arguments.append(self._expression())
        if not self.take(")"):
            raise self._error()
        return ast.Call(name, arguments, [])

    def _error(self) -> InputError:
        if not self.tokens:
            return InputError("cannot read the formula: it ends too early")
        return InputError(
            f"cannot read the formula at {self._next()!r}, character {self.tokens[-1].start() + 1} "
            "(put a name with spaces or signs in `backticks`)"
        )
