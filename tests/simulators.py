"""Priors that fail, leak, have gaps or know something."""

from dataclasses import dataclass

import numpy as np

from pfnkit import ParameterBatch, RegressionBatch


def noisy(rng, count):
    parameters = rng.standard_normal((count, 1))
    return ParameterBatch(parameters + rng.standard_normal((count, 8)), parameters)


@dataclass(frozen=True)
class FromArray:
    def sample(self, rng):
        rows = rng.integers(500, size=32)
        return ParameterBatch(*(field[rows] for field in noisy(np.random.default_rng(0), 500)))


@dataclass(frozen=True)
class Dice:
    """So few datasets that they repeat by chance."""

    def sample(self, rng):
        faces = rng.integers(1, 4, (32, 1))
        return ParameterBatch(rng.binomial(2, faces / 4) / 2, faces)


@dataclass(frozen=True)
class Failing:
    """The first `failures` of each batch's eight simulations fail."""

    failures: int = 2
    drop_failed: bool = True

    def sample(self, rng):
        batch = noisy(rng, 8)
        batch.data[: self.failures, 3] = rng.choice([np.nan, np.inf])
        return batch


@dataclass(frozen=True)
class Shifted:
    """A share and a count from 1 to 3. The data have gaps, and an offset that is known."""

    has_gaps = True
    parameter_bounds = (0, 1), (None, None)

    def sample(self, rng):
        share, count = rng.random((64, 1)), rng.integers(1, 4, (64, 1))
        offset = rng.normal(0, 2, (64, 1))
        data = rng.normal(offset + 3 * count + share, 0.3, (64, 3))
        data[:, 1:][rng.random((64, 2)) < 0.3] = np.nan
        return ParameterBatch(data[..., None], np.hstack([share, count]), known=offset)


@dataclass(frozen=True)
class Hinted:
    """y is a known level, plus 2 where x is missing. Some contexts are empty."""

    has_gaps: bool = True

    def sample(self, rng):
        n, level = rng.integers(3), rng.standard_normal((16, 1))
        x = rng.standard_normal((16, n + 4, 1))
        x[rng.random(x.shape) < 0.4] = np.nan
        y = rng.normal(level + 2 * np.isnan(x[..., 0]), 0.2)
        return RegressionBatch(x[:, :n], y[:, :n], x[:, n:], y[:, n:], known=level)


@dataclass(frozen=True)
class Forecast:
    """Its queries lie far beyond its contexts."""

    def sample(self, rng):
        x = np.concatenate([rng.random((4, 10, 1)), 2 + rng.random((4, 3, 1))], axis=1)
        y = rng.normal(x[..., 0])
        return RegressionBatch(x[:, :10], y[:, :10], x[:, 10:], y[:, 10:])
