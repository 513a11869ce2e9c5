"""A network's answers beside the exact ones: all that the criteria and their figures need."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from pfn_callbacks import selection
from pfnkit import Criterion, Report
from pfnkit.criteria import binary, likelihood, predictive
from pfnkit.criteria.report import Diagram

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
    "wide_tables": "selection",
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
        curves = {f"nll/{cell}": network for cell, (network, *_) in self.nll.items()}
        return Report(
            criteria=criteria,
            panel=self.panel,
            curves={} if "predictive" in self.losses_off else curves,
            figures=self._figures(),
        )

    def _figures(self) -> dict[str, Diagram]:
        e, drawn = self.effects, {}
        if "predictive" not in self.losses_off:
            drawn["calibration"] = predictive.calibration_curve(self.ranks)
        if "selection" not in self.losses_off:
            pips = {"exact": e.exact_pip, "network": e.pip}
            curves = {name: binary.reliability(pip, e.active)[1:] for name, pip in pips.items()}
            drawn["reliability"] = Diagram("stated PIP", "share truly active", curves, "o-")
            drawn["pips"] = self._against_exact("PIP", e.pip, e.exact_pip)
        if "coefficients" not in self.losses_off:
            drawn["coefficients"] = self._against_exact("coef", e.coef, e.exact_coef)
        return drawn

    def _against_exact(self, what: str, ours: np.ndarray, exact: np.ndarray) -> Diagram:
        masks = {"main effects": self.effects.is_main, "interactions": ~self.effects.is_main}
        points = {label: (exact[mask], ours[mask]) for label, mask in masks.items()}
        return Diagram(f"exact {what}", f"network's {what}", points, ".")
