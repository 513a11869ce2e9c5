"""Loops that numba compiles. Importing this does not load numba.

A loop is written once, in the part of Python that numba understands, and runs either way:

    @entry(plain_seconds)   a function that Python calls
    @helper                 one that compiled functions call
    @inlined                a helper that is pasted into its one or two callers, which spares work

It calls helpers and constants by their bare names, and not through a module.

Compiled, a loop is a hundred times as fast, but loading its machine code takes half a second, and
making it far longer. So an entry runs as plain Python until that has cost more than loading. If the
cache then lacks it, another process compiles while this one carries on.
"""

import functools
import sys
from collections.abc import Callable, Iterable, Sized
from typing import Any, Generic, ParamSpec, TypeVar

P = ParamSpec("P")
R = TypeVar("R")
_WORTH_LOADING, _WORTH_WAITING = 1.0, 90.0  # seconds of plain Python
_COMPILER = f"{__package__}.compiler"


def helper(function: Callable[P, R]) -> Callable[P, R]:
    vars(function)["is_inlined"] = False
    return function


def inlined(function: Callable[P, R]) -> Callable[P, R]:
    vars(function)["is_inlined"] = True
    return function


def each(values: Sized) -> Iterable[Any]:
    """For `for i in each(x): y[i] = f(x[i])`: compiled every index, and plain one slice of all."""
    return (slice(len(values)),)


class Entry(Generic[P, R]):
    """Compiled, it only borrows the arrays in its named tuples, so it must not return those."""

    def __init__(self, plain: Callable[P, R], plain_seconds: Callable[..., float]) -> None:
        self.plain, self._plain_seconds, self._spent = helper(plain), plain_seconds, 0.0
        self._loaded: Callable[P, R] | None = None

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R:
        """By whichever way waits least. The answers agree to rounding."""
        if self._loaded is None:
            self._spent += self._plain_seconds(*args)
            if self._spent > _WORTH_WAITING:
                return self.compiled(*args, **kwargs)
            if self._spent > _WORTH_LOADING or _COMPILER in sys.modules:
                self._load(args)
        return (self._loaded or self.plain)(*args, **kwargs)

    def compiled(self, *args: P.args, **kwargs: P.kwargs) -> R:
        """It waits for the compiler if it must, so that the last digits are always the same."""
        if self._loaded is None:
            from linear_pfn.engines.jit import compiler

            self._loaded = compiler.load(self.plain, args) or compiler.build(self.plain, args)
        return self._loaded(*args, **kwargs)

    def _load(self, args: tuple) -> None:
        from linear_pfn.engines.jit import compiler

        self._loaded = compiler.load(self.plain, args)
        if self._loaded is None and self._spent > _WORTH_LOADING:
            compiler.build_in_background()


def entry(plain_seconds: Callable[..., float]) -> Callable[[Callable[P, R]], Entry[P, R]]:
    """`plain_seconds` guesses from the arguments how long a call would take without a compiler."""
    return functools.partial(Entry, plain_seconds=plain_seconds)
