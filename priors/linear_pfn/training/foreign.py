"""Outcomes that the prior would not draw, as users bring them: z-scored, and seldom Gaussian.

The target stays the posterior under the prior. But no true parameters stand behind such an
outcome, so its labels come from a Markov chain with a burn-in, and its query rows teach nothing.
"""

import numpy as np

from linear_pfn.effects import Floats, signal, z_score
from linear_pfn.prior.model import Truth

BURN_IN = 48
SWEEPS = 48


def foreign_outcome(rng: np.random.Generator, x: Floats, sketch: Truth) -> Floats:
    """y (n,) for the table x (n, p), loosely following the coefficients of `sketch`."""
    n, p = x.shape
    coef = sketch.coef * np.exp(rng.uniform(0, 1.2) * rng.standard_normal(len(sketch.coef)))
    coef[p:] *= rng.random()  # real interactions tend to be small
    mean = signal(x, coef)
    if mean.std() < 1e-6:
        mean = x[:, rng.integers(p)]
    mean = mean / max(mean.std(), 1e-6)
    if rng.random() < 0.25:
        mean = mean + rng.normal(0, 0.25) * x[:, rng.integers(p)].clip(-4, 4) ** 2

    noise = rng.standard_t(3, n) / 1.7 if rng.random() < 0.3 else rng.standard_normal(n)
    y = z_score(mean + noise * np.exp(rng.uniform(np.log(0.03), np.log(2.5))))
    return z_score(np.exp(rng.uniform(0.1, 0.7) * y.clip(-4, 4))) if rng.random() < 0.2 else y
