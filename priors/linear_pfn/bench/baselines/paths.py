"""What the penalized baselines share. Each minimizes |y - Z w|^2 / 2n + penalty * its own norm."""

from collections.abc import Callable

import numpy as np

from linear_pfn.bench.selection import Selection
from linear_pfn.model.types import Floats

FOLDS = 10
# From centred z (n, d), centred y (n,) and falling penalties (K,) to coefficients (d, K).
Path = Callable[[Floats, Floats, Floats], Floats]


def standardized(z: Floats) -> tuple[Floats, Floats]:
    """Centred columns of unit variance, and what each was divided by. A constant one is 0."""
    sd = z.std(axis=0)
    sd = np.where(sd > 1e-9, sd, np.inf)
    return (z - z.mean(axis=0)) / sd, sd


def solve(path: Path, z: Floats, y: Floats, penalties: Floats) -> Floats:
    """With an intercept, and on at most d + 1 rows that give the same loss."""
    rows = np.column_stack([z, y])
    rows -= rows.mean(axis=0)
    if len(rows) > rows.shape[1]:
        rows = np.linalg.qr(rows, mode="r") * np.sqrt(rows.shape[1] / len(rows))
    return path(np.asfortranarray(rows[:, :-1]), rows[:, -1].copy(), penalties)


def cross_validated(
    path: Path, z: Floats, y: Floats, penalties: Floats, rng: np.random.Generator
) -> Selection:
    """Selects at the least error, and ranks effects by the penalty at which they enter."""
    fold, errors = rng.permutation(len(y)) % FOLDS, np.zeros(len(penalties))
    for held in (fold == k for k in np.unique(fold)):
        coef = solve(path, z[~held], y[~held], penalties)
        predicted = y[~held].mean() + (z[held] - z[~held].mean(axis=0)) @ coef
        errors += ((y[held, None] - predicted) ** 2).sum(axis=0)
    coef = solve(path, z, y, penalties)
    is_in, best = np.abs(coef) > 1e-12 * y.std(), errors.argmin()
    return Selection((is_in * penalties).max(axis=1), is_in[:, best], coef[:, best])
