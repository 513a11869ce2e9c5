"""Pairs that only stand in for curves and main effects.

A real outcome bends a little in many predictors. A sparse prior would rather spend one pair on that
than several curves. So where additive terms can mimic a product, the pair is credited only with the
rest of it: given the selected ones and all that go with the product by more than chance, that must
pass a test at 1% over all the allowed pairs.
"""

import numpy as np
from scipy.special import chdtrc

from linear_pfn.model.controls import free_problem
from linear_pfn.model.evidence import Noise
from linear_pfn.model.problem import Problem
from linear_pfn.model.types import Floats, Ints, Mask

_RIDGE = 0.1  # the additive terms' prior precision
_OWN_SHARES = 0.5, 0.9  # of its variance; between these the test fades, from full to none
_LONG = 500  # rows
_LEVEL, _CORRELATED = 0.01, 3.5  # the latter in standard errors


def stand_ins(problem: Problem, selected: Mask) -> Mask:
    """All pairs that fail, (T,), if one of the `selected` terms does. Otherwise none."""
    terms, chosen = problem.terms, np.flatnonzero(selected & _is_open(problem)).tolist()
    fails = np.zeros(len(terms), bool)
    if not chosen or not terms.is_curve.any():
        return fails
    test = _Test(free_problem(problem), selected)
    while chosen:
        p_values = {j: test.p_value(j, [k for k in chosen if k != j]) for j in chosen}
        if p_values[worst := max(p_values, key=p_values.__getitem__)] < test.level:
            break
        chosen.remove(worst)
        fails[worst] = True
    for j in np.flatnonzero(_is_open(problem) & ~selected) if fails.any() else ():
        fails[j] = test.p_value(int(j), chosen) >= test.level
    return fails


def _is_open(problem: Problem) -> Mask:
    return problem.terms.is_pair & problem.terms.is_counted


class _Test:
    def __init__(self, problem: Problem, selected: Mask) -> None:
        terms, (gram, moment) = problem.terms, problem.independent()
        self._terms, self._noise, self._n = terms, Noise.of(problem), problem.n
        self._sums = np.block([[gram, moment[:, None]], [moment, problem.total]])
        self._is_additive, self._selected = ~_is_open(problem), selected
        # A short table shows few slight bends, so its prior errs only on a product's close copies.
        self._shares = np.multiply(_OWN_SHARES, min(self._n / _LONG, 1) ** 0.5)
        self.level = _LEVEL / terms.allowed_pairs

    def p_value(self, j: int, others: list[int]) -> float:
        """Of the pair j, given additive terms and these pairs. It is 0 if it needs no test."""
        owner, own = self._terms.owner, np.flatnonzero(self._terms.owner == j)
        additive = np.flatnonzero((self._is_additive & (self._selected | self._mimics(own)))[owner])
        kept = np.r_[additive, np.flatnonzero(np.isin(owner, others)), own, -1]
        whole, pair = (
            self._sums[np.ix_(kept, kept)],
            np.arange(len(kept) - 1 - len(own), len(kept) - 1),
        )
        left = _swept(whole, np.arange(len(additive)))
        chance = max(1 - len(additive) / self._n, 0.1)  # since any columns take some of it
        share = left.diagonal()[pair].sum() / (chance * whole.diagonal()[pair].sum() + 1e-300)
        if not (strictness := np.interp(share, self._shares, (1, 0))):
            return 0.0
        before = _swept(left, np.arange(len(additive), pair[0]))
        after = _swept(before, pair, ridge=1e-9)[-1, -1:]
        gain = (before[-1, -1] - after) / self._noise.variance(after)
        return float(chdtrc(len(own), max(gain[0], 0)) ** (1 / strictness))

    def _mimics(self, own: Ints) -> Mask:
        """The terms with an effect that correlates with one of these, (T,)."""
        sizes = self._sums.diagonal()[:-1] + 1e-300
        squares = (self._sums[own, :-1] ** 2 / sizes[own, None] / sizes).max(axis=0)
        return np.maximum.reduceat(self._n * squares, self._terms.starts[:-1]) > _CORRELATED**2


def _swept(sums: Floats, columns: Ints, ridge: float = _RIDGE) -> Floats:
    """What a ridge regression on these columns leaves of all."""
    gram = sums[np.ix_(columns, columns)]
    gram = gram + np.diag(ridge + 1e-12 * gram.diagonal())
    return sums - sums[:, columns] @ np.linalg.solve(gram, sums[columns])
