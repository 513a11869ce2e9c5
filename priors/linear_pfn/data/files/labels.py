"""The value labels of SPSS and Stata."""

import re
from collections import defaultdict
from collections.abc import Mapping

import pandas as pd

from linear_pfn.data.tables.columns import as_label, as_levels
from linear_pfn.data.tables.missing import is_mark, is_word
from linear_pfn.model.names import as_argument, folded, listing
from linear_pfn.model.notes import Note

_NO_ANSWER = re.compile(
    r"(?i).*\b(refus\w*|missing|no (answer|response)|not (applicable|asked|available)|inapplicable"
    r"|do(n.t| not) know)\b.*"
)
Labels = Mapping[float, str]


def labelled(column: pd.Series, labels: Labels) -> pd.Series:
    """As a factor. A code without a label stands for itself, and no label makes a gap."""
    by_code = {as_label(code): as_label(label) for code, label in labels.items()}
    by_code |= {code: f"{own} ({code})".strip() for code, own in by_code.items() if is_mark(own)}
    codes = column.astype(object).map(as_label, na_action="ignore")
    return as_levels(codes.map(lambda code: by_code.get(code, code)), keeps_words=bool(labels))


def in_order_of_codes(codes: pd.Series, levels: pd.Series) -> pd.Series:
    """For the `levels` that `labelled` made of them."""
    least = pd.to_numeric(codes, errors="coerce").groupby(levels, observed=False).min()
    order = least.sort_values().index.tolist()
    return levels.cat.reorder_categories(order, ordered=bool(least.notna().all()))


def is_fully_labelled(column: pd.Series, labels: Labels) -> bool:
    """Unlike a scale that is labelled at its ends, with nothing or dots between."""
    used = [labels.get(code) for code in column.dropna().unique()]
    return None not in used and sum(is_mark(as_label(label)) for label in used) < 2


def label_notes(column: pd.Series, labels: Labels, is_factor: bool) -> list[Note]:
    """For a column of codes."""
    name, present, notes = str(column.name), {*column.dropna().unique()}, []
    sharing = defaultdict[str, list[float]](list)
    for code, label in ((code, label) for code, label in labels.items() if code in present):
        sharing[folded(label)].append(code)
        if _NO_ANSWER.fullmatch(label) or (is_word(label) and not is_factor):
            text = (
                f"In {name!r}, {as_label(code)} is labelled {label!r} but not declared missing, so "
                "it is used as a value. If it is a gap, use --na-values "
                f"{as_argument(f'{name}={as_label(code)}')}."
            )
            notes.append(Note.warning("undeclared_missing", text))
    for codes in (codes for codes in sharing.values() if is_factor and len(codes) > 1):
        shown, label = listing(codes, show=as_label), labels[codes[0]]
        text = f"In {name!r}, the codes {shown} share the label {label!r}, so they are one level."
        notes.append(Note.routine("shared_label", text))
    return notes
