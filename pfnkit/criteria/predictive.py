"""The calibration of a predictive distribution of numbers. `ranks` holds cdf(y) of each row."""

import math

import numpy as np

from pfnkit.criteria.report import Criterion, Diagram

LEVELS = (0.5, 0.8, 0.9)


def coverage(ranks: np.ndarray) -> Criterion:
    """The largest error in the coverage of central intervals."""
    parts = {}
    for level in LEVELS:
        covered = np.where(np.isnan(ranks), math.nan, np.abs(ranks - 0.5) <= level / 2)
        parts[f"{level:.0%}"] = float(covered.mean() - level)
    worst = float(np.abs(list(parts.values())).max())
    rule = "<= 0.03 off at 50, 80 and 90%"
    return Criterion(name="coverage", value=worst, passed=worst <= 0.03, rule=rule, parts=parts)


def calibration_curve(ranks: np.ndarray) -> Diagram:
    levels = np.linspace(0, 1, 51)
    below = np.searchsorted(np.sort(ranks), levels, side="right") / len(ranks)
    return Diagram("stated quantile", "share of y below it", {"network": (levels, below)})
