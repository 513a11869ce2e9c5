"""Criteria for the predicted probabilities of classes."""

from dataclasses import dataclass

import numpy as np
from matplotlib.figure import Figure

from pfnkit.criteria.figures import square
from pfnkit.criteria.likelihood import Losses
from pfnkit.criteria.report import Criterion, Report

_BINS = 10
_MOST_ERROR = 0.03


@dataclass(frozen=True)
class Labels:
    """The arrays are by query row."""

    losses: Losses
    confidence: np.ndarray  # the network's probability of its likeliest class
    is_right: np.ndarray
    is_commonest: np.ndarray  # whether the true class is the commonest in the context

    def report(self) -> Report:
        gain = self.losses.gain("the context's class frequencies")
        criteria = [self.losses.headroom(least=0.9), gain, self._accuracy(), self._calibration()]
        return Report(criteria=criteria, panel=self.losses.panel)

    def curves(self) -> dict[str, float]:
        return self.losses.curves()

    def figures(self) -> dict[str, Figure]:
        figure, axes = square("stated probability of the likeliest class", "share that is right")
        axes.plot(*self._binned()[1:], marker="o")
        return {"reliability": figure}

    def _accuracy(self) -> Criterion:
        value, least = float(self.is_right.mean()), float(self.is_commonest.mean())
        rule = f"> {least:.4f}, that of the context's commonest class"
        return Criterion(name="accuracy", value=value, passed=value > least, rule=rule)

    def _calibration(self) -> Criterion:
        shares, stated, found = self._binned()
        error = float(shares @ np.abs(stated - found))
        return Criterion(
            name="calibration",
            value=error,
            passed=error <= _MOST_ERROR,
            rule=f"<= {_MOST_ERROR} between confidence and accuracy",
            parts={"overconfidence": float(shares @ (stated - found))},
        )

    def _binned(self) -> np.ndarray:
        """Of bins with equally many rows: their shares, confidences and accuracies, (3, bins)."""
        bins = np.array_split(self.confidence.argsort(), min(_BINS, len(self.confidence)))
        shares = [len(own) / len(self.confidence) for own in bins]
        means = (
            [values[own].mean() for own in bins] for values in (self.confidence, self.is_right)
        )
        return np.array([shares, *means])
