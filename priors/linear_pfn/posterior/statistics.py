"""All that the posterior needs from a table, with the intercept integrated out.

The intercept is in every model, with prior variance v0 s2. Eliminating it centres Z and y, with
sums divided by w = n + 1/v0 where a mean would divide by n:

    gram = Z'Z - w z_bar z_bar'      moment = Z'y - w z_bar y_bar      total = y'y - w y_bar^2
"""

from dataclasses import dataclass

import numpy as np

from linear_pfn.effects import Floats, design, effect_count
from linear_pfn.prior.model import LinearModel

_CHUNK_CELLS = 2**21  # of the design matrix at a time


@dataclass(frozen=True)
class Statistics:
    n: int
    p: int
    intercept_precision: float  # w
    z_bar: Floats  # (d,)
    y_bar: float
    gram: Floats  # (d, d)
    moment: Floats  # (d,)
    total: float

    def intercept(self, coef: Floats) -> float:
        """The intercept's posterior mean, given the other coefficients' (d,)."""
        return float(self.y_bar - self.z_bar @ coef)

    def centred_design(self, x: Floats) -> Floats:
        return design(x) - self.z_bar


def summarize(model: LinearModel, x: Floats, y: Floats) -> Statistics:
    """For z-scored predictors (n, p) and one outcome (n,)."""
    return summarize_each(model, x, y[:, None])[0]


def summarize_each(model: LinearModel, x: Floats, outcomes: Floats) -> list[Statistics]:
    """For several outcomes (n, count) on one table, which share the costly Z'Z."""
    n, p = x.shape
    d = effect_count(p)
    z_sum, zz, zy = np.zeros(d), np.zeros((d, d)), np.zeros((outcomes.shape[1], d))
    step = max(1, _CHUNK_CELLS // d)
    for start in range(0, n, step):
        z = design(x[start : start + step])
        z_sum += z.sum(axis=0)
        zz += z.T @ z
        zy += outcomes[start : start + step].T @ z

    w = n + 1 / model.intercept_variance
    z_bar = z_sum / w
    gram = zz - w * np.outer(z_bar, z_bar)
    return [
        Statistics(n, p, w, z_bar, y_bar, gram, moment - w * z_bar * y_bar, y @ y - w * y_bar**2)
        for y, y_bar, moment in zip(outcomes.T, outcomes.sum(axis=0) / w, zy, strict=True)
    ]
