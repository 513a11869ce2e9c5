"""The terms that a question allows on a table."""

from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from itertools import combinations

import numpy as np

from linear_pfn.analysis.question import Question
from linear_pfn.data.tables.coding import Scaling
from linear_pfn.model.curves import Curve
from linear_pfn.model.names import listing
from linear_pfn.model.observed import Observed
from linear_pfn.model.terms import Term, Terms, factor_root
from pfnkit.errors import require

MAX_EFFECTS = 4000  # of main terms and pairs, which only whole factors can exceed
_KNOT_ROWS = 20_000  # that place a curve's knots
Pairs = tuple[tuple[int, int], ...]


def terms_for(question: Question, scaling: Scaling, data: Observed) -> Terms:
    named = *question.moderators, *sum(question.pairs or (), ()), *question.always
    unused = [n for n in dict.fromkeys(named + (question.curves or ())) if n not in scaling.sources]
    require(not unused, f"the question names {listing(unused)}, which is constant or empty")

    rules = question.moderators, question.pairs
    if question.choices.whole_factors and any(coding.levels for coding in scaling.codings):
        sources = tuple(coding.column for coding in scaling.codings)
        terms = _by_column(scaling, _allowed(sources, *rules), question.always)
    else:
        sources = scaling.sources
        terms = _by_predictor(scaling.predictors, sources, rules, question.always)
    if question.curves == ():
        return terms
    return _unambiguous(terms.with_curves(_curves(question, data, terms, sources)))


@lru_cache(maxsize=64)  # so that the datasets of a study share one object, and its index arrays
def _by_predictor(
    predictors: tuple[str, ...], sources: tuple[str, ...], rules: tuple, always: tuple[str, ...]
) -> Terms:
    forced = [j for j, column in enumerate(sources) if column in always]
    return _unambiguous(Terms.singles(predictors, _allowed(sources, *rules), forced))


def _by_column(scaling: Scaling, pairs: Pairs, always: Sequence[str]) -> Terms:
    mains = []
    for j, coding in enumerate(scaling.codings):
        effects = tuple((k,) for k in np.flatnonzero(scaling.owners == j).tolist())
        root = factor_root(coding.mean) if len(effects) > 1 else None
        mains.append(Term(coding.column, "main", effects, (), coding.column in always, root))
    count = len(scaling.owners) + sum(
        len(mains[a].effects) * len(mains[b].effects) for a, b in pairs
    )
    require(
        count <= MAX_EFFECTS,
        f"the factors' levels and their pairs make {count:,} coefficients, over the limit of "
        f"{MAX_EFFECTS:,}; name the pairs to try, or merge levels",
    )
    return _unambiguous(Terms.with_pairs(scaling.predictors, mains, pairs))


def _allowed(
    sources: Sequence[str], moderators: Sequence[str], listed: Sequence[tuple[str, str]] | None
) -> Pairs:
    """Among main terms from these columns. Two levels of one factor never interact."""
    wanted = {frozenset(pair) for pair in listed or ()}

    def is_allowed(columns: frozenset[str]) -> bool:
        is_wanted = listed is None or columns in wanted or not columns.isdisjoint(moderators)
        return is_wanted and len(columns) == 2

    every = combinations(range(len(sources)), 2)
    return tuple((a, b) for a, b in every if is_allowed(frozenset((sources[a], sources[b]))))


def _curves(
    question: Question, data: Observed, terms: Terms, sources: Sequence[str]
) -> dict[int, Curve]:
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
