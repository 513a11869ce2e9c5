"""How often 95% intervals and credible sets hold the truth, on draws from the prior.

python benchmarks/coverage_rates.py
"""

import warnings

import numpy as np

from linear_pfn import LinearPFN
from linear_pfn.model.prior import ModelPrior, Truth
from linear_pfn.model.terms import design
from linear_pfn.training.simulate.predictors import Columns

DATASETS = 1000


def interval_hits(fit: LinearPFN, truth: Truth) -> list[bool]:
    """Given inclusion, for each active effect. One that has no interval counts as a miss."""
    ends = fit.intervals(0.95, given_inclusion=True)
    return list(((ends["lower"] <= truth.coef) & (truth.coef <= ends["upper"]))[truth.active])


def set_hits(fit: LinearPFN, truth: Truth) -> list[bool]:
    active = {*fit.effect_names_[truth.active]}
    return [bool(active & {*effects}) for effects in fit.credible_sets(0.95)["effects"]]


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for method, widest in (("exact", 5), ("mcmc", 15)):
        rng, intervals, sets = np.random.default_rng(0), [], []
        for _ in range(DATASETS):
            n, p = int(rng.integers(20, 500)), int(rng.integers(2, widest + 1))
            x, truth = Columns().draw(rng, n, p), ModelPrior().draw(rng, p)
            fit = LinearPFN(method, scale_y=False, robust=False).fit(
                x, truth.outcome(rng, design(x))
            )
            intervals += interval_hits(fit, truth)
            sets += set_hits(fit, truth)
        for name, hits in (("intervals", intervals), ("sets", sets)):
            rate, error = np.mean(hits), np.std(hits) / np.sqrt(len(hits))
            print(f"{method}: {rate:.3f} ± {error:.3f} of {len(hits)} {name}")
