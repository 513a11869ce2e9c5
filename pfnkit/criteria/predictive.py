"""Criteria for a predictive distribution of numbers."""

import math
from dataclasses import dataclass, replace

import numpy as np
from matplotlib.figure import Figure

from pfnkit.criteria.figures import calibration_curve
from pfnkit.criteria.likelihood import Losses
from pfnkit.criteria.report import Criterion, Report

LEVELS = (0.5, 0.8, 0.9)


def coverage(ranks: np.ndarray) -> Criterion:
    """The largest error in the coverage of central intervals. `ranks` holds cdf(y) of each row."""
    parts = {}
    for level in LEVELS:
        covered = np.where(np.isnan(ranks), math.nan, np.abs(ranks - 0.5) <= level / 2)
        parts[f"{level:.0%}"] = float(covered.mean() - level)
    worst = float(np.abs(list(parts.values())).max())
    rule = "<= 0.03 off at 50, 80 and 90%"
    return Criterion(name="coverage", value=worst, passed=worst <= 0.03, rule=rule, parts=parts)


@dataclass(frozen=True)
class Predictions:
    """Of a network that predicts numbers."""

    losses: Losses
    ranks: np.ndarray  # (query rows,) the network's cdf at the true y
    has_labels: bool  # as y, by the prior's mistake

    def report(self) -> Report:
        gain = self.losses.gain("a Gaussian fitted to the context y")
        if self.has_labels:
            rule = "has no meaning for labels; return a ClassificationBatch"
            gain = replace(gain, passed=False, rule=rule)
        criteria = [self.losses.headroom(least=0.9), coverage(self.ranks), gain]
        return Report(criteria=criteria, panel=self.losses.panel)

    def curves(self) -> dict[str, float]:
        return self.losses.curves()

    def figures(self) -> dict[str, Figure]:
        return {"calibration": calibration_curve(self.ranks)}
