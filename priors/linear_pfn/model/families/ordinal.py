"""Ordered levels, by proportional odds: P(y <= level j) = expit(cut point j - eta).

The first cut point is 0, and the steps of `Ranked` lead to the others. Between the cut points a and
b, less eta, a row's log-likelihood is -softplus(a) - softplus(-b) + log(1 - exp(a - b)).
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Self

import numpy as np
import pandas as pd
from scipy import special

from linear_pfn.model.families.binomial import LOGISTIC_SD
from linear_pfn.model.families.family import About, Words, about_event
from linear_pfn.model.families.ranked import Ranked, even_pieces
from linear_pfn.model.likelihoods.law import Expansion, Outcomes, logistic
from linear_pfn.model.names import as_argument, listing
from linear_pfn.model.observed import Observed
from linear_pfn.model.posteriors.predictive import Predictive
from linear_pfn.model.prior import ModelPrior
from linear_pfn.model.types import Floats, Ints
from pfnkit.errors import InputError

_MOST_PIECES = 20
_BEYOND = 600.0  # the cut points outside the first and the last level


@dataclass(frozen=True)
class Ordinal(Ranked):
    labels: tuple[str, ...] = ()
    first_cut: float = 0.0  # of the outcome alone

    title, scale, ratio, unit = "ordered logistic", "log odds", "odds ratio", LOGISTIC_SD
    lowest, has_levels, is_ordered, options = -math.inf, True, True, ("levels",)
    numbers = "ordered numbers"
    fit_sentence = "Concordance: {concordance}. Latent R²: {r2}."
    own_prior_sentence = "Gaps between cut points were log-normal around the outcome's own (sd 2)."

    def read(self, outcome: pd.Series) -> pd.Series:
        if outcome.dtype != "category" or outcome.cat.ordered:
            return outcome
        levels = outcome.cat.categories.tolist()
        raise InputError(
            f"the outcome {outcome.name!r} holds text with no declared order. List its levels from "
            f"the lowest to the highest, by reordering --levels "
            f"{listing(levels, 12, lambda level: as_argument(str(level))).replace(', ', ' ')} "
            "(in Python, `levels`)"
        )

    def fitted(self, data: Observed, levels: tuple[str, ...]) -> Self:
        values, masses = Outcomes(data).tally
        cuts = np.log(masses.cumsum()[:-1] / masses[::-1].cumsum()[-2::-1])
        return replace(
            self,
            values=values,
            steps=np.diff(cuts),
            pieces=even_pieces(masses[1:-1], _MOST_PIECES),
            labels=levels or tuple(f"{value:.15g}" for value in values),
            first_cut=cuts[0],
        )

    @property
    def center(self) -> float:
        return -self.first_cut

    def own_prior(self, y: Floats) -> tuple[Floats, Floats]:
        return np.zeros(self.heights.shape[1]), np.full(self.heights.shape[1], 2.0)

    def own_estimates(self, own: Floats) -> dict[str, float]:
        names = (f"{below}|{above}" for below, above in pairwise(self.labels))
        return dict(zip(names, (self.heights @ np.exp(own)).tolist(), strict=True))

    def expand(self, data: Outcomes, eta: Floats, own: Floats) -> Expansion:
        """The curvature in the own parameters is Gauss and Newton's, which is never negative."""
        places, weights, stretch = self.values.searchsorted(data.y), data.weights, np.exp(own)
        (below, above), heights = self._around(places, own), np.pad(self.heights, [(1, 1), (0, 0)])
        (low, p_low, v_low), (high, p_high, v_high) = logistic(below - eta), logistic(eta - above)
        lower, upper = heights[places].T, heights[places + 1].T  # (m, rows)
        gaps, masses = self.steps * stretch[:, self.pieces], data.tally[1][1:-1]
        ratio, by_piece = gaps / np.expm1(gaps.clip(max=_BEYOND)), np.eye(own.shape[1])[self.pieces]

        pulls = v_low[:, None] * lower, v_high[:, None] * upper
        bend = (pulls[0] * weights) @ lower.T + (pulls[1] * weights) @ upper.T
        of_gaps = (ratio * (ratio + gaps) * masses) @ by_piece
        rise = (p_high * weights) @ upper.T - (p_low * weights) @ lower.T
        curvature = v_low + v_high + 1e-300
        return Expansion(
            value=np.log(-np.expm1(-gaps)) @ masses - (low + high) @ weights,
            slope=p_low - p_high,
            curvature=curvature,
            skew=(v_high * (1 - 2 * p_high) - v_low * (1 - 2 * p_low)) / curvature,
            own_slope=stretch * rise + (ratio * masses) @ by_piece,
            own_curvature=stretch[:, None] * bend * stretch[:, :, None]
            + of_gaps[:, None] * np.eye(own.shape[1]),
            coupling=-stretch[:, :, None] * (pulls[0] + pulls[1]),
        )

    def logpmf(self, y: Floats, companion: Floats, eta: Floats, own: Floats) -> Floats:
        below, above = (cuts.T for cuts in self._around(self.values.searchsorted(y[:, 0]), own))
        ends = special.log_expit(eta - below) + special.log_expit(above - eta)
        return ends + np.log(-np.expm1(below - above))

    def above(self, places: Ints, eta: Floats, own: Floats) -> Floats:
        return special.expit(eta - self.heights[places] @ np.exp(own).T)

    def latent(self, eta: Floats) -> Floats:
        return eta

    def about(self, column: str, levels: tuple[str, ...], companion: str | None) -> About:
        labels = self.labels
        shown = labels if len(labels) <= 12 else (*labels[:2], "...", labels[-1])
        outcome = f"{column}, ordered as {' < '.join(shown)}"
        return About(outcome, f"the odds of a higher category of {column} are")

    def mean_name(self, column: str, levels: tuple[str, ...]) -> str:
        return (
            f"{column} (0 is {levels[0]}, {len(levels) - 1} is {levels[-1]})" if levels else column
        )

    def beside_prediction(self, law: Predictive, level: float) -> Mapping[str, Floats]:
        """Each level's probability too, unless they are many."""
        shown = zip(self.labels, self.values, strict=True) if len(self.values) <= 12 else ()
        chances = {f"P({label})": np.exp(law.logpdf(value)) for label, value in shown}
        return {**super().beside_prediction(law, level), **chances}

    def words(self, prior: ModelPrior, is_survey: bool, has_groups: bool) -> Words:
        words = super().words(prior, is_survey, has_groups)
        title, text = words.limit
        return words._replace(
            legend=f"The odds are those of a higher level, at any cut point.\n{words.legend}",
            limit=(title, f"{text} It takes an odds ratio to be the same at every cut point."),
        )

    def _around(self, places: Ints, own: Floats) -> tuple[Floats, Floats]:
        """The cut points below and above these levels, both (M, rows)."""
        cuts = np.exp(own) @ self.heights.T
        cuts = np.hstack([np.full((len(own), 1), -_BEYOND), cuts, cuts[:, -1:] + _BEYOND])
        return cuts[:, places], cuts[:, places + 1]


class TwoNumbers(Ordinal):
    """A binomial outcome, such as 1 or 2, whose predictions stay in its own units."""

    title, numbers, own_prior_sentence = (
        "logistic",
        "two numbers, of which the larger is the event",
        "",
    )

    def about(self, column: str, levels: tuple[str, ...], companion: str | None) -> About:
        return about_event(column, *self.labels)

    def words(self, prior: ModelPrior, is_survey: bool, has_groups: bool) -> Words:
        return Ranked.words(self, prior, is_survey, has_groups)
