"""Numbers such as -99 that look like codes for a gap, but that nobody declared."""

import re

import numpy as np

from linear_pfn.model.names import as_argument, listing
from linear_pfn.model.notes import Note
from linear_pfn.model.types import Floats

_CODE = re.compile(r"-?(9+[5-9]|9+\.9+|8{2,}|7{2,}|6{2,}|9)|-[1-8]")
_MOST_CODES = 5  # at each end of a column's range


def undeclared_codes(name: str, values: Floats) -> list[Note]:
    """For a column's values in the rows used."""
    ends = np.fmin.reduce(values), np.fmax.reduce(values)
    if not any(map(_is_code, ends)):
        return []
    distinct, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    low, high = _run_of_codes(distinct), _run_of_codes(distinct[::-1])
    # The inner ones of a run may be true values, as 9 is on a scale with the code 99.
    runs = [(a, b) for a in range(low + 1) for b in range(high + 1) if a + b]
    for a, b in sorted(runs, key=sum, reverse=True):
        is_rest = (np.arange(len(distinct)) >= a) & (np.arange(len(distinct)) < len(distinct) - b)
        rest, codes = distinct[is_rest], zip(distinct[~is_rest], counts[~is_rest], strict=True)
        if len(rest) > 1 and all(_is_far(code, count, rest) for code, count in codes):
            return [_note(name, distinct[~is_rest], counts[~is_rest].sum(), rest)]
    return []


def _is_code(value: float) -> bool:
    return bool(_CODE.fullmatch(f"{value:.15g}"))


def _run_of_codes(distinct: Floats) -> int:
    """How many of the first values look like codes."""
    return [*map(_is_code, distinct[:_MOST_CODES]), False].index(False)


def _is_far(code: float, count: int, rest: Floats) -> bool:
    """Beyond the others by as much as they span, or negative where no other value is."""
    gap, is_long = max(rest[0] - code, code - rest[-1]), abs(code) > 10
    if not is_long and count < 3:
        return False
    is_lone_negative = code < 0 <= rest[0] and len(rest) > 3 and gap > 1
    return bool(is_lone_negative or (gap >= np.ptp(rest) and gap > 2))


def _note(name: str, codes: Floats, count: int, rest: Floats) -> Note:
    spelt = [f"{code:.15g}" for code in codes]
    options = " ".join(as_argument(f"{name}={code}") for code in spelt)
    text = (
        f"{name!r} holds {listing(spelt, show=str)} in {count} of the rows, and otherwise "
        f"{rest[0]:.4g} to {rest[-1]:.4g}. That is used as a value. If it is a code for a gap, use "
        f"--na-values {options} (in Python, put NaN in its place)."
    )
    return Note.warning("undeclared_missing", text)
