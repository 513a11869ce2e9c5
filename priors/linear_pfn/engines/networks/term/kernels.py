"""Functions that run both as plain NumPy and compiled by numba, and a few that all others use.

Compiled, a forward pass is over a hundred times as fast. But loading numba takes longer than a few
plain passes, and compiling far longer, so nothing here imports it until `compiled` is called.
"""

import math
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

F = TypeVar("F", bound=Callable[..., Any])
_OPTIONS: dict[str, Any] = {
    "error_model": "numpy",
    "fastmath": {"reassoc", "contract", "arcp"},
    "no_cfunc_wrapper": True,
}
_INNER = _OPTIONS | {"no_cpython_wrapper": True}
_LEAN = _INNER | {"_nrt": False}
_MANY_TERMS = 200  # for which one plain pass takes longer than loading numba
_WAITING: dict[Callable, tuple[Callable, Any]] = {}  # each kernel's source, and how to compile it


def kernel(function: F) -> F:
    """Marks a function that compiled ones may call. It keeps to what numba understands."""
    _WAITING[function] = function, _INNER
    return function


def lean(function: F) -> F:
    """A kernel that makes and returns no array, and so need not count references to any."""
    _WAITING[function] = function, _LEAN
    return function


def inline(function: F) -> F:
    """A lean kernel of an inner loop."""
    _WAITING[function] = function, _LEAN | {"forceinline": True}
    return function


def compiled_as(loops: Callable) -> Callable[[F], F]:
    """For a kernel that NumPy does best at once, and numba in loops, which are a kernel too."""

    def mark(function: F) -> F:
        _WAITING[function] = _WAITING.pop(loops)
        return function

    return mark


@cache
def compiled(function: F) -> F:
    """Its machine code is cached on disk."""
    from numba.core import event
    from numba.extending import overload

    from linear_pfn.model.compiler import cached_jit

    class Notice(event.Listener):
        def on_start(self, started: event.Event) -> None:
            if started.data["dispatcher"] is dispatcher:
                print(f"Compiling the network's {function.__name__}, once.", file=sys.stderr)

        def on_end(self, ended: event.Event) -> None:
            pass

    while _WAITING:
        own, (source, options) = _WAITING.popitem()
        overload(own, options, strict=False)(_always(source))
    dispatcher = cached_jit(function, **_OPTIONS)
    event.register("numba:compile", Notice())
    return cast(F, dispatcher)


class Pace:
    """Whether passes run plain or compiled. Their answers agree to rounding."""

    def __init__(self) -> None:
        self.plain_passes: float = 8  # that are left before compiled ones are worth their wait

    def next_pass(self, terms: int) -> Callable[[F], F]:
        self.plain_passes -= 1
        is_compiled = self.plain_passes < 0 or (terms > _MANY_TERMS and _is_cached())
        return compiled if is_compiled else lambda function: function

    def expect(self, passes: float) -> None:
        if passes > self.plain_passes:
            self.plain_passes = 0

    @contextmanager
    def unhurried(self) -> Iterator[None]:
        """For a single analysis, which needs too few passes to wait for a compiler."""
        left = self.plain_passes
        self.plain_passes = math.inf if left > 0 else 0
        try:
            yield
        finally:
            self.plain_passes = left - 1


PACE = Pace()


def _is_cached() -> bool:
    return any(Path(__file__).with_name("__pycache__").glob("forward.forward-*.nbi"))


def _always(source: Callable) -> Callable:
    return lambda *arguments: source


@inline
def sigmoid(x: float) -> float:
    return 1 / (1 + math.exp(min(-x, 700.0)))


@inline
def softplus(x: float) -> float:
    return max(x, 0.0) + math.log(1 + math.exp(-abs(x)))


@inline
def logit(p: float) -> float:
    """Within about 12 of 0."""
    return math.log((max(p, 0.0) + 1e-5) / (max(1 - p, 0.0) + 1e-5))


@inline
def temper(log_odds: float) -> float:
    """Keeps moderate log odds as they are, and stops huge ones from drowning all else."""
    size = abs(log_odds)
    return log_odds if size < 8 else math.copysign(8 + 4 * math.log(size / 4 - 1), log_odds)
