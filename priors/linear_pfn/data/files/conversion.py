"""A file's text as numbers, under one decimal mark, and with little memory."""

from collections.abc import Iterable

import pandas as pd
import pyarrow as pa

from linear_pfn.data.tables.numbers import NumberColumn, usual_mark
from linear_pfn.data.tables.readings import reading_notes
from linear_pfn.model.notes import Note


def convert_numbers(
    frame: pd.DataFrame, names: Iterable[str], mark: str | None, separator: str
) -> list[Note]:
    """In place, and one column at a time. Those that fit either mark wait for the others."""
    notes, marks, waiting = list[Note](), set[str | None](), list[NumberColumn]()

    def convert(column: NumberColumn, fallback: str | None = None) -> None:
        values = column.values(mark, fallback)
        notes.extend(reading_notes(frame[column.name], values))
        frame[column.name] = values

    for name in (name for name in names if _is_text(frame[name])):
        column = NumberColumn(frame[name])
        if column.is_numbers():
            marks.add(column.own_mark())
            if mark or column.own_mark() or not column.has(".,"):
                convert(column)
            else:
                waiting.append(column)
        del column
        pa.default_memory_pool().release_unused()
    fallback = usual_mark(marks, any(column.has(",") for column in waiting), separator)
    for column in waiting:
        convert(column, fallback)
    return notes


def _is_text(column: pd.Series) -> bool:
    is_other = pd.api.types.infer_dtype(column) in ("categorical", "bytes")
    return column.dtype.kind in "OU" and not is_other
