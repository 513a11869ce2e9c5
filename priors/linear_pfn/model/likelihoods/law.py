"""The law of an outcome, given the linear predictor eta and any m parameters of the law's own.

Those are unbounded numbers with independent normal priors, such as the logarithm of a dispersion,
or of the gap between two cut points.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cached_property
from typing import ClassVar, NamedTuple

import numpy as np

from linear_pfn.model.likelihoods.likelihood import NewRows, Quality
from linear_pfn.model.notes import Note
from linear_pfn.model.observed import Observed
from linear_pfn.model.posteriors.mixture import Parameters
from linear_pfn.model.posteriors.posterior import Posterior
from linear_pfn.model.posteriors.predictive import Predictive
from linear_pfn.model.terms import Terms
from linear_pfn.model.types import Floats


class Outcomes:
    """All are (rows,). The companion is 1 unless the rows have trials, or censored times."""

    def __init__(self, data: Observed, tempered_by: float = 1.0) -> None:
        self.y, self.weights = data.y, data.weights / tempered_by
        self.companion = np.ones(len(data.y)) if data.companion is None else data.companion

    @cached_property
    def tally(self) -> tuple[Floats, Floats]:
        """The distinct values and their weights, since gamma functions are slow."""
        values, places = np.unique(self.y, return_inverse=True)
        return values, np.bincount(places, self.weights).astype(float)


class Expansion(NamedTuple):
    """The log-likelihood around M points, up to a constant. A curvature is minus a second
    derivative. Where the own parameters are coupled, the whole must be positive semidefinite.
    """

    value: Floats  # (M,) weighted and summed
    slope: Floats  # (M, rows) of each row's own, unweighted, along eta
    curvature: Floats
    skew: Floats | float  # the derivative of the curvature's logarithm
    own_slope: Floats | float = 0.0  # (M, m) of the value
    own_curvature: Floats | float = 0.0  # (M, m, m)
    coupling: Floats | None = None  # (M, m, rows) each row's curvature across eta and those


class Law(ABC):
    draws: ClassVar[int] = 1024  # of the parameters, behind a prediction
    can_overdisperse: ClassVar[bool] = True  # or else its mean fixes its variance

    @property
    @abstractmethod
    def unit(self) -> float:
        """Of eta. It takes the noise sd's place in the prior."""

    @property
    def center(self) -> float:
        """Of the intercept's prior, as an eta."""
        return 0.0

    @property
    def standard(self) -> float:
        """The unit of eta in which coefficients are standardized."""
        return 1.0

    def start(self, data: Observed) -> float:
        """Roughly the eta of the model without effects, less `center`."""
        return 0.0

    @abstractmethod
    def expand(self, data: Outcomes, eta: Floats, own: Floats) -> Expansion:
        """For eta (M, rows) and `own` (M, m)."""

    @abstractmethod
    def mean(self, eta: Floats, own: Floats) -> Floats:
        """Of one trial, for eta (rows, draws) and `own` (draws, m), like the next two."""

    @abstractmethod
    def logpmf(self, y: Floats, companion: Floats, eta: Floats, own: Floats) -> Floats:
        """For possible outcomes and their companions, both (rows, 1), like the next."""

    @abstractmethod
    def cdf(self, y: Floats, companion: Floats, eta: Floats, own: Floats) -> Floats: ...

    @abstractmethod
    def predictive(self, terms: Terms, drawn: Parameters, rows: NewRows) -> Predictive:
        """The equal mixture over these draws, for rows whose offset is all that eta adds."""

    def own_prior(self, y: Floats) -> tuple[Floats, Floats]:
        """Their means and sd, (m,). How many there are may depend on the outcome."""
        return np.empty(0), np.empty(0)

    def noise_sd(self, own: Floats) -> Floats:
        """What `draws` gives under that name, for `own` (draws, m)."""
        return np.zeros(len(own))

    def quality(
        self, data: Observed, eta: Floats, posterior: Posterior, law: Callable[[], Predictive]
    ) -> Quality:
        """The measures of fit, from the fitted rows' mean eta or their predictive law."""
        squares = data.weights @ (data.y - law().mean()) ** 2
        return Quality.of(float(squares), data.n * data.moments[1] ** 2, data.n, posterior)

    def misfit(self, data: Observed, eta: Floats, own: Floats) -> list[Note]:
        """Signs that the outcome varies more than the law allows. A sandwich spares this check."""
        return []


def logistic(logit: Floats) -> tuple[Floats, Floats, Floats]:
    """log(1 + exp(logit)) and its first two derivatives, from one exponential."""
    small = np.exp(-np.abs(logit))
    larger = 1 / (1 + small)
    p = 0.5 + np.copysign(larger - 0.5, logit)
    return np.maximum(logit, 0) - np.log(larger), p, small * larger**2
