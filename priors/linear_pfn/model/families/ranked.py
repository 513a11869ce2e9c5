"""What ratings and survival times share: only the order of their values counts."""

import math
from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from linear_pfn.model.families.generalized import Generalized
from linear_pfn.model.likelihoods.drawn import DiscretePredictive
from linear_pfn.model.likelihoods.law import Outcomes
from linear_pfn.model.likelihoods.likelihood import NewRows, Quality
from linear_pfn.model.observed import Observed
from linear_pfn.model.posteriors.mixture import Parameters
from linear_pfn.model.posteriors.posterior import Posterior
from linear_pfn.model.posteriors.predictive import Predictive
from linear_pfn.model.terms import Terms
from linear_pfn.model.types import Floats, Ints

_STEPS = 32  # in the sum that gives a mean
_COMPARED_ROWS = 3000


@dataclass(frozen=True)
class Ranked(Generalized):
    """A baseline rises by one step after each value but the last.

    The steps are those of the outcome alone, each stretched by the factor of its piece. The
    logarithms of those factors are the family's own parameters.
    """

    values: Floats = field(default_factory=lambda: np.empty(0))  # (K,) ascending
    steps: Floats = field(default_factory=lambda: np.empty(0))
    pieces: Ints = field(default_factory=lambda: np.empty(0, int))  # of each step, from 0

    draws = 256

    @abstractmethod
    def above(self, places: Ints, eta: Floats, own: Floats) -> Floats:
        """The chance of more than the values in these places (rows or 1,), short of the last."""

    @abstractmethod
    def latent(self, eta: Floats) -> Floats:
        """A score that is higher where the outcome is."""

    @cached_property
    def heights(self) -> Floats:
        """What each piece has added before each step and after the last, (steps + 1, pieces)."""
        heights = np.zeros((len(self.steps) + 1, self.pieces.max(initial=-1) + 1))
        heights[1 + np.arange(len(self.steps)), self.pieces] = self.steps
        return heights.cumsum(axis=0)

    def cdf(self, y: Floats, companion: Floats, eta: Floats, own: Floats) -> Floats:
        places, last = self.values.searchsorted(y[:, 0]), len(self.values) - 1
        return 1 - self.above(places.clip(max=last - 1), eta, own) * (places < last)[:, None]

    def mean(self, eta: Floats, own: Floats) -> Floats:
        """Over many values, a stretch of them counts as its middle one."""
        values = self.values
        along = np.linspace(0, 1, len(values)) + (values - values[0]) / np.ptp(values)
        ends = np.unique(along.searchsorted(np.linspace(0, 2 - 1e-9, _STEPS + 1)))
        edges = values if len(values) <= _STEPS else values[ends]
        middles = values.searchsorted((edges[1:] + edges[:-1]) / 2, "right") - 1
        pairs = zip(np.diff(edges), middles[:, None], strict=True)
        return values[0] + sum(width * self.above(place, eta, own) for width, place in pairs)

    def predictive(self, terms: Terms, drawn: Parameters, rows: NewRows) -> Predictive:
        return DiscretePredictive(self, terms, drawn, rows, self.values)

    def quality(
        self, data: Observed, eta: Floats, posterior: Posterior, law: Callable[[], Predictive]
    ) -> Quality:
        ordered = concordance(data.y, Outcomes(data).companion, self.latent(eta), data.weights)
        return Quality(latent_r2(eta, self.unit, data.weights), math.nan, ordered)


def even_pieces(masses: Floats, most: int) -> Ints:
    """For steps with these masses: a piece for each, or else so many with about equal masses."""
    if len(masses) <= most:
        return np.arange(len(masses))
    shares = (masses.cumsum() - masses / 2) / masses.sum()
    return np.unique((most * shares).astype(int), return_inverse=True)[1]


def latent_r2(eta: Floats, noise_sd: float, weights: Floats) -> float:
    """McKelvey and Zavoina's: the share of a latent score's variance that eta explains."""
    explained = np.average((eta - np.average(eta, weights=weights)) ** 2, weights=weights)
    return float(explained / (explained + noise_sd**2))


def concordance(y: Floats, is_seen: Floats, score: Floats, weights: Floats) -> float:
    """Harrell's C. An outcome that is not seen lies beyond y. Long tables are thinned evenly."""
    kept = np.lexsort([score, y])[:: 1 + len(y) // _COMPARED_ROWS]
    y, is_seen, score, weights = (own[kept] for own in (y, is_seen, score, weights))
    is_lower = (y[:, None] < y) | ((y[:, None] == y) & (is_seen == 0))
    pairs = is_lower * (is_seen * weights)[:, None] * weights
    agreement = np.sum(pairs * np.sign(score - score[:, None]))
    return float(0.5 + agreement / pairs.sum() / 2) if pairs.any() else math.nan
