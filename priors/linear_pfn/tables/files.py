"""A data file as numeric predictors and an outcome, with a note for each column not taken as is."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from linear_pfn.tables.arrays import listing
from linear_pfn.tables.delimited import find_column, read_cells
from linear_pfn.tables.numbers import NumberColumn, usual_mark
from linear_pfn.tables.prepare import MAX_PREDICTORS
from pfnkit.errors import require

_LABEL = re.compile(
    r"(?i:(.*[ _.])?(id|date|timestamp)|(id|date)[ _.].*|unnamed: \d+|index|row(\.?names)?"
    r"|subject|participant|respondent)|.*[a-z](ID|Id|Date)"
)


class Table(NamedTuple):
    predictors: pd.DataFrame  # indexed by line number
    outcome: pd.Series
    notes: list[str]


def read_table(
    path: Path,
    target: str,
    predictors: Sequence[str] = (),
    drop: Sequence[str] = (),
    decimal: str | None = None,
) -> Table:
    """Without `predictors`, every usable column but the target and those in `drop` is one."""
    cells, separator = read_cells(path, target)
    header = [name for name in cells.columns if name]
    target = find_column(target, header)
    chosen = [find_column(name, header) for name in predictors]
    require(target not in chosen, f"{target!r} cannot be both the outcome and a predictor")
    unwanted = {target, *(find_column(name, header) for name in drop)}
    names = [name for name in dict.fromkeys(chosen or header) if name not in unwanted]
    _require_at_most(10 * MAX_PREDICTORS, len(names))  # before the slow part, with room for text

    columns = [NumberColumn(name, cells[find_column(name, header)]) for name in (target, *names)]
    labels = [] if chosen else [c.name for c in columns[1:] if _is_label(c)]
    columns = [c for c in columns if c.name not in labels]
    fallback = usual_mark([c for c in columns if c.is_numeric()], separator)
    values, texts, notes = {}, [], []
    for column in columns:
        levels = column.cells.groupby(column.cells.str.casefold()).first()
        if column.is_numeric():
            values[column.name] = column.values(decimal, fallback)
        elif len(levels) == 2 and (column.name in (target, *chosen) or _is_filled(column)):
            is_second = column.cells.str.casefold() == levels.index[1]
            values[column.name] = is_second.astype(float).reindex(cells.index)
            notes.append(
                f"Coded {column.name!r} as 0 for {levels.iloc[0]!r}, 1 for {levels.iloc[1]!r}."
            )
        else:
            require(
                column.name not in (target, *chosen),
                f"column {column.name!r} holds text such as {column.cells.iloc[0]!r}, not numbers",
            )
            texts.append(column.name)

    if not chosen and (cells.loc[:, cells.columns == ""] != "").any(axis=None):
        notes.append("Left out what stands in columns without a name.")
    if labels:
        notes.append(
            f"Left out as identifiers or dates (--predictors overrides): {listing(labels)}."
        )
    if texts:
        notes.append(f"Left out as text (code a category as 0/1 columns): {listing(texts)}.")
    outcome = values.pop(target).rename(target)
    require(values, " ".join([f"{path} has no usable predictor.", *notes]))
    _require_at_most(MAX_PREDICTORS, len(values))
    return Table(pd.DataFrame(values, index=cells.index), outcome, notes)


def _require_at_most(limit: int, columns: int) -> None:
    require(
        columns <= limit,
        f"{columns} columns are over the limit of {MAX_PREDICTORS} predictors; "
        "choose some with --predictors or --drop",
    )


def _is_filled(column: NumberColumn) -> bool:
    """Unlike a column of occasional comments."""
    return 2 * len(column.cells) > len(column.index)


def _is_label(column: NumberColumn) -> bool:
    """Whether it is named like an identifier or a date, or numbers the rows."""
    if _LABEL.fullmatch(column.name):
        return True
    if len(column.cells) < 10 or not column.cells.str.isdecimal().all():
        return False
    numbers = np.sort(column.cells.astype(float))
    return bool(numbers[0] <= 1 and (np.diff(numbers) == 1).all())
