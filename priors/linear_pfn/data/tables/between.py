"""How far a predictor lies between groups: its group means, and what fixed effects leave of it."""

from collections.abc import Iterator, Mapping

import numpy as np
from scipy.special import fdtrc

from linear_pfn.data.tables.coding import Coding
from linear_pfn.model.levels import Levels
from linear_pfn.model.types import Floats, Ints

_CHANCE = 0.01  # that group means which differ only by chance get a term
_COPY, _SAMPLE = 0.998, 2000  # a squared correlation, and the rows that show it
_ROUNDING = 1e-10  # as a share of a variance


def group_means(
    coding: Coding, values: Floats, groupings: Mapping[str, Ints], weights: Floats
) -> Iterator[tuple[str, Floats]]:
    """By name and for each row, where a predictor varies both within and between the groups.

    With its mean beside it, a predictor's coefficient is its effect within groups (Mundlak 1978).
    """
    for name, own in zip(coding.names, coding.unscaled(values), strict=True):
        found = {by: _means(own, groups, weights) for by, groups in groupings.items()}
        varying = {by: means for by, means in found.items() if means is not None}
        for by, means in varying.items():
            yield f"mean({name} by {by})" if len(groupings) > 1 else f"mean({name})", means


def is_copy(means: Floats, values: Floats) -> bool:
    """Whether a column of the table already holds these means, but for rounding and its unit."""
    step = 1 + len(means) // _SAMPLE
    both = np.stack([means[::step], values[::step]])
    both = both[:, ~np.isnan(both[1])]
    both -= both.sum(axis=1, keepdims=True) / max(both.shape[1], 1)
    return bool((both[0] @ both[1]) ** 2 > _COPY * np.vecdot(both, both).prod())


def is_absorbed(coding: Coding, values: Floats, levels: Levels) -> bool:
    """Whether the fixed effects leave nothing of the column."""
    z = coding.z_scores(values)
    is_known, z = 1.0 * ~np.isnan(values), np.nan_to_num(z)
    left = z - levels.on_rows(levels.regression([(slice(None), z.T)], is_known))
    return bool((is_known @ left**2).sum() <= _ROUNDING * (z**2).sum())


def _means(values: Floats, groups: Ints, weights: Floats) -> Floats | None:
    weights, values = weights * ~np.isnan(values), np.nan_to_num(values)
    sizes, overall = np.bincount(groups, weights), np.average(values, weights=weights)
    means = overall + np.bincount(groups, weights * (values - overall)) / (sizes + 1e-300)
    between, within = sizes @ (means - overall) ** 2, weights @ (values - means[groups]) ** 2
    freedom = np.count_nonzero(sizes) - 1, weights.sum() - np.count_nonzero(sizes)
    if min(freedom) < 1 or within <= _ROUNDING * between:
        return None
    return (
        means[groups]
        if fdtrc(*freedom, between / within * freedom[1] / freedom[0]) < _CHANCE
        else None
    )
