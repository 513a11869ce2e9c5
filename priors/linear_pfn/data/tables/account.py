"""What a fit did with each row and column."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from linear_pfn.model.names import listing

DESIGN_ROLES = "weight", "cluster", "absorbed", "time", "exposure", "trials", "event"


class Use(NamedTuple):
    column: str
    role: str  # "outcome", "numeric", "factor", "left out", or one of `DESIGN_ROLES`
    detail: str  # the coding, or the reason
    missing: int | None = None  # values, among all rows read
    imputed: int = 0  # values, among the rows used


@dataclass(frozen=True)
class Account:
    rows_read: int
    rows_used: int
    columns: Sequence[Use]  # the outcome first
    imputations: int = 0
    choices: Sequence[str] = ()  # what was chosen unasked: why, and how to change it

    @property
    def rows_dropped(self) -> int:
        return self.rows_read - self.rows_used

    @property
    def imputation(self) -> str:
        counts = [f"{use.imputed} in {use.column!r}" for use in self.columns if use.imputed]
        return (
            f"Imputed {self.imputations} times: {listing(counts, 60, str)}. This assumes that they "
            "are missing at random: given a row's outcome and other values, a gap says nothing "
            "about the value that belongs there."
        )

    def __str__(self) -> str:
        outcome, *others = self.columns
        numeric = [use.column for use in others if use.role == "numeric"]
        lines = [
            *self.choices,
            f"Rows: {self.rows_read} read, {self.rows_dropped} dropped, {self.rows_used} used.",
            f"Outcome {outcome.column!r}: {outcome.detail}.",
            *([f"Numeric: {listing(numeric, most=60)}."] if numeric else []),
            *(f"Factor {use.column!r}: {use.detail}." for use in others if use.role == "factor"),
            *(
                f"{use.role.title()} {use.column!r}: {use.detail}."
                for use in others
                if use.role in DESIGN_ROLES
            ),
            *([self.imputation] if self.imputations else []),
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
