"""One Gaussian for the live effects' coefficients, which says how they vary together."""

import numpy as np

from linear_pfn.engines.networks.term.subproblem import Subproblem
from linear_pfn.model.problem import Problem
from linear_pfn.model.types import Floats


class Covariance:
    """Each effect has the prior precision that would give it the model average's variance."""

    def __init__(self, problem: Problem, own: Subproblem) -> None:
        found, live = own.average, own.effects
        pip, if_in = found.pip[problem.terms.owner[live]], found.variance[live]
        variance = pip * (if_in + (1 - pip) * found.mean[live] ** 2 / found.noise)
        self._problem, self._live, self._gram = problem, live, own.sums.gram
        self._slab = 1 / found.c + 1e-12 * self._gram.diagonal()
        self._precision = np.maximum(1 / (variance + 1e-9 * if_in) - 1 / if_in, 0) + self._slab

    def leverage(self, x: Floats) -> Floats:
        """The variance of the mean outcome of new rows (m, p), in units of s2."""
        problem = self._problem
        return self.along(problem.centred_design(x)) + 1 / problem.intercept_precision

    def along(self, z: Floats) -> Floats:
        """The variance of z @ coef for z (m, d), in units of s2."""
        problem, terms = self._problem, self._problem.terms
        z = terms.times_root(z.T, transposed=True)
        z = (z * np.sqrt(problem.prior.slab_ratios(terms))[:, None])[self._live]
        solved = np.linalg.solve(self._gram + np.diag(self._precision), z)
        return np.vecdot(z.T, solved.T).clip(0)

    def correlations(self, span: slice) -> Floats:
        """Among one term's effects, given that it is in."""
        is_own = (span.start <= self._live) & (self._live < span.stop)
        if not is_own.any():
            return np.eye(span.stop - span.start)
        precision = self._gram + np.diag(np.where(is_own, self._slab, self._precision))
        covariance = np.linalg.solve(precision, np.eye(len(is_own))[:, is_own])[is_own]
        return covariance / np.sqrt(np.outer(covariance.diagonal(), covariance.diagonal()))
