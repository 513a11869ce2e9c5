"""Numba's compiler, for the sampler and the term network. Importing this loads numba."""

from collections.abc import Callable
from typing import Any

from numba import njit


def cached_jit(function: Callable, **options: Any) -> Any:
    """Keeps the machine code on disk if it can, or else compiles it in every process."""
    try:
        return njit(function, cache=True, **options)
    except RuntimeError:  # neither the package nor the user's cache folder is writable
        return njit(function, **options)
