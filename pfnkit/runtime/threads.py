"""Sharing the cores between torch, NumPy, loader workers and ranks."""

import os
from contextlib import AbstractContextManager
from typing import Any

from threadpoolctl import threadpool_limits


def default_threads(ranks: int, workers: int) -> int:
    """For torch. Small networks gain little from over four, and lose much to a lack of cores."""
    if (asked := os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()).isdecimal():
        return max(1, int(asked))
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(4, max(1, (cores or 1) // ranks - workers))


def single_threaded_numpy() -> AbstractContextManager[Any]:
    """Priors multiply small matrices, where NumPy's idle threads only take cores from torch."""
    return threadpool_limits({"libscipy_openblas": 1, "libopenblas": 1})
