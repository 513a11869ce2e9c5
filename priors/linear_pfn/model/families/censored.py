"""An outcome with a floor or a ceiling, by Tobin's model: a normal score that is cut to the bounds.

The family's own parameter is the logarithm of the noise sd, in units of the score's whole sd.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import special

from linear_pfn.model.families.choosing import piled_ends
from linear_pfn.model.families.family import About, Words, refuse_any, refuse_text
from linear_pfn.model.families.generalized import Generalized
from linear_pfn.model.families.ranked import latent_r2
from linear_pfn.model.likelihoods.drawn import BoundedPredictive
from linear_pfn.model.likelihoods.law import Expansion, Outcomes
from linear_pfn.model.likelihoods.likelihood import NewRows, Quality
from linear_pfn.model.observed import Observed
from linear_pfn.model.posteriors.mixture import Parameters
from linear_pfn.model.posteriors.posterior import Posterior
from linear_pfn.model.posteriors.predictive import Predictive
from linear_pfn.model.prior import ModelPrior
from linear_pfn.model.terms import Terms
from linear_pfn.model.types import Floats
from pfnkit.errors import require

_ROUNDING = 3e-4  # noise that every outcome counts as having, so that the sd never reaches 0
_LOG_ROOT_2PI = math.log(2 * math.pi) / 2


@dataclass(frozen=True)
class Censored(Generalized):
    bounds: Any = None  # (low, high), either of which may be None
    score_moments: tuple[float, float] = 0.0, 1.0  # its rough mean and sd

    title, scale, lowest, options = "censored (tobit)", "uncensored score", -math.inf, ("bounds",)
    fit_sentence = "Latent R²: {r2}. Residual sd: {noise_sd}."
    own_prior_sentence = "The noise sd was log-normal, with median s and log sd 2."
    draws = 256

    def read(self, outcome: pd.Series) -> pd.Series:
        refuse_text(outcome)
        low, high = self.limits
        rule = f"its bounds are {low:g} and {high:g}"
        refuse_any(outcome, lambda values: (values < low) | (values > high), rule, "the outcome ")
        return outcome

    @property
    def limits(self) -> tuple[float, float]:
        low, high = (None, None) if self.bounds is None else self.bounds
        return -math.inf if low is None else float(low), math.inf if high is None else float(high)

    def fitted(self, data: Observed, levels: tuple[str, ...]) -> Self:
        values, masses = Outcomes(data).tally
        own = replace(self, bounds=piled_ends(values, masses)) if self.bounds is None else self
        advice = "name its limits with --bounds (in Python, `bounds`)"
        is_found = self.bounds is not None or np.isfinite(own.limits).any()
        require(is_found, f"the outcome piles up at neither end; {advice}")
        inside = (values > own.limits[0]) & (values < own.limits[1])
        require(inside.any(), "every outcome lies at a bound; use the family 'binomial'")
        # A normal quantile plot, through the limits and the values between them.
        below = masses.cumsum() - masses * np.where(inside, 0.5, values >= own.limits[1])
        scores, weights = (
            special.ndtri(below / masses.sum()),
            np.where(inside, masses, masses.min()),
        )
        sd, mean = np.polyfit(scores, values, 1, w=np.sqrt(weights))
        return replace(own, score_moments=(float(mean), float(sd)))

    @property
    def center(self) -> float:
        return self.score_moments[0]

    @property
    def unit(self) -> float:
        return self.score_moments[1]

    @property
    def standard(self) -> float:
        return self.unit

    @property
    def own_sentence(self) -> str:  # type: ignore[override]
        named = zip(("a floor at", "a ceiling at"), self.limits, strict=True)
        limits = " and ".join(f"{name} {at:g}" for name, at in named if math.isfinite(at))
        return f"The outcome has {limits or 'no limit'}."

    def own_prior(self, y: Floats) -> tuple[Floats, Floats]:
        return np.zeros(1), np.array([2.0])

    def own_estimates(self, own: Floats) -> dict[str, float]:
        return {"noise_sd": self.unit * math.exp(own[0])}

    def noise_sd(self, own: Floats) -> Floats:
        return np.exp(own[:, 0])

    def expand(self, data: Outcomes, eta: Floats, own: Floats) -> Expansion:
        """The curvature is Gauss and Newton's, which is never negative and is right at the mode."""
        sd, side, weights = self.unit * np.exp(own), self._side(data.y), data.weights
        z, is_cut = (data.y - eta) / sd, side != 0
        value, rise, bend, skew = -(z**2) / 2 - own, -z, np.ones_like(z), np.zeros_like(z)
        beyond = (side * z)[:, is_cut].clip(-1e4)  # how far the limit lies past eta
        value[:, is_cut] = special.log_ndtr(beyond)
        ratio = math.sqrt(2 / math.pi) / special.erfcx(-beyond.clip(max=30) / math.sqrt(2))
        excess = (beyond + ratio).clip(1e-4)
        rise[:, is_cut], bend[:, is_cut] = side[is_cut] * ratio, ratio * excess
        skew[:, is_cut] = side[is_cut] * (excess + ratio - 1 / excess) / sd
        rounding = _ROUNDING**2 * np.exp(-2 * own) * weights[~is_cut].sum()
        return Expansion(
            value=value @ weights - rounding[:, 0] / 2,
            slope=-rise / sd,
            curvature=bend / sd**2,
            skew=skew,
            own_slope=((-z * rise - ~is_cut) @ weights)[:, None] + rounding,
            own_curvature=((bend * z**2 + ~is_cut) @ weights)[:, None, None]
            + 2 * rounding[..., None],
            coupling=(bend * z / sd)[:, None],
        )

    def mean(self, eta: Floats, own: Floats) -> Floats:
        sd, mean = self.unit * self.noise_sd(own), eta.copy()
        for sign, limit in zip((1, -1), self.limits, strict=True):
            if math.isfinite(limit):
                z = sign * (limit - eta) / sd
                mean += sign * sd * (z * special.ndtr(z) + np.exp(-(z**2) / 2 - _LOG_ROOT_2PI))
        return mean.clip(*self.limits)

    def logpmf(self, y: Floats, companion: Floats, eta: Floats, own: Floats) -> Floats:
        sd, side = self.unit * self.noise_sd(own), self._side(y)
        z = (y - eta) / sd
        return np.where(side, special.log_ndtr(side * z), -(z**2) / 2 - np.log(sd) - _LOG_ROOT_2PI)

    def cdf(self, y: Floats, companion: Floats, eta: Floats, own: Floats) -> Floats:
        below, (low, high) = special.ndtr((y - eta) / self.unit / self.noise_sd(own)), self.limits
        return np.select([y < low, y >= high], [0, 1], below)

    def predictive(self, terms: Terms, drawn: Parameters, rows: NewRows) -> Predictive:
        return BoundedPredictive(self, terms, drawn, rows, self.limits)

    def quality(
        self, data: Observed, eta: Floats, posterior: Posterior, law: Callable[[], Predictive]
    ) -> Quality:
        noise_sd = self.own_estimates(posterior.own)["noise_sd"]
        return Quality(latent_r2(eta, noise_sd, data.weights), noise_sd)

    def about(self, column: str, levels: tuple[str, ...], companion: str | None) -> About:
        return About(column, f"the uncensored score of {column} is")

    def words(self, prior: ModelPrior, is_survey: bool, has_groups: bool) -> Words:
        return (
            super()
            .words(prior, is_survey, has_groups)
            ._replace(
                axis="standardized coefficient",
                legend="Coefficients are in the outcome's units, for the score that it would have "
                "without its limits.\nNear a limit, {mean} itself changes less.",
                limit=(
                    "Other noise",
                    "It takes the uncensored score to be normal, with one variance.",
                ),
            )
        )

    def _side(self, y: Floats) -> Floats:
        """1 at the floor, -1 at the ceiling, and 0 between them."""
        return 1.0 * (y <= self.limits[0]) - (y >= self.limits[1])
