"""Pairs that only stand in for curves and main effects.

A real outcome bends a little in many predictors. A sparse prior would rather spend one pair on that
than several curves. So where additive terms can mimic a product, the pair is credited only with the
rest of it: given all of those, that must pass a test at 5% over all the allowed pairs.
"""

import numpy as np
from scipy.special import chdtrc

from linear_pfn.model.controls import free_problem
from linear_pfn.model.evidence import Noise
from linear_pfn.model.problem import Problem
from linear_pfn.model.types import Floats, Ints, Mask

_RIDGE = 0.03  # the additive terms' prior precision
_OWN_SHARE = 0.8  # of its variance; a pair that keeps more needs no test
_LEVEL = 0.05


def stand_ins(problem: Problem, selected: Mask) -> Mask:
    """All pairs that fail, (T,), if one of the `selected` terms does. Otherwise none."""
    terms, chosen = problem.terms, np.flatnonzero(selected & _is_open(problem)).tolist()
    fails = np.zeros(len(terms), bool)
    if not chosen or not terms.is_curve.any():
        return fails
    test = _Test(free_problem(problem))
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
    def __init__(self, problem: Problem) -> None:
        terms, (gram, moment) = problem.terms, problem.independent()
        self._terms, self._noise, self._sizes = terms, Noise.of(problem), gram.diagonal()
        self.level = _LEVEL / terms.allowed_pairs
        bordered = np.block([[gram, moment[:, None]], [moment, problem.total]])
        self._left = _swept(bordered, np.flatnonzero(~_is_open(problem)[terms.owner]))

    def p_value(self, j: int, others: list[int]) -> float:
        """Of the pair j, given the additive terms and these pairs. It is 0 if it needs no test."""
        own, given = (np.flatnonzero(np.isin(self._terms.owner, some)) for some in (j, others))
        if self._left.diagonal()[own].sum() > _OWN_SHARE * self._sizes[own].sum():
            return 0.0
        kept = np.r_[given, own, -1]
        before = _swept(self._left[np.ix_(kept, kept)], np.arange(len(given)))
        after = _swept(before, len(given) + np.arange(len(own)), ridge=1e-9)[-1, -1:]
        return float(
            chdtrc(len(own), max(((before[-1, -1] - after) / self._noise.variance(after))[0], 0))
        )


def _swept(sums: Floats, columns: Ints, ridge: float = _RIDGE) -> Floats:
    """What a ridge regression on these columns leaves of all."""
    gram = sums[np.ix_(columns, columns)]
    gram = gram + np.diag(ridge + 1e-12 * gram.diagonal())
    return sums - sums[:, columns] @ np.linalg.solve(gram, sums[columns])
