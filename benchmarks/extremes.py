"""The network's PIP error at the ends of its range, on draws from the prior.

python benchmarks/extremes.py [WEIGHTS]
"""

import sys
import warnings

import numpy as np

from linear_pfn import LinearPFN
from linear_pfn.effects import Candidates
from linear_pfn.posterior.amortized import AmortizedPosterior, TrainedNetwork
from linear_pfn.prior.columns import Columns
from linear_pfn.prior.model import LinearModel

SIZES = (10, 5), (10, 30), (500, 1), (500, 10), (100, 40), (2000, 40), (50_000, 10), (10**6, 5)
DATASETS = 30


def error(rng: np.random.Generator, n: int, p: int, weights: str | None) -> float:
    """NaN if the sampler has not converged."""
    x, truth = Columns().draw(rng, n, p), LinearModel().draw(rng, p)
    y = truth.intercept + Candidates.every(p).signal(x, truth.coef)
    y += np.sqrt(truth.noise_variance) * rng.standard_normal(n)
    reference = LinearPFN("exact" if p <= 5 else "mcmc", scale_y=False).fit(x, y)
    network = AmortizedPosterior(TrainedNetwork.load(weights), reference._solver.table, None)
    return float(np.abs(network.pip - reference.pip_).max()) if reference.converged_ else np.nan


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for n, p in SIZES:
        rng = np.random.default_rng([0, n, p])
        errors = [error(rng, n, p, next(iter(sys.argv[1:]), None)) for _ in range(DATASETS)]
        median, high = np.nanquantile(errors, [0.5, 0.9])
        print(
            f"{n} x {p}: median {median:.3f}, 90th {high:.3f}, unconverged {np.isnan(errors).sum()}"
        )
