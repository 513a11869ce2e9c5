"""A user's table as numbers, with an account of its rows and columns."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from linear_pfn.data.tables.account import Account, Use, left_out
from linear_pfn.data.tables.coding import ROWS_AT_ONCE, Coding, Column, Scaling
from linear_pfn.data.tables.columns import Unusable, as_levels, floats, interpret, is_factor
from linear_pfn.model.notes import Note
from linear_pfn.model.types import Floats, Ints
from pfnkit.errors import InputError, require

MAX_PREDICTORS = 60  # 1,830 effects; the network's time grows with the cube of that
MAX_COLUMNS = 10 * MAX_PREDICTORS  # that are looked at, since many may be text
MIN_ROWS = 3
_HARMLESS_LOSS = 0.05  # the share of rows that can be dropped without a warning
_CONSTANT = "constant or empty"


class Choices(NamedTuple):
    """What the user said about columns, by their exact names."""

    predictors: Collection[str] | None  # the only ones to use
    asked: Collection[str]  # that must be used
    factors: Mapping[str, object]  # to the reference level, or None
    named: bool  # whether the columns have names of their own; only then may numbers be labels
    whole_factors: bool  # whether a factor counts as one predictor


@dataclass(frozen=True)
class Prepared:
    scaling: Scaling
    columns: Sequence[Column]  # as `Scaling.read` gives them
    rows: Ints  # (n,) the complete ones
    y: Floats  # (n,) in the user's units
    account: Account
    notes: list[Note]
    whole: Floats | None  # (n, p) z-scored, unless the table is long

    def chunks(self, step: int = 1) -> Iterable[Floats]:
        """Z-scored rows (m, p). A long table is never copied whole."""
        if self.whole is not None:
            return [self.whole[::step]]
        return self.scaling.chunks(self.columns, self.rows[::step])


def require_width(width: int, limit: int = MAX_PREDICTORS, what: str = "columns") -> None:
    require(
        width <= limit,
        f"{width} {what} are over the limit of {MAX_PREDICTORS} predictors; choose some with "
        "--predictors or --drop, or `predictors` in Python",
    )


def prepare(frame: pd.DataFrame, outcome: pd.Series, choices: Choices) -> Prepared:
    require(len(frame) >= MIN_ROWS, f"{len(frame)} samples are too few; at least 3 rows are needed")
    columns, reasons = _interpret_all(frame, choices)
    outcome = _interpret_outcome(outcome)
    rows, gaps, notes = _complete_rows([outcome, *columns.values()])

    outcome = outcome.iloc[rows] if notes else outcome
    require(_varies(outcome), "the outcome is constant, so there is nothing to explain")
    y_coding = _coding(outcome)
    y = floats(y_coding.read(outcome))

    codings = {}
    for name, column in columns.items():
        if _varies(used := column.iloc[rows] if notes else column):
            codings[name] = _coding(used, choices.factors.get(name))
        else:
            reasons[name] = _CONSTANT

    missing = dict(zip(columns, gaps[1:], strict=True))
    fates = {name: ("left out", reason) for name, reason in reasons.items()}
    fates |= {name: ("factor" if c.levels else "numeric", str(c)) for name, c in codings.items()}
    uses = [Use(name, *fates[name], missing.get(name)) for name in frame.columns]
    unasked = left_out([use for use in uses if use.detail != "not chosen"])
    all_constant = {*reasons.values()} == {_CONSTANT}
    problem = "every predictor is constant." if all_constant else "no predictor is usable."
    require(codings, " ".join([problem, *unasked]))
    scaling = Scaling(list(codings.values()), y_coding)
    if not choices.whole_factors:
        require_width(
            len(scaling.predictors), what="predictors, counting each factor's levels but one,"
        )

    notes += [Note.routine("left_out", text) for text in unasked]
    factors = [coding for coding in (y_coding, *codings.values()) if coding.levels]
    notes += [Note.routine("coding", f"Coded {c.column!r} as {c}.") for c in factors]
    target = Use(y_coding.column, "outcome", str(y_coding), gaps[0])
    account = Account(len(frame), len(rows), [target, *uses])
    read = [
        c.read(columns[name].cat.set_categories(c.levels)) if c.levels else columns[name]
        for name, c in codings.items()
    ]
    whole = next(scaling.chunks(read, rows)) if len(rows) <= ROWS_AT_ONCE else None
    return Prepared(scaling, read, rows, y, account, notes, whole)


def usable_columns(frame: pd.DataFrame, choices: Choices) -> list[str]:
    """Those that `prepare` would take as predictors."""
    return [*_interpret_all(frame, choices)[0]]


def _interpret_all(
    frame: pd.DataFrame, choices: Choices
) -> tuple[dict[str, pd.Series], dict[str, str]]:
    """The usable columns, and the reasons for the others."""
    chosen = frame.columns if choices.predictors is None else choices.predictors
    require(len(chosen) > 0, "there are no predictors")
    require_width(len(chosen), MAX_COLUMNS)
    columns, reasons = {}, {name: "not chosen" for name in frame.columns if name not in chosen}
    for name in (name for name in frame.columns if name in chosen):
        column, asked, declared = frame[name], name in choices.asked, name in choices.factors
        try:
            column = as_levels(column) if declared else interpret(column, asked, choices.named)
        except Unusable as reason:
            require(not asked, f"column {name!r} cannot be a predictor: it holds {reason}")
            reasons[name] = str(reason)
            continue
        if _varies(column):  # first, so that the gaps of a useless column cost no rows
            columns[name] = column
        else:
            reasons[name] = _CONSTANT
        if len(columns) > MAX_PREDICTORS:
            require_width(len(chosen))
    return columns, reasons


def _interpret_outcome(column: pd.Series) -> pd.Series:
    try:
        outcome = interpret(column, asked=True, guess=False)
    except Unusable as reason:
        raise InputError(f"the outcome {column.name!r} holds {reason}, not numbers") from reason
    if is_factor(outcome) and len(levels := outcome.cat.categories) > 2:
        raise InputError(
            f"the outcome {column.name!r} holds text such as {levels[0]!r}, not numbers"
        )
    return outcome


def _complete_rows(columns: list[pd.Series]) -> tuple[Ints, list[int], list[Note]]:
    """Also gives each column's number of gaps, and a note if there are any."""
    complete, gaps, notes = np.ones(len(columns[0]), dtype=bool), [], []
    for column in columns:
        missing = column.isna().to_numpy() if is_factor(column) else np.isnan(floats(column))
        complete &= ~missing
        gaps.append(int(missing.sum()))
    n, read = complete.sum(), len(complete)
    if n < read:
        counts = pd.Series(gaps, [column.name for column in columns]).nlargest(5)
        most = ", ".join(f"{count} in {name!r}" for name, count in counts[counts > 0].items())
        note = Note.warning if read - n > _HARMLESS_LOSS * read else Note.routine
        notes.append(
            note("dropped_rows", f"Dropped {read - n} of {read} rows for missing values: {most}.")
        )
    too_few = f"{n} complete rows are too few; at least {MIN_ROWS} are needed."
    require(n >= MIN_ROWS, " ".join([too_few, *(note.text for note in notes)]))
    return np.flatnonzero(complete), gaps, notes


def _coding(column: pd.Series, reference: object = None) -> Coding:
    if is_factor(column):
        return Coding.of_factor(column, reference)
    return Coding.of_numbers(str(column.name), floats(column))


def _varies(column: pd.Series) -> bool:
    """By more than rounding error."""
    if is_factor(column):
        return bool(column.nunique() > 1)
    values = floats(column)
    high, low = np.fmax.reduce(values, initial=-np.inf), np.fmin.reduce(values, initial=np.inf)
    return bool(high - low > max(4 * np.finfo(float).eps * max(abs(high), abs(low)), 1e-100))
