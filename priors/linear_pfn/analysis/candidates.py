"""The terms that a question allows on a table."""

import math
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from functools import lru_cache
from itertools import product
from typing import NamedTuple

import numpy as np

from linear_pfn.analysis.question import Question
from linear_pfn.analysis.screening import FORMED_WHOLE, screen, working_rows
from linear_pfn.data.tables.coding import Scaling
from linear_pfn.data.tables.prepare import Prepared
from linear_pfn.model.curves import KNOT_ROWS, Curve
from linear_pfn.model.families.family import Family
from linear_pfn.model.names import listing
from linear_pfn.model.notes import Note
from linear_pfn.model.observed import Observed
from linear_pfn.model.prior import ModelPrior
from linear_pfn.model.terms import MAX_INTERACTING, Role, Term, Terms, factor_root
from linear_pfn.model.types import Mask
from pfnkit.errors import InputError, require

MAX_EFFECTS = 4000  # of main terms and pairs
MAX_PAIRS = math.comb(MAX_INTERACTING, 2)
_CURVING_ROWS = 30  # the fewest that get curves unasked


class Rules(NamedTuple):
    """Which columns may interact."""

    moderators: tuple[str, ...]
    listed: tuple[tuple[str, str], ...] | None  # or None if any pair is allowed
    named: tuple[tuple[str, ...], ...]  # pairs that are no candidates, since they have a role
    alone: tuple[str, ...]  # columns that are in no pair


def terms_for(
    question: Question, table: Prepared, family: Family, prior: ModelPrior
) -> tuple[Terms, list[Note]]:
    scaling, data, notes = table.scaling, table.observed, list[Note]()
    named = *question.moderators, *sum(question.pairs or (), ()), *sum(question.named, ())
    named += question.curves or ()
    if unused := [name for name in dict.fromkeys(named) if name not in scaling.sources]:
        raise InputError(f"the question names {listing(unused)}, which is constant or empty")

    roles = {own[0]: role for own, role in question.named.items() if len(own) == 1}
    for name in table.absorbed:
        require(
            roles.get(name) != "hypothesis", f"the fixed effects absorb {name!r}; test its pair"
        )
        roles[name] = "absorbed"
    pairs = {own: role for own, role in question.named.items() if len(own) == 2}
    means = tuple(own.column for own in scaling.codings if own.mean_of)
    rules = Rules(question.moderators, question.pairs, tuple(pairs), means)
    # A hypothesis is one decision, so its factors are whole in any case.
    tested = {name for own, role in question.named.items() if role == "hypothesis" for name in own}
    factors = {own.column for own in scaling.codings if own.levels}
    whole = factors if question.choices.whole_factors else factors & tested
    if whole or roles:
        mains, sources = _mains(scaling, whole, roles)
        terms = _with_pairs(scaling.predictors, mains, sources, rules)
    else:
        terms, sources = _by_predictor(scaling.predictors, scaling.sources, rules), scaling.sources

    straight = {*means, *table.absorbed}
    if not question.asks_curves:  # a specified line stays one, unless a pair could mimic its curve
        paired = {sources[j] for j in terms.may_interact.nonzero()[0]}
        paired |= {name for pair, role in pairs.items() if role == "hypothesis" for name in pair}
        straight |= {*(sources if data.absorbed else roles)} - paired
    curves = {} if question.curves == () else _curves(question, data, terms, sources, straight)
    if terms.allowed is not None:
        working = working_rows(family, terms.with_curves(curves), prior, data)
        terms, notes = screen(terms.predictors, terms.items, terms.allowed, working)
    if pairs:
        terms = terms.with_named(_among_mains(pairs, sources))
    if curves:
        terms = terms.with_curves(curves)
    is_new = curves or terms.allowed is not None or pairs
    return _unambiguous(terms) if is_new else terms, notes


@lru_cache(maxsize=64)  # so that the datasets of a study share one object, and its index arrays
def _by_predictor(predictors: tuple[str, ...], sources: tuple[str, ...], rules: Rules) -> Terms:
    mains = [Term(name, "main", ((j,),)) for j, name in enumerate(predictors)]
    return _with_pairs(predictors, mains, sources, rules)


