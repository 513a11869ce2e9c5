"""Networks against the reference sampler on tables with their own outcomes, z-scored as a whole."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from linear_pfn.analysis.fitting import Analysis
from linear_pfn.analysis.settings import Settings
from linear_pfn.analysis.user_data import UserData
from linear_pfn.bench.datasets import generator
from linear_pfn.bench.methods import REFERENCE, REFERENCE_SETTINGS
from linear_pfn.bench.tables import read_folder
from linear_pfn.model.terms import z_score
from linear_pfn.model.types import Floats
from pfnkit.errors import require

POOLED = "pooled"
_FEWEST_HELD = 5


def read(folder: Path) -> dict[str, tuple[Floats, Floats]]:
    tables = {}
    for name, frame in read_folder(folder).items():
        require("y" in frame, f"the table {name!r} in {folder} has no outcome column 'y'")
        require(len(frame) >= 2 * _FEWEST_HELD, f"the table {name!r} has under 10 rows")
        tables[name] = z_score(frame.drop(columns="y").to_numpy()), z_score(frame["y"].to_numpy())
    return tables


def compare(
    tables: Mapping[str, tuple[Floats, Floats]], networks: Mapping[str, str | None], seed: int
) -> pd.DataFrame:
    """By table, and then pooled over all effects and all held-out rows."""
    settings = {name: {"method": "pfn", "weights": path} for name, path in networks.items()}
    settings[REFERENCE] = REFERENCE_SETTINGS
    fits: dict[str, dict[str, dict[str, Any]]] = {}
    for name, (x, y) in tables.items():
        held = generator(seed, 0, name).permutation(len(y)) < max(_FEWEST_HELD, len(y) // 5)
        fits[name] = {method: _ours(x, y, held, seed, own) for method, own in settings.items()}
        fits[name]["least_squares"] = {"density": _least_squares(x, y, held)}
        fits[name]["gaussian"] = {"density": _least_squares(x[:, :0], y, held)}
    groups = [(name, [fit]) for name, fit in fits.items()] + [(POOLED, list(fits.values()))]
    return pd.DataFrame(
        {"table": name, "method": method} | _scores(group, method)
        for name, group in groups
        for method in group[0]
    )


def _ours(
    x: Floats, y: Floats, held: np.ndarray, seed: int, own: Mapping[str, Any]
) -> dict[str, Any]:
    analysis = Analysis(Settings(robust=False, scale_y=False, random_state=seed, **own))
    whole, rest = analysis.fit(UserData(x, y)), analysis.fit(UserData(x[~held], y[~held]))
    trained = rest.is_joint or "predictive" not in analysis.network.trained.losses_off
    density = rest.predictive(x[held]).logpdf(y[held]) if trained else np.nan * y[held]
    converged = [whole.posterior.converged, rest.posterior.converged]
    return {"pip": whole.pip, "coef": whole.coef, "density": density, "converged": converged}


def _least_squares(x: Floats, y: Floats, held: np.ndarray) -> Floats:
    """The log density of the held rows, under a Gaussian around the others' fit."""
    z = np.column_stack([np.ones(len(y)), x])
    coef, _, rank, _ = np.linalg.lstsq(z[~held], y[~held])
    errors = y - z @ coef
    sd = np.sqrt((errors[~held] ** 2).sum() / max(1, (~held).sum() - rank))
    return stats.norm.logpdf(errors[held], scale=sd)


def _scores(group: list[dict[str, dict[str, Any]]], method: str) -> dict[str, float]:
    def pooled(key: str, of: str = method) -> np.ndarray:
        return np.concatenate([fit[of][key] for fit in group])

    scores = {"log_density": pooled("density").mean()}
    if method == REFERENCE:
        scores["unconverged"] = (~pooled("converged")).sum()
    elif "pip" in group[0][method]:
        for key in ("pip", "coef"):
            scores[f"{key}_r"] = np.corrcoef(pooled(key), pooled(key, REFERENCE))[0, 1]
        same = (pooled("pip") > 0.5) == (pooled("pip", REFERENCE) > 0.5)
        scores |= {"same_selection": same.sum(), "effects": len(same)}
    return scores
