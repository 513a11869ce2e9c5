"""The network's PIP error at the ends of its range, on draws from the prior and on stray outcomes.

python benchmarks/extremes.py [WEIGHTS]
"""

import sys
import warnings

import numpy as np

from linear_pfn import LinearPFN
from linear_pfn.model.prior import ModelPrior
from linear_pfn.model.terms import Terms
from linear_pfn.model.types import Floats
from linear_pfn.training.simulate.predictors import Columns
from linear_pfn.training.simulate.strays import stray_outcome

SIZES = (10, 5), (10, 30), (500, 1), (500, 10), (100, 40), (2000, 40), (50_000, 10), (10**6, 5)
STRAY_SIZES = (500, 10), (50_000, 10)
DATASETS, BUDGET = 20, 10


def prior_outcome(rng: np.random.Generator, x: Floats) -> Floats:
    n, p = x.shape
    truth = ModelPrior().draw(rng, p)
    y = truth.intercept + Terms.every(p).signal(x, truth.coef)
    return y + np.sqrt(truth.noise_variance) * rng.standard_normal(n)


def error(x: Floats, y: Floats, weights: str | None) -> float:
    """NaN if the sampler has not converged."""
    method = "exact" if x.shape[1] <= 5 else "mcmc"
    reference = LinearPFN(method, scale_y=False, budget=BUDGET, robust=False).fit(x, y)
    network = LinearPFN("pfn", weights, scale_y=False, robust=False).fit(x, y)
    return float(np.abs(network.pip_ - reference.pip_).max()) if reference.converged_ else np.nan


def main(weights: str | None = None) -> None:
    for is_stray, sizes in enumerate([SIZES, STRAY_SIZES]):
        for n, p in sizes:
            rng, errors = np.random.default_rng([is_stray, n, p]), []
            for _ in range(DATASETS):
                x = Columns().draw(rng, n, p)
                y = stray_outcome(rng, x)[0] if is_stray else prior_outcome(rng, x)
                errors.append(error(x, y, weights))
            median, high = np.nanquantile(errors, [0.5, 0.9])
            print(
                f"{n} x {p}{', stray' * is_stray}: median {median:.3f}, 90th {high:.3f}, "
                f"unconverged {np.isnan(errors).sum()}",
                flush=True,
            )


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    main(*sys.argv[1:])
