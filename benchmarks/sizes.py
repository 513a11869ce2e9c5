"""Time and memory on long and wide tables, and the start-up of `select`. For Linux.

python benchmarks/sizes.py
"""

import resource
import subprocess
import sys
import tempfile
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd

from linear_pfn import LinearPFN


def table(n: int, p: int) -> pd.DataFrame:
    cells = np.random.default_rng(0).standard_normal((p + 1, n)).T
    cells[:, p] += 0.3 * cells[:, 0] + 0.2 * cells[:, 1] * (1 + cells[:, 0])
    return pd.DataFrame(cells, columns=[*(f"x{j}" for j in range(p)), "y"], copy=False)


def peak_megabytes() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def fit(n: int, p: int, method: str) -> str:
    warnings.simplefilter("ignore")
    LinearPFN("mcmc", robust=False).fit(np.eye(3), [1, 2, 4])  # loads the libraries and the sampler
    frame = table(n, p)
    y, before, start = frame.pop("y"), peak_megabytes(), time.perf_counter()
    fitted = LinearPFN(method, robust=False).fit(frame, y)
    seconds, extra = time.perf_counter() - start, peak_megabytes() - before
    if fitted.method_ != "pfn":
        fitted.intervals(), fitted.credible_sets()
    memory = f"{extra:.0f} MB more; with joint results {peak_megabytes():.0f} MB in all"
    return f"{n:,} by {p}, {fitted.method_}: {seconds:.1f} s and {memory}"


def seconds_of(*words: str | Path, status: int = 0) -> float:
    start = time.perf_counter()
    result = subprocess.run([sys.executable, *words], capture_output=True, text=True)
    assert result.returncode == status, result.stderr
    return time.perf_counter() - start


if __name__ == "__main__":
    fits = [(n, 30, "mcmc") for n in (250_000, 500_000, 1_000_000)] + [(500, 60, "mcmc")]
    with ProcessPoolExecutor(1, max_tasks_per_child=1) as fresh:  # each has its own peak
        for case in fits:
            print(fresh.submit(fit, *case).result())

    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "table.csv")
        select = "-m", "linear_pfn", "select", path, "--target", "y"
        table(200, 8).to_csv(path, index=False)
        runs = select, (*select, "--no-audit"), ("-c", "import torch")
        audited, plain, torch = np.median([[seconds_of(*run) for run in runs] for _ in range(9)], 0)
        print(f"select: {plain:.2f} s, {plain / torch:.2f} times `import torch` ({torch:.2f} s)")
        print(f"with the audit of its interaction: {audited:.2f} s")
        table(1000, 5000).to_csv(path, index=False)
        print(f"5,000 columns refused in {seconds_of(*select, status=2):.1f} s")
