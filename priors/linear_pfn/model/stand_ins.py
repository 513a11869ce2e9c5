"""Pairs that only stand in for curves and main effects.

A real outcome bends a little in many predictors, and not always smoothly. A sparse prior would
rather spend one pair on that than several curves. So a selected pair whose product those can mimic
is tested against a dense additive model. In it every predictor has a line, a curve, and a rougher
curve in its ranks. Each of these three kinds is shrunk by one variance, that of highest marginal
likelihood without the pair. Where the outcome has no bends, the test thus costs next to nothing.

The level is 5% over all allowed pairs. A product of near copies is a square, which a curve gives
only at a cost. So the pair must also pass at a plain 5% with the squares as a fourth kind. Both
tests fade as less of the product can be mimicked, and both allow for residuals that are larger
where the pair's evidence lies.
"""

from collections.abc import Sequence
from functools import partial
from itertools import compress

import numpy as np
from scipy.special import chdtrc

from linear_pfn.model.controls import free_problem
from linear_pfn.model.curves import KNOT_ROWS, Curve
from linear_pfn.model.dense import GIVEN, OUT, DenseModel
from linear_pfn.model.families.family import Family
from linear_pfn.model.observed import Observed
from linear_pfn.model.problem import Problem
from linear_pfn.model.terms import Terms
from linear_pfn.model.types import Floats, Ints, Mask

_LEVEL = 0.05
# A product with this share of its variance to itself needs no test: if the fit has found no curve,
# and if it has. The test is full from three quarters of that down.
_OWN_SHARES = 0.55, 0.92
_MOST_BENT = 20  # predictors
_LINE, _CURVE, _SQUARE, _RANKS = range(GIVEN + 1, GIVEN + 5)  # kinds of term


def stand_ins(family: Family, data: Observed, problem: Problem, pip: Floats) -> Mask:
    """All pairs that fail, (T,), if a selected one does. Otherwise none."""
    terms, selected, fails = problem.terms, pip > 0.5, np.zeros(len(pip), bool)
    pairs = np.flatnonzero(terms.is_pair & terms.is_counted)
    chosen = pairs[selected[pairs]].tolist()
    if not chosen or not terms.is_curve.any():
        return fails
    free = free_problem(problem)
    bent = _closest_curves(free, chosen)
    enough = np.interp(pip[terms.is_curve].max(), (0.5, 0.95), _OWN_SHARES)
    strictness = np.interp(_own_shares(free, bent) / enough, (0.75, 1), (1, 0))
    if not strictness[chosen].any():
        return fails

    dense, kinds = _dense(terms, bent, selected, data)
    model = partial(DenseModel, family.linearized(dense, problem.prior, data), problem)
    plain = np.where(kinds == _SQUARE, OUT, kinds)
    tests = (plain, _LEVEL / terms.allowed_pairs), (kinds, _LEVEL)
    suspects, inflation = pairs[strictness[pairs] > 0], np.ones(len(terms))
    inflation[suspects] = model(plain, chosen).inflation(suspects, beyond=model(plain, []))

    def excess(tested: Ints, given: Sequence[int]) -> Floats:
        """Each one's p-value over its level, in the test where that is larger."""
        widths, each = np.diff(terms.starts)[tested], []
        for own, level in tests:
            statistic = model(own, given).gains(tested) / inflation[tested]
            each.append(chdtrc(widths, statistic) / level ** strictness[tested])
        return np.max(each, axis=0)

    doubted = suspects[selected[suspects]]
    while len(doubted):  # two may fail for each other's sake, so only the worse goes at once
        each = np.concatenate([excess(j[None], [k for k in chosen if k != j]) for j in doubted])
        if each.max() > 1:
            chosen.remove(worst := doubted[each.argmax()])
            fails[worst] = True
        doubted = doubted[(each > 1) & ~fails[doubted]]
    if fails.any() and len(others := suspects[~selected[suspects]]):
        fails[others] = excess(others, chosen) > 1
    return fails


def _closest_curves(problem: Problem, pairs: Sequence[int]) -> Ints:
    """Those that, with their lines, go most with these pairs' products."""
    terms = problem.terms
    curves = np.flatnonzero(terms.is_curve)
    if len(curves) <= _MOST_BENT:
        return curves
    closeness = problem.similarity()[pairs].max(axis=0)
    lines = terms.parents[0, curves - terms.mains]
    return np.sort(curves[np.argsort(-closeness[curves] - closeness[lines])[:_MOST_BENT]])


def _own_shares(problem: Problem, curves: Ints) -> Floats:
    """Of each term's variance, what the main terms and these curves cannot give, (T,)."""
    terms, (gram, _) = problem.terms, problem.independent()
    additive = np.flatnonzero((terms.owner < terms.mains) | np.isin(terms.owner, curves))
    ridged = gram[np.ix_(additive, additive)] * (1 + 1e-12 * np.eye(len(additive)))
    ridged += 0.1 * np.eye(len(additive))
    given = (gram[additive] * np.linalg.solve(ridged, gram[additive])).sum(axis=0)
    given, whole = (np.add.reduceat(own, terms.starts[:-1]) for own in (given, gram.diagonal()))
    chance = max(1 - len(additive) / problem.n, 0.1)  # since any columns take some of it
    return (1 - given / (whole + 1e-300)) / chance


def _dense(terms: Terms, bent: Ints, selected: Mask, data: Observed) -> tuple[Terms, Ints]:
    """Main terms and pairs in their places, then curves. And the kind of each term."""
    x, is_kept = data.x[data.sample(KNOT_ROWS)], ~terms.is_curve | selected
    is_kept[bent] = True
    kinds = np.select(
        [~terms.is_counted, terms.is_pair, terms.is_curve], [GIVEN, OUT, _CURVE], _LINE
    )
    dense = Terms(terms.predictors, [*compress(terms.items, is_kept)], terms.allowed)
    kinds, lines = kinds[is_kept], terms.parents[0, bent - terms.mains].tolist()
    for kind, made in (_SQUARE, Curve.square), (_RANKS, Curve.of_ranks):
        dense = dense.with_curves({j: made(x[:, terms.items[j].effects[0][0]]) for j in lines})
        kinds = np.append(kinds, [kind] * len(lines))
    return dense, kinds
