"""Making machine code, and keeping it on disk. Importing this loads numba.

numba's cache notices an edit only in the entry's own file. So an entry is cached under a name that
holds a hash of all its sources. The folder is numba's: NUMBA_CACHE_DIR, or else the `__pycache__`
beside this file, or else one in the user's home.
"""

import hashlib
import marshal
import os
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from types import FunctionType
from typing import Any, TypeGuard

import numba
import numpy as np
from numba.core import event
from numba.extending import register_jitable

from linear_pfn.engines.jit.references import by_reference

_OPTIONS: dict[str, Any] = {"error_model": "numpy", "fastmath": {"reassoc", "contract", "arcp"}}
_OWN_SOURCES = [path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py"))]


def load(function: Callable, args: tuple) -> Callable | None:
    """Its machine code for arguments like these, if the cache has that."""
    dispatcher = _dispatcher(function)
    with suppress(_NotCached), event.install_listener("numba:compile", _Refusal()):
        dispatcher.compile((numba.typeof(args),))
        return lambda *args: dispatcher(args)
    return None


def build(function: Callable, args: tuple) -> Callable:
    """The same, made now."""
    print(f"Compiling {function.__name__.strip('_')}, once.", file=sys.stderr)
    dispatcher = _dispatcher(function)
    dispatcher.compile((numba.typeof(args),))
    if folder := cache_folder():
        for path in folder.glob(f"*.{function.__name__}_*.nb[ic]"):
            if dispatcher.__name__ not in path.name:  # it is of other sources
                path.unlink(missing_ok=True)
    return lambda *args: dispatcher(args)


@cache
def build_in_background() -> subprocess.Popen | None:
    """Everything, by the `compile` command. It may outlive this process, for the next one."""
    if cache_folder() is None:
        return None
    return subprocess.Popen(
        [sys.executable, "-P", "-m", "linear_pfn", "compile", "--jobs=1"],
        env=os.environ | {"PYTHONPATH": os.pathsep.join(map(str, sys.path))},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )


@cache
def cache_folder() -> Path | None:
    """None if numba can write nowhere. Each process then compiles for itself."""
    try:
        return Path(str(numba.njit(cache=True)(_every_index).stats.cache_path))
    except RuntimeError:
        return None


@cache
def _dispatcher(function: Callable) -> Any:
    scope = globals() | {"_entry": _for_numba(function)}
    call = FunctionType(_call.__code__, scope, f"{function.__name__}_{_fingerprint(function)}")
    call.__qualname__ = call.__name__
    return numba.njit(cache=cache_folder() is not None, **_OPTIONS)(call)


def _call(args: tuple) -> Any:
    """`_dispatcher` copies this for each entry."""
    return _entry(*by_reference(args))  # type: ignore[name-defined, call-arg]  # noqa: F821


@cache
def _for_numba(function: Callable) -> Callable:
    """A copy that calls such copies of its helpers, which leaves the originals plain."""
    scope = function.__globals__ | {"each": numba.njit(inline="always")(_every_index)}
    for name in function.__code__.co_names:
        if _is_helper(own := scope.get(name)):
            scope[name] = _for_numba(own)
    copy = FunctionType(function.__code__, scope, argdefs=function.__defaults__)
    if vars(function)["is_inlined"]:
        return numba.njit(inline="always", **_OPTIONS)(copy)
    return register_jitable(**_OPTIONS)(copy)


def _is_helper(value: Any) -> TypeGuard[Callable]:
    return isinstance(value, FunctionType) and "is_inlined" in vars(value)


@cache
def _fingerprint(function: Callable) -> str:
    """Of its code, its helpers and its constants as they were imported, and of this package."""
    code = function.__code__.replace(co_filename="", co_firstlineno=1)
    parts: list[object] = [_OWN_SOURCES, marshal.dumps(code, 2), vars(function)["is_inlined"]]
    for value in map(function.__globals__.get, code.co_names):
        if _is_helper(value):
            parts.append(_fingerprint(value))
        elif isinstance(value, int | float | tuple | np.ndarray):
            parts.append(value)
        else:  # a named tuple's fields, if it is one
            parts.append(getattr(value, "_fields", None))
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]


def _every_index(values: Any) -> range:
    return range(len(values))


class _NotCached(Exception):
    pass


class _Refusal(event.Listener):
    """Stops its own thread from compiling, which numba tries only after its cache."""

    def __init__(self) -> None:
        self._thread = threading.current_thread()

    def on_start(self, started: event.Event) -> None:
        if threading.current_thread() is self._thread:
            raise _NotCached

    def on_end(self, ended: event.Event) -> None:
        pass
