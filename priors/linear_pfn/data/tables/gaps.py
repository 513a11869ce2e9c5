"""What to do about gaps when the user has not said."""

from collections.abc import Collection, Mapping, Sequence

import numpy as np
import pandas as pd

from linear_pfn.data.tables.columns import floats, is_factor
from linear_pfn.model.names import listing
from linear_pfn.model.types import Mask

MOST_LOST = 0.1  # of the rows


def gaps(column: pd.Series) -> Mask:
    return column.isna().to_numpy() if is_factor(column) else np.isnan(floats(column))


def plan_for_gaps(
    needed: Sequence[pd.Series], predictors: Mapping[str, pd.Series], asked: Collection[str]
) -> tuple[list[str], bool, list[str]]:
    """The predictors to leave out, whether to impute the others, and those choices in words."""
    cases = ~np.any([*map(gaps, needed)], axis=0)
    lacking = {
        name: own for name, column in predictors.items() if (own := gaps(column)[cases]).any()
    }
    empty = [name for name, own in lacking.items() if own.mean() > 0.5 and name not in asked]
    empty = empty if len(empty) < len(predictors) else []
    lost = int(np.any([own for name, own in lacking.items() if name not in empty], axis=0).sum())
    imputes, told = bool(lost > MOST_LOST * cases.sum()), []
    if empty:
        told.append(f"to leave out {listing(empty)}, since over half is missing (--predictors)")
    if imputes:
        told.append(f"to impute, since gaps would cost {lost} of {cases.sum()} rows (--missing)")
    elif lost:
        told.append(f"to drop the rows with gaps, since they are only {lost} (--missing)")
    return empty, imputes, [f"Chose {choice}." for choice in told]
