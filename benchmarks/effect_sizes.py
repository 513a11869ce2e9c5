"""The prior's quartiles of |beta| / sd(y) over active main effects, at the paper's table sizes.

python benchmarks/effect_sizes.py
"""

import numpy as np

from linear_pfn.model.terms import design
from linear_pfn.model.types import Floats
from linear_pfn.training.simulate.batches import LinearPrior


def quartiles(tables: int, outcomes_per_table: int = 10) -> Floats:
    prior, rng, sizes = LinearPrior(), np.random.default_rng(0), []
    for _ in range(tables):
        n, p = int(rng.integers(20, 2001)), int(rng.integers(2, 31))
        z = design(prior.columns.draw(rng, n, p))
        for _ in range(outcomes_per_table):
            truth = prior.model.draw(rng, p)
            sizes.append(np.abs(truth.coef[:p][truth.active[:p]]) / truth.outcome(rng, z).std())
    return np.quantile(np.concatenate(sizes), [0.25, 0.5, 0.75])


if __name__ == "__main__":
    print(quartiles(tables=5000).round(3))
