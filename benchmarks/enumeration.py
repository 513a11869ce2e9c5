"""Time the exact posterior, beside one Cholesky factorization per model and node in the same run.

python benchmarks/enumeration.py
"""

import timeit
from collections.abc import Callable
from functools import partial

import numpy as np
from threadpoolctl import threadpool_limits

from linear_pfn.engines.exact import ExactPosterior
from linear_pfn.model.problem import Problem
from linear_pfn.model.types import Mask
from linear_pfn.training.simulate.batches import LinearPrior
from linear_pfn.training.validation.panel import draw_dataset

PRIOR = LinearPrior()


def factorize_each(problem: Problem, models: Mask) -> None:
    """The least that a direct sum must do, with all nodes of a model in one call."""
    precisions = 1 / np.outer(
        PRIOR.model.slab_quadrature(20)[0], PRIOR.model.slab_ratios(problem.terms)
    )
    for active in models:
        ridge = precisions[:, active, None] * np.eye(active.sum())
        np.linalg.cholesky(problem.gram[np.ix_(active, active)] + ridge)


def milliseconds(function: Callable[[], object]) -> float:
    return 1000 * float(np.median(timeit.repeat(function, number=1, repeat=9)))


if __name__ == "__main__":
    with threadpool_limits(1):
        for p in (4, 5, 6):
            problem = draw_dataset(PRIOR, 512, p, 0).problem
            models = ExactPosterior(problem).models
            ours = milliseconds(partial(ExactPosterior, problem))
            direct = milliseconds(partial(factorize_each, problem, models))
            print(f"p={p}: {ours:.1f} ms, {ours / direct:.2f} of factorizing ({direct:.1f} ms)")
