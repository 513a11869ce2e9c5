"""Criteria on held-out log-likelihood. They apply to any task."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from pfnkit.criteria.report import Criterion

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


@dataclass(frozen=True)
class Losses:
    table: np.ndarray  # (datasets, 4): context rows, and the NLL of network, exact and baseline

    @property
    def panel(self) -> str:
        return f"a panel of {len(self.table)} datasets"

    def headroom(self, least: float) -> Criterion:
        if np.isnan(self.table[:, 2]).all():
            return Criterion.not_applicable("headroom", "the prior has no exact() method")
        return headroom({"all": tuple(self.table[:, 1:].mean(axis=0))}, least)

    def gain(self, baseline: str, least: float = 0) -> Criterion:
        """Nats by which the network beats the baseline."""
        value = float((self.table[:, 3] - self.table[:, 1]).mean())
        rule = f"> {least} nats over {baseline}"
        return Criterion(
            name="gain", value=value, passed=value > least, rule=rule, parts={"all": value}
        )

    def curves(self) -> dict[str, float]:
        """The network's NLL, over all datasets and by powers of two of the context rows."""
        powers, nll = np.log2(self.table[:, 0]).astype(int), self.table[:, 1]
        by_size = {
            f"nll/context_{2**k}-{2 ** (k + 1) - 1}": float(nll[powers == k].mean())
            for k in np.unique(powers).tolist()
        }
        return {"nll/all": float(nll.mean()), **by_size}
