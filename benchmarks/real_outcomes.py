"""Correlate the network's PIPs with a long sampler run's, pooled over tables with real outcomes.

    python benchmarks/real_outcomes.py TABLES_DIR REFERENCE.json [RUN_DIR_OR_WEIGHTS]

The reference maps a name to {"pip": [...]}, and NAME.csv holds that table with the outcome "y".
"""

import json
import sys
from pathlib import Path

import numpy as np
import pandas as pd

from linear_pfn import LinearPFN
from linear_pfn.model.types import Floats


def pooled_pips(tables: Path, reference: Path, weights: str | None = None) -> Floats:
    """The network's and the reference's, (2, effects)."""
    pairs = []
    for name, expected in json.loads(reference.read_text()).items():
        table = pd.read_csv(tables / f"{name}.csv")
        fit = LinearPFN(method="pfn", weights=weights, robust=False).fit(
            table.drop(columns="y"), table["y"]
        )
        pairs.append([fit.pip_, expected["pip"]])
    return np.concatenate(pairs, axis=1)


if __name__ == "__main__":
    ours, theirs = pooled_pips(Path(sys.argv[1]), Path(sys.argv[2]), *sys.argv[3:])
    r, worst = np.corrcoef(ours, theirs)[0, 1], np.abs(ours - theirs).max()
    print(f"{len(ours)} effects: correlation {r:.4f}, largest difference {worst:.3f}")
