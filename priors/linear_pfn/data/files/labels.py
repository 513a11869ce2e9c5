"""The value labels of SPSS and Stata."""

import re
from collections.abc import Mapping

import pandas as pd

from linear_pfn.data.tables.columns import as_label, as_levels
from linear_pfn.model.notes import Note

_NO_ANSWER = re.compile(
    r"(?i).*\b(refus\w*|missing|no (answer|response)|not (applicable|asked)|do(n.t| not) know)\b.*"
)
Labels = Mapping[float, str]


def labelled(column: pd.Series, labels: Labels) -> pd.Series:
    """As a factor. A code without a label stands for itself."""
    by_code = {as_label(code): label for code, label in labels.items()}
    codes = column.astype(object).map(as_label, na_action="ignore")
    return as_levels(codes.map(lambda code: by_code.get(code, code)))


def is_fully_labelled(column: pd.Series, labels: Labels) -> bool:
    """Whether every value has a label of its own, unlike a scale labelled at its ends."""
    has_labels = column.dropna().isin(list(labels)).all()
    return bool(has_labels and labelled(column, labels).nunique() == column.nunique())


def refusal_cautions(column: pd.Series, labels: Labels) -> list[Note]:
    text = "In {!r}, {} is labelled {!r} but not declared missing, so it is used as a value."
    return [
        Note.warning("undeclared_missing", text.format(column.name, as_label(code), label))
        for code, label in labels.items()
        if _NO_ANSWER.fullmatch(label) and (column == code).any()
    ]
