"""Pairs that only stand in for curves and main effects.

A real outcome bends a little in many predictors, and not always smoothly. A sparse prior would
rather spend one pair on that than several curves. So a selected pair whose product those can mimic
is tested against a dense additive model. In it every predictor has a line, a curve, and a rougher
curve in its ranks. Each of these three kinds is shrunk by one variance, that of highest marginal
likelihood without the pair. Where the outcome has no bends, the test thus costs next to nothing.

The level is 5% over all allowed pairs. A product of near copies is a square, which a curve gives
only at a cost. So the pair must also pass at a plain 5% with the squares as a fourth kind. Both
tests fade as less of the product can be mimicked. The score's variance is the larger of the model's
and the residuals' own (HC2).
"""

from collections.abc import Sequence
from functools import cached_property
from itertools import compress

import numpy as np
from scipy.linalg import block_diag
from scipy.special import chdtrc

from linear_pfn.model.controls import free_problem
from linear_pfn.model.curves import KNOT_ROWS, Curve
from linear_pfn.model.families.family import Family
from linear_pfn.model.noise.residuals import Residuals
from linear_pfn.model.observed import Observed
from linear_pfn.model.problem import Problem
from linear_pfn.model.terms import Terms
from linear_pfn.model.types import Floats, Ints, Mask

_LEVEL = 0.05
# A product with this share of its variance to itself needs no test: if the fit has found no curve,
# and if it has. The test is full from three quarters of that down.
_OWN_SHARES = 0.2, 0.92
_MOST_BENT = 20  # predictors
# The kinds of term. A given one is not shrunk.
_OUT, _GIVEN, _LINE, _CURVE, _SQUARE, _RANKS = range(-1, 5)
_VARIANCES = 1e-6, 1e5  # of a coefficient, over the noise's
_ROUNDS = 12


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
    fit = family.linearized(dense, problem.prior, data)
    tests = (np.where(kinds == _SQUARE, _OUT, kinds), _LEVEL / terms.allowed_pairs), (kinds, _LEVEL)

    def excess(tested: Sequence[int], given: Sequence[int]) -> Floats:
        """Each one's p-value over its level, in the test where that is larger."""
        each = [
            _Additive(fit, own, given, problem).p_values(tested) / level ** strictness[tested]
            for own, level in tests
        ]
        return np.max(each, axis=0)

    while suspects := [j for j in chosen if strictness[j]]:
        each = {j: excess([j], [k for k in chosen if k != j])[0] for j in suspects}
        if each[worst := max(each, key=each.__getitem__)] <= 1:
            break
        chosen.remove(worst)
        fails[worst] = True
    if fails.any() and (others := pairs[(strictness > 0)[pairs] & ~selected[pairs]].tolist()):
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
        [~terms.is_counted, terms.is_pair, terms.is_curve], [_GIVEN, _OUT, _CURVE], _LINE
    )
    dense = Terms(terms.predictors, [*compress(terms.items, is_kept)], terms.allowed)
    kinds, lines = kinds[is_kept], terms.parents[0, bent - terms.mains].tolist()
    for kind, made in (_SQUARE, Curve.square), (_RANKS, Curve.of_ranks):
        dense = dense.with_curves({j: made(x[:, terms.items[j].effects[0][0]]) for j in lines})
        kinds = np.append(kinds, [kind] * len(lines))
    return dense, kinds


