"""Counts, whose mean is exp(eta) times any exposure."""

import math

import numpy as np
import pandas as pd
from scipy import special

from linear_pfn.model.families.family import About, refuse_any, refuse_text
from linear_pfn.model.families.generalized import Generalized
from linear_pfn.model.likelihoods.law import Expansion, Outcomes, logistic
from linear_pfn.model.notes import Note
from linear_pfn.model.observed import Observed
from linear_pfn.model.types import Floats, Mask

_LARGEST_COUNT = 1e9  # beyond which rounding shows in the evidence
_LARGEST_ETA = 80.0  # so that a wild step of Newton's method does not overflow
_OVERDISPERSED = 1.3


def is_no_count(values: Floats) -> Mask:
    return (values < 0) | (values % 1 > 0) | (values > _LARGEST_COUNT)


class Count(Generalized):
    scale, ratio, unit, options = "log rate", "rate ratio", 1.0, ("exposure",)
    fit_sentence = "Share of the Poisson deviance explained: {deviance_explained}."
    measures = ("deviance_explained",)

    def read(self, outcome: pd.Series) -> pd.Series:
        refuse_text(outcome)
        rule = (
            "a count is a whole number from 0 to 1e9; for a rate, give the count and its exposure"
        )
        refuse_any(outcome, is_no_count, rule, "the outcome ")
        return outcome

    def check_companion(self, column: pd.Series, outcome: pd.Series | None = None) -> None:
        refuse_any(column, lambda values: values <= 0, "an exposure must be positive")

    def about(self, column: str, levels: tuple[str, ...], companion: str | None) -> About:
        if companion is None:
            return About(f"the count {column}", f"the expected count of {column} is")
        outcome = f"the count {column}, with the exposure {companion}"
        return About(outcome, f"the rate of {column} per {companion} is")

    def mean(self, eta: Floats, own: Floats) -> Floats:
        return np.exp(np.minimum(eta, _LARGEST_ETA))

    def start(self, data: Observed) -> float:
        return math.log(data.weights @ data.y / (data.weights @ np.exp(data.offset)))


class Poisson(Count):
    title, rows_per_level = "Poisson", 0

    def expand(self, data: Outcomes, eta: Floats, own: Floats) -> Expansion:
        mean = self.mean(eta, own)
        return Expansion((data.y * eta - mean) @ data.weights, data.y - mean, mean, 1.0)

    def logpmf(self, y: Floats, companion: Floats, eta: Floats, own: Floats) -> Floats:
        return y * eta - self.mean(eta, own) - special.gammaln(y + 1)

    def cdf(self, y: Floats, companion: Floats, eta: Floats, own: Floats) -> Floats:
        return special.pdtr(y, self.mean(eta, own))

    def misfit(self, data: Observed, eta: Floats, own: Floats) -> list[Note]:
        """By Dean and Lawless's score test."""
        mean = self.mean(eta, own)
        excess, size = data.weights @ ((data.y - mean) ** 2 - data.y), data.weights @ mean**2
        ratio = data.weights @ (data.y - mean) ** 2 / (data.weights @ mean)
        if excess < 3 * math.sqrt(2 * size) or ratio < _OVERDISPERSED:
            return []
        text = (
            f"The counts vary {ratio:.3g} times as much as a Poisson model allows, so it "
            "overstates the evidence. Use --family negative_binomial (in Python, "
            "family='negative_binomial')."
        )
        return [Note.warning("overdispersion", text)]


class NegativeBinomial(Count):
    """Its variance is mu + dispersion mu^2, and its own parameter the log of that dispersion.

    With size = 1 / dispersion, it is logistic in eta - log(size), with y + size trials.
    """

    title = "negative binomial"
    own_sentence = "Dispersion: a = {dispersion}, in the variance m + a m²."
    own_prior_sentence = "The dispersion's prior was log-normal, with median 0.3 and log sd 1.5."

    def own_prior(self, y: Floats) -> tuple[Floats, Floats]:
        return np.log([0.3]), np.array([1.5])

    def own_estimates(self, own: Floats) -> dict[str, float]:
        return {"dispersion": math.exp(own[0])}

    def noise_sd(self, own: Floats) -> Floats:
        return np.exp(own[:, 0] / 2)

    def expand(self, data: Outcomes, eta: Floats, own: Floats) -> Expansion:
        """With no coupling, since that of the dispersion and the mean is 0 on average."""
        (values, totals), weights = data.tally, data.weights
        size, logit = np.exp(-own), eta + own
        (softplus, p, variance), trials = logistic(logit), data.y + size
        slope, curvature = data.y - trials * p, trials * variance
        gamma, digamma, trigamma = (
            (f(values + size) - f(size)) @ totals
            for f in (special.gammaln, special.digamma, lambda v: special.zeta(2, v))
        )
        value = gamma + (data.y * logit - trials * softplus) @ weights
        size, by_size = size[:, 0], digamma - softplus @ weights
        rise = slope @ weights - size * by_size
        bend = curvature @ weights - size * (by_size + size * trigamma + 2 * p @ weights)
        return Expansion(value, slope, curvature, 1 - 2 * p, rise[:, None], bend[:, None, None])

    def logpmf(self, y: Floats, companion: Floats, eta: Floats, own: Floats) -> Floats:
        size, logit = np.exp(-own[:, 0]), eta + own[:, 0]
        ways = -special.betaln(y + 1, size) - np.log(y + size)
        return ways + y * special.log_expit(logit) + size * special.log_expit(-logit)

    def cdf(self, y: Floats, companion: Floats, eta: Floats, own: Floats) -> Floats:
        return special.betainc(np.exp(-own[:, 0]), y + 1, special.expit(-eta - own[:, 0]))
