"""Which family an outcome's values suggest."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from linear_pfn.model.types import Floats

_MOST_LEVELS = 11  # as a scale from 0 to 10 has
_LEAST_PILE = 0.025  # of the rows
_LARGEST_MEAN = 100  # of a count; sums of money are larger


class Suited(NamedTuple):
    family: str
    reason: str  # follows "since the outcome"
    bounds: tuple[float | None, float | None] | None = None


def suited_family(outcome: pd.Series | Floats, weights: Floats | None = None) -> Suited:
    """For numbers or a factor, with any frequency weights."""
    if isinstance(outcome, pd.Series) and outcome.dtype == "category":
        count = outcome.nunique()
        return Suited("ordinal", f"has {count} levels") if count > 2 else _TWO
    y = (
        np.asarray(outcome, dtype=float)
        if isinstance(outcome, np.ndarray)
        else outcome.to_numpy(float, na_value=np.nan)
    )
    weights = np.ones(len(y)) if weights is None else weights
    is_used = ~np.isnan(y) & (weights > 0)
    values, places = np.unique(y[is_used], return_inverse=True)
    masses = np.bincount(places, weights[is_used]).astype(float)
    if len(values) < 3:
        return _TWO if len(values) == 2 else _CONTINUOUS
    if _are_counts(values, masses):
        return Suited("negative_binomial", "counts from near 0, with a long tail")
    low, high = piled_ends(values, masses, _LEAST_PILE)
    is_few = len(values) <= min(_MOST_LEVELS, masses.sum() / 4)
    if is_few and (
        low is high is None
        or len(values) < 5
        or np.ptp(values) < 1.5 * len(values) * np.diff(values).min()
    ):
        return Suited("ordinal", f"has only {len(values)} values")
    if low is high is None:
        return _CONTINUOUS
    ends = " and ".join(f"{end:g}" for end in (low, high) if end is not None)
    return Suited("censored", f"piles up at {ends}", (low, high))


def piled_ends(
    values: Floats, masses: Floats, least: float = 0
) -> tuple[float | None, float | None]:
    """Of these ascending values: each end that is clearly commoner than the next few."""

    def is_piled(end: Floats) -> bool:
        beside = end[1:4].max()
        is_clear = end[0] - beside > max(beside / 2, 1.5 * np.sqrt(end[0] + beside))
        return bool(is_clear and end[0] >= least * end.sum())

    return values[0] if is_piled(masses) else None, values[-1] if is_piled(masses[::-1]) else None


def _are_counts(values: Floats, masses: Floats) -> bool:
    """Whole numbers that start near 0 and peter out. A rating's top level is seldom so rare."""
    if values[0] < 0 or (values % 1).any() or masses[-1] > max(3, 0.02 * masses.sum()):
        return False
    mean = np.average(values, weights=masses)
    sd = np.sqrt(np.average((values - mean) ** 2, weights=masses))
    skew = np.average(((values - mean) / sd) ** 3, weights=masses)
    starts_low = values[0] == 0 or (values[0] == 1 and values[-1] > 10)
    low = values[masses.cumsum().searchsorted(0.05 * masses.sum())] / sd  # no one row decides that
    is_near = (starts_low and low < 1 and skew > 0.25) or (low < 0.5 and skew > 0.7)
    return bool(is_near and mean < _LARGEST_MEAN)


_TWO, _CONTINUOUS = (
    Suited("binomial", "has only two values"),
    Suited("gaussian", "has many values and no limit"),
)
