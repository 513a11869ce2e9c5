"""Signs that a table needs an option that was not given. They never change the model."""

import re
from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy.special import fdtrc

from linear_pfn.data.tables.account import DESIGN_ROLES, Use
from linear_pfn.data.tables.columns import floats, is_factor
from linear_pfn.data.tables.gap_codes import undeclared_codes
from linear_pfn.data.tables.prepare import Choices, Prepared
from linear_pfn.model.names import as_argument, listing
from linear_pfn.model.notes import Note
from linear_pfn.model.types import Floats

_ROWS = 20_000  # that are looked at
_MANY_DROPPED = 0.1
# These match a name's words in lower case, joined by spaces.
_WEIGHT = re.compile(
    r"(.* )?(per|pers|person|hh|household|samp|sample|sampling|survey|svy|design|final|fin|post"
    r"|pop|population|case|ind|analysis|calib|raked?|ip|[padfiw]) ?(weight|wt)s?( ?\d+)?"
    r"|.*(wgh?t|gewichtung).*|wt ?(ss|mec|int|fa|saf|final|samp).*|w fstuwt|asecwt|llcpwt|ipt?w"
)
_MAYBE_WEIGHT = re.compile(r"(.* )?(weights?|wts?|gewicht|peso|poids)( .*)?|w")
_FREQUENCY = re.compile(r"freq|frequency|f ?weight|freq ?(weight|wt)")
_GROUP = re.compile(
    r"(school|class|classroom|teacher|clinic|hospital|cent(er|re)|site|village|cluster|psu|family"
    r"|household|hh|firm|team|county|district|state|country|region|neighbou?rhood|herd|litter"
    r"|batch|plot|block|group|subj|subject|person|individual|child|animal|item)"
    r" ?(id|no|nr|num|number|code)?"
)
_CATEGORY = re.compile(
    r"(.* )?(race|ethnic|ethnicity|region|state|country|province|city|occupation|occ|industry"
    r"|sector|marital|marstat|religion|relig|party|type|category|cat|code|group|arm|condition"
    r"|site|brand|colou?r|species|origin|language|department|dept|nationality)( status)?"
)


def column_hints(frame: pd.DataFrame, data: Prepared, choices: Choices) -> list[Note]:
    has_groups, notes, coded = (
        bool(data.observed.groupings or data.observed.absorbed),
        list[Note](),
        [],
    )
    step, y = 1 + len(data.rows) // _ROWS, data.observed.y
    if choices.named:
        notes += undeclared_codes(data.scaling.outcome.column, y)
    for use in data.account.columns[1:] if choices.named else ():
        if use.role in DESIGN_ROLES or use.detail == "not chosen":
            continue
        name, is_numeric = use.column, use.role == "numeric"
        column = data.columns[name] if is_numeric else frame[name]
        column = column.iloc[data.rows] if len(data.rows) < len(column) else column
        if is_numeric:
            notes += undeclared_codes(name, floats(column))
        note = _weight_hint(name, column) if is_numeric else None
        if note := note or (None if has_groups else _group_hint(use, column)):
            notes.append(note)
        elif is_numeric and _holds_codes(column.iloc[::step], y[::step], is_factor(frame[name])):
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
    if not choices.imputes and lost > _MANY_DROPPED * account.rows_read:
        text = "To keep the rows with gaps, use --missing impute (in Python, missing='impute')."
        yield Note.routine("imputable", text)
    for use in (use for use in account.columns if 2 * use.imputed > account.rows_used):
        text = (
            f"Over half of {use.column!r} is imputed, so its result rests on the imputation model."
        )
        yield Note.warning("mostly_imputed", text)


def _weight_hint(name: str, column: pd.Series) -> Note | None:
    patterns = _FREQUENCY, _WEIGHT, _MAYBE_WEIGHT
    is_frequency, is_sure, is_possible = (own.fullmatch(_words(name)) for own in patterns)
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


def _group_hint(use: Use, column: pd.Series) -> Note | None:
    is_label = use.detail in ("a name or identifier", "text with too many different values")
    if not (is_label or (use.role != "left out" and _GROUP.fullmatch(_words(use.column)))):
        return None
    column = column.dropna()
    if use.role == "numeric" and (floats(column) % 1).any():
        return None
    sizes = (column.astype(str) if column.dtype == object else column).value_counts()
    # A predictor with a dozen values or fewer is better taken as a factor.
    if sizes[sizes > 1].sum() < len(column) / 2 or len(sizes) < (3 if is_label else 13):
        return None
    text = (
        f"{use.column!r} repeats, in {len(sizes)} groups, but rows are taken to be independent. "
        f"If they are clustered, use --cluster {as_argument(use.column)} (in Python, `groups`)."
    )
    return Note.warning("repeated_identifier", text)


def _holds_codes(column: pd.Series, y: Floats, is_category: bool) -> bool:
    """A few whole numbers, with a category's name or type, or along which the outcome zigzags."""
    values = floats(column)
    values, y = values[~np.isnan(values)], y[~np.isnan(values)]
    if not len(values) or values[0] % 1 or (values % 1).any():
        return False
    codes, places, sizes = np.unique(values, return_inverse=True, return_counts=True)
    if is_category:
        return len(codes) >= 3
    if not 3 <= len(codes) <= min(60, len(values) / 4):
        return False
    if _CATEGORY.fullmatch(_words(str(column.name))):
        return True
    if not 4 <= len(codes) <= 12:
        return False
    means, shapes = np.bincount(places, y) / sizes, np.vander(codes - codes.mean(), 3)
    smooth = shapes @ np.linalg.lstsq(shapes * np.sqrt(sizes)[:, None], means * np.sqrt(sizes))[0]
    jagged, total = sizes @ (means - smooth) ** 2, sizes @ (means - y.mean()) ** 2
    freedom = len(codes) - 3, len(y) - len(codes)
    ratio = jagged / freedom[0] / max(((y - means[places]) ** 2).sum() / freedom[1], 1e-300)
    return bool(jagged > total / 3 and fdtrc(*freedom, ratio) < 1e-4)


def _words(name: str) -> str:
    return " ".join(re.findall(r"[^\W_]+", re.sub(r"([a-z])([A-Z])", r"\1 \2", name))).lower()
