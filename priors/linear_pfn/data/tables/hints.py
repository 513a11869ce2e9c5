"""Signs that a table needs an option, where only its user can tell."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy.special import fdtrc

from linear_pfn.data.tables import column_names as names
from linear_pfn.data.tables.columns import floats, is_factor
from linear_pfn.data.tables.gap_codes import undeclared_codes
from linear_pfn.data.tables.prepare import Choices, Prepared
from linear_pfn.model.names import as_argument, listing
from linear_pfn.model.notes import Note
from linear_pfn.model.types import Floats

_ROWS = 20_000  # that are looked at
_MANY_DROPPED = 0.1


def column_hints(frame: pd.DataFrame, data: Prepared, choices: Choices) -> list[Note]:
    notes, coded = list[Note](), []
    step, y = 1 + len(data.rows) // _ROWS, data.observed.y
    if choices.named:
        notes += undeclared_codes(data.scaling.outcome.column, y)
    for use in data.account.columns[1:] if choices.named else ():
        if use.role != "numeric":
            continue
        name, column = use.column, data.columns[use.column]
        column = column.iloc[data.rows] if len(data.rows) < len(column) else column
        notes += undeclared_codes(name, floats(column))
        if note := _weight_hint(name, column):
            notes.append(note)
        elif _holds_codes(column.iloc[::step], y[::step], is_factor(frame[name])):
            coded.append(name)
    if coded:
        text = (
            f"Used as numbers, but perhaps codes of categories: {listing(coded)}. If so, use "
            f"--categorical {' '.join(map(as_argument, coded))} (in Python, `categorical`)."
        )
        notes.append(Note.warning("category_codes", text))
    return [*notes, *_gap_hint(data, choices)]


def _gap_hint(data: Prepared, choices: Choices) -> Iterator[Note]:
    account = data.account
    gaps = sum(use.missing or 0 for use in account.columns if use.role in ("numeric", "factor"))
    lost = min(gaps, account.rows_dropped - (account.columns[0].missing or 0))
    if choices.missing == "drop" and lost > _MANY_DROPPED * account.rows_read:
        text = "To keep the rows with gaps, use --missing impute (in Python, missing='impute')."
        yield Note.routine("imputable", text)
    for use in (use for use in account.columns if 2 * use.imputed > account.rows_used):
        text = (
            f"Over half of {use.column!r} is imputed, so its result rests on the imputation model."
        )
        yield Note.warning("mostly_imputed", text)


def _weight_hint(name: str, column: pd.Series) -> Note | None:
    patterns = names.FREQUENCY, names.WEIGHT, names.MAYBE_WEIGHT
    is_frequency, is_sure, is_possible = (names.is_named(name, own) for own in patterns)
    if not (is_frequency or is_sure or is_possible) or column.dtype.kind == "b":
        return None
    values = floats(column.dropna())
    if values.min() < 0 or (is_frequency and (values % 1).any()):
        return None
    # A body's weight neither averages 1 nor spans so wide a range.
    is_likely = abs(values.mean() - 1) < 0.1 or values.max() > 15 * values[values > 0].min()
    if not (is_frequency or is_sure or is_likely):
        return None
    flag = " --weight-type frequency" if is_frequency else ""
    argument = "" if is_frequency else " with weight_type='survey'"
    text = (
        f"{name!r} looks like a weight, but is used as a predictor. If it is one, use "
        f"--case-weights {as_argument(name)}{flag} (in Python, `sample_weight`{argument})."
    )
    return Note.warning("weight_column", text)


def _holds_codes(column: pd.Series, y: Floats, is_category: bool) -> bool:
    """A few whole numbers, with a category's name or type, or along which the outcome zigzags."""
    values = floats(column)
    values, y = values[~np.isnan(values)], y[~np.isnan(values)]
    if not len(values) or values[0] % 1 or (values % 1).any():
        return False
    codes, places, sizes = np.unique(values, return_inverse=True, return_counts=True)
    if is_category:
        return len(codes) >= 3
    if names.is_named(column.name, names.BLOCK) and 3 <= len(codes) <= len(values) / 2:
        return True
    if not 3 <= len(codes) <= min(60, len(values) / 4):
        return False
    if names.is_named(column.name, names.CATEGORY):
        return True
    if not 4 <= len(codes) <= 12:
        return False
    means, shapes = np.bincount(places, y) / sizes, np.vander(codes - codes.mean(), 3)
    smooth = shapes @ np.linalg.lstsq(shapes * np.sqrt(sizes)[:, None], means * np.sqrt(sizes))[0]
    jagged, total = sizes @ (means - smooth) ** 2, sizes @ (means - y.mean()) ** 2
    freedom = len(codes) - 3, len(y) - len(codes)
    ratio = jagged / freedom[0] / max(((y - means[places]) ** 2).sum() / freedom[1], 1e-300)
    return bool(jagged > total / 3 and fdtrc(*freedom, ratio) < 1e-4)
