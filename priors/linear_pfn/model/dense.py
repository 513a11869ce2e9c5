"""A ridge regression on many terms at once, in which each kind of term has one prior variance.

The variances are those of highest marginal likelihood, by MacKay's (1992) fixed point.
"""

from collections.abc import Sequence

import numpy as np
from scipy.linalg import block_diag

from linear_pfn.model.noise.residuals import Residuals
from linear_pfn.model.problem import Problem
from linear_pfn.model.types import Floats, Ints

OUT, GIVEN = -1, 0  # kinds of term: one that is left out, and one that is not shrunk
_VARIANCES = 1e-6, 1e5  # of a coefficient, over the noise's
_ROUNDS = 12


class DenseModel:
    """Of `fit`'s outcome, on its terms of these `kinds` (T,), and on those `given` as well.

    Its k columns are A `basis` for A = [1, Z, y], so that their coefficients' priors are
    independent. `spread` (k, k) is the coefficients' covariance over the noise variance, which
    `problem` may know.
    """

    def __init__(self, fit: Residuals, problem: Problem, kinds: Ints, given: Sequence[int]) -> None:
        self._fit, self._terms, self._known = fit, fit.passes.terms, problem.noise_variance
        kinds = np.where(np.isin(np.arange(len(kinds)), given), GIVEN, kinds)
        effects, owner = self._effects(np.flatnonzero(kinds != OUT))
        self._basis, kinds = block_diag(1, effects[1:]), np.append(GIVEN, kinds[owner])
        self._freedom = max(problem.n - problem.spent - (kinds == GIVEN).sum(), 1)
        self._across = self._basis.T @ fit.whitened  # (k, d + 2)

        gram, moment = self._across @ self._basis, self._across[:, -1]
        variances = np.full(kinds.max() + 1, 0.1)
        for _ in range(_ROUNDS):
            variances[GIVEN] = _VARIANCES[1]
            precision = 1 / variances[kinds] + 1e-12 * gram.diagonal()
            self._spread = np.linalg.inv(gram + np.diag(precision))
            coef = self._spread @ moment
            self._squares = fit.whitened[-1, -1] - coef @ moment
            freedom = np.bincount(kinds, 1 - self._spread.diagonal() * precision).clip(1e-6)
            signal = np.bincount(kinds, coef**2) / self._noise(self._squares)
            variances = np.clip(signal / freedom, *_VARIANCES)

    def gains(self, terms: Ints) -> Floats:
        """For each of these, added alone, a score statistic: chi-squared if it has no effect."""
        effects, owner = self._effects(terms)
        sums = self.left(effects).T @ self._fit.whitened
        information = sums @ effects * (owner[:, None] == owner) + 1e-9 * np.eye(len(owner))
        gains = np.bincount(owner, sums[:, -1] * np.linalg.solve(information, sums[:, -1]))[terms]
        return gains.clip(0) / self._noise(self._squares - gains)

    def inflation(self, terms: Ints, beyond: "DenseModel") -> Floats:
        """How much more than modelled each one's score varies, by the residuals (HC2), or 1.

        The score is that of what the other model leaves of the term.
        """
        fit, data, (effects, owner) = self._fit, self._fit.passes.data, self._effects(terms)
        left, residual = beyond.left(effects), self.left(np.eye(len(effects))[:, -1])
        weights, totals = fit.precision * data.weights / data.copies, np.zeros((2, len(owner)))
        for rows, a in fit.within():
            own = self._basis.T @ a
            leverage = weights[rows] * (own * (self._spread @ own)).sum(axis=0)
            squares = weights[rows] * (residual @ a) ** 2 / np.maximum(1 - leverage, 0.02)
            shares = (left.T @ a) ** 2 * (weights * data.copies)[rows]
            totals += shares @ squares, shares.sum(axis=1)
        excess = totals[0] / self._noise(self._squares) - totals[1]
        information = np.vecdot(left.T @ fit.whitened, effects.T).clip(1e-9)
        excess, information = (np.bincount(owner, own)[terms] for own in (excess, information))
        return 1 + excess.clip(0) / information

    def left(self, combinations: Floats) -> Floats:
        """What it leaves of these combinations of A, (d + 2, ...), as others."""
        return combinations - self._basis @ (self._spread @ (self._across @ combinations))

    def _noise(self, squares: Floats) -> Floats | float:
        return self._known or np.maximum(squares, 1e-12) / self._freedom

    def _effects(self, terms: Ints) -> tuple[Floats, Ints]:
        """These terms' m, with independent priors, as combinations of A. And each one's term."""
        own = np.flatnonzero(np.isin(self._terms.owner, terms))
        chosen = np.zeros((len(self._terms.owner), len(own)))
        chosen[own, range(len(own))] = 1
        return np.pad(self._terms.times_root(chosen), [(1, 1), (0, 0)]), self._terms.owner[own]
