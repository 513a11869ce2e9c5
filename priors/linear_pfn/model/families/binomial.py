"""An outcome with two values, by logistic regression."""

import math

import numpy as np
import pandas as pd
from scipy import special

from linear_pfn.model.families.generalized import Generalized
from linear_pfn.model.likelihoods.discrete import DiscretePredictive
from linear_pfn.model.likelihoods.law import Expansion, Outcomes, logistic
from linear_pfn.model.names import listing
from linear_pfn.model.posteriors.predictive import Predictive
from linear_pfn.model.types import Floats
from pfnkit.errors import InputError


class Binomial(Generalized):
    title, scale, ratio = "logistic", "log odds", "odds ratio"
    numbers, constant = "0/1, where 1 is the event", "constant (it has one class)"
    unit, largest = math.pi / math.sqrt(3), 1  # the sd of the latent logistic noise
    has_levels = True  # codes such as 1 and 2 do not say which is the event

    def read(self, outcome: pd.Series) -> pd.Series:
        """Numbers other than 0 and 1 become levels, the smaller first."""
        is_factor = outcome.dtype == "category"
        values = outcome.cat.categories if is_factor else np.unique(outcome.dropna())
        if len(values) > 2:
            shown = listing([*values.tolist()], 4)
            raise InputError(
                f"the outcome {outcome.name!r} has {len(values)} different values ({shown}), but a "
                "binomial one has two. Only binary classification is supported, not continuous "
                "values"
            )
        if is_factor or {*values} <= {0, 1}:
            return outcome
        labels = {value: f"{value:.15g}" for value in values}
        return outcome.map(labels).astype(pd.CategoricalDtype([*dict.fromkeys(labels.values())]))

    def mean_name(self, column: str, levels: tuple[str, ...]) -> str:
        return f"P({column} = {levels[1] if levels else 1})"

    def predicted_interval(self, law: Predictive, level: float) -> tuple[Floats, Floats]:
        """That of the probability, since the outcome's own would run from 0 to 1."""
        assert isinstance(law, DiscretePredictive)
        return law.mean_interval(level)

    def mean(self, eta: Floats, own: Floats) -> Floats:
        return special.expit(eta)

    def link(self, mean: float) -> float:
        return float(special.logit(mean))

    def expand(self, data: Outcomes, eta: Floats, own: Floats) -> Expansion:
        softplus, p, variance = logistic(eta)
        return Expansion((data.y * eta - softplus) @ data.weights, data.y - p, variance, 1 - 2 * p)

    def logpmf(self, y: Floats, eta: Floats, own: Floats) -> Floats:
        return special.log_expit((2 * y - 1) * eta)

    def cdf(self, y: Floats, eta: Floats, own: Floats) -> Floats:
        return np.where(y >= 1, 1, special.expit(-eta))
