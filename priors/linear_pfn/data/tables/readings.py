"""Notes on how text was read, wherever a reader might have meant something else."""

import pandas as pd

from linear_pfn.data.tables.columns import as_label, is_factor, level_key
from linear_pfn.data.tables.missing import TEXT, is_word
from linear_pfn.model.names import as_argument, listing
from linear_pfn.model.notes import Note

HARMLESS_LOSS = 0.05  # the share of rows that can be dropped without a warning
_ORDINARY = r"(?i:[-+]?\d*[.,]?\d*(e[-+]?\d+)?|true|false)"
_LOOKED_AT = 20_000


def reading_notes(given: pd.Series, read: pd.Series) -> list[Note]:
    """For a column as it came, and as numbers or a factor."""
    if given.dtype.kind not in "OU":
        return []
    name, is_gap = str(given.name), read.isna().to_numpy()
    lost = given[is_gap].dropna().astype(TEXT).str.strip().value_counts()
    marks = [label for label in lost.index if label and not is_word(label)]
    notes = [Note.routine("gap_marks", f"In {name!r}, read as missing: {listing(marks)}.")]
    notes = notes if marks else []
    if not is_factor(read):
        return notes + _example(given[:_LOOKED_AT], read[:_LOOKED_AT])

    spellings = map(as_label, given[~is_gap].dropna().astype(TEXT).unique())
    levels, key = {*read.cat.categories}, level_key(read.cat.categories)
    usual = {key(level): level for level in levels}
    if merged := [
        f"{own!r} as {usual[key(own)]!r}"
        for own in spellings
        if own not in levels and key(own) in usual
    ]:
        notes.append(Note.routine("coding", f"In {name!r}, read {listing(merged, show=str)}."))
    if kept := [*filter(is_word, read.cat.categories)]:
        text = (
            f"In {name!r}, {kept[0]!r} is a level. If it marks a gap, use --na-values "
            f"{as_argument(f'{name}={kept[0]}')} (in Python, put NaN in its place)."
        )
        notes.append(Note.routine("missing_word", text))
    if words := [*filter(is_word, lost.index)]:
        count = lost[words].sum()
        text = (
            f"In {name!r}, {listing(words)} was read as missing in {count} rows. If it is a level, "
            f"use --keep-na {as_argument(name)} (in Python, make the column a pandas category)."
        )
        note = Note.warning if count > HARMLESS_LOSS * len(read) else Note.routine
        notes.append(note("missing_word", text))
    return notes


def _example(given: pd.Series, numbers: pd.Series) -> list[Note]:
    """The lowest of the numbers that had signs or digit groups, since brackets make it negative."""
    cells = given.astype(TEXT).str.strip()
    is_odd = ~cells.str.fullmatch(_ORDINARY, na=True).to_numpy(bool) & numbers.notna().to_numpy()
    if not is_odd.any():
        return []
    lowest = numbers[is_odd].argmin()
    cell, value = cells[is_odd].iloc[lowest], as_label(numbers[is_odd].iloc[lowest])
    return [Note.routine("number_format", f"Read {given.name!r} as numbers: {cell!r} is {value}.")]
