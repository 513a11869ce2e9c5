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
from contextlib import nullcontext, suppress
from functools import cache
from itertools import chain
from pathlib import Path
from types import CodeType, FunctionType
from typing import Any, TypeGuard

import numba
import numpy as np
from filelock import FileLock
from numba.core import event
from numba.extending import register_jitable

from linear_pfn.engines.jit.references import by_reference

_OPTIONS: dict[str, Any] = {"error_model": "numpy", "fastmath": {"reassoc", "contract", "arcp"}}
_OWN_SOURCES = [path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py"))]

_BUSY = threading.RLock()
if hasattr(os, "register_at_fork"):  # a child would inherit numba's own lock, held by nobody
    os.register_at_fork(
        before=_BUSY.acquire, after_in_parent=_BUSY.release, after_in_child=_BUSY.release
    )


def load(function: Callable, args: tuple) -> Callable | None:
    """Its machine code for arguments like these, if the cache has that and no thread compiles."""
    if numba.config.DISABLE_JIT:  # type: ignore[attr-defined]
        return function
    if not _BUSY.acquire(blocking=False):
        return None
    try:
        dispatcher = _dispatcher(function)
        with event.install_listener("numba:compile", _Refusal()):
            dispatcher.compile((numba.typeof(args),))
        return lambda *args: dispatcher(args)
    except Exception:  # it is not there, or the file is damaged, which `build` mends
        return None
    finally:
        _BUSY.release()


def build(function: Callable, args: tuple) -> Callable:
    """The same, made now unless it is cached. Of several processes, one works for all."""
    folder, name = cache_folder(), function.__name__
    with _BUSY, FileLock(folder / f"{name}.lock") if folder else nullcontext():
        if loaded := load(function, args):
            return loaded
        print(f"Compiling {name.strip('_')}, once.", file=sys.stderr)
        for outdated in folder.glob(f"*.{name}_*.nb[ic]") if folder else ():
            with suppress(OSError):
                outdated.unlink()
        dispatcher = _dispatcher(function)
        with suppress(OSError):  # from saving, which comes last
            dispatcher.compile((numba.typeof(args),))
    return lambda *args: dispatcher(args)


@cache
def build_in_background() -> subprocess.Popen | None:
    """Everything, by the `compile` command. It may outlive this process, for the next one."""
    if cache_folder() is None or getattr(sys, "frozen", False):
        return None
    with suppress(OSError):  # the fits go on without it
        return subprocess.Popen(
            [sys.executable, "-P", "-m", "linear_pfn", "compile", "--jobs=1", "--no-wait"],
            env=os.environ | {"PYTHONPATH": os.pathsep.join(map(str, sys.path))},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
            creationflags=getattr(subprocess, "DETACHED_PROCESS", 0),  # the same on Windows
        )
    return None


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
    for name in _names(function.__code__):
        if _is_helper(own := scope.get(name)):
            scope[name] = _for_numba(own)
    copy = FunctionType(function.__code__, scope, argdefs=function.__defaults__)
    if vars(function)["is_inlined"]:
        return numba.njit(inline="always", **_OPTIONS)(copy)
    return register_jitable(**_OPTIONS)(copy)


def _names(code: CodeType) -> list[str]:
    """Those that it uses, in comprehensions too."""
    inner = (_names(own) for own in code.co_consts if isinstance(own, CodeType))
    return [*code.co_names, *chain.from_iterable(inner)]


def _is_helper(value: Any) -> TypeGuard[Callable]:
    return isinstance(value, FunctionType) and "is_inlined" in vars(value)


@cache
def _fingerprint(function: Callable) -> str:
    """Of its code, its helpers and its constants as they were imported, and of this package."""
    code = function.__code__.replace(co_filename="", co_firstlineno=1)
    parts: list[object] = [_OWN_SOURCES, marshal.dumps(code, 2), vars(function)["is_inlined"]]
    for value in (*map(function.__globals__.get, _names(code)), function.__defaults__):
        if _is_helper(value):
            parts.append(_fingerprint(value))
        elif isinstance(value, np.ndarray | np.number):  # whose repr follows the print options
            parts.append(value.tolist())
        elif isinstance(value, int | float | tuple):
            parts.append(value)
        else:  # a named tuple's fields, if it is one
            parts.append(getattr(value, "_fields", None))
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]


def _every_index(values: Any) -> range:
    return range(len(values))


class _Refusal(event.Listener):
    """Stops its own thread from compiling, which numba tries only after its cache."""

    def __init__(self) -> None:
        self._thread = threading.current_thread()

    def on_start(self, started: event.Event) -> None:
        if threading.current_thread() is self._thread:
            raise LookupError("not in the cache")

    def on_end(self, ended: event.Event) -> None:
        pass
