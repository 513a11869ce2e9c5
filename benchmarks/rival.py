"""The sampler stopped early, beside the network: PIP errors, and times from the same sums.

    python benchmarks/rival.py TABLES_DIR BENCH_DIR

BENCH_DIR holds a benchmark of seed 0 with the variant control and the method reference. The sampler
is at its best here: one chain, no convergence check, and averages of conditional probabilities.
"""

import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from linear_pfn.bench.datasets import CONTROL, MODEL, Design
from linear_pfn.bench.methods import REFERENCE
from linear_pfn.bench.store import Store
from linear_pfn.bench.tables import from_folder
from linear_pfn.engines.ahead import compile_engines
from linear_pfn.engines.networks.loading import shipped
from linear_pfn.model.problem import Problem, summarize
from linear_pfn.model.terms import Terms
from linear_pfn.model.types import Floats
from linear_pfn.training.simulate.labels import sweep_averages

DATASETS = 200


def sampled(problem: Problem, sweeps: int) -> Floats:
    start, rng = (problem.terms.forced, MODEL.slab_median), np.random.default_rng(0)
    return sweep_averages(problem, start, sweeps, rng, sweeps // 4, sweeps // 16).pip


def main(tables: Path, folder: Path) -> None:
    design, cases = Design(from_folder(tables), seed=0), list[tuple[Problem, Floats]]()
    for (variant, number, method), record in Store(folder).read().items():
        if (
            (variant, method) == (CONTROL, REFERENCE)
            and record["converged"]
            and len(cases) < DATASETS
        ):
            _, x, y, _ = design.dataset(variant, number)
            cases.append((summarize(Terms.every(x.shape[1]), MODEL, [x], y), record["pip"]))

    compile_engines()
    methods: dict[str, Callable[[Problem], Floats]] = {"network": lambda p: shipped().solve(p).pip}
    methods |= {f"{count} sweeps": partial(sampled, sweeps=count) for count in (64, 256, 1024)}
    rows = []
    for problem, expected in cases:  # in turns, so that a busy spell slows all alike
        for solve in methods.values():
            start = time.perf_counter()
            pip = solve(problem)
            rows.append([time.perf_counter() - start, np.abs(pip - expected).max()])
    by_method = np.reshape(rows, (len(cases), len(methods), 2)).transpose(1, 2, 0)
    for name, (seconds, errors) in zip(methods, by_method, strict=True):
        median, high = np.quantile(errors, [0.5, 0.9])
        print(f"{name}: error {median:.3f}, {high:.3f}; median {1e3 * np.median(seconds):.2f} ms")


if __name__ == "__main__":
    with threadpool_limits(1):
        main(Path(sys.argv[1]), Path(sys.argv[2]))
