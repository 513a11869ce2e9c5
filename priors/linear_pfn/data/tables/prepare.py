"""A user's table as numbers, with an account of its rows and columns."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from linear_pfn.data.tables.account import Account, Use, left_out
from linear_pfn.data.tables.between import group_means, is_absorbed, is_copy
from linear_pfn.data.tables.coding import Coding, Scaling, ZScores
from linear_pfn.data.tables.columns import (
    Unusable,
    as_levels,
    floats,
    in_order,
    interpret,
    is_factor,
    with_blanks,
)
from linear_pfn.data.tables.design import Design
from linear_pfn.data.tables.gaps import MOST_LOST, gaps, plan_for_gaps
from linear_pfn.data.tables.readings import HARMLESS_LOSS, reading_notes
from linear_pfn.model.families.family import Family
from linear_pfn.model.levels import Levels
from linear_pfn.model.names import listing
from linear_pfn.model.notes import Note
from linear_pfn.model.observed import ROWS_AT_ONCE, Observed
from linear_pfn.model.terms import MAX_INTERACTING, MAX_PREDICTORS
from linear_pfn.model.types import Floats, Ints, Mask
from pfnkit.errors import InputError, require

MAX_COLUMNS = 2 * MAX_PREDICTORS  # that are looked at, since many may be text
MIN_ROWS = 3
_FEWEST_IMPUTATIONS = 10
_CONSTANT, _ABSORBED = "constant or empty", "absorbed by the fixed effects"


class Choices(NamedTuple):
    """What the user said about columns, by their exact names."""

    predictors: Collection[str] | None  # the only ones to use
    asked: Collection[str]  # that must be used
    factors: Mapping[str, object]  # to the reference level, or None
    named: bool  # whether the columns have names of their own; only then may numbers be labels
    whole_factors: bool  # whether a factor counts as one predictor
    family: Family
    outcome_reference: object = None
    outcome_levels: Sequence[object] | None = None  # in their order
    paired: Collection[str] = ()  # named as part of a pair, which fixed effects may then absorb
    missing: str = "drop"  # as in `Settings`
    imputations: int | None = None
    most_predictors: int = MAX_PREDICTORS


@dataclass(frozen=True)
class Prepared:
    scaling: Scaling
    rows: Ints  # those used, among all that were read
    observed: Observed  # with NaN for each gap that is to be imputed
    account: Account
    notes: list[Note]
    columns: Mapping[str, pd.Series] = field(default_factory=dict)  # the usable ones, interpreted
    absorbed: Collection[str] = ()  # the predictors that the fixed effects leave nothing of


def require_width(width: int, limit: int = MAX_PREDICTORS, what: str = "columns") -> None:
    require(
        width <= limit,
        f"{width:,} {what} are over the limit of {MAX_INTERACTING} predictors with all pairs, "
        f"or {MAX_PREDICTORS:,} with --interactions none; choose some with --predictors or --drop "
        "(in Python, `interactions` and `predictors`)",
    )


def prepare(frame: pd.DataFrame, outcome: pd.Series, choices: Choices, design: Design) -> Prepared:
    table = _prepare(frame, outcome, choices, design)
    if not design.absorbed:
        return table
    data, levels = table.observed, Levels(table.observed.absorbed.values())
    _require_rows(data, levels, choices.family)
    absorbed = [
        own.column
        for own in table.scaling.codings
        if is_absorbed(own, floats(own.read(table.columns[own.column]))[table.rows], levels)
    ]
    if useless := [name for name in absorbed if name not in choices.paired]:
        problem = f"The fixed effects absorb {listing(useless)}, since nothing of it varies within"
        is_all = len(useless) == len(table.scaling.codings)
        advice = "their levels; leave it out, or name it in a pair"
        require(not is_all and not {*useless} & {*choices.asked}, f"t{problem[1:]} {advice}")
        table = _prepare(frame, outcome, choices, design, dict.fromkeys(useless, _ABSORBED))
        table.notes.append(Note.warning("absorbed", f"{problem} their levels. It was left out."))
    return replace(table, absorbed=[name for name in absorbed if name in choices.paired])


def _require_rows(data: Observed, levels: Levels, family: Family) -> None:
    names, each = listing([*data.absorbed]), data.n / levels.rank
    require(
        data.n - levels.rank >= MIN_ROWS,
        f"{names} has {levels.rank:,} fixed effects, which leave nothing of {data.n:,.0f} rows",
    )
    require(
        each >= family.rows_per_level,
        f"fixed effects for {names} have {each:.2g} rows each, which would bias this family's "
        f"coefficients; it needs {family.rows_per_level:g}, so cluster on them instead",
    )


def _prepare(
    frame: pd.DataFrame,
    outcome: pd.Series,
    choices: Choices,
    design: Design,
    excluded: Mapping[str, str] = {},
) -> Prepared:
    """`excluded` gives further columns to leave out, with the reasons."""
    require(len(frame) >= MIN_ROWS, f"{len(frame)} samples are too few; at least 3 rows are needed")
    special = design.taken - {*choices.asked}
    names = [name for name in frame.columns if name not in special]
    given, outcome = outcome, read_outcome(outcome, choices)
    for column in design.companions.values():
        choices.family.check_companion(column, outcome)
    cases = ~is_gap if (is_gap := gaps(outcome)).any() and not is_gap.all() else None
    frame = frame[names] if special else frame
    columns, reasons = _interpret_all(frame, choices, design.copies, cases)
    columns, reasons = (
        {n: c for n, c in columns.items() if n not in excluded},
        {**reasons, **excluded},
    )
    needed = [outcome, *(column for role, column in design.roles() if role != "weight")]
    imputes, chosen = choices.missing == "impute", list[str]()
    if choices.missing == "auto":
        empty, imputes, chosen = plan_for_gaps(needed, columns, choices.asked)
        columns = {name: column for name, column in columns.items() if name not in empty}
        reasons |= dict.fromkeys(empty, "mostly empty")
    harmless = MOST_LOST if choices.missing == "auto" else HARMLESS_LOSS
    rows, notes = _usable_rows(needed + ([] if imputes else [*columns.values()]), design, harmless)
    fields = design.on_rows(rows)
    weights = fields.get("counts", fields.get("survey"))

    y_coding = _coding(outcome, rows, weights, choices.outcome_reference)
    if y_coding is None:
        raise InputError(
            f"the outcome is {choices.family.constant}, so there is nothing to explain"
        )
    found = {n: _coding(c, rows, weights, choices.factors.get(n)) for n, c in columns.items()}
    codings = {name: coding for name, coding in found.items() if coding}
    reasons |= dict.fromkeys(found.keys() - codings.keys(), _CONSTANT)

    uses = [_use(name, columns.get(name), codings.get(name), reasons, rows) for name in names]
    unasked = left_out([use for use in uses if use.detail != "not chosen"])
    all_constant = {*reasons.values()} == {_CONSTANT}
    problem = "every predictor is constant." if all_constant else "no predictor is usable."
    require(codings, " ".join([problem, *unasked]))
    scaling = Scaling(list(codings.values()), y_coding, design.levels(rows))
    if not choices.whole_factors:
        require_width(
            len(scaling.predictors), what="predictors, counting each factor's levels but one,"
        )

    notes += reading_notes(given, outcome)
    notes += [note for name in codings for note in reading_notes(frame[name], columns[name])]
    notes += [Note.routine("left_out", text) for text in unasked]
    is_ranked = is_factor(outcome) and outcome.cat.ordered
    factors = [own for own in (*[y_coding] * (not is_ranked), *codings.values()) if own.levels]
    notes += [Note.routine("coding", f"Coded {c.column!r} as {c}.") for c in factors]
    detail = str(y_coding) if y_coding.levels else choices.family.numbers
    detail = f"ordered as {' < '.join(y_coding.levels)}" if is_ranked else detail
    target = Use(y_coding.column, "outcome", detail, int(gaps(outcome).sum()))
    imputations = _imputations(uses, len(rows), choices.imputations)
    account = Account(
        len(frame), len(rows), [target, *uses, *design.uses(rows)], imputations, chosen
    )

    read = [
        c.read(columns[name].cat.set_categories(c.levels)) if c.levels else columns[name]
        for name, c in codings.items()
    ]
    if design.groups and not design.absorbed:
        scaling, read, told = _with_group_means(scaling, read, rows, fields)
        notes += told
    x, y = ZScores(scaling, read, rows), floats(y_coding.read(_on(outcome, rows)))
    is_kept = len(rows) <= ROWS_AT_ONCE or imputations
    observed = Observed(x[:] if is_kept else x, y, **fields)
    return Prepared(scaling, rows, observed, account, notes, columns)


def _with_group_means(
    scaling: Scaling, read: list[pd.Series], rows: Ints, fields: Mapping[str, Any]
) -> tuple[Scaling, list[pd.Series], list[Note]]:
    codings, columns, counts = [*scaling.codings], [*read], fields.get("counts", np.ones(len(rows)))
    for coding, column in zip(scaling.codings, read, strict=True):
        for name, means in group_means(coding, floats(column)[rows], fields["groupings"], counts):
            is_given = any(is_copy(means, floats(own)[rows]) for own in read)
            if name not in scaling.predictors and not is_given:
                own = Coding.of_numbers(name, means, fields.get("survey", counts))
                codings.append(replace(own, mean_of=coding.column))
                columns.append(pd.Series(means, rows).reindex(range(len(column))))
    text = (
        f"Added {listing([own.column for own in codings[len(read) :]])}, so that a predictor's own "
        "term is its effect within groups. A mean's term is what the group's level adds to that."
    )
    notes = [Note.routine("group_means", text)] * (len(columns) > len(read))
    return replace(scaling, codings=codings), columns, notes


def usable_columns(frame: pd.DataFrame, choices: Choices) -> list[str]:
    """Those that `prepare` would take as predictors."""
    return [*_interpret_all(frame, choices)[0]]


def interpret_outcome(given: pd.Series) -> pd.Series:
    try:
        return interpret(given, asked=True, guess=False)
    except Unusable as reason:
        raise InputError(f"the outcome {given.name!r} holds {reason}, not numbers") from reason


def read_outcome(given: pd.Series, choices: Choices) -> pd.Series:
    family, listed = choices.family, choices.outcome_levels
    column = interpret_outcome(given) if listed is None else as_levels(given)
    if family.is_ordered and is_factor(column):
        require(choices.outcome_reference is None, "ordered levels take `levels`, and no reference")
        column = in_order(column, given, listed)
    return family.read(column)


def _interpret_all(
    frame: pd.DataFrame, choices: Choices, copies: float = 1, cases: Mask | None = None
) -> tuple[dict[str, pd.Series], dict[str, str]]:
    """The usable columns, and the reasons for the others."""
    chosen = frame.columns if choices.predictors is None else choices.predictors
    require(len(chosen) > 0, "there are no predictors")
    require_width(len(chosen), MAX_COLUMNS)
    columns, reasons = {}, {name: "not chosen" for name in frame.columns if name not in chosen}
    for name in (name for name in frame.columns if name in chosen):
        column, asked, declared = frame[name], name in choices.asked, name in choices.factors
        try:
            judging = asked, choices.named, copies, cases
            column = (
                with_blanks(as_levels(column), True) if declared else interpret(column, *judging)
            )
        except Unusable as reason:
            require(not asked, f"column {name!r} cannot be a predictor: it holds {reason}")
            reasons[name] = str(reason)
            continue
        # Judged first, so that the gaps of a useless column cost no rows.
        if _varies(column if cases is None else column[cases]):
            columns[name] = column
        else:
            reasons[name] = _CONSTANT
        if len(columns) > choices.most_predictors:
            require_width(len(chosen), choices.most_predictors)
    return columns, reasons


def _usable_rows(
    columns: list[pd.Series], design: Design, harmless: float
) -> tuple[Ints, list[Note]]:
    """Those with a value in each of these columns, and with some weight."""
    read, notes = len(columns[0]), []
    counts, complete = [], np.ones(read, dtype=bool)
    if design.weights is not None:
        complete = floats(design.weights) != 0
        if zeros := read - complete.sum():
            text = f"Dropped {zeros} of {read} rows for a weight of 0."
            notes.append(Note.routine("weightless_rows", text))
    weighted = complete.copy()
    for column in columns:
        is_gap = gaps(column) & weighted
        complete &= ~is_gap
        counts.append(int(is_gap.sum()))
    if lost := weighted.sum() - complete.sum():
        most = pd.Series(counts, [column.name for column in columns]).nlargest(5)
        where = ", ".join(f"{count} in {name!r}" for name, count in most[most > 0].items())
        note = Note.warning if lost > harmless * read else Note.routine
        notes.append(
            note("dropped_rows", f"Dropped {lost} of {read} rows for missing values: {where}.")
        )
    too_few = f"{complete.sum()} complete rows are too few; at least {MIN_ROWS} are needed."
    require(complete.sum() >= MIN_ROWS, " ".join([too_few, *(note.text for note in notes)]))
    return np.flatnonzero(complete), notes


def _imputations(uses: list[Use], rows: int, asked: int | None) -> int:
    """By default one for each percent that is missing in the emptiest column, a common rule."""
    percent = 100 * max(use.imputed for use in uses) / rows
    return int(asked or max(_FEWEST_IMPUTATIONS, percent)) if percent else 0


def _use(
    name: str,
    column: pd.Series | None,
    coding: Coding | None,
    reasons: Mapping[str, str],
    rows: Ints,
) -> Use:
    if column is None:
        return Use(name, "left out", reasons[name])
    is_gap = gaps(column)
    missing = int(np.count_nonzero(is_gap))
    if coding is None:
        return Use(name, "left out", reasons[name], missing)
    role = "factor" if coding.levels else "numeric"
    return Use(name, role, str(coding), missing, missing and int(is_gap[rows].sum()))


def _coding(
    column: pd.Series, rows: Ints, weights: Floats | None, reference: object
) -> Coding | None:
    """From its values in these rows, unless it has only one."""
    column = _on(column, rows)
    if (is_gap := gaps(column)).any():
        column, weights = column[~is_gap], None if weights is None else weights[~is_gap]
    if not _varies(column):
        return None
    if is_factor(column):
        return Coding.of_factor(column, reference, weights)
    return Coding.of_numbers(str(column.name), floats(column), weights)


def _on(column: pd.Series, rows: Ints) -> pd.Series:
    return column if len(rows) == len(column) else column.iloc[rows]


def _varies(column: pd.Series) -> bool:
    """By more than rounding error."""
    if is_factor(column):
        return bool(column.nunique() > 1)
    values = floats(column)
    high, low = np.fmax.reduce(values, initial=-np.inf), np.fmin.reduce(values, initial=np.inf)
    return bool(high - low > max(4 * np.finfo(float).eps * max(abs(high), abs(low)), 1e-100))
