"""A family as fitted to one table: what is needed, beside the `Problem`, to use an answer."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar, NamedTuple, TypeAlias

import numpy as np

from linear_pfn.model.levels import FixedEffects, Levels
from linear_pfn.model.noise.clusters import Clusters
from linear_pfn.model.notes import Note
from linear_pfn.model.observed import Observed
from linear_pfn.model.posteriors.mixture import Parameters
from linear_pfn.model.posteriors.posterior import Posterior
from linear_pfn.model.posteriors.predictive import Predictive
from linear_pfn.model.problem import Problem
from linear_pfn.model.terms import Terms
from linear_pfn.model.types import Floats, Ints, Mask

Solver: TypeAlias = Callable[[Problem], Posterior]
# For m of the rows, the log density of their outcomes under K linear predictors each: (m, K).
RowDensity: TypeAlias = Callable[[Ints, Floats], Floats]


class Quality(NamedTuple):
    """Of the predictions for the fitted rows."""

    r2: float
    noise_sd: float  # of the residuals, in the user's units
    concordance: float = math.nan  # the share of pairs of rows that it puts in the right order
    within_r2: float = math.nan  # of what fixed effects leave

    @classmethod
    def of(cls, squares: float, total: float, n: float, posterior: Posterior) -> "Quality":
        """From the sums of squares around the predictions and around the mean."""
        # The prior shrinks coefficients, so even many of them do not use up all the rows.
        terms, n = posterior.problem.terms, n - posterior.problem.spent
        effects = (posterior.pip * (terms.roles != "absorbed"))[terms.owner]
        freedom = max(n - 1 - effects.sum(), (n - effects[terms.is_control[terms.owner]].sum()) / 2)
        return cls(float(1 - squares / total), math.sqrt(squares / freedom))


class NewRows(NamedTuple):
    x: Floats  # (m, p) z-scored. A row of NaN answers NaN.
    offset: Floats  # (m,) that adds to the user's linear predictor: a log exposure or fixed effect
    doubt: Floats  # (m,) the variance that filled gaps add to the problem's linear predictor
    trials: Floats  # (m,)


@dataclass(frozen=True)
class Likelihood(ABC):
    """The user's linear predictor is `shift` + `factor` times the problem's."""

    shift: float
    factor: float
    sd: float  # the unit of standardized coefficients, in the user's units
    plain: Problem  # the sums with no weights but the user's, for at least the main effects
    clusters: Clusters | None
    fixed: FixedEffects | None

    needs_models: ClassVar[bool] = False  # whether `posterior` corrects an answer model by model

    def posterior(self, problem: Problem, solve: Solver, tolerance: float) -> Posterior:
        """For its problem under any prior. `tolerance` bounds the error that it adds to a PIP."""
        return solve(problem)

    def scaled(self, y: Floats) -> Floats:
        return (y - self.shift) / self.factor

    def absorbed(self, data: Observed, coef: Floats) -> Floats:
        """Each fitted row's fixed effects, on the problem's scale."""
        if self.fixed is None:
            return np.zeros(len(data.y))
        return Levels(data.absorbed.values()).on_rows(self.fixed.given(coef))

    def expected(self, linear: Floats, posterior: Posterior) -> Floats:
        """The outcome's mean, given the user's linear predictor (m,)."""
        return linear

    def outliers(self, data: Observed, signal: Floats, posterior: Posterior) -> Mask:
        """A few outcomes that hold much of the noise. A rare event or a long count is none."""
        return np.zeros(len(data.y), dtype=bool)

    def holds_the_noise(self, y: Floats, signal: Floats, posterior: Posterior) -> bool:
        """Whether a sample of the rows shows that there are no outliers."""
        return True

    @property
    def trims_outliers(self) -> bool:
        return False

    def checks(self, posterior: Posterior) -> list[Note]:
        """Signs, after a fit, that the outcome does not suit this likelihood."""
        return []

    def noise_variance(self, posterior: Posterior) -> float:
        """On the problem's scale."""
        return 1.0

    def predict(self, posterior: Posterior, rows: NewRows) -> Floats:
        return self.predictive(posterior, rows, quick=True).mean()

    @abstractmethod
    def predictive(self, posterior: Posterior, rows: NewRows, quick: bool) -> Predictive: ...

    @abstractmethod
    def quality(self, posterior: Posterior) -> Quality: ...

    @abstractmethod
    def row_density(self, terms: Terms, data: Observed, drawn: Parameters) -> RowDensity:
        """Under one draw of the parameters, and up to a constant for each row."""


class Reduction(NamedTuple):
    """What is kept of one complete table."""

    likelihood: Likelihood
    problem: Problem
