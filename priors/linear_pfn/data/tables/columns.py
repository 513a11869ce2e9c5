"""What a user's column holds: numbers, a factor's levels, or nothing that can be a predictor."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from numbers import Real

import numpy as np
import pandas as pd

from linear_pfn.data.tables.missing import TEXT, missing_among
from linear_pfn.data.tables.numbers import NumberColumn, usual_mark
from linear_pfn.model.names import folded, listing
from linear_pfn.model.types import Floats, Ints, Mask
from pfnkit.errors import InputError, require

LARGEST = 1e100  # of a number, so that products stay finite
MAX_LEVELS = 20  # of text that is taken for a factor unasked
# Reasons to leave a column out.
DATE, LABEL, MANY_VALUES = (
    "a date or time",
    "a name or identifier",
    "text with too many different values for a factor (--categorical keeps it)",
)
UNNAMED = re.compile(r"(?i)unnamed: \d+|__index_level_\d+__|\.\.\.\d+|\s*")
IDENTIFIER = re.compile(
    r"(?i:(.*[ _.])?(id|uuid|name|surname)|id[ _.].*|index|row[ _.]?names?|[efips]id|seqn"
    r"|(hh|household|subj|user|resp|pers|person|student|school|firm|emp|sample|unit)id"
    r"|(row|case|record|subject|participant|respondent|patient)[ _.]?(no|nr|num|number|code|id)?)"
    r"|.*[a-z](ID|Id|Name)"
)
_DATE_NAME = re.compile(r"(?i:(.*[ _.])?(date|timestamp)|date[ _.].*)|.*[a-z]Date")
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DAYS = (
    r"\d{1,4}[-/.]\d{1,2}[-/.]\d{1,4}",  # 2026-03-01, 1.3.26
    r"\d{4}-\d\d",
    rf"\d{{1,2}}[-/. ]*{_MONTH}[-/, ]*\d{{2,4}}",  # 1 March 2026, 01mar2026
    rf"{_MONTH}[- ]+(\d{{1,2}},? )?\d{{2,4}}",  # March 1, 2026
)
_DATE = rf"(?i)(({'|'.join(_DAYS)})([ t,]+\d{{1,2}}:\d\d.*)?|\d{{1,2}}:\d\d(:\d\d)?)"
_WITH_UNIT = r"[-+]?[\d.,]+ ?[^\d\s.,][^\d]{0,9}"
_TRUTH = {"false": 0.0, "true": 1.0}
BLANK = "(blank)"  # the level of a flag's empty cells
_TICK = re.compile(r"(?i)y|yes|x|t|true|checked|selected|ja?|oui|s[ií]|sim|[*+\u2713\u2714\u221a]")
_GENOTYPE = re.compile(r"(?i)(([a-z])[/|]?\2 ?)+")


class Unusable(Exception):
    """A column that is no predictor. The message completes "left out as"."""


def interpret(
    column: pd.Series, asked: bool, guess: bool, copies: float = 1, cases: Mask | None = None
) -> pd.Series:
    """As a numeric or a categorical Series.

    A column that was `asked` for is used if it can be. With `guess`, numbers too may be labels.
    A row stands for `copies` cases on average. `cases` are the rows with an outcome.
    """
    name = str(column.name)
    if guess and not asked and UNNAMED.fullmatch(name):
        raise Unusable("unnamed")
    if column.dtype.kind in "mM" or isinstance(column.dtype, pd.PeriodDtype):
        raise Unusable(DATE)
    if column.dtype == object and pd.api.types.infer_dtype(column) == "bytes":
        raise Unusable("binary data")
    if (numbers := _numbers_if_any(column)) is not None:
        if guess and not asked:
            _reject_numeric_labels(name, floats(numbers))
        may_tick = guess and (asked or column.dtype.kind not in "iuf")  # as 1 or TRUE does
        is_flag = may_tick and numbers.hasnans and numbers.min() == numbers.max() == 1
        return with_blanks(as_levels(column), asked) if is_flag else numbers

    levels = with_blanks(as_levels(column), asked) if guess else as_levels(column)
    judged, labels = levels if cases is None else levels[cases], levels.cat.categories.astype(TEXT)
    count, filled = judged.nunique(), judged.count()
    if not asked and len(labels):
        if labels.str.fullmatch(_DATE).mean() > 0.5:
            raise Unusable(DATE)
        if count > 2 and (IDENTIFIER.fullmatch(name) or _DATE_NAME.fullmatch(name)):
            raise Unusable(LABEL)
        if count > min(MAX_LEVELS, max(2, copies * filled / 2)):
            if labels.str.fullmatch(_WITH_UNIT).mean() > 0.5:
                raise Unusable(f"numbers with a unit, such as {labels[0]!r}; remove it to use them")
            raise Unusable(MANY_VALUES)
        if 0 < 2 * filled <= len(judged):
            raise Unusable("text that is mostly missing")
    return levels


def as_numbers(column: pd.Series) -> pd.Series:
    """Of a column that must hold numbers."""
    require(column.dtype.kind not in "mM", f"column {column.name!r} holds dates, not numbers")
    numbers = _numbers_if_any(column, insist=True)
    assert numbers is not None
    return numbers


def as_levels(column: pd.Series, keeps_words: bool = False) -> pd.Series:
    """As text categories. Spellings of one level merge into the commonest.

    They stand in the order that the column declares, or else in the natural one. Two keep the
    alphabet's, since the first of two is the reference.
    """
    codes, distinct = distinct_labels(column)
    labels = pd.DataFrame({"label": distinct}, dtype=object)
    labels["key"] = labels["label"].map(key := level_key(distinct))
    labels["n"] = np.bincount(codes + 1, minlength=1)[1:]
    known = labels[~labels["label"].isin(missing_among(distinct, keeps_words or is_factor(column)))]
    known = known.sort_values(["key", "n", "label"], ascending=[True, False, True])
    known = known.drop_duplicates("key")
    keys = known["key"].tolist()
    # Surveys often code yes as 1 and no as 2, but nobody means no to be the event.
    if (declared := _declared_order(column)) and keys != ["no", "yes"]:
        places = {key(label): place for place, label in enumerate(declared)}
        keys.sort(key=places.__getitem__)
    elif len(keys) > 2:
        keys.sort(key=natural)
    known = known.set_index("key", drop=False).loc[keys]
    merged = np.append(pd.Index(known["key"]).get_indexer(labels["key"]), -1)[codes]
    levels = pd.Categorical.from_codes(merged, pd.Index(known["label"], dtype=object))
    return pd.Series(levels, index=column.index, name=column.name)


def with_blanks(levels: pd.Series, asked: bool) -> pd.Series:
    """Where a factor's only level is a tick, its gaps are the other level."""
    labels = levels.cat.categories
    if len(labels) != 1 or not levels.hasnans or not (asked or _TICK.fullmatch(labels[0])):
        return levels
    return levels.cat.set_categories([*dict.fromkeys([BLANK, *labels])]).fillna(BLANK)


