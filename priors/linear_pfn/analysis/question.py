"""The user's question, with the names of columns resolved."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any

from linear_pfn.analysis.options import is_switch, several
from linear_pfn.analysis.settings import Settings
from linear_pfn.data.tables.design import COMPANIONS, Companion
from linear_pfn.data.tables.groupings import named_groupings
from linear_pfn.data.tables.prepare import Choices
from linear_pfn.model.names import find_name, folded
from linear_pfn.model.terms import MAX_INTERACTING, MAX_PREDICTORS, Role
from pfnkit.errors import InputError, require

_PAIRS = "interactions must be 'all', 'none' or pairs such as 'a:b'"
_ROLES: dict[str, Role] = {"always": "control", "test": "hypothesis"}


@dataclass(frozen=True)
class Question:
    """The settings about columns, by the exact names of one table's."""

    columns: Sequence[str]
    choices: Choices
    named: Mapping[
        tuple[str, ...], Role
    ]  # the controls and hypotheses, by their one or two columns
    moderators: tuple[str, ...]
    pairs: tuple[tuple[str, str], ...] | None  # those listed, or None if any is allowed
    curves: tuple[str, ...] | None  # those listed, or None if any column may curve
    asks_curves: bool  # or else they only come with the robust model
    time: str | None
    absorb: Sequence[tuple[str, ...]]  # the columns of each grouping
    companion: Companion | None

    @classmethod
    def of(
        cls, settings: Settings, columns: Sequence[str], named: bool, outcome: str | None = None
    ) -> "Question":
        def names(key: str) -> tuple[str, ...]:
            return tuple(find_column(n, columns) for n in several(getattr(settings, key), key))

        interactions = settings.interactions
        moderators, roles = names("moderators"), _roles(settings, columns)
        keyword = folded(interactions) if isinstance(interactions, str) else None
        require(not (keyword == "none" and moderators), "there are moderators but no interactions")
        listed = [] if keyword in ("all", "none") else several(interactions, "interactions")
        pairs = tuple(_pair(pair, columns, _PAIRS) for pair in listed)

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
        paired = {*moderators, *(n for own in (*pairs, *roles) if len(own) == 2 for n in own)}
        asked = {*names("predictors"), *paired, *(own[0] for own in roles), *(curves or ())}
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
            outcome_levels=None if settings.levels is None else [*settings.levels],
            paired=paired,
            missing="drop"
            if settings.missing == "auto" and not settings.is_robust
            else settings.missing,
            imputations=settings.imputations,
            most_predictors=MAX_INTERACTING if is_open else MAX_PREDICTORS,
        )
        time = settings.time
        time = None if time is None or _is_none(time, columns) else find_column(time, columns)
        words = several(settings.absorb, "absorb")
        words = [word if isinstance(word, str) else find_column(word, columns) for word in words]
        given = ((role, getattr(settings, role)) for role in COMPANIONS)
        companions = (Companion(r, find_column(n, columns)) for r, n in given if n is not None)
        design = named_groupings(words, columns), next(companions, None)
        return cls(
            columns,
            choices,
            roles,
            moderators,
            None if is_open else pairs,
            curves,
            settings.curves is not None,
            time,
            *design,
        )

    @property
    def named_columns(self) -> set[str]:
        """Those that the user has given a part."""
        companion = [self.companion.column] if self.companion else []
        return {*self.choices.asked, *self.choices.factors, *companion}

    def allows(self, pair: tuple[str, str]) -> bool:
        is_listed = self.pairs is None or {*pair} in map(set, self.pairs)
        return is_listed or any(name in self.moderators for name in pair)

    def terms_in(self, role: Role) -> list[Any]:
        """As `always` and `test` take them."""
        return [own if len(own) > 1 else own[0] for own, its in self.named.items() if its == role]


def _roles(settings: Settings, columns: Sequence[str]) -> dict[tuple[str, ...], Role]:
    """A named pair's parents are controls, unless they are tested too."""
    roles: dict[tuple[str, ...], Role] = {}
    for key, role in _ROLES.items():
        for given in several(getattr(settings, key), key):
            if key == "test" and _is_none(given, columns):
                continue
            term = _term(given, columns, key)
            problem = f"{':'.join(term)!r} cannot be both a control and a hypothesis"
            require(roles.setdefault(term, role) == role, problem)
    parents: dict[tuple[str, ...], Role] = {(name,): "control" for term in roles for name in term}
    return parents | roles


def _is_none(given: Any, columns: Sequence[str]) -> bool:
    """Whether it is the word that turns a choice off."""
    return folded(str(given)) == "none" and str(given) not in columns


def _term(given: Any, columns: Sequence[str], key: str) -> tuple[str, ...]:
    is_text = isinstance(given, str) and folded(given) not in map(folded, columns)
    if isinstance(given, list | tuple) or (is_text and {*given} & {*":*"}):
        pair = _pair(given, columns, f"{key} takes predictors, and pairs such as 'a:b'")
        return tuple(sorted(pair, key=list(columns).index))
    return (find_column(given, columns),)


def find_column(name: Any, columns: Sequence[str]) -> str:
    """By name, or by position."""
    is_position = isinstance(name, Integral) and not isinstance(name, bool)
    if is_position and str(name) not in columns and 0 <= int(name) < len(columns):
        return columns[int(name)]
    return find_name(str(name), columns)


def _pair(pair: Any, columns: Sequence[str], rule: str) -> tuple[str, str]:
    if isinstance(pair, str):  # a name may hold a colon too
        known = set(map(folded, columns))
        splits = [(pair[:i], pair[i + 1 :]) for i, sign in enumerate(pair) if sign in ":*"]
        parts = max(splits, key=lambda two: sum(folded(n) in known for n in two), default=())
    else:
        parts = tuple(pair) if isinstance(pair, Iterable) else ()
    if len(parts) != 2:
        raise InputError(f"{rule}, not {pair!r}")
    first, second = (find_column(name, columns) for name in parts)
    require(first != second, f"{pair!r} is a square; add it to the table as a column of its own")
    return first, second
