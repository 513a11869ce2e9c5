"""Criteria for a predictive distribution. They apply to any prior."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from matplotlib.figure import Figure

from pfnkit.criteria.figures import calibration_curve
from pfnkit.report import Criterion, Report

LEVELS = (0.5, 0.8, 0.9)
MIN_HEADROOM_NATS = 0.02


def headroom(nll: Mapping[str, tuple[float, ...]], least: float = 0.95) -> Criterion:
    """The share of the possible gain over the marginal that the network gets, in the worst cell.

    `nll` gives each cell's mean negative log-likelihood under the network, the exact posterior and
    the marginal. A cell with almost nothing to gain is reported but not judged.
    """
    parts, judged = {}, []
    for cell, (network, exact, marginal) in nll.items():
        share = float((marginal - network) / (marginal - exact)) if marginal != exact else math.nan
        if marginal - exact < MIN_HEADROOM_NATS:
            parts[f"{cell} (not judged)"] = share
        else:
            parts[cell] = share
            judged.append(share)
    worst = float(np.min(judged)) if judged else math.nan
    return Criterion(
        name="headroom",
        value=worst,
        passed=worst >= least,
        rule=f">= {least} in every cell",
        parts=parts,
    )


def gain(nll: Mapping[str, tuple[float, ...]]) -> Criterion:
    """Nats per query row by which the network beats the marginal, in the worst cell."""
    parts = {cell: float(marginal - network) for cell, (network, _, marginal) in nll.items()}
    worst = float(np.min(list(parts.values())))
    rule = "> 0 nats over a Gaussian fitted to the context y"
    return Criterion(name="gain", value=worst, passed=worst > 0, rule=rule, parts=parts)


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
    """Of a network that only predicts."""

    panel: str
    nll: Mapping[str, tuple[float, ...]]  # by cell: network, exact, marginal
    ranks: np.ndarray  # (query rows,) the network's cdf at the true y
    has_exact: bool

    def report(self) -> Report:
        closed = (
            headroom(self.nll, least=0.9)
            if self.has_exact
            else Criterion.not_applicable("headroom", "the prior has no exact() method")
        )
        criteria = [closed, coverage(self.ranks), gain(self.nll)]
        return Report(criteria=criteria, panel=self.panel)

    def figures(self) -> dict[str, Figure]:
        return {"calibration": calibration_curve(self.ranks)}
