"""Criteria for posteriors over parameters.

In simulation-based calibration (Talts et al. 2018), the true value's rank among a posterior's draws
is uniform if the posterior is right. Each parameter is ranked, and so is the joint density, which
shows errors in how they depend on each other. The prior itself would pass, so the gain counts too.
"""

from dataclasses import dataclass

import numpy as np
from matplotlib.figure import Figure

from pfnkit.criteria.figures import square
from pfnkit.criteria.likelihood import MIN_HEADROOM_NATS, Losses
from pfnkit.criteria.report import Criterion, Report

_MOST_ERROR = 0.03
_CHANCE = 1.95  # over the root of the datasets: what uniform ranks exceed once in 1,000 panels


@dataclass(frozen=True)
class Posteriors:
    losses: Losses
    ranks: np.ndarray  # (datasets, k + 1) as shares; the last is the joint density's

    def report(self) -> Report:
        gain = self.losses.gain("the prior", least=MIN_HEADROOM_NATS)
        criteria = [self.losses.headroom(least=0.95), gain, self._calibration()]
        return Report(criteria=criteria, panel=self.losses.panel)

    def curves(self) -> dict[str, float]:
        return self.losses.curves()

    def figures(self) -> dict[str, Figure]:
        figure, axes = square("rank of the truth among the draws", "share of datasets below it")
        for name, ranks in self._sorted().items():
            axes.plot(ranks, np.linspace(0, 1, len(ranks)), label=name)
        axes.legend(frameon=False)
        return {"calibration": figure}

    def _calibration(self) -> Criterion:
        """The largest Kolmogorov distance from the uniform law."""
        count = len(self.ranks)
        even, most = (np.arange(count) + 0.5) / count, max(_MOST_ERROR, _CHANCE / count**0.5)
        parts = {n: float(np.abs(r - even).max() + 0.5 / count) for n, r in self._sorted().items()}
        worst, rule = max(parts.values()), f"<= {most:.3f} from uniform ranks, singly and jointly"
        return Criterion(
            name="calibration", value=worst, passed=worst <= most, rule=rule, parts=parts
        )

    def _sorted(self) -> dict[str, np.ndarray]:
        names = [*(f"parameter {j}" for j in range(self.ranks.shape[1] - 1)), "joint"]
        return dict(zip(names, np.sort(self.ranks.T), strict=True))
