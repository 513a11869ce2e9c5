"""Wide tables by `auto`: with pairs, and without them beside susieR. For Linux.

python benchmarks/wide.py
"""

import time
import warnings
from concurrent.futures import ProcessPoolExecutor

import numpy as np
from sizes import peak_megabytes
from threadpoolctl import threadpool_limits

from linear_pfn import LinearPFN
from linear_pfn.bench.baselines.r import ask
from linear_pfn.model.types import Floats

EFFECTS, DRAWS = 8, 5


def table(seed: int, n: int, p: int) -> tuple[Floats, Floats]:
    """Neighbours correlate 0.5, and every tenth of the first 80 has an effect."""
    rng = np.random.default_rng(seed)
    x = rng.standard_normal((n, p + 1))
    x = (x[:, 1:] + x[:, :-1]) / np.sqrt(2)
    coef = rng.choice([-1, 1], EFFECTS) * rng.uniform(0.15, 0.5, EFFECTS)
    return x, x[:, : 10 * EFFECTS : 10] @ coef + rng.standard_normal(n)


def with_pairs(seed: int, p: int) -> str:
    """The parents of the second pair have no effects of their own."""
    warnings.simplefilter("ignore")
    x, y = table(seed, 600, p)
    y += 0.4 * x[:, 0] * x[:, 10] + 0.4 * x[:, 95] * x[:, 155]
    start = time.perf_counter()
    with threadpool_limits(1):
        fit = LinearPFN(robust=False).fit(x, y)
    seconds, pairs = time.perf_counter() - start, [name for name in fit.selected_ if ":" in name]
    return f"600 by {p}, {fit.method_}: {seconds:.1f} s, {peak_megabytes():.0f} MB, pairs {pairs}"


def without_pairs(p: int) -> None:
    is_active, rows = (np.arange(p) % 10 == 0) & (np.arange(p) < 10 * EFFECTS), []
    for seed in range(DRAWS):
        x, y = table(seed, 600, p)
        start = time.perf_counter()
        fit = LinearPFN(interactions="none", robust=False).fit(x, y)
        ours, (theirs, _, *numbers) = time.perf_counter() - start, ask("susieR", x, y)
        for seconds, pip in ((ours, fit.pip_), (theirs, np.array(numbers[:p]))):
            rows.append([seconds, (pip[is_active] > 0.5).sum(), (pip[~is_active] > 0.5).sum()])
        print(fit.method_, end=" ")
    for name, own in (("auto", np.array(rows[::2])), ("susieR", np.array(rows[1::2]))):
        seconds, (true, false) = np.median(own[:, 0]), own[:, 1:].sum(axis=0)
        print(f"\n600 by {p}, {name}: {seconds:.2f} s, {true:.0f} true, {false:.0f} false", end="")
    print()


if __name__ == "__main__":
    with ProcessPoolExecutor(1, max_tasks_per_child=1) as fresh:  # each has its own peak
        for case in [(seed, p) for p in (200, 300) for seed in range(3)]:
            print(fresh.submit(with_pairs, *case).result(), flush=True)
    warnings.simplefilter("ignore")
    with threadpool_limits(1):
        without_pairs(1000)
        without_pairs(2000)
