"""The outcome's column, as its family needs it."""

import numpy as np
import pandas as pd

from linear_pfn.data.tables.columns import Unusable, as_levels, floats, interpret, is_factor
from linear_pfn.model.families.families import Binomial, Family
from linear_pfn.model.names import listing
from pfnkit.errors import InputError

_LARGEST_COUNT = 1e9  # beyond which rounding shows in the evidence


def interpret_outcome(column: pd.Series, family: Family | None) -> pd.Series:
    """As numbers, or as a factor of two levels. A `family` of None is the Gaussian."""
    try:
        outcome = interpret(column, asked=True, guess=False)
    except Unusable as reason:
        raise InputError(f"the outcome {column.name!r} holds {reason}, not numbers") from reason
    if isinstance(family, Binomial):
        return _binary(outcome)
    if is_factor(outcome) and (family or len(outcome.cat.categories) > 2):
        example = outcome.cat.categories[0]
        raise InputError(f"the outcome {column.name!r} holds text such as {example!r}, not numbers")
    if family:
        values = floats(outcome)
        is_bad = (values < 0) | (values % 1 > 0) | (values > _LARGEST_COUNT)
        for row, value in outcome[is_bad].head(1).items():
            raise InputError(
                f"the outcome {column.name!r} is {value:g} in row {row}, but a count is a whole "
                "number from 0 to 1e9; for a rate, give the count and its exposure"
            )
    return outcome


def _binary(outcome: pd.Series) -> pd.Series:
    """Numbers other than 0 and 1 become levels, the smaller first."""
    values = outcome.cat.categories if is_factor(outcome) else np.unique(outcome.dropna())
    if len(values) > 2:
        shown = listing([*values.tolist()], 4)
        raise InputError(
            f"the outcome {outcome.name!r} has {len(values)} different values ({shown}), but a "
            "binomial one has two. Only binary classification is supported, not continuous values"
        )
    if is_factor(outcome) or {*values} <= {0, 1}:
        return outcome
    levels = as_levels(outcome)
    return levels.cat.reorder_categories(sorted(levels.cat.categories, key=float))
