"""The terms that a question allows on a table."""

import math
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from linear_pfn.analysis.question import Question
from linear_pfn.analysis.screening import FORMED_WHOLE, screen
from linear_pfn.data.tables.coding import Scaling
from linear_pfn.model.curves import Curve
from linear_pfn.model.names import listing
from linear_pfn.model.notes import Note
from linear_pfn.model.observed import Observed
from linear_pfn.model.terms import MAX_INTERACTING, Term, Terms, factor_root
from linear_pfn.model.types import Mask
from pfnkit.errors import InputError, require

MAX_EFFECTS = 4000  # of main terms and pairs
MAX_PAIRS = math.comb(MAX_INTERACTING, 2)
_KNOT_ROWS = 20_000  # that place a curve's knots
Rules = tuple[tuple[str, ...], tuple[tuple[str, str], ...] | None]  # moderators and listed pairs


def terms_for(question: Question, scaling: Scaling, data: Observed) -> tuple[Terms, list[Note]]:
    named = *question.moderators, *sum(question.pairs or (), ()), *question.always
    named += question.curves or ()
    if unused := [name for name in dict.fromkeys(named) if name not in scaling.sources]:
        raise InputError(f"the question names {listing(unused)}, which is constant or empty")

    rules, notes = (question.moderators, question.pairs), list[Note]()
    if question.choices.whole_factors and any(coding.levels for coding in scaling.codings):
        sources = tuple(coding.column for coding in scaling.codings)
        terms = _with_pairs(
            scaling.predictors, _by_column(scaling, question.always), sources, rules
        )
    else:
        sources = scaling.sources
        terms = _by_predictor(scaling.predictors, sources, rules, question.always)
    if terms.allowed is not None:
        terms, notes = screen(terms.predictors, terms.items, terms.allowed, data)
    if question.curves != ():
        terms = terms.with_curves(_curves(question, data, terms, sources))
    is_new = question.curves != () or terms.allowed is not None
    return _unambiguous(terms) if is_new else terms, notes


@lru_cache(maxsize=64)  # so that the datasets of a study share one object, and its index arrays
def _by_predictor(
    predictors: tuple[str, ...], sources: tuple[str, ...], rules: Rules, always: tuple[str, ...]
) -> Terms:
    mains = [Term(n, "main", ((j,),), (), sources[j] in always) for j, n in enumerate(predictors)]
    return _with_pairs(predictors, mains, sources, rules)


def _by_column(scaling: Scaling, always: Sequence[str]) -> list[Term]:
    mains = []
    for j, coding in enumerate(scaling.codings):
        effects = tuple((k,) for k in np.flatnonzero(scaling.owners == j).tolist())
        root = factor_root(coding.mean) if len(effects) > 1 else None
        mains.append(Term(coding.column, "main", effects, (), coding.column in always, root))
    return mains


def _with_pairs(
    predictors: Sequence[str], mains: Sequence[Term], sources: Sequence[str], rules: Rules
) -> Terms:
    """If there are too many to form, with none yet."""
    allowed, widths = _allowed(sources, *rules), np.array([len(main.effects) for main in mains])
    first, second = np.triu(allowed).nonzero()
    require(
        len(first) <= MAX_PAIRS,
        f"{len(mains):,} predictors have {len(first):,} pairs, over the limit of those of "
        f"{MAX_INTERACTING}; set the interactions to 'none', name some, or choose fewer predictors",
    )
    is_wide = len(first) > FORMED_WHOLE
    count = widths.sum() + (0 if is_wide else widths[first] @ widths[second])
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


def _allowed(
    sources: Sequence[str], moderators: Sequence[str], listed: Sequence[tuple[str, str]] | None
) -> Mask:
    """Among main terms from these columns. Two levels of one factor never interact."""
    columns, number = np.unique(sources, return_inverse=True)
    place = {name: j for j, name in enumerate(columns)}
    allowed = np.full((len(columns), len(columns)), listed is None)
    allowed[[place[name] for name in moderators]] = True
    for a, b in listed or ():
        allowed[place[a], place[b]] = True
    allowed = allowed | allowed.T
    np.fill_diagonal(allowed, False)
    return allowed[np.ix_(number, number)]


def _curves(
    question: Question, data: Observed, terms: Terms, sources: Sequence[str]
) -> dict[int, Curve]:
    count = len(sources if question.curves is None else question.curves)
    problem = f"{count:,} predictors may curve, over the limit of {MAX_INTERACTING}"
    require(count <= MAX_INTERACTING, f"{problem}; name the curves to try")
    x, curves = data.x[data.sample(_KNOT_ROWS)], {}
    for j, column in enumerate(sources):
        if question.curves is None or column in question.curves:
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
