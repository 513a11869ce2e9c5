"""Outcome models. Each turns rows into a `Problem`, and an engine's answer back into outcomes."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple, Protocol, Self

import numpy as np

from linear_pfn.model.notes import Note
from linear_pfn.model.posterior import Posterior
from linear_pfn.model.predictive import Predictive, rescaled
from linear_pfn.model.prior import ModelPrior
from linear_pfn.model.problem import Problem, summarize
from linear_pfn.model.terms import Terms
from linear_pfn.model.types import Floats


class Chunks(Protocol):
    def __call__(self, step: int = 1) -> Iterable[Floats]:
        """Every so-manyth z-scored row, in parts (m, p)."""


class Quality(NamedTuple):
    """Of the posterior mean's predictions for the fitted rows."""

    r2: float
    noise_sd: float  # of the residuals, in the user's units


@dataclass(frozen=True)
class Likelihood(ABC):
    """The user's linear predictor is `shift` + `factor` times the problem's."""

    shift: float
    factor: float
    sd: float  # the unit of standardized coefficients, in the user's units

    @classmethod
    @abstractmethod
    def reduce(
        cls, terms: Terms, prior: ModelPrior, chunks: Chunks, y: Floats, scale_y: bool
    ) -> tuple[Self, Problem]:
        """Fit what it needs of the rows and the user's outcome (n,), and sum them up."""

    def unweighted(self, problem: Problem) -> Problem:
        """The sums with every row counted once."""
        return problem

    def spread(self, x: Floats) -> Floats:
        """Each row's noise variance, as a multiple of the problem's."""
        return np.ones(len(x))

    @abstractmethod
    def cautions(self, prior: ModelPrior, y: Floats) -> list[Note]:
        """Signs that the outcome does not suit this likelihood."""

    @abstractmethod
    def predictive(self, posterior: Posterior, x: Floats, quick: bool) -> Predictive:
        """For new z-scored rows (m, p). A row of NaN answers NaN."""

    @abstractmethod
    def quality(self, posterior: Posterior) -> Quality: ...


@dataclass(frozen=True)
class Gaussian(Likelihood):
    """Independent Gaussian noise of one variance."""

    is_scaled: bool  # whether y is z-scored, and not used as given

    @classmethod
    def of(cls, y: Floats, scale_y: bool) -> Self:
        mean = float(y.sum() / len(y))
        sd = math.sqrt(np.square(y - mean).sum() / len(y))  # `std` takes thrice as long
        return cls(mean, sd, sd, True) if scale_y else cls(0.0, 1.0, sd, False)

    @classmethod
    def reduce(
        cls, terms: Terms, prior: ModelPrior, chunks: Chunks, y: Floats, scale_y: bool
    ) -> tuple[Self, Problem]:
        own = cls.of(y, scale_y)
        return own, summarize(terms, prior, chunks(), (y - own.shift) / own.factor)

    def cautions(self, prior: ModelPrior, y: Floats) -> list[Note]:
        notes = []
        if ((y == y.min()) | (y == y.max())).all():
            text = "The outcome takes only two values, but the model assumes Gaussian noise."
            notes.append(Note.warning("two_valued_outcome", text))
        if self.is_scaled:
            return notes
        typical, mean = math.sqrt(prior.noise_scale / prior.noise_shape), y.mean()
        if not (typical / 10 < self.sd < 50 * typical and abs(mean) < 10 * max(typical, self.sd)):
            found = f"mean {mean:.3g} and sd {self.sd:.3g}"
            text = f"The outcome has {found}, far from the prior's scale. Consider scale_y=True."
            notes.append(Note.warning("outcome_scale", text))
        return notes

    def predictive(self, posterior: Posterior, x: Floats, quick: bool) -> Predictive:
        shift = np.where(np.isnan(x[:, 0]), np.nan, self.shift)
        x = np.nan_to_num(x)
        return rescaled(posterior.predictive(x, quick, self.spread(x)), shift, self.factor)

    def quality(self, posterior: Posterior) -> Quality:
        problem = self.unweighted(posterior.problem)
        squares = (
            problem.residual_squares(posterior.coef, posterior.problem.intercept(posterior.coef))
            * self.factor**2
        )
        # The prior shrinks coefficients, so even many of them do not use up all the rows.
        freedom = max(problem.n - 1 - posterior.pip[problem.terms.owner].sum(), problem.n / 2)
        return Quality(float(1 - squares / (problem.n * self.sd**2)), math.sqrt(squares / freedom))
