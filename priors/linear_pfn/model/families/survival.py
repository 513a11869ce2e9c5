"""The time to an event, by proportional hazards: P(y > t) = exp(-exp(eta) H(t)).

The baseline H is Kaplan and Meier's, with a free factor for each of a few pieces. So, as in Cox's
regression, only the order of the times counts. An event is known to lie within its step of H, which
is exact for tied times too (Prentice and Gloeckler 1978).

Nothing is known after the follow-up ends, so a predicted time is cut there.
"""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from linear_pfn.model.families.family import About, Words, refuse_any, refuse_text
from linear_pfn.model.families.ranked import Ranked, concordance, even_pieces
from linear_pfn.model.likelihoods.law import Expansion, Outcomes
from linear_pfn.model.observed import Observed
from linear_pfn.model.posteriors.predictive import Predictive
from linear_pfn.model.prior import ModelPrior
from linear_pfn.model.types import Floats, Ints
from pfnkit.errors import require

_MOST_PIECES, _EVENTS_PER_PIECE = 16, 4
_LARGEST_ETA = 80.0  # so that a wild step of Newton's method does not overflow


@dataclass(frozen=True)
class Survival(Ranked):
    """Its values are the times of events, and last that at which the follow-up ends."""

    events: float = 0  # how many were seen

    title, scale, ratio = "proportional hazards", "log hazard", "hazard ratio"
    unit = math.pi / math.sqrt(6)  # the sd of the latent extreme-value noise
    numbers, options = "times", ("event",)
    fit_sentence = "Concordance: {concordance}."
    own_prior_sentence = (
        "The baseline hazard was the Kaplan-Meier estimate's, times a log-normal factor with "
        f"log sd 3 in each of up to {_MOST_PIECES} periods."
    )

    def read(self, outcome: pd.Series) -> pd.Series:
        refuse_text(outcome)
        refuse_any(outcome, lambda times: times < 0, "a time cannot be negative", "the outcome ")
        return outcome

    def check_companion(self, column: pd.Series, outcome: pd.Series | None = None) -> None:
        rule = "it must be 1 where the event happened, and 0 where the time is censored"
        refuse_any(column, lambda values: np.abs(values * (1 - values)) > 0, rule, "the event ")

    def fitted(self, data: Observed, levels: tuple[str, ...]) -> Self:
        outcomes, places = Outcomes(data), np.unique(data.y, return_inverse=True)[1]
        (times, masses), events = (
            outcomes.tally,
            np.bincount(places, data.weights * outcomes.companion),
        )
        require(events.any(), "every time is censored, so there is nothing to explain")
        at_risk, times, events = (
            masses[::-1].cumsum()[::-1][events > 0],
            times[events > 0],
            events[events > 0],
        )
        # Where all who are left have the event, the step would be infinite.
        steps = -np.log1p(-np.minimum(events / at_risk, 0.9))
        count = int(np.clip(events.sum() // _EVENTS_PER_PIECE, 1, _MOST_PIECES))
        # The baseline bends most at its end, where few events make long steps.
        pieces = even_pieces(events / events.sum() + steps / steps.sum() / 2, count)
        end = max(data.y.max(), np.nextafter(times[-1], np.inf))
        own = replace(self, values=np.append(times, end), steps=steps, pieces=pieces)
        return replace(own, events=float(data.copies @ outcomes.companion))

    def own_prior(self, y: Floats) -> tuple[Floats, Floats]:
        """The first piece's factor is the intercept."""
        return np.zeros(self.pieces[-1]), np.full(self.pieces[-1], 3.0)

    def expand(self, data: Outcomes, eta: Floats, own: Floats) -> Expansion:
        (survived, step), event, weights = (
            self._steps_of(data.y, data.companion),
            data.companion,
            data.weights,
        )
        stretch, risk = _stretch(own), np.exp(np.minimum(eta, _LARGEST_ETA))
        by_piece = (
            risk[:, None] * stretch[:, :, None] * self.heights[survived].T
        )  # (M, pieces, rows)
        hazard = by_piece.sum(axis=1)

        last = (risk * stretch[:, self.pieces[step]] * self.steps[step]).clip(1e-300, 700)
        rise = event * last / np.expm1(last)  # the slope of log(1 - exp(-last)) in log(last)
        bend = rise * np.maximum(last + rise - 1, 0)
        third = rise * (last - bend) - bend * (last + rise - 1)
        is_own = self.pieces[step] == np.arange(1, stretch.shape[1])[:, None]
        coupling = by_piece[:, 1:] + bend[:, None] * is_own
        return Expansion(
            value=(event * np.log(-np.expm1(-last)) - hazard) @ weights,
            slope=rise - hazard,
            curvature=hazard + bend,
            skew=(hazard + third) / (hazard + bend + 1e-300),
            own_slope=(rise * weights) @ is_own.T - by_piece[:, 1:] @ weights,
            own_curvature=(coupling @ weights)[:, None] * np.eye(own.shape[1]),
            coupling=coupling,
        )

    def logpmf(self, y: Floats, companion: Floats, eta: Floats, own: Floats) -> Floats:
        survived, step = self._steps_of(y[:, 0], companion[:, 0])
        stretch, risk = _stretch(own).T, np.exp(np.minimum(eta, _LARGEST_ETA))
        last = risk * stretch[self.pieces[step]] * self.steps[step, None] + 1e-300
        is_event = companion * (y <= self.values[-2])
        return is_event * np.log(-np.expm1(-last)) - risk * (self.heights[survived] @ stretch)

    def above(self, places: Ints, eta: Floats, own: Floats) -> Floats:
        hazard = self.heights[places + 1] @ _stretch(own).T
        return np.exp(-np.exp(np.minimum(eta, _LARGEST_ETA)) * hazard)

    def latent(self, eta: Floats) -> Floats:
        return -eta

    def cdf_around(self, y: Floats, companion: Floats, law: Predictive) -> tuple[Floats, Floats]:
        low, high = super().cdf_around(y, companion, law)
        passed = np.where(y < self.values[-1], high, law.cdf(self.values[-2]))
        return np.where(companion, low, passed), np.where(companion, high, 1)

    def score(self, y: Floats, companion: Floats, mean: Floats, weights: Floats | None) -> float:
        return concordance(y, companion, mean, np.ones(len(y)) if weights is None else weights)

    def about(self, column: str, levels: tuple[str, ...], companion: str | None) -> About:
        event = f"{companion} = 1" if companion else "the event"
        seen = f"{self.events:,.0f} seen, any others censored"
        return About(f"{column}, the time until {event} ({seen})", f"the hazard of {event} is")

    def mean_name(self, column: str, levels: tuple[str, ...]) -> str:
        return f"{column} (up to {self.values[-1]:g})"

    def words(self, prior: ModelPrior, is_survey: bool, has_groups: bool) -> Words:
        words = super().words(prior, is_survey, has_groups)
        title, text = words.limit
        more = (
            "It takes hazard ratios to be constant in time, and censoring to say nothing of risk."
        )
        return words._replace(
            legend=f"A higher hazard means an earlier event.\n{words.legend}",
            limit=(title, f"{text} {more}"),
        )

    def _steps_of(self, y: Floats, event: Floats) -> tuple[Ints, Ints]:
        """How many each row has outlived, and the one that holds its event if it has any."""
        times = self.values[:-1]
        survived = np.where(event, times.searchsorted(y), times.searchsorted(y, "right"))
        return survived, np.minimum(survived, len(times) - 1)


def _stretch(own: Floats) -> Floats:
    return np.exp(np.pad(own, [(0, 0), (1, 0)]))
