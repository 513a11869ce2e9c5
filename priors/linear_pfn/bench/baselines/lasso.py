"""The lasso and stability selection, on scikit-learn's solver."""

import numpy as np
from sklearn.linear_model import lasso_path

from linear_pfn.bench.baselines.paths import cross_validated, solve, standardized
from linear_pfn.bench.selection import Selection
from linear_pfn.model.terms import design
from linear_pfn.model.types import Floats

_PAIRS = 50  # of complementary half-samples
_STABLE = 0.75


def lasso(x: Floats, y: Floats, rng: np.random.Generator) -> Selection:
    z, sd = standardized(design(x))
    found = cross_validated(_path, z, y, _largest(z, y) * np.geomspace(1, 1e-3, 100), rng)
    return found._replace(coef=found.coef / sd)


def stability(x: Floats, y: Floats, rng: np.random.Generator) -> Selection:
    """An effect's score is how often it is selected, at the penalty that selects it most."""
    (z, sd), half = standardized(design(x)), len(y) // 2
    penalties = _largest(z, y) * np.geomspace(1, 0.1, 50)
    halves = [
        rows for _ in range(_PAIRS) for rows in rng.permutation(len(y))[: 2 * half].reshape(2, -1)
    ]
    chosen = [solve(_path, z[rows], y[rows], penalties) != 0 for rows in halves]
    frequency, coef = np.mean(chosen, axis=0).max(axis=1), np.zeros(len(sd))
    selected = frequency >= _STABLE
    coef[selected] = np.linalg.lstsq(z[:, selected], y - y.mean())[0]
    return Selection(frequency, selected, coef / sd)


def _largest(z: Floats, y: Floats) -> float:
    """The least penalty that selects nothing."""
    return float(np.abs(z.T @ y).max() / len(y))


def _path(z: Floats, y: Floats, penalties: Floats) -> Floats:
    gram, moment = np.ascontiguousarray(z.T @ z), z.T @ y
    return lasso_path(z, y, alphas=penalties, precompute=gram, Xy=moment, check_input=False)[1]
