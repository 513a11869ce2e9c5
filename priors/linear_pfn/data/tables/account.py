"""What a fit did with each row and column."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from linear_pfn.model.names import listing


class Use(NamedTuple):
    column: str
    role: str  # "outcome", "numeric", "factor" or "left out"
    detail: str  # the coding, or the reason
    missing: int | None = None  # values, among all rows read


@dataclass(frozen=True)
class Account:
    rows_read: int
    rows_used: int
    columns: Sequence[Use]  # the outcome first

    @property
    def rows_dropped(self) -> int:
        return self.rows_read - self.rows_used

    def __str__(self) -> str:
        outcome, *others = self.columns
        numeric = [use.column for use in others if use.role == "numeric"]
        lines = [
            f"Rows: {self.rows_read} read, {self.rows_dropped} dropped, {self.rows_used} used.",
            f"Outcome {outcome.column!r}: {outcome.detail}.",
            *([f"Numeric: {listing(numeric, most=60)}."] if numeric else []),
            *(f"Factor {use.column!r}: {use.detail}." for use in others if use.role == "factor"),
            *left_out(others),
        ]
        return "\n".join(lines)


def left_out(uses: Sequence[Use]) -> list[str]:
    """One sentence for each reason."""
    groups: dict[str, list[str]] = {}
    for use in uses:
        if use.role == "left out":
            groups.setdefault(use.detail, []).append(use.column)
    return [f"Left out as {reason}: {listing(names)}." for reason, names in groups.items()]
