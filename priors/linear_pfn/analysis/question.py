"""The user's question, with the names of columns resolved."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any

from linear_pfn.analysis.options import is_switch
from linear_pfn.analysis.settings import Settings
from linear_pfn.data.tables.prepare import Choices
from linear_pfn.model.names import find_name, folded
from linear_pfn.model.terms import MAX_INTERACTING, MAX_PREDICTORS
from pfnkit.errors import InputError, require


@dataclass(frozen=True)
class Question:
    """The settings about columns, by the exact names of one table's."""

    columns: Sequence[str]
    choices: Choices
    always: tuple[str, ...]
    moderators: tuple[str, ...]
    pairs: tuple[tuple[str, str], ...] | None  # those listed, or None if any is allowed
    curves: tuple[str, ...] | None  # those listed, or None if any column may curve
    exposure: str | None

    @classmethod
    def of(
        cls, settings: Settings, columns: Sequence[str], named: bool, outcome: str | None = None
    ) -> "Question":
        def names(key: str) -> tuple[str, ...]:
            return tuple(find_column(n, columns) for n in _several(getattr(settings, key), key))

        interactions = settings.interactions
        moderators, always = names("moderators"), names("always")
        keyword = folded(interactions) if isinstance(interactions, str) else None
        require(not (keyword == "none" and moderators), "there are moderators but no interactions")
        listed = [] if keyword in ("all", "none") else _several(interactions, "interactions")
        pairs = tuple(_pair(pair, columns) for pair in listed)

        reference = settings.reference or {}
        require(isinstance(reference, Mapping), "reference must map columns to their levels")
        reference, outcome_reference = dict(reference), None
        for key in [key for key in reference if outcome and folded(str(key)) == folded(outcome)]:
            if key not in columns:
                outcome_reference = reference.pop(key)
        factors = dict.fromkeys(names("categorical"))
        factors |= {find_column(name, columns): level for name, level in reference.items()}
        is_listed = not (settings.curves is None or is_switch(settings.curves))
        curves = names("curves") if is_listed else None if settings.has("curves") else ()
        asked = {*names("predictors"), *always, *moderators, *(n for pair in pairs for n in pair)}
        asked |= {*(curves or ())}
        chosen = None if settings.predictors is None else asked | {*factors}
        is_open = (keyword == "all" or interactions is None) and not moderators
        choices = Choices(
            chosen,
            asked,
            factors,
            named,
            whole_factors=settings.has("factors"),
            family=settings.outcome_family,
            outcome_reference=outcome_reference,
            imputes=settings.missing == "impute",
            imputations=settings.imputations,
            most_predictors=MAX_INTERACTING if is_open else MAX_PREDICTORS,
        )
        exposure = None if settings.exposure is None else find_column(settings.exposure, columns)
        return cls(
            columns, choices, always, moderators, None if is_open else pairs, curves, exposure
        )


def _several(value: Any, key: str) -> list[Any]:
    if value is None or isinstance(value, str | Integral):
        return [] if value is None else [value]
    # Not any iterable: a second fit would find an iterator empty.
    require(isinstance(value, Collection), f"{key} must be a list of columns, not {value!r}")
    return list(value)


def find_column(name: Any, columns: Sequence[str]) -> str:
    """By name, or by position."""
    is_position = isinstance(name, Integral) and not isinstance(name, bool)
    if is_position and str(name) not in columns and 0 <= int(name) < len(columns):
        return columns[int(name)]
    return find_name(str(name), columns)


def _pair(pair: Any, columns: Sequence[str]) -> tuple[str, str]:
    if isinstance(pair, str):  # a name may hold a colon too
        known = set(map(folded, columns))
        splits = [(pair[:i], pair[i + 1 :]) for i, sign in enumerate(pair) if sign in ":*"]
        parts = max(splits, key=lambda two: sum(folded(n) in known for n in two), default=())
    else:
        parts = tuple(pair) if isinstance(pair, Iterable) else ()
    if len(parts) != 2:
        raise InputError(f"interactions must be 'all', 'none' or pairs such as 'a:b', not {pair!r}")
    first, second = (find_column(name, columns) for name in parts)
    require(first != second, f"{pair!r} is a square; add it to the table as a column of its own")
    return first, second
