"""Outcomes like real ones, which the prior would hardly ever draw.

They are curved, skewed or discrete, and the linear model mimics that with many interactions. Their
posterior is as well defined as any, but no true model is known, so their labels need a warm-up.
"""

import numpy as np
from scipy.special import ndtri

from linear_pfn.model.types import Floats


def stray_outcome(rng: np.random.Generator, x: Floats, copies: int = 1) -> Floats:
    """A z-scored y for each of several copies of z-scored predictors (n, p), as (copies, n)."""
    n, p = x.shape
    weights = rng.standard_normal(p) * rng.gamma(rng.uniform(0.2, 2), size=p)
    weights /= np.linalg.norm(weights) + 1e-12
    bent = np.where(rng.random(p) < rng.random(), _bend(rng, x), x)
    signal = _unit(bent @ weights)
    for _ in range(rng.integers(4)):  # one index moderates another
        first, second = (bent @ (np.abs(weights) ** 0.5 * rng.standard_t(2, (2, p))).T).T
        signal += rng.exponential(0.2) * _unit(first * np.tanh(_unit(second)))
    share = rng.beta(0.9, 0.7)
    latent = np.sqrt(share) * _unit(signal) + np.sqrt(1 - share) * rng.standard_normal((copies, n))
    y = _observe(rng, latent)
    return _unit(y if y.std() > 1e-6 else latent)


def _bend(rng: np.random.Generator, x: Floats) -> Floats:
    """Each column as its normal scores, which undo a skew, with a little of their square."""
    ranks = np.stack([np.searchsorted(np.sort(column), column) for column in x.T], axis=1)
    scores = ndtri((ranks + 0.5) / len(x))
    scores = (scores - scores.mean(axis=0)) / (scores.std(axis=0) + 1e-9)
    return scores + 0.25 * rng.standard_normal(x.shape[1]) * scores**2


def _observe(rng: np.random.Generator, latent: Floats) -> Floats:
    kind = rng.choice(["plain", "skewed", "binary", "floored"], p=[0.4, 0.3, 0.2, 0.1])
    if kind == "skewed":
        return np.exp(rng.uniform(0.1, 1.1) * latent.clip(-4, 4))
    cut = np.quantile(latent, rng.uniform(0.3, 0.9))
    if kind == "binary":
        return (latent > cut).astype(float)
    return np.maximum(latent, cut) if kind == "floored" else latent


def _unit(values: Floats) -> Floats:
    return (values - values.mean()) / (values.std() + 1e-9)
