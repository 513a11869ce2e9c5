"""What the user says about the gaps in a file."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import pandas as pd

from linear_pfn.data.files.labels import Labels
from linear_pfn.data.tables.columns import as_label, distinct_labels
from linear_pfn.model.names import find_name, folded


class Gaps(NamedTuple):
    values: Sequence[tuple[str | None, str]] = ()  # each after its column, or None for all
    kept: Sequence[str] = ()  # the columns in which a word such as NA is a level

    @classmethod
    def of(cls, values: Sequence[str], kept: Sequence[str], names: Sequence[str]) -> "Gaps":
        """From words of the form VALUE or COLUMN=VALUE."""
        found = [re.fullmatch(r"(?s)(?:(.*[^<>])=)?(.*)", word) for word in values]
        pairs = [(own[1] and find_name(own[1], names), own[2]) for own in found if own]
        return cls(pairs, [find_name(name, names) for name in kept])

    def emptied(self, column: pd.Series, labels: Labels) -> pd.Series:
        """A value matches by its spelling, by its label, or as a number."""
        name = folded(str(column.name))
        typed = {_key(value) for own, value in self.values if own is None or folded(own) == name}
        if not typed:
            return column
        typed |= {_key(as_label(code)) for code, label in labels.items() if _key(label) in typed}
        codes, distinct = distinct_labels(column)
        places = [place for place, label in enumerate(distinct) if _key(label) in typed]
        return column.mask(pd.Series(codes, column.index).isin(places))


def _key(text: str) -> str | float:
    """The same for -99, -99.0 and -99,00. Three digits after a comma may be thousands."""
    is_number = re.fullmatch(r"[-+]?\d+(\.\d*([eE][-+]?\d+)?|,\d\d?)?", text.strip())
    return float(text.replace(",", ".")) if is_number else folded(text)
