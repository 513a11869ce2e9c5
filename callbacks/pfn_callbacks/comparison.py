"""A network's answers beside the exact ones: all that the six criteria and their figures need."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from matplotlib.figure import Figure

from pfn_callbacks import figures, predictive, selection
from pfnkit import Report


@dataclass(frozen=True)
class Comparison:
    panel: str
    nll: Mapping[str, tuple[float, ...]]  # by cell: network, exact, marginal
    ranks: np.ndarray  # (query rows,) the network's cdf at the true y
    effects: selection.Effects

    def report(self) -> Report:
        criteria = [
            predictive.headroom(self.nll),
            selection.coef_r(self.effects),
            predictive.coverage(self.ranks),
            selection.auc_gap(self.effects),
            selection.ece_gap(self.effects),
            selection.resolution(self.effects),
        ]
        return Report(criteria=criteria, panel=self.panel)

    def figures(self) -> dict[str, Figure]:
        e = self.effects
        return {
            "reliability": figures.reliability_diagram(e),
            "pips": figures.against_exact("PIP", e.pip, e.exact_pip, e.is_main),
            "coefficients": figures.against_exact("coefficient", e.coef, e.exact_coef, e.is_main),
        }
