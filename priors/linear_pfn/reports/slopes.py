"""The fitted outcome along one column at a few values of another, the rest being at their means."""

import math
from typing import NamedTuple

import numpy as np
import pandas as pd

from linear_pfn.analysis.contrasts import effects_at, shared_draws
from linear_pfn.analysis.result import Result
from linear_pfn.data.tables.coding import Coding
from linear_pfn.data.tables.columns import floats
from linear_pfn.model.types import Floats, Ints

_POINTS = 40
_TAIL = 0.16  # the share of a normal column that is one sd or more above its mean


class Line(NamedTuple):
    label: str  # the moderator's value, or a curve's column
    x: Floats  # the predictor's values, or positions among its levels as `in_order` lists them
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
    values = np.unique(m) if moderator.levels else landmarks(m)
    nearest = np.searchsorted((values[1:] + values[:-1]) / 2, m)

    sources, lines = np.array(result.scaling.sources, object), []
    is_focal, ranks = sources == focal.column, np.argsort(in_order(focal))
    for i in _listed(moderator, values):
        own = x[nearest == i]
        grid = np.unique(own if focal.levels else np.linspace(own.min(), own.max(), _POINTS))
        rows = np.zeros((len(grid), len(sources)))
        rows[:, is_focal] = focal.z_scores(grid)
        rows[:, sources == moderator.column] = moderator.z_scores(values[i, None])
        grid = ranks[grid.astype(int)] if focal.levels else grid
        lines.append(Line(value_label(moderator, values[i]), grid, *_band(result, rows)))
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


def roles_in_pair(result: Result, frame: pd.DataFrame, j: int) -> tuple[int, int]:
    """Of a pair's parents, the one whose effect is told, and the one that it depends on."""

    def fitness(k: int) -> tuple[bool, bool, bool, int]:
        coding = coding_of(result, k)
        count = len(np.unique(seen(coding, frame)))
        is_numeric = count > 2 and not coding.levels
        is_free = coding.column not in result.question.moderators
        has_effect = result.terms.roles[k] != "absorbed"
        return has_effect, is_free, is_numeric, count if is_numeric else -count

    focal, moderator = sorted(result.terms.items[j].parents, key=fitness, reverse=True)
    return focal, moderator


def coding_of(result: Result, j: int) -> Coding:
    """Of a main term's column."""
    (predictor,) = result.terms.items[j].effects[0]
    return result.scaling.codings[result.scaling.owners[predictor]]


def in_order(coding: Coding) -> list[int]:
    """The places in a factor's `levels`, which start with the reference, in reading order."""
    return [*coding.order] or [*range(len(coding.levels))]


def seen(coding: Coding, frame: pd.DataFrame) -> Floats:
    values = floats(coding.read(frame[coding.column]))
    return values[~np.isnan(values)]


def landmarks(values: Floats, tail: float = _TAIL) -> Floats:
    """A low, a middle and a high value that occur, without repeats."""
    if len(distinct := np.unique(values)) <= 3:
        return distinct
    spread = np.unique(np.quantile(values, [tail, 0.5, 1 - tail], method="nearest"))
    return spread if len(spread) > 1 else distinct[[0, -1]]


def value_label(coding: Coding, value: float) -> str:
    """A level, or a number that is exact to a hundredth of the column's sd."""
    if coding.levels:
        return coding.levels[int(value)]
    return f"{round(float(value), 2 - math.floor(math.log10(coding.sd[0]))) + 0.0:.15g}"


def _listed(moderator: Coding, values: Floats) -> Ints:
    """The order in which to draw these ascending values."""
    ranks = np.argsort(in_order(moderator))[values.astype(int)] if moderator.levels else values
    return ranks.argsort()


def _band(result: Result, rows: Floats) -> tuple[Floats, Floats, Floats]:
    """The mean outcome of z-scored rows (m, p), and the ends of its 95% interval."""
    draws, z = shared_draws(result), effects_at(result, rows)
    ends = np.quantile(draws.intercept + z @ draws.coef.to_numpy().T, [0.025, 0.975], axis=1)
    lines = result.intercept + z @ result.coef, *ends
    mean, lower, upper = (result.likelihood.expected(own, result.posterior) for own in lines)
    return mean, lower, upper
