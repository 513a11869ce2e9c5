"""A network's answers beside the exact ones: all that the criteria and their figures need."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from matplotlib.figure import Figure

from pfn_callbacks import figures, selection
from pfnkit import Criterion, Report
from pfnkit.criteria import likelihood, predictive
from pfnkit.criteria.figures import calibration_curve

# The loss that trains the output which a criterion judges.
_LOSS_BEHIND = {
    "headroom": "predictive",
    "coef_r": "coefficients",
    "coverage": "predictive",
    "auc_gap": "selection",
    "ece_gap": "selection",
    "resolution": "selection",
    "questions": "selection",
    "intervals": "coefficients",
}


@dataclass(frozen=True)
class Comparison:
    """Of a network that also selects effects and estimates them: the six criteria."""

    panel: str
    nll: Mapping[str, tuple[float, ...]]
    ranks: np.ndarray
    effects: selection.Effects
    losses_off: Collection[str]
    further: Sequence[Criterion] = ()  # to the six

    def report(self) -> Report:
        criteria = [
            likelihood.headroom(self.nll),
            selection.coef_r(self.effects),
            predictive.coverage(self.ranks),
            selection.auc_gap(self.effects),
            selection.ece_gap(self.effects),
            selection.resolution(self.effects),
            *self.further,
        ]
        for i, criterion in enumerate(criteria):
            if (loss := _LOSS_BEHIND[criterion.name]) in self.losses_off:
                criteria[i] = Criterion.not_applicable(criterion.name, f"loss.{loss} is 0")
        return Report(criteria=criteria, panel=self.panel)

    def curves(self) -> dict[str, float]:
        if "predictive" in self.losses_off:
            return {}
        return {f"nll/{cell}": float(network) for cell, (network, *_) in self.nll.items()}

    def figures(self) -> dict[str, Figure]:
        e, drawn = self.effects, {}
        if "predictive" not in self.losses_off:
            drawn["calibration"] = calibration_curve(self.ranks)
        if "selection" not in self.losses_off:
            drawn["reliability"] = figures.reliability_diagram(e)
            drawn["pips"] = figures.against_exact("PIP", e.pip, e.exact_pip, e.is_main)
        if "coefficients" not in self.losses_off:
            drawn["coefficients"] = figures.against_exact("coef", e.coef, e.exact_coef, e.is_main)
        return drawn