def _mains(
    scaling: Scaling, whole: Collection[str], roles: Mapping[str, Role]
) -> tuple[list[Term], tuple[str, ...]]:
    """And each one's column."""
    mains, sources = list[Term](), list[str]()
    for j, coding in enumerate(scaling.codings):
        effects = tuple((k,) for k in np.flatnonzero(scaling.owners == j).tolist())
        own = [Term(scaling.predictors[k], "main", ((k,),)) for (k,) in effects]
        if coding.column in whole:
            root = factor_root(coding.mean) if len(effects) > 1 else None
            own = [Term(coding.column, "main", effects, root=root)]
        mains += [term.named(roles.get(coding.column, "candidate")) for term in own]
        sources += [coding.column] * len(own)
    return mains, tuple(sources)


def _among_mains(
    pairs: Mapping[tuple[str, str], Role], sources: Sequence[str]
) -> dict[tuple[int, int], Role]:
    def places(column: str) -> list[int]:
        return [j for j, source in enumerate(sources) if source == column]

    return {own: role for (a, b), role in pairs.items() for own in product(places(a), places(b))}


def _with_pairs(
    predictors: Sequence[str], mains: Sequence[Term], sources: Sequence[str], rules: Rules
) -> Terms:
    """If there are too many to form, with none yet."""
    allowed, widths = _allowed(sources, rules), np.array([len(main.effects) for main in mains])
    first, second = np.triu(allowed).nonzero()
    require(
        len(first) <= MAX_PAIRS,
        f"{len(mains):,} predictors have {len(first):,} pairs, over the limit of those of "
        f"{MAX_INTERACTING}; set the interactions to 'none', name some, or choose fewer predictors",
    )
    count = widths.sum() + widths[first] @ widths[second]
    is_wide = len(first) > FORMED_WHOLE or (count > MAX_EFFECTS / 2 and rules.listed is None)
    count = widths.sum() if is_wide else count
    require(
        count <= MAX_EFFECTS,
        f"the factors' levels and their pairs make {count:,} coefficients, over the limit of "
        f"{MAX_EFFECTS:,}; name the pairs to try, or merge levels",
    )
    if not is_wide:
        pairs = zip(first.tolist(), second.tolist(), strict=True)
        return _unambiguous(Terms.with_pairs(predictors, mains, pairs))
    forced = np.array([main.forced for main in mains])
    require(
        allowed[np.ix_(forced, forced)].sum() <= FORMED_WHOLE,
        f"{forced.sum()} predictors are always in, which is too many to try all their pairs; "
        "name moderators or pairs",
    )
    return Terms.with_pairs(predictors, mains, [], allowed)


def _allowed(sources: Sequence[str], rules: Rules) -> Mask:
    """Among main terms from these columns. Two levels of one factor never interact."""
    columns, number = np.unique(sources, return_inverse=True)
    place = {name: j for j, name in enumerate(columns)}
    allowed = np.full((len(columns), len(columns)), rules.listed is None)
    allowed[[place[name] for name in rules.moderators]] = True
    for a, b in rules.listed or ():
        allowed[place[a], place[b]] = True
    barred = np.zeros_like(allowed)
    barred[[place[name] for name in rules.alone]] = True
    for a, b in rules.named:
        barred[place[a], place[b]] = True
    allowed = (allowed | allowed.T) & ~(barred | barred.T)
    np.fill_diagonal(allowed, False)
    return allowed[np.ix_(number, number)]


def _curves(
    question: Question,
    data: Observed,
    terms: Terms,
    sources: Sequence[str],
    straight: Collection[str],
) -> dict[int, Curve]:
    count = len(sources if question.curves is None else question.curves)
    if not question.asks_curves and (count > MAX_INTERACTING or data.n < _CURVING_ROWS):
        return {}
    problem = f"{count:,} predictors may curve, over the limit of {MAX_INTERACTING}"
    require(count <= MAX_INTERACTING, f"{problem}; name the curves to try")
    x, curves = data.x[data.sample(KNOT_ROWS)], {}
    for j, column in enumerate(sources):
        if column not in straight and (question.curves is None or column in question.curves):
            values = x[:, terms.items[j].effects[0][0]]
            if curve := Curve.through(values[~np.isnan(values)]):
                curves[j] = curve
            problem = f"{column!r} cannot curve: that takes numbers with three or more values"
            require(curve or question.curves is None, problem)
    return curves


def _unambiguous(terms: Terms) -> Terms:
    counts = Counter(terms.effect_names) | Counter(terms.names)
    clashes = [name for name, count in counts.items() if count > 1]
    require(not clashes, f"{listing(clashes)} would name two effects; rename that column")
    return terms
