"""Tables as rounded text, the same in the terminal and on the page."""

import math
from collections.abc import Iterable, Sequence
from decimal import Decimal

import pandas as pd

from linear_pfn.reports.findings import notable


def number(value: float, digits: int = 3) -> str:
    if not math.isfinite(value):
        return "-"
    if value and not 1e-4 <= abs(value) < 1e9:
        return f"{value:.{digits - 1}e}"
    return f"{Decimal(f'{value:.{digits - 1}e}'):f}" if value else "0"


def share(value: float) -> str:
    return f"{round(value, 3) + 0.0:.3f}" if math.isfinite(value) else "-"


def probability(value: float) -> str:
    """With the digits that it takes to recompute odds."""
    if 0 < value < 0.1:
        return number(value)
    return f"{value:.4f}" if 0.99 < value < 0.999 else share(value)


def effect_cells(effects: pd.DataFrame, rows: pd.Index) -> pd.DataFrame:
    shown = effects.loc[rows]
    pip = [
        share(p) if b else probability(p) for p, b in zip(shown["pip"], shown["bound"], strict=True)
    ]
    return pd.DataFrame(
        {
            "effect": shown["name"],
            "prior": shown["prior"].map(probability),
            "pip": pip,
            "BF": shown["bound"] + shown["bayes_factor"].map(number),
            "coef": shown["coef"].map(lambda value: number(value, 4)),
            "coef_std": shown["coef_std"].map(share),
        }
    )


def interval_cells(lower: Iterable[float], upper: Iterable[float]) -> list[str]:
    ends = zip(lower, upper, strict=True)
    return ["-" if math.isnan(low) else f"{number(low)} to {number(high)}" for low, high in ends]


def set_cells(sets: pd.DataFrame) -> pd.DataFrame:
    names = {"at least one of": sets["effects"].map(_joined)}
    return pd.DataFrame(names | {key: sets[key].map(share) for key in ("probability", "purity")})


def model_cells(models: pd.DataFrame) -> pd.DataFrame:
    shares = {key: models[key].map(share) for key in ("probability", "remaining")}
    return pd.DataFrame({"model": models["effects"].map(_joined), **shares})


def check_cells(check: pd.DataFrame, count: int = 5) -> pd.DataFrame:
    columns = {"pip_network": "network", "pip_reference": "reference", "difference": "difference"}
    return _with_names(check.head(count).rename(columns=columns), list(columns.values()))


def sensitivity_cells(table: pd.DataFrame) -> pd.DataFrame:
    priors = table.columns[1:].tolist()
    shown = table.loc[notable(table[priors].max(axis=1))]
    return _with_names(shown.sort_values("fitted", ascending=False, kind="stable"), priors)


def _with_names(table: pd.DataFrame, shares: list[str]) -> pd.DataFrame:
    return pd.concat([table["name"].rename("effect"), table[shares].map(share)], axis=1)


def _joined(names: Sequence[str]) -> str:
    return ", ".join(names) or "(no effects)"
