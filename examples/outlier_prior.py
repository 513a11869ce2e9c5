"""A selection prior whose posterior has no formula. docs/own-prior.md walks through it."""

from dataclasses import dataclass

import numpy as np

from pfnkit import SelectionBatch


@dataclass(frozen=True)
class OutlierPrior:
    """A sparse linear model with pairs, Student-t noise and a share of outliers."""

    rows: tuple[int, int] = (30, 150)
    columns: tuple[int, int] = (2, 6)
    rate: tuple[float, float] = (0.2, 0.7)  # of columns, and of the pairs of selected ones
    effect_sd: float = 0.6  # like `outlier_sd`, in units of the noise's scale
    df: float = 4.0
    most_outliers: float = 0.1  # a dataset's share is uniform up to this
    outlier_sd: float = 10.0
    batch_size: int = 64

    def sample(self, rng: np.random.Generator) -> SelectionBatch:
        n, p = (int(rng.integers(low, high + 1)) for low, high in (self.rows, self.columns))
        size, (first, second) = self.batch_size, np.triu_indices(p, 1)
        shared = rng.standard_normal((size, n + 16, 1)) * rng.standard_normal((size, 1, p))
        x = shared + rng.standard_normal(shared.shape)  # correlated columns, with 16 query rows
        x = (x - x[:, :n].mean(1, keepdims=True)) / x[:, :n].std(1, keepdims=True)
        terms = np.concatenate([x, x[..., first] * x[..., second]], axis=2)

        mains = rng.random((size, p)) < rng.uniform(*self.rate, (size, 1))
        pairs = rng.random((size, len(first))) < rng.uniform(*self.rate, (size, 1))
        selected = np.hstack([mains, pairs & mains[:, first] & mains[:, second]])  # heredity
        scale = rng.gamma(3, size=(size, 1)) ** -0.5
        values = selected * rng.normal(0, self.effect_sd * scale, selected.shape)
        y = rng.normal(0, scale) + np.einsum("bnd,bd->bn", terms, values)
        y += scale * self.noise(rng, y.shape)
        return SelectionBatch(x[:, :n], y[:, :n], x[:, n:], y[:, n:], selected, values)

    def noise(self, rng: np.random.Generator, shape: tuple[int, int]) -> np.ndarray:
        is_outlier = rng.random(shape) < rng.uniform(0, self.most_outliers, (shape[0], 1))
        usual = rng.standard_t(self.df, shape)
        return np.where(is_outlier, rng.normal(0, self.outlier_sd, shape), usual)