def natural(label: str) -> list[tuple[float, str]]:
    """Sorts by the values of any numbers, so that 2nd comes before 10th."""
    parts = re.split(r"((?:^-)?\d+(?:\.\d+)?)", label)
    return [(float(part), "") if k % 2 else (0, part) for k, part in enumerate(parts)]


def _declared_order(column: pd.Series) -> list[str] | None:
    """Categories that are not marked as ordered declare one only if it is not the alphabet's."""
    if not is_factor(column):
        return None
    own = [*map(as_label, column.cat.categories)]
    return own if column.cat.ordered or own not in (sorted(own), sorted(own, key=folded)) else None


def in_order(levels: pd.Series, given: pd.Series, listed: Sequence[object] | None) -> pd.Series:
    """A factor as an ordered one: as `listed`, or else as the column that it came from declares."""
    listed = _declared_order(given) if listed is None else listed
    present = levels.cat.categories.tolist()
    if listed is None:
        return levels.cat.as_ordered() if len(present) < 3 else levels
    key = level_key(present)
    places = {key(as_label(level)): place for place, level in enumerate(listed)}
    require(len(places) == len(listed), f"a level is listed twice in {listing(listed)}")
    lacking = [level for level in present if key(level) not in places]
    require(not lacking, f"the levels of {levels.name!r} that you listed lack {listing(lacking)}")
    ordered = sorted(present, key=lambda level: places[key(level)])
    return levels.cat.reorder_categories(ordered, ordered=True)


