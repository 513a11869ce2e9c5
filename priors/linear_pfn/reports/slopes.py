"""The fitted outcome along one column at a few values of another, the rest being at their means."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from linear_pfn.effects import Floats
from linear_pfn.estimator import LinearPFN
from linear_pfn.tables.coding import Coding
from linear_pfn.tables.columns import floats

_POINTS = 40
_DRAWS = 2000


class Curve(NamedTuple):
    label: str  # the moderator's value
    x: Floats  # the predictor's values, or positions among its levels
    mean: Floats
    lower: Floats  # of the 95% band
    upper: Floats


def simple_slopes(
    fit: LinearPFN, frame: pd.DataFrame, focal: Coding, moderator: Coding
) -> list[Curve]:
    """Each curve spans only the values seen in the rows that are nearest its moderator's value."""
    scaling, effects, joint = fit._scaling, fit._solver.effects, fit._joint("bands")
    x, m = (floats(coding.read(frame[coding.column])) for coding in (focal, moderator))
    complete = ~np.isnan(x + m)
    x, m = x[complete], m[complete]
    values = np.unique(m)
    if not moderator.levels and len(values) > 3:
        spread = np.unique(np.quantile(m, [0.16, 0.5, 0.84], method="nearest"))
        values = spread if len(spread) > 1 else values[[0, -1]]
    nearest = np.searchsorted((values[1:] + values[:-1]) / 2, m)

    draws, curves = joint.mixture.draw(np.random.default_rng(fit._solver.seed), _DRAWS), []
    columns = np.array([coding.column for coding in scaling.codings], dtype=object)[scaling.owners]
    for i, value in enumerate(values):
        seen = x[nearest == i]
        grid = np.unique(seen if focal.levels else np.linspace(seen.min(), seen.max(), _POINTS))
        rows = np.zeros((len(grid), effects.p))
        rows[:, columns == focal.column] = focal.z_scores(grid)
        rows[:, columns == moderator.column] = moderator.z_scores(values[i, None])
        z = effects.design(rows)
        band = np.quantile(draws.intercept + z @ draws.coef.T, [0.025, 0.975], axis=1)
        mean = fit.intercept_ + scaling.y_factor * z @ joint.coef
        label = moderator.levels[int(value)] if moderator.levels else f"{value:.4g}"
        curves.append(Curve(label, grid, mean, *(scaling.y_shift + scaling.y_factor * band)))
    return curves
