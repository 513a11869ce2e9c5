"""New rows with gaps, completed from their other predictors."""

import numpy as np

from linear_pfn.model.problem import Problem
from linear_pfn.model.terms import Terms
from linear_pfn.model.types import Floats


def completed(x: Floats, plain: Problem, terms: Terms, coef: Floats) -> tuple[Floats, Floats]:
    """Z-scored rows (m, p) with each gap at its expectation, and the variance (m,) that this hides
    from their signal. The predictors count as jointly normal, with the fitted rows' covariance.
    """
    x, doubt, p = x.copy(), np.zeros(len(x)), x.shape[1]
    precision = np.linalg.inv(plain.gram[:p, :p] / plain.n + 1e-6 * np.eye(p))
    incomplete = np.flatnonzero(np.isnan(x).any(axis=1))
    patterns, places = np.unique(np.isnan(x[incomplete]), axis=0, return_inverse=True)
    for place, is_gap in enumerate(patterns):
        rows = incomplete[places == place]
        covariance = np.linalg.inv(precision[np.ix_(is_gap, is_gap)])
        known = np.nan_to_num(x[rows] - plain.z_bar[:p])
        x[np.ix_(rows, is_gap)] = (
            plain.z_bar[:p][is_gap] - known @ precision[:, is_gap] @ covariance
        )

        steps = np.zeros((is_gap.sum(), p))
        steps[:, is_gap] = np.linalg.cholesky(covariance).T
        for step in steps:
            doubt[rows] += (
                terms.signal(x[rows] + step, coef) - terms.signal(x[rows] - step, coef)
            ) ** 2 / 4
    return x, doubt
