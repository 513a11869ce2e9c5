"""The fitted outcome along one column at a few values of another, the rest being at their means."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
import pandas as pd

from linear_pfn.analysis import joint
from linear_pfn.analysis.result import Result
from linear_pfn.data.tables.coding import Coding
from linear_pfn.data.tables.columns import floats
from linear_pfn.model.types import Floats

_POINTS = 40
_DRAWS = 2000


class Line(NamedTuple):
    label: str  # the moderator's value, or a curve's column
    x: Floats  # the predictor's values, or positions among its levels
    mean: Floats
    lower: Floats  # of the 95% band
    upper: Floats


def simple_slopes(
    result: Result, frame: pd.DataFrame, focal: Coding, moderator: Coding
) -> list[Line]:
    """Each line spans only the values seen in the rows that are nearest its moderator's value."""
    x, m = (floats(coding.read(frame[coding.column])) for coding in (focal, moderator))
    complete = ~np.isnan(x + m)
    x, m = x[complete], m[complete]
    values = np.unique(m)
    if not moderator.levels and len(values) > 3:
        spread = np.unique(np.quantile(m, [0.16, 0.5, 0.84], method="nearest"))
        values = spread if len(spread) > 1 else values[[0, -1]]
    nearest = np.searchsorted((values[1:] + values[:-1]) / 2, m)

    sources, lines = np.array(result.scaling.sources, object), []
    for i, value in enumerate(values):
        seen = x[nearest == i]
        grid = np.unique(seen if focal.levels else np.linspace(seen.min(), seen.max(), _POINTS))
        rows = np.zeros((len(grid), len(sources)))
        rows[:, sources == focal.column] = focal.z_scores(grid)
        rows[:, sources == moderator.column] = moderator.z_scores(values[i, None])
        label = moderator.levels[int(value)] if moderator.levels else f"{value:.4g}"
        lines.append(Line(label, grid, *_band(result, rows)))
    return lines


def along_curve(result: Result, j: int) -> Line:
    """Over the fitted range of the predictor that the curve j belongs to."""
    term, scaling = result.terms.items[j], result.scaling
    assert term.curve
    (predictor,), rows = term.effects[0], np.zeros((2 * _POINTS, len(scaling.sources)))
    knots = np.unique(term.curve.spline.t)
    rows[:, predictor] = np.interp(
        np.linspace(0, len(knots) - 1, len(rows)), range(len(knots)), knots
    )
    x = scaling.center[predictor] + scaling.sd[predictor] * rows[:, predictor]
    return Line(scaling.sources[predictor], x, *_band(result, rows))


def _band(result: Result, rows: Floats) -> tuple[Floats, Floats, Floats]:
    """The mean outcome of z-scored rows (m, p), and the ends of its 95% interval."""
    draws, z = _draws(result), result.terms.design(rows) * result.likelihood.factor / result.units
    ends = np.quantile(draws.intercept + z @ draws.coef.to_numpy().T, [0.025, 0.975], axis=1)
    lines = result.intercept + z @ result.coef, *ends
    mean, lower, upper = (result.likelihood.expected(own, result.posterior) for own in lines)
    return mean, lower, upper


@lru_cache(maxsize=1)  # a page draws many bands from one result
def _draws(result: Result) -> joint.Draws:
    return joint.draws(result, _DRAWS)
