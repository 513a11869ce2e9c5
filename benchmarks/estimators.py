"""What wild values cost `PFNClassifier`, and what an encoded context saves, in CPU seconds.

python benchmarks/estimators.py
"""

import time
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from sklearn import datasets
from sklearn.metrics import roc_auc_score
from sklearn.preprocessing import scale

from pfnkit import PFNClassifier

TABLES = {
    "breast cancer": datasets.load_breast_cancer(return_X_y=True),
    "two moons": datasets.make_moons(600, noise=0.2, random_state=0),
    "2 of 5 columns": datasets.make_classification(600, 5, n_redundant=0, random_state=1),
}
SPLITS, TRAINED = 5, 100


def aucs(x: np.ndarray, y: np.ndarray, seed: int) -> dict[str, float]:
    """The wild cell is in a training row, and in the column that correlates most with y."""
    rng = np.random.default_rng(seed)
    train, test = np.split(rng.permutation(len(y)), [TRAINED])
    x = scale(x)
    wild = x.copy()
    wild[train[0], abs((y - y.mean()) @ x).argmax()] = 999
    tables = {"as is": x, "one 999": wild, "exp(x)": np.exp(x), "exp(3x)": np.exp(3 * x)}
    found = {}
    for name, own in tables.items():
        fit = PFNClassifier("tabular_pfn").fit(own[train], y[train])
        found[name] = roc_auc_score(y[test], fit.predict_proba(own[test])[:, 1])
    return found


def seconds(call: Callable[..., Any], *arguments: Any) -> float:
    start = time.process_time()
    call(*arguments)
    return time.process_time() - start


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for table, (x, y) in TABLES.items():
        runs = pd.DataFrame(aucs(x, y, seed) for seed in range(SPLITS))
        worst = (runs["as is"] - runs.min(axis=1)).max()
        print(f"{table}: {runs.mean().round(3).to_dict()}, worst loss in a split {worst:.3f}")
    x, y = datasets.make_classification(300, 10, random_state=0)
    for m in (1, 10, 100):
        fits = (PFNClassifier("tabular_pfn").fit(x[:200], y[:200]) for _ in range(7))
        times = [[seconds(fit.predict_proba, x[-m:]) for _ in range(2)] for fit in fits]
        first, again = np.median(times, axis=0)
        print(f"200 rows, {m} queries: {first:.3f} s, then {again:.3f} s, {first / again:.1f} x")
