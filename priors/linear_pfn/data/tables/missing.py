"""Which text stands for a gap.

A mark, such as `..` or `#DIV/0!`, always does. A word, such as NA, may also be a level. It is one
in a pandas category, so a reader whose format tells text from gaps hands it on as that.
"""

import re
from collections.abc import Collection

import pandas as pd

TEXT = "string[pyarrow]"
WORDS = r"(?i:na|n/a|n\.a\.?|<na>|nan|null)"
_DASHES = "[-\u2010-\u2015\u2212]+"
_MARKS = (
    f"[.\u2026?]*|{_DASHES}",
    r"\.[a-z_]",  # Stata's and SAS's
    r":( ?@?[a-z]{1,3})?",  # Eurostat's, with their flags
    r"#[^\s#]+[!?]|#n/?[abdv]|###+|err:\d+",  # a spreadsheet's errors, in any language
)
_MARK = f"(?i:{'|'.join(_MARKS)})"


def are_missing(cells: pd.Series) -> pd.Series:
    """For stripped text among numbers."""
    # In a group, since pandas before 2.3.3 would anchor only the outer ends of the alternatives.
    return cells.str.fullmatch(f"(?:{_MARK}|{WORDS})", na=True).astype(bool)


def is_missing(label: str) -> bool:
    return is_mark(label) or is_word(label)


def is_mark(label: str) -> bool:
    return bool(re.fullmatch(_MARK, label))


def is_word(label: str) -> bool:
    return bool(re.fullmatch(WORDS, label))


def missing_among(labels: Collection[str], keeps_words: bool) -> set[str]:
    """Of a factor's labels. Beside a plus, a minus is a level."""
    has_plus = any(re.fullmatch(r"\++", label) for label in labels)
    gaps = filter(is_mark if keeps_words else is_missing, labels)
    return {label for label in gaps if not (has_plus and re.fullmatch(_DASHES, label))}