class _Additive:
    """The dense model's ridge regression, with the `given` pairs in it.

    Its k columns are A `basis` for A = [1, Z, y], so that their coefficients' priors are
    independent. `precision` (k,) is that of those priors, times the noise variance.
    """

    def __init__(self, fit: Residuals, kinds: Ints, given: Sequence[int], problem: Problem) -> None:
        self._fit, self._terms, self._known = fit, fit.passes.terms, problem.noise_variance
        kinds = np.where(np.isin(np.arange(len(kinds)), given), _GIVEN, kinds)[self._terms.owner]
        self._basis = block_diag(1, self._effects(kinds != _OUT)[1:-1], np.empty((1, 0)))
        self._kinds = np.append(_GIVEN, kinds[kinds != _OUT])
        self._freedom = max(problem.n - problem.spent - (self._kinds == _GIVEN).sum(), 1)
        self._across = self._basis.T @ fit.whitened  # (k, d + 2)

    def p_values(self, pairs: Sequence[int]) -> Floats:
        """Of each one alone."""
        fit, owner = self._fit, self._terms.owner[np.isin(self._terms.owner, pairs)]
        columns = self._effects(np.isin(self._terms.owner, pairs))
        columns = np.column_stack([columns, np.arange(len(columns)) == len(columns) - 1])
        # What the model leaves of the pairs' effects and, last, of y: (d + 2, m + 1).
        left = columns - self._basis @ (self._spread @ (self._across @ columns))
        sums, is_own = columns.T @ fit.whitened @ left, owner[:, None] == owner
        information = sums[:-1, :-1] * is_own + 1e-9 * np.eye(len(owner))
        coef = np.linalg.solve(information, sums[:-1, -1])
        gain = is_own @ (coef * sums[:-1, -1])
        noise = self._noise(sums[-1, -1] - gain)

        modelled, seen = self._score_variances(left, is_own * coef, np.linalg.inv(information))
        excess = is_own @ (seen - noise * modelled) / (is_own @ information.diagonal())
        first = np.unique(owner, return_index=True)[1]
        return chdtrc(is_own.sum(axis=1), gain.clip(0) / (noise + excess.clip(0)))[first]

    def _score_variances(self, left: Floats, coef: Floats, spread: Floats) -> Floats:
        """What the noise adds to that of each effect, (2, m): for a variance of 1, and as seen.

        `coef` (m, m) fits each effect's whole pair, and `spread` is its inverse information.
        """
        fit, data, totals = self._fit, self._fit.passes.data, np.zeros((2, len(coef)))
        for rows, a in fit.within():
            weight, own = (fit.precision * data.weights / data.copies)[rows], self._basis.T @ a
            z, y = left[:, :-1].T @ a, left[:, -1] @ a
            leverage = (own * (self._spread @ own)).sum(axis=0) + (coef != 0) @ (z * (spread @ z))
            squares = weight * (y - coef @ z) ** 2 / np.maximum(1 - weight * leverage, 0.02)
            totals += [(weight * z**2 * each) @ data.copies[rows] for each in (1, squares)]
        return totals

    @cached_property
    def _spread(self) -> Floats:
        """The coefficients' covariance over the noise variance, by MacKay's (1992) fixed point."""
        gram, moment, kinds = self._across @ self._basis, self._across[:, -1], self._kinds
        variances = np.full(kinds.max() + 1, 0.1)
        for _ in range(_ROUNDS):
            variances[_GIVEN] = _VARIANCES[1]
            precision = 1 / variances[kinds] + 1e-12 * gram.diagonal()
            spread = np.linalg.inv(gram + np.diag(precision))
            coef = spread @ moment
            noise = self._noise(self._fit.whitened[-1, -1] - coef @ moment)
            freedom = np.bincount(kinds, 1 - spread.diagonal() * precision).clip(1e-6)
            variances = np.clip(np.bincount(kinds, coef**2) / noise / freedom, *_VARIANCES)
        return spread

    def _noise(self, squares: Floats) -> Floats | float:
        return self._known or np.maximum(squares, 1e-12) / self._freedom

    def _effects(self, is_wanted: Mask) -> Floats:
        """These effects (d,) with independent priors, as combinations of A: (d + 2, m)."""
        chosen = np.zeros((len(is_wanted), is_wanted.sum()))
        chosen[is_wanted, range(chosen.shape[1])] = 1
        return np.pad(self._terms.times_root(chosen), [(1, 1), (0, 0)])
