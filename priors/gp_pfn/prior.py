"""A zero-mean Gaussian process on the unit cube, observed with noise.

    k(a, b) = signal_sd^2 exp(-|a - b|^2 / (2 lengthscale^2))        K = k(X, X) + noise_sd^2 I

Given the context (X, y), the outcome at a new x is normal, with mean k(x, X) K^-1 y and variance
signal_sd^2 + noise_sd^2 - k(x, X) K^-1 k(X, x).
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.stats import norm

from pfnkit import InputError, RegressionBatch


@dataclass(frozen=True)
class GPPrior:
    """Gaussian-process regression with a squared-exponential kernel."""

    lengthscale: float = 0.3
    signal_sd: float = 1.0
    noise_sd: float = 0.2
    features: tuple[int, int] = (1, 3)  # each batch draws these two uniformly
    rows: tuple[int, int] = (8, 48)  # context rows
    query_rows: int = 24
    batch_size: int = 16

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if np.min(value) <= 0:
                raise InputError(f"{name} must be positive")
            if isinstance(value, tuple) and value[0] > value[1]:
                raise InputError(f"{name} must be [low, high], in that order")

    def sample(self, rng: np.random.Generator) -> RegressionBatch:
        n, p = (rng.integers(*bounds, endpoint=True) for bounds in (self.rows, self.features))
        x = rng.random((self.batch_size, n + self.query_rows, p))
        y = (np.linalg.cholesky(self._covariance(x)) @ rng.standard_normal((*x.shape[:2], 1)))[
            ..., 0
        ]
        return RegressionBatch(x[:, :n], y[:, :n], x[:, n:], y[:, n:])

    def exact(self, x_context: np.ndarray, y_context: np.ndarray, x_query: np.ndarray) -> Any:
        """The posterior predictive, as a frozen `scipy.stats` law of shape (B, m)."""
        cross = self._kernel(x_context, x_query)  # (B, n, m)
        weights = np.linalg.solve(self._covariance(x_context), cross)
        variance = self.signal_sd**2 + self.noise_sd**2 - (weights * cross).sum(axis=1)
        return norm((weights * y_context[..., None]).sum(axis=1), np.sqrt(variance))

    def _kernel(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        squared_distance = ((a[:, :, None] - b[:, None]) ** 2).sum(axis=-1)
        return self.signal_sd**2 * np.exp(-squared_distance / (2 * self.lengthscale**2))

    def _covariance(self, x: np.ndarray) -> np.ndarray:
        return self._kernel(x, x) + self.noise_sd**2 * np.eye(x.shape[1])
