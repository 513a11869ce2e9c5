"""Bayesian optimization of the Branin function with a PFN, beside random search.

python -m pfnkit fit --config examples/optimize.yaml
python examples/optimize.py runs/optimize
"""

import sys
from typing import Any

import numpy as np
import torch

from pfnkit import load_network

LEAST, STARTS, BUDGET, SEEDS = 0.397887, 5, 30, 20


def branin(x: np.ndarray) -> np.ndarray:
    """On the unit square, where the prior's x lie."""
    a, b = 15 * x[:, 0] - 5, 15 * x[:, 1]
    bowl = (b - 5.1 * a**2 / (4 * np.pi**2) + 5 * a / np.pi - 6) ** 2
    return bowl + 10 * (1 - 1 / (8 * np.pi)) * np.cos(a) + 10


@torch.no_grad()
def minimize(network: Any, rng: np.random.Generator) -> np.ndarray:
    x = rng.random((STARTS, 2))
    while len(x) < BUDGET:
        y = branin(x)
        y = (y - y.mean()) / y.std()  # the prior's units
        candidates = rng.random((1000, 2))
        law = network(x[None], y[None], candidates[None])
        gains = law.expected_improvement(y.min(), maximize=False)[0]
        x = np.vstack([x, candidates[gains.argmax()]])
    return x


if __name__ == "__main__":
    network = load_network(sys.argv[1])
    for name, search in {
        "PFN": lambda rng: minimize(network, rng),
        "random search": lambda rng: rng.random((BUDGET, 2)),
    }.items():
        regrets = [branin(search(np.random.default_rng(s))).min() - LEAST for s in range(SEEDS)]
        print(f"{name}: regret has median {np.median(regrets):.3f} and mean {np.mean(regrets):.3f}")
