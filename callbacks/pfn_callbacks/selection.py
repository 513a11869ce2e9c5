"""Criteria for inclusion probabilities and coefficients, relative to the exact posterior's."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import stats

from pfnkit.criteria import binary
from pfnkit.criteria.report import Criterion


class Effects(NamedTuple):
    """Candidate effects pooled over datasets, (effects,) each."""

    active: np.ndarray
    is_main: np.ndarray
    pip: np.ndarray
    exact_pip: np.ndarray
    coef: np.ndarray
    exact_coef: np.ndarray

    def subsets(self) -> dict[str, np.ndarray]:
        everything = np.ones_like(self.is_main)
        return {"all": everything, "main": self.is_main, "interactions": ~self.is_main}


def coef_r(effects: Effects) -> Criterion:
    is_constant = np.ptp(effects.coef) == 0  # as an untrained network's are
    r = 0.0 if is_constant else float(stats.pearsonr(effects.coef, effects.exact_coef).statistic)
    return Criterion(name="coef_r", value=r, passed=r >= 0.99, rule=">= 0.99")


def auc_gap(effects: Effects) -> Criterion:
    parts = {name: ours - exact for name, (ours, exact) in _scores(effects, binary.auc).items()}
    worst = float(np.min(list(parts.values())))
    rule = ">= -0.01 in every subset"
    return Criterion(name="auc_gap", value=worst, passed=worst >= -0.01, rule=rule, parts=parts)


def ece_gap(effects: Effects) -> Criterion:
    scores = _scores(effects, binary.calibration_error)
    parts = {name: ours - exact for name, (ours, exact) in scores.items()}
    worst = float(np.max(list(parts.values())))
    rule = "<= 0.01 in every subset"
    return Criterion(name="ece_gap", value=worst, passed=worst <= 0.01, rule=rule, parts=parts)


def resolution(effects: Effects) -> Criterion:
    scores = _scores(effects, _resolution)
    parts = {name: ours / exact if exact else math.nan for name, (ours, exact) in scores.items()}
    worst = float(np.min(list(parts.values())))
    passed = parts["all"] >= 0.90 and worst >= 0.85
    rule = ">= 0.90 overall and 0.85 in every subset"
    return Criterion(name="resolution", value=worst, passed=passed, rule=rule, parts=parts)


def _scores(
    effects: Effects, score: Callable[[np.ndarray, np.ndarray], float]
) -> dict[str, tuple[float, float]]:
    """The network's and the exact score by subset. NaN, which never passes, if undefined."""

    def defined(pip: np.ndarray, active: np.ndarray) -> float:
        return score(pip, active) if binary.is_scorable(pip, active) else math.nan

    pip, exact, active = effects.pip, effects.exact_pip, effects.active
    return {
        name: (defined(pip[mask], active[mask]), defined(exact[mask], active[mask]))
        for name, mask in effects.subsets().items()
    }


def _resolution(pip: np.ndarray, active: np.ndarray) -> float:
    """Murphy's: the variance, across bins, of the rate of being active."""
    share, _, observed = binary.reliability(pip, active)
    return float(share @ (observed - active.mean()) ** 2)
