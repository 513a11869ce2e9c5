"""The `compile` command: make and cache all machine code now, as for an image or a cluster."""

from argparse import Namespace
from contextlib import suppress

import numpy as np
from filelock import FileLock, Timeout
from joblib import Parallel, cpu_count, delayed

from linear_pfn.engines import ahead
from linear_pfn.engines.jit.compiler import cache_folder
from linear_pfn.training.simulate.labels import sweep_averages
from pfnkit.errors import require


def run(args: Namespace) -> None:
    require(args.jobs is None or args.jobs >= 1, "--jobs must be 1 or more")
    folder, parts = cache_folder(), (ahead.compile_search, ahead.compile_layers, _compile_samplers)
    require(folder, "no folder can keep the compiled code; set NUMBA_CACHE_DIR to a writable one")
    with suppress(Timeout), FileLock(f"{folder}/compile.lock", timeout=0 if args.no_wait else -1):
        Parallel(min(args.jobs or cpu_count(), len(parts)))(delayed(part)() for part in parts)
        print(f"The compiled code is in {folder}")


def _compile_samplers() -> None:
    """That of training's labels too, which shares most of its code."""
    problem = ahead.small_problem()
    sweep_averages(problem, (problem.terms.forced, 0.1), 1, np.random.default_rng(0), jumps=1)
