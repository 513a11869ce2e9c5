"""Columns that put the rows in groups, for clusters or for fixed effects."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from linear_pfn.data.tables.arrays import as_column
from linear_pfn.data.tables.columns import distinct_labels, is_factor
from linear_pfn.data.tables.missing import TEXT, missing_among
from linear_pfn.model.names import find_name, folded
from linear_pfn.model.types import Ints
from pfnkit.errors import InputError


class Grouping(NamedTuple):
    columns: tuple[str, ...]  # each numbered within those before it
    labels: pd.Series  # a category, for all rows read

    @classmethod
    def of(cls, columns: Sequence[pd.Series]) -> "Grouping":
        names, (labels, *others) = tuple(str(own.name) for own in columns), map(_labels, columns)
        for own in others:
            labels = labels + "\n" + own  # which no label holds
        return cls(names, labels.astype("category").rename(":".join(names)))

    @property
    def name(self) -> str:
        return str(self.labels.name)

    def on_rows(self, rows: Ints) -> tuple[Ints, pd.Index]:
        """The groups numbered from 0, and their labels."""
        codes, places = pd.factorize(self.labels.cat.codes.to_numpy()[rows])
        return codes, self.labels.cat.categories[places]


class Absorbed(NamedTuple):
    """A grouping with fixed effects, as new rows need it."""

    columns: tuple[str, ...]
    labels: pd.Index

    def read(self, frame: pd.DataFrame, unseen: str, remedy: str) -> np.ndarray:
        """Places among the labels, -1 for any other label, and NaN for a gap."""
        labels = Grouping.of([frame[find_name(name, [*frame])] for name in self.columns]).labels
        places = np.append(self.labels.get_indexer(labels.cat.categories), np.nan)[labels.cat.codes]
        for row, label in labels[(places < 0) & (unseen == "error")].head(1).items():
            shown = str(label).replace("\n", ":")
            problem = f"{labels.name!r} is {shown!r} in row {row}, which has no fixed effect"
            raise InputError(problem + remedy)
        return places


def named_groupings(given: Sequence[str], names: Sequence[str]) -> list[tuple[str, ...]]:
    """The exact columns of each, where "a:b" stands for b within a, and "none" for no groups."""
    known, found = {*map(folded, names)}, []
    for word in given:
        if folded(word) in known or folded(word) != "none":
            parts = [word] if folded(word) in known else word.split(":")
            found.append(tuple(find_name(part, names) for part in parts))
    return [*dict.fromkeys(found)]


def given_groupings(frame: pd.DataFrame, groups: Any) -> list[Grouping]:
    """From the names of columns, or from one or more labels for each row."""
    if groups is None:
        return []
    words = [groups] if isinstance(groups, str) else groups
    is_list = isinstance(words, list | tuple) and all(isinstance(word, str) for word in words)
    if is_list and len(words) != len(frame):
        named = named_groupings(words, [*frame.columns])
        return [Grouping.of([frame[name] for name in columns]) for columns in named]
    several = {"groups": groups}
    if isinstance(groups, pd.DataFrame) or np.ndim(groups) == 2:
        several = {f"groups{j}": own for j, (_, own) in enumerate(pd.DataFrame(groups).items())}
    columns = (as_column(own, len(frame), name) for name, own in several.items())
    return [Grouping.of([own.set_axis(frame.index)]) for own in columns]


def _labels(column: pd.Series) -> pd.Series:
    """As text. Letter case tells labels apart, since generated identifiers rely on it."""
    labels: list[str | None]
    if column.dtype.kind in "iuf":  # the usual label would round long numbers
        codes, values = pd.factorize(column)
        labels = [str(int(value) if float(value).is_integer() else value) for value in values]
    else:
        codes, texts = distinct_labels(column)
        gaps = missing_among(texts, keeps_words=is_factor(column))
        labels = [None if text in gaps else text for text in texts]
    return pd.Series(pd.array([*labels, None], TEXT)[codes], column.index)
