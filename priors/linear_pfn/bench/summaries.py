"""From one row per dataset and method to means, paired differences and counts."""

import math
from collections.abc import Iterator
from itertools import pairwise

import numpy as np
import pandas as pd
from scipy.stats import bootstrap, wilcoxon

from linear_pfn.bench.methods import REFERENCE
from pfnkit.criteria.binary import calibration_error

METRICS = ["auc", "f1", "rmse", "rmse_selected"]
SLICES = ["p", "n", "density", "r2", "kind"]
ALL = "all"
_CASE = ["variant", "dataset"]
_EDGES = {"p": [3, 6, 11, 21, 31], "n": [30, 200, 500, 1000, 2000]}
_RESAMPLES = 2000


def with_pip_errors(results: pd.DataFrame, bayesian: list[str]) -> pd.DataFrame:
    """Adds each dataset's largest difference from a converged reference, for these methods."""
    results = results.reindex(
        columns=results.columns.union([*METRICS, "seconds", "converged", "pip", "problem"], False)
    )
    trusted = results[(results["method"] == REFERENCE) & results["converged"].eq(True)]
    reference = trusted.set_index(_CASE)["pip"].to_dict()
    errors = [
        np.abs(np.subtract(row.pip, reference[row.variant, row.dataset])).max()
        if row.method in bayesian
        and isinstance(row.pip, list)
        and (row.variant, row.dataset) in reference
        else math.nan
        for row in results.itertuples()
    ]
    return results.assign(pip_error=errors)


def slices(results: pd.DataFrame) -> Iterator[tuple[dict[str, str], pd.DataFrame]]:
    """Each variant whole, and then cut in each of the five ways."""
    for variant, whole in results.groupby("variant", sort=False):
        yield {"variant": variant, "slice": ALL, "level": ALL}, whole
        for name in SLICES:
            for level, part in whole.groupby(_levels(whole[name]), observed=True):
                if level:
                    yield {"variant": variant, "slice": name, "level": level}, part


def means(results: pd.DataFrame) -> pd.DataFrame:
    """Times and PIP errors are skewed, so they get quantiles."""
    rows = []
    for where, part in slices(results):
        for method, tried in part.groupby("method", sort=False):
            done = tried[tried["problem"].isna()]
            counts = {
                "datasets": len(done),
                "problems": len(tried) - len(done),
                "unconverged": done["converged"].eq(False).sum(),
            }
            spreads = {
                f"{name}_{label}": done[name].quantile(level)
                for name in ("pip_error", "seconds")
                for label, level in (("median", 0.5), ("90th", 0.9))
            }
            scores = done[METRICS].mean().to_dict() | {"ece": _pooled_ece(done)}
            rows.append(where | {"method": method} | counts | scores | spreads)
    return pd.DataFrame(rows)


def differences(results: pd.DataFrame, subject: str, seed: int) -> pd.DataFrame:
    """`subject` minus each other method, on the datasets that both answered.

    An unconverged reference is no answer.
    """
    untrusted = (results["method"] == REFERENCE) & results["converged"].eq(False)
    rows = []
    for where, part in slices(results[results["problem"].isna() & ~untrusted]):
        for metric in METRICS:
            wide = part.pivot(index="dataset", columns="method", values=metric)
            for other in part["method"].unique() if subject in wide else []:
                gaps = (wide[subject] - wide[other]).dropna().to_numpy(float)
                if other != subject and len(gaps):
                    pair = {"method": subject, "other": other, "metric": metric}
                    rows.append(where | pair | paired(gaps, seed))
    keys = ["variant", "slice", "level", "method", "other", "metric", "datasets", "difference"]
    return pd.DataFrame(rows, columns=[*keys, "lower", "upper", "p_value"])


def paired(gaps: np.ndarray, seed: int) -> dict[str, float]:
    """The mean, its 95% percentile bootstrap interval, and Wilcoxon's signed-rank test."""
    result = {"datasets": len(gaps), "difference": gaps.mean()}
    if len(gaps) < 2:
        return result
    rng = np.random.default_rng(seed)
    resampled = bootstrap([gaps], np.mean, n_resamples=_RESAMPLES, method="percentile", rng=rng)
    lower, upper = resampled.confidence_interval
    # With ties, scipy's own choice for a small sample would enumerate all its signs.
    p_value = wilcoxon(gaps, method="asymptotic").pvalue if gaps.any() else 1.0
    return result | {"lower": lower, "upper": upper, "p_value": p_value}


def _levels(values: pd.Series) -> pd.Series:
    if (edges := _EDGES.get(str(values.name))) is None:
        return values
    inner = [f"{low}-{high - 1}" for low, high in pairwise(edges)]
    labels = [f"under {edges[0]}", *inner, f"from {edges[-1]}"]
    return pd.cut(values, [0, *edges, math.inf], right=False, labels=labels)


def _pooled_ece(done: pd.DataFrame) -> float:
    known = done.dropna(subset=["pip", "active"])
    if known.empty:
        return math.nan
    pip, active = (np.concatenate(known[name].tolist()) for name in ("pip", "active"))
    return calibration_error(pip, active)
