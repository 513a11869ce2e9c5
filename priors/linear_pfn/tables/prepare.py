"""A user's table on the model's scale, with a note for everything that they should know of it."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from linear_pfn.effects import Floats, effect_names, parents
from linear_pfn.tables.arrays import as_matrix, listing
from pfnkit.errors import InputError, require

MAX_PREDICTORS = 60  # 1,830 effects; the network's time grows with the cube of that
MIN_ROWS = 3


@dataclass(frozen=True)
class Scaling:
    """The z-scoring of one fit, to apply to new rows and to undo on results."""

    predictors: list[str]
    x_mean: Floats  # (p,)
    x_sd: Floats  # (p,)
    y_shift: float
    y_factor: float

    def x(self, frame: pd.DataFrame) -> Floats:
        absent = [name for name in self.predictors if name not in frame.columns]
        require(not absent, f"the new rows lack {listing(absent)}")
        return (as_matrix(frame[self.predictors]) - self.x_mean) / self.x_sd

    def coef(self, standardized: Floats) -> Floats:
        """Coefficients (d,) in the user's units, for centred predictors."""
        first, second = parents(len(self.predictors))
        units = np.concatenate([self.x_sd, self.x_sd[first] * self.x_sd[second]])
        return standardized * self.y_factor / units


@dataclass(frozen=True)
class Prepared:
    x: Floats  # (n, p) z-scored
    y: Floats  # (n,)
    scaling: Scaling
    notes: list[str]


def prepare(frame: pd.DataFrame, y: Floats, scale_y: bool) -> Prepared:
    width = frame.shape[1]
    require(width > 0, "there are no predictors")
    require(width <= MAX_PREDICTORS, f"{width} predictors are over the limit of {MAX_PREDICTORS}")
    x, names, notes = as_matrix(frame), frame.columns.to_numpy(), []
    require(not (np.abs(x) > 1e100).any(), "a predictor has values beyond 1e100; rescale it")
    require(not (np.abs(y) > 1e100).any(), "the outcome has values beyond 1e100; rescale it")

    used = _varies(x)  # first, so that the gaps of a useless column cost no rows
    complete = ~np.isnan(x[:, used]).any(axis=1) & ~np.isnan(y)
    n = int(complete.sum())
    if n < len(y):
        gaps = pd.Series(np.isnan(x[:, used]).sum(axis=0), map(repr, names[used]))
        gaps["the outcome"] = np.isnan(y).sum()
        most = ", ".join(f"{k} in {name}" for name, k in gaps[gaps > 0].nlargest(5).items())
        notes.append(f"Dropped {len(y) - n} of {len(y)} rows for missing values: {most}.")
    require(
        n >= MIN_ROWS,
        " ".join([f"{n} complete rows are too few; at least {MIN_ROWS} are needed.", *notes]),
    )
    x, y = x[complete], y[complete]

    used &= _varies(x)
    require(_varies(y), "the outcome is constant, so there is nothing to explain")
    require(used.any(), "every predictor is constant")
    if not used.all():
        notes.append(f"Left out as constant or empty: {listing(names[~used].tolist())}.")
    x, predictors = x[:, used], names[used].tolist()
    if clashes := [
        name for name in effect_names(predictors)[len(predictors) :] if name in predictors
    ]:
        raise InputError(
            f"{listing(clashes)} is also the name of an interaction; drop or rename it"
        )

    shift, factor = (float(y.mean()), float(y.std())) if scale_y else (0.0, 1.0)
    scaling = Scaling(predictors, x.mean(axis=0), x.std(axis=0), shift, factor)
    x, y = (x - scaling.x_mean) / scaling.x_sd, (y - shift) / factor
    return Prepared(x, y, scaling, notes + _cautions(x, y, predictors))


def _varies(values: Floats) -> np.ndarray:
    """By column: whether it spreads by more than rounding error."""
    high = np.fmax.reduce(values, axis=0, initial=-np.inf)
    low = np.fmin.reduce(values, axis=0, initial=np.inf)
    rounding = 4 * np.finfo(float).eps * np.maximum(np.abs(high), np.abs(low))
    return high - low > np.maximum(rounding, 1e-100)


def _cautions(x: Floats, y: Floats, names: list[str]) -> list[str]:
    (n, p), notes = x.shape, []
    if np.isin(y, (y.min(), y.max())).all():
        notes.append("The outcome takes only two values, but the model assumes Gaussian noise.")

    correlation = x.T @ (y - y.mean()) / (n * y.std())
    if copies := [names[j] for j in np.flatnonzero(np.abs(correlation) > 1 - 1e-9)]:
        notes.append(f"The outcome is an exact linear function of {listing(copies)}.")

    if n > p:  # with fewer rows, dependence is inevitable
        eigenvalues, vectors = np.linalg.eigh(x.T @ x / n)
        involved = np.flatnonzero((vectors[:, eigenvalues < 1e-10] ** 2).sum(axis=1) > 1e-6)
        if dependent := [names[j] for j in involved]:
            notes.append(f"Linearly dependent, so they share their evidence: {listing(dependent)}.")
    return notes
