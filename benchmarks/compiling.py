"""What a new installation waits for. Each part runs in a new process, with an empty cache."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from sklearn.datasets import load_diabetes

FITS = """
import time, warnings
from sklearn.datasets import load_diabetes
from linear_pfn import LinearPFN

warnings.simplefilter("ignore")
X, y = load_diabetes(return_X_y=True)
times, begun = [], time.perf_counter()
while len(times) < 40 or (times[-1] > times[0] / 20 and time.perf_counter() - begun < 300):
    start = time.perf_counter()
    LinearPFN("pfn").fit(X[len(times) % 40 :], y[len(times) % 40 :])
    times.append(time.perf_counter() - start)
print(f"the slowest of the first 40 fits: {max(times[:40]):.2f} s, and of all: {max(times):.2f} s")
print(f"fits are compiled after {time.perf_counter() - begun:.0f} s, and take {times[-1]:.4f} s")
"""


def run(name: str, cache: Path, *words: str) -> None:
    env, start, before = (
        os.environ | {"NUMBA_CACHE_DIR": str(cache)},
        time.perf_counter(),
        os.times(),
    )
    done = subprocess.run(
        [sys.executable, *words], env=env, capture_output=True, text=True, check=True
    )
    cpu = sum(os.times()[2:4]) - sum(before[2:4])
    print(name and f"{name}: {time.perf_counter() - start:.1f} s, {cpu:.1f} s of CPU", end="")
    print("" if name else done.stdout.strip(), flush=True)


def main(folder: Path) -> None:
    load_diabetes(as_frame=True, scaled=False).frame.to_csv(folder / "diabetes.csv", index=False)
    select = "-m", "linear_pfn", "select", str(folder / "diabetes.csv"), "--target=target"
    compiling = "-m", "linear_pfn", "compile"
    run("the first select", folder / "select", *select)
    run("the first select by the sampler", folder / "sampler", *select, "--method=mcmc")
    run("compile on one core", folder / "one", *compiling, "--jobs=1")
    run("compile on all cores", folder / "all", *compiling)
    run("select after that", folder / "all", *select)
    run("", folder / "fits", "-c", FITS)
    run("the rest of that background compile", folder / "fits", *compiling)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
