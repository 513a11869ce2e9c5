"""An outcome with two values, or successes among trials, by logistic regression."""

import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from linear_pfn.model.families.counts import is_no_count
from linear_pfn.model.families.family import About, Family, about_event, refuse_any, refuse_text
from linear_pfn.model.families.generalized import Generalized
from linear_pfn.model.likelihoods.drawn import DiscretePredictive, DrawnPredictive
from linear_pfn.model.likelihoods.law import Expansion, Outcomes, logistic
from linear_pfn.model.likelihoods.likelihood import NewRows, Quality
from linear_pfn.model.names import listing
from linear_pfn.model.observed import Observed
from linear_pfn.model.posteriors.mixture import Parameters
from linear_pfn.model.posteriors.posterior import Posterior
from linear_pfn.model.posteriors.predictive import Predictive
from linear_pfn.model.terms import Terms
from linear_pfn.model.types import Floats
from pfnkit.errors import InputError, require

LOGISTIC_SD = math.pi / math.sqrt(3)


class Successes(Generalized):
    title, scale, ratio, unit = "logistic", "log odds", "odds ratio", LOGISTIC_SD
    numbers, options = "successes among the trials", ("trials",)
    fit_sentence = "R² of the shares of successes: {r2}."

    def read(self, outcome: pd.Series) -> pd.Series:
        refuse_text(outcome)
        rule = "with trials, it must be the whole number of successes, and not their share"
        refuse_any(outcome, is_no_count, rule, "the outcome ")
        return outcome

    def check_companion(self, column: pd.Series, outcome: pd.Series | None = None) -> None:
        refuse_any(column, is_no_count, "trials are a whole number from 0 to 1e9")
        if outcome is not None:
            trials = column.to_numpy(dtype=float, na_value=np.nan)
            rule = f"that is more successes than {column.name!r} has trials"
            refuse_any(outcome, lambda values: values > trials, rule, "the outcome ")

    def about(self, column: str, levels: tuple[str, ...], companion: str | None) -> About:
        outcome = f"{column}, which counts the events among the trials in {companion}"
        return About(outcome, f"the odds of {column} are")

    def start(self, data: Observed) -> float:
        share = data.weights @ data.y / (data.weights @ Outcomes(data).companion)
        require(0 < share < 1, "every trial is a success, so there is nothing to explain")
        return float(special.logit(share))

    def mean(self, eta: Floats, own: Floats) -> Floats:
        return special.expit(eta)

    def expand(self, data: Outcomes, eta: Floats, own: Floats) -> Expansion:
        (softplus, p, variance), trials = logistic(eta), data.companion
        value = (data.y * eta - trials * softplus) @ data.weights
        return Expansion(value, data.y - trials * p, trials * variance, 1 - 2 * p)

    def logpmf(self, y: Floats, companion: Floats, eta: Floats, own: Floats) -> Floats:
        failures = (companion - y).clip(0)
        ways = -special.betaln(y + 1, failures + 1) - np.log1p(companion)
        log_mass = ways + y * eta + companion * special.log_expit(-eta)
        return np.where(y > companion, -np.inf, log_mass)

    def cdf(self, y: Floats, companion: Floats, eta: Floats, own: Floats) -> Floats:
        below = special.betainc((companion - y).clip(1), y + 1, special.expit(-eta))
        return np.where(y >= companion, 1, below)

    def quality(
        self, data: Observed, eta: Floats, posterior: Posterior, law: Callable[[], Predictive]
    ) -> Quality:
        """Each row's share counts by its trials."""
        trials = Outcomes(data).companion
        weights, overall = data.weights / trials.clip(1), special.expit(self.start(data))
        squares, total = (
            weights @ (data.y - mean) ** 2 for mean in (law().mean(), trials * overall)
        )
        return Quality.of(float(squares), float(total), data.n, posterior)


class Binomial(Successes):
    """Of one trial."""

    numbers, constant = "0/1, where 1 is the event", "constant (it has one class)"
    fit_sentence, measures = "Area under the ROC curve: {auc}. Efron's R²: {r2}.", ("auc",)
    can_overdisperse = False
    has_levels = True  # codes such as 1 and 2 do not say which is the event

    @classmethod
    def of(cls, settings: Any) -> Family:
        return super().of(settings) if settings.trials is None else Successes.of(settings)

    def read(self, outcome: pd.Series) -> pd.Series:
        """Numbers other than 0 and 1 become levels, the smaller first."""
        is_factor = outcome.dtype == "category"
        values = outcome.cat.categories if is_factor else np.unique(outcome.dropna())
        if len(values) > 2:
            shown = listing([*values.tolist()], 4)
            raise InputError(
                f"the outcome {outcome.name!r} has {len(values)} different values ({shown}), but a "
                "binomial one has two, unless you name its trials (--trials NAME). Only binary "
                "classification is supported, not continuous values"
            )
        if is_factor or {*values} <= {0, 1}:
            return outcome
        labels = {value: f"{value:.15g}" for value in values}
        return outcome.map(labels).astype(pd.CategoricalDtype([*dict.fromkeys(labels.values())]))

    def about(self, column: str, levels: tuple[str, ...], companion: str | None) -> About:
        return about_event(column, *levels or ("0", "1"))

    def mean_name(self, column: str, levels: tuple[str, ...]) -> str:
        return f"P({column} = {levels[1] if levels else 1})"

    def predictive(self, terms: Terms, drawn: Parameters, rows: NewRows) -> Predictive:
        return DiscretePredictive(self, terms, drawn, rows, np.arange(2.0))

    def beside_prediction(self, law: Predictive, level: float) -> Mapping[str, Floats]:
        """The probability's interval, since the outcome's own would run from 0 to 1."""
        assert isinstance(law, DrawnPredictive)
        return dict(zip(("lower", "upper"), law.mean_interval(level), strict=True))

    def cdf(self, y: Floats, companion: Floats, eta: Floats, own: Floats) -> Floats:
        return np.where(y >= 1, 1, special.expit(-eta))
