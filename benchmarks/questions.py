"""The network's PIP error on other questions than the paper's, with the benchmark's outcomes.

python benchmarks/questions.py TABLES_DIR [DATASETS]
"""

import sys
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from linear_pfn import LinearPFN
from linear_pfn.bench.datasets import CONTROL, Design
from linear_pfn.bench.tables import from_folder
from linear_pfn.model.types import Floats

Ask = Callable[[np.random.Generator, int], dict[str, Any]]
KINDS: dict[str, Ask] = {
    "no pairs": lambda rng, p: {"interactions": "none"},
    "a moderator": lambda rng, p: {"moderators": int(rng.integers(p))},
    "two forced": lambda rng, p: {"always": rng.permutation(p)[:2].tolist()},
    "changed prior": lambda rng, p: {
        "prior": {"slab_median": rng.uniform(0.03, 1), "active.main.mean_count": rng.uniform(2, 7)}
    },
    "robust": lambda rng, p: {"robust": True},
}


def reference(x: Floats, y: Floats, **question: Any) -> Floats | None:
    """The PIPs by a long run of the sampler, if that converges."""
    fit = LinearPFN("mcmc", tolerance=0.005, budget=10, **question).fit(x, y)
    return fit.pip_ if fit.converged_ else None


def main(tables: Path, count: int) -> None:
    design = Design(from_folder(tables), seed=0)
    for number, (kind, ask) in enumerate(KINDS.items()):
        rng, errors = np.random.default_rng(number), []
        for attempt in range(number * count, (number + 1) * count):
            _, x, y, _ = design.dataset(CONTROL, attempt)
            question = {"robust": False} | ask(rng, x.shape[1])
            if (expected := reference(x, y, **question)) is not None:
                errors.append(np.abs(LinearPFN("pfn", **question).fit(x, y).pip_ - expected).max())
        median, high = np.quantile(errors, [0.5, 0.9])
        print(f"{kind}: {median:.3f}, {high:.3f}; unconverged {count - len(errors)}", flush=True)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    with threadpool_limits(1):
        main(Path(sys.argv[1]), int(sys.argv[2]) if sys.argv[2:] else 50)
