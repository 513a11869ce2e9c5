"""The user's question, from names and keys to the effects and the prior that a posterior takes."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass
from numbers import Integral
from typing import Any

import numpy as np

from linear_pfn.effects import Candidates, Ints, Mask
from linear_pfn.prior.model import LinearModel
from linear_pfn.tables.names import find_name, folded, listing
from linear_pfn.tables.prepare import Choices, Prepared
from pfnkit.errors import InputError, require
from pfnkit.schema import checked, leaves


@dataclass(frozen=True)
class Question:
    """The estimator's arguments about columns, by the columns' exact names."""

    choices: Choices
    always: list[str]
    moderators: list[str]
    pairs: list[tuple[str, str]] | None  # those listed, or None if any is allowed

    @classmethod
    def of(cls, params: Mapping[str, Any], columns: Sequence[str], named: bool) -> "Question":
        def names(key: str) -> list[str]:
            return [find_column(name, columns) for name in _several(params[key], key)]

        interactions = params["interactions"]
        moderators, always = names("moderators"), names("always")
        keyword = folded(interactions) if isinstance(interactions, str) else None
        require(not (keyword == "none" and moderators), "there are moderators but no interactions")
        listed = [] if keyword in ("all", "none") else _several(interactions, "interactions")
        pairs = [_pair(pair, columns) for pair in listed]

        reference = params["reference"] or {}
        require(isinstance(reference, Mapping), "reference must map columns to their levels")
        factors = dict.fromkeys(names("categorical"))
        factors |= {find_column(name, columns): level for name, level in reference.items()}
        asked = {*names("predictors"), *always, *moderators, *(n for pair in pairs for n in pair)}
        chosen = None if params["predictors"] is None else asked | {*factors}
        choices = Choices(chosen, asked, factors, guess=named)
        is_open = (keyword == "all" or interactions is None) and not moderators
        return cls(choices, always, moderators, None if is_open else pairs)

    def candidates(self, data: Prepared) -> Candidates:
        """A factor stands for all its predictors, which never interact with each other."""
        owners, used = data.scaling.owners, [coding.column for coding in data.scaling.codings]

        def of(*names: str) -> Mask:
            unused = [name for name in names if name not in used]
            require(not unused, f"the question names {listing(unused)}, which is constant or empty")
            return np.isin(owners, [used.index(name) for name in names])

        is_open = self.pairs is None and not self.always and len(owners) == len(used)
        effects = Candidates.every(len(owners)) if is_open else self._allowed(owners, of)
        counts = Counter(effects.names(data.scaling.predictors))
        clashes = [name for name, count in counts.items() if count > 1]
        require(not clashes, f"{listing(clashes)} would name two effects; rename that column")
        return effects

    def _allowed(self, owners: Ints, of: Callable[..., Mask]) -> Candidates:
        allowed = np.full((len(owners),) * 2, self.pairs is None) | of(*self.moderators)
        for first, second in self.pairs or []:
            allowed |= np.outer(of(first), of(second))
        allowed = np.triu(allowed | allowed.T) & (owners[:, None] != owners)
        pairs = tuple((a, b) for a, b in np.argwhere(allowed).tolist())
        return Candidates(len(owners), pairs, tuple(np.flatnonzero(of(*self.always)).tolist()))


def changed_prior(model: LinearModel, changes: Mapping[str, Any] | None) -> LinearModel:
    """The keys are those of a config's `prior.model`, nested or dotted."""
    if changes is None:
        return model
    require(isinstance(changes, Mapping), "prior must be a dict, as in {'slab_median': 0.3}")
    plain = {key: np.asarray(value).tolist() for key, value in leaves(changes)}
    return checked(LinearModel, dict(leaves(asdict(model))) | plain, "prior.")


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
