"""What any method answers, and how that is scored against the truth."""

import math
from typing import NamedTuple

import numpy as np
from sklearn.metrics import f1_score, roc_auc_score

from linear_pfn.model.prior import Truth
from linear_pfn.model.types import Floats, Mask


class Unavailable(Exception):
    """A method's software is missing. The message says how to get it."""


class Selection(NamedTuple):
    score: Floats  # (d,) ranks the effects
    selected: Mask  # (d,)
    coef: Floats  # (d,)
    is_pip: bool = False  # whether the score is a probability
    converged: bool = True
    seconds: float | None = None  # if the method ran, and was timed, in another process

    @classmethod
    def by_pip(
        cls, pip: Floats, coef: Floats, converged: bool, seconds: float | None = None
    ) -> "Selection":
        return cls(pip, pip > 0.5, coef, True, converged, seconds)

    def metrics(self, truth: Truth) -> dict[str, float]:
        both_classes = truth.active.any() and not truth.active.all()
        return {
            "auc": float(roc_auc_score(truth.active, self.score)) if both_classes else math.nan,
            "f1": float(f1_score(truth.active, self.selected, zero_division=0)),
            "rmse": math.sqrt(np.mean((self.coef - truth.coef) ** 2)),
            "rmse_selected": math.sqrt(np.mean((self.coef * self.selected - truth.coef) ** 2)),
        }
