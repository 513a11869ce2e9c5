"""A re-implementation of glinternet (Lim and Hastie 2015), on celer's group lasso.

Each predictor is a group, and so is (x_j, x_k, x_j x_k) for each pair, with its own copies of the
parents. Every group's columns are scaled to the same Frobenius norm.
"""

import math
from functools import partial

import numpy as np

from linear_pfn.bench.baselines.paths import cross_validated, standardized
from linear_pfn.bench.selection import Selection, Unavailable
from linear_pfn.model.terms import Terms, design
from linear_pfn.model.types import Floats


def glinternet(x: Floats, y: Floats, rng: np.random.Generator) -> Selection:
    z, sd = standardized(design(x))
    copies, groups = _groups(x.shape[1])
    gradient = z.T @ y / len(y) @ copies
    penalties = max(np.linalg.norm(gradient[group]) for group in groups) * np.geomspace(1, 0.01, 50)
    found = cross_validated(path, z, y, penalties, rng)
    return found._replace(coef=found.coef / sd)


def path(z: Floats, y: Floats, penalties: Floats, tolerance: float = 1e-4) -> Floats:
    try:
        from celer import celer_path
    except ImportError as error:
        raise Unavailable("run `pip install celer`") from error

    copies, groups = _groups(math.isqrt(2 * z.shape[1]))
    solver = partial(celer_path, pb="grouplasso", groups=groups, tol=tolerance, prune=1)
    return copies @ solver(z @ copies, y, alphas=penalties)[1]


def _groups(p: int) -> tuple[Floats, list[list[int]]]:
    """The map (d, columns) from the groups' coefficients to the effects', and their columns."""
    first, second = Terms.every(p).parents
    triples = np.column_stack([first, second, p + np.arange(len(first))])
    identity = np.eye(p + len(first))
    copies = np.hstack([identity[:, :p], identity[:, triples.ravel()] / math.sqrt(3)])
    pairs = (p + np.arange(triples.size)).reshape(-1, 3).tolist()
    return copies, [[j] for j in range(p)] + pairs
