"""Criteria on held-out log-likelihood. They apply to any task."""

import math
from collections.abc import Mapping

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
