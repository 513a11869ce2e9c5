"""A simulator of your own, with a posterior over its parameters. See docs/own-prior.md."""

from dataclasses import dataclass

import numpy as np
from scipy import stats

from pfnkit import ParameterBatch


@dataclass(frozen=True)
class NormalPrior:
    """A normal sample of unknown mean and variance, under the conjugate prior."""

    batch_size: int = 64

    def sample(self, rng: np.random.Generator) -> ParameterBatch:
        n, variance = rng.integers(2, 50), 2 / rng.gamma(3, size=(self.batch_size, 1))
        mean = rng.normal(0, np.sqrt(variance))
        data = rng.normal(mean, np.sqrt(variance), (self.batch_size, n))
        return ParameterBatch(data[..., None], np.hstack([mean, variance]))

    def exact(self, data: np.ndarray, parameters: np.ndarray) -> np.ndarray:
        """Optional: the posterior's log density at these parameters, (B,)."""
        x, n, (mean, variance) = data[..., 0], data.shape[1], parameters.T
        centre = x.sum(axis=1) / (n + 1)
        scale = 2 + ((x**2).sum(axis=1) - (n + 1) * centre**2) / 2
        given = stats.norm.logpdf(mean, centre, np.sqrt(variance / (n + 1)))
        return given + stats.invgamma.logpdf(variance, 3 + n / 2, scale=scale)
