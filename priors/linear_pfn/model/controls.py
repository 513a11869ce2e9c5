"""Controls, which are in every model with a flat prior, and what they leave to the other terms.

They are projected out of the sums, so an engine sees them only as empty columns. With W W' the
inverse of their own gram and b the other coefficients, theirs are then normal with the mean
W W'(moment - gram b) and the covariance s2 W W'.

The prior of the rest refers to what is left. Where controls, fixed effects or groups take most of
the information on a term, its slab widens to match. Or else it would be shrunk hard, and a little
chance would select it. The noise's prior narrows in the same way.

A hypothesis's slab follows the study, since one is planned to detect the effect that it names. It
is 10 n^(1/3) times as wide, in variance, as the estimate's error: at least 80 times, and 20 more
for each further hypothesis. So even odds become better than even just under the 5% level in an
experiment of usual size, and at a stricter one in a large study.
"""

from dataclasses import replace

import numpy as np

from linear_pfn.model.prior import ModelPrior
from linear_pfn.model.problem import Problem
from linear_pfn.model.types import Floats
from pfnkit.errors import InputError, require

_EMPTY = 1e6  # a term that has lost this factor of its information is as good as constant
_BARRED = 1e7  # the information with which a barred term's column shows no effect
_PINNED = 1e12  # the precision of an absorbed coefficient, which holds it at 0


def has_controls(problem: Problem) -> bool:
    """Or anything else that this module allows for."""
    terms = problem.terms
    is_special = (terms.roles != "candidate") | terms.is_barred
    return problem.usual_information is not None or bool(is_special.any())


def free_problem(problem: Problem) -> Problem:
    return Controls(problem).free if has_controls(problem) else problem


def require_testable(problem: Problem) -> None:
    """Refuses a question that its own controls or fixed effects leave no answer to."""
    if not has_controls(problem):
        return
    terms, controls = problem.terms, Controls(problem)
    left = problem.n - controls.free.spent
    require(left > 1.5, f"the controls have as many coefficients as there are rows, {problem.n:g}")
    for j in np.flatnonzero((terms.roles == "hypothesis") & (controls.loss >= _EMPTY)):
        raise InputError(
            f"the controls and fixed effects leave nothing of {terms.names[j]!r} to test"
        )


class Controls:
    """`free` is the problem for an engine. The k controls' effects are those in `held` (d,)."""

    def __init__(self, problem: Problem) -> None:
        terms, gram = problem.terms, problem.gram
        self.problem, self.held = problem, terms.is_control[terms.owner]
        own = np.ix_(self.held, self.held)
        # Without a noise variance to go by, a perfect prediction needs some limit.
        flat = 1e-9 * problem.n if problem.noise_variance is None else 0.01
        by_effect = np.where(terms.roles == "absorbed", _PINNED, flat)[terms.owner][self.held]
        self.precision = terms.precision()[own] * by_effect  # (k, k) of their prior

        self.root = np.linalg.inv(np.linalg.cholesky(gram[own] + self.precision)).T  # W
        across, self.center = self.root.T @ gram[self.held], self.root.T @ problem.moment[self.held]
        left = replace(
            problem,
            gram=(gram - across.T @ across) * np.outer(~self.held, ~self.held),
            moment=(problem.moment - self.center @ across) * ~self.held,
            total=max(float(problem.total - self.center @ self.center), 0.0),
            spent=problem.spent + float(np.trace(across[:, self.held] @ self.root)),
        )
        usual = problem.usual_information
        usual = (problem.information() if usual is None else usual).clip(1e-6)
        self.loss = np.minimum(usual / left.information().clip(1e-100), _EMPTY)  # (T,)
        self.widening = _widening(problem, usual, self.loss)[terms.owner]  # (d,)
        barred = terms.is_barred[terms.owner]
        self._scale = np.sqrt(self.widening) * ~(self.held | barred)
        self._tilt = -self.root @ across * self._scale
        self.free = replace(
            left,
            gram=left.gram * np.outer(self._scale, self._scale) + np.diag(_BARRED * barred),
            moment=left.moment * self._scale,
            noise_unit=float(np.clip(2 * left.total / _whole(problem), 1e-12, 1)),
        )

    def lift(self) -> Floats:
        """How the coefficients follow from those of `free`, but for a constant: (d, d)."""
        lift = np.diag(self._scale)
        lift[self.held] = self._tilt
        return lift

    def coef(self, free: Floats) -> Floats:
        """Their means, given those (d,) of `free`."""
        coef = free * self._scale
        coef[self.held] = self.root @ self.center + self._tilt @ free
        return coef


def _whole(problem: Problem) -> float:
    """The outcome's sum of squares before any fixed effects were taken out."""
    return max(problem.total / problem.noise_unit, 1e-300)


def _widening(problem: Problem, usual: Floats, loss: Floats) -> Floats:
    """Of each term's slab, in variance, (T,)."""
    terms, loss = problem.terms, np.where(loss < _EMPTY, loss, 1)
    slab = ModelPrior.slab_median * problem.prior.slab_ratios(terms)[terms.starts[:-1]]
    least = 60 + 20 * np.count_nonzero(terms.roles == "hypothesis")
    planned = max(10 * problem.n ** (1 / 3), least) * loss / usual / slab
    return np.where(terms.roles == "hypothesis", planned, np.maximum(loss - 1, 1))
