"""A table as CSV that a spreadsheet opens safely."""

from typing import Any

import pandas as pd

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def as_csv(table: pd.DataFrame) -> bytes:
    """With a byte order mark, by which Excel knows UTF-8."""
    texts = {name: table[name].map(_as_text) for name in table if table[name].dtype.kind in "OU"}
    safe = table.assign(**texts).rename(columns=_as_text)
    return str(safe.to_csv(index=False)).encode("utf-8-sig")


def _as_text(cell: Any) -> Any:
    """A spreadsheet would run some text as a formula, but not after an apostrophe."""
    is_formula = isinstance(cell, str) and cell.lstrip(" ").startswith(_FORMULA_STARTS)
    return f"'{cell}" if is_formula else cell
