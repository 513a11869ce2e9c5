"""How often `auto` is far off, and how often the network answers alone.

    python benchmarks/doubts.py TABLES_DIR BENCH_DIR

BENCH_DIR holds a benchmark of seed 0 with the variant first_column and the method reference.
"""

import sys
import warnings
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from questions import reference
from threadpoolctl import threadpool_limits

from linear_pfn import LinearPFN
from linear_pfn.bench.datasets import FIRST_COLUMN, Design
from linear_pfn.bench.methods import REFERENCE
from linear_pfn.bench.store import Store
from linear_pfn.bench.tables import from_folder
from linear_pfn.model.types import Floats

FAR, DRAWS = 0.15, 30
Case = tuple[Floats, Floats, Any]  # x, y, and the right PIPs if they are known


def near_copies(rng: np.random.Generator) -> tuple[Floats, Floats]:
    x, z = rng.standard_normal((1000, 5)), rng.standard_normal(1000)
    x[:, 1] = x[:, 0] + 0.01 * z
    return x, z + rng.standard_normal(1000)


def omitted_square(rng: np.random.Generator) -> tuple[Floats, Floats]:
    x = rng.standard_normal((50_000, 8)) + 0.7 * rng.standard_normal((50_000, 1))
    return x, x[:, :3] @ [0.5, 0.3, 0.1] + 0.05 * x[:, 0] ** 2 + rng.standard_normal(len(x))


def little_noise(rng: np.random.Generator) -> tuple[Floats, Floats]:
    x = rng.standard_normal((25, 30))
    return x, x[:, :3] @ [1, -0.7, 0.5] + x[:, 0] * x[:, 1] + 0.05 * rng.standard_normal(25)


def stray_cells(rng: np.random.Generator) -> tuple[Floats, Floats]:
    x = rng.standard_normal((200, 8))
    y = x[:, :3] @ [0.6, -0.4, 0.3] + rng.standard_normal(200)
    x[rng.permutation(200)[:2], rng.integers(3, size=2)] = -99
    return x, y


def drawn(kind: Callable[[np.random.Generator], tuple[Floats, Floats]]) -> Iterator[Case]:
    for seed in range(DRAWS):
        x, y = kind(np.random.default_rng(seed))
        yield x, y, reference(x, y)


def first_columns(design: Design, store: Store) -> Iterator[Case]:
    for (variant, number, method), record in store.read().items():
        if (variant, method) == (FIRST_COLUMN, REFERENCE):
            _, x, y, _ = design.dataset(variant, number)
            yield x, y, record["pip"] if record["converged"] else None


def report(name: str, cases: Iterable[Case], **settings: Any) -> None:
    alone, far = [], []
    for x, y, expected in cases:
        network = LinearPFN("pfn", robust=False, **settings).fit(x, y)
        alone.append("doubtful_network" not in {*network.notes()["kind"]})
        if expected is not None:
            fits = network, LinearPFN(robust=False, random_state=1, **settings).fit(x, y)
            far.append([np.abs(fit.pip_ - expected).max() > FAR for fit in fits])
    by_network, by_auto = np.sum(far, axis=0)
    print(
        f"{name}: the network answers {sum(alone)} of {len(alone)} alone. Of {len(far)} with a "
        f"reference, pfn is far off on {by_network}, and auto on {by_auto}.",
        flush=True,
    )


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    design, store = Design(from_folder(Path(sys.argv[1])), seed=0), Store(Path(sys.argv[2]))
    with threadpool_limits(1):
        report("first columns", first_columns(design, store), scale_y=False)
        for kind in (near_copies, omitted_square, little_noise, stray_cells):
            report(kind.__name__, drawn(kind))