def distinct_labels(column: pd.Series) -> tuple[Ints, list[str]]:
    """Each row's place among the column's values, or -1 for a gap, and those values as text."""
    hashable = column.map(as_label, na_action="ignore") if column.dtype == object else column
    codes, values = pd.factorize(hashable)
    return codes, [as_label(value) for value in values]


def level_key(labels: Iterable[str]) -> Callable[[str], str]:
    """What tells levels apart: neither a closing full stop nor the width of letters.

    Letter case does only in genotypes, such as AA, Aa and aa.
    """
    has_numerals = any(label.lower() in ("i", "iii") for label in labels)  # so II is no genotype

    def key(label: str) -> str:
        plain = unicodedata.normalize("NFKC", label)
        plain = plain.rstrip(".,;\u3002 ") or plain
        return plain if _GENOTYPE.fullmatch(plain) and not has_numerals else folded(plain)

    return key


def is_factor(column: pd.Series) -> bool:
    return isinstance(column.dtype, pd.CategoricalDtype)


def floats(numbers: pd.Series) -> Floats:
    if numbers.dtype == float:
        return np.asarray(numbers.values)  # ten times as fast as the general way
    return numbers.to_numpy(dtype=float, na_value=np.nan)


def _numbers_if_any(column: pd.Series, insist: bool = False) -> pd.Series | None:
    """A column that is mostly numbers must be all numbers, unless it is a small category."""
    require(column.dtype.kind != "c", f"Complex data not supported: column {column.name!r}")
    if column.dtype.kind not in "biuf":
        declared = is_factor(column) and column.nunique() <= MAX_LEVELS
        column = column.astype(object) if is_factor(column) else column
        parsed = NumberColumn(column)
        if len(parsed.cells) and parsed.cells.str.lower().isin(_TRUTH).all():
            return column.astype(TEXT).str.strip().str.lower().map(_TRUTH).astype(float)
        if not insist and not parsed.is_numbers(1 if declared else 0.5):
            return None
        column = parsed.values(None, usual_mark([], parsed.has(","), ","))

    values = floats(column)
    if (bad := np.flatnonzero(np.abs(values) > LARGEST)).size:
        row, value = column.index[bad[0]], str(values[bad[0]])
        raise InputError(
            f"column {column.name!r} holds {value!r} in row {row}; numbers must be within 1e100"
        )
    return column


def _reject_numeric_labels(name: str, values: Floats) -> None:
    values = values[~np.isnan(values)]
    if len(values) < 3 or np.isin(values, (values.min(), values.max())).all():
        return  # as a column "patient" of 0 and 1 is
    if _DATE_NAME.fullmatch(name):
        raise Unusable(DATE)
    if (values % 1).any():
        return
    low, high = values.min(), values.max()
    if 19000101 <= low <= high <= 21001231 and np.isin(values // 100 % 100, range(1, 13)).all():
        raise Unusable(DATE)  # as 20260301
    is_plain = low in (0, 1) or (low > 100 and not 1500 < low <= high < 2200)  # no age or year
    counts_rows = len(values) >= 10 and is_plain and high - low == len(values) - 1
    if IDENTIFIER.fullmatch(name) or (counts_rows and len(np.unique(values)) == len(values)):
        raise Unusable(LABEL)


def as_label(value: object) -> str:
    """The same for 1, 1.0 and "1", as the fitted and the new rows may differ in type."""
    is_number = isinstance(value, Real) and not isinstance(value, bool)
    return f"{value:.15g}" if is_number else " ".join(str(value).split())
