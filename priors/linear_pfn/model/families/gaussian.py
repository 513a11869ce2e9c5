"""A continuous outcome with Gaussian noise: the paper's family."""

import math
from dataclasses import dataclass, replace
from typing import Self

import pandas as pd

from linear_pfn.model.families.family import Family, Words, refuse_text, sandwich_words
from linear_pfn.model.likelihoods.likelihood import Reduction
from linear_pfn.model.likelihoods.weighted import reduce_least_squares, weighted_fit
from linear_pfn.model.noise.passes import Passes
from linear_pfn.model.noise.residuals import Residuals
from linear_pfn.model.notes import Note
from linear_pfn.model.observed import Observed
from linear_pfn.model.prior import ModelPrior
from linear_pfn.model.terms import Terms

_PLAIN_LIMIT = (
    "It assumes Gaussian noise of one variance, which binary, count and strongly skewed outcomes "
    "do not have."
)
_ROBUST_LIMIT = (
    "It models the outcome's mean on its own scale. An interaction on this scale may vanish on "
    "another, such as the log."
)


@dataclass(frozen=True)
class Gaussian(Family):
    scale_y: bool = True
    absorbs: bool = False

    takes_any_numbers = True

    def read(self, outcome: pd.Series) -> pd.Series:
        refuse_text(outcome, most_levels=2)
        return outcome

    def fitted(self, data: Observed, levels: tuple[str, ...]) -> Self:
        return replace(self, absorbs=True) if data.absorbed else self

    def cautions(self, data: Observed, prior: ModelPrior) -> list[Note]:
        return [] if self.scale_y else _other_scale(data, prior)

    def reduce(self, terms: Terms, prior: ModelPrior, data: Observed) -> Reduction:
        return reduce_least_squares(terms, prior, data, self.scale_y, self.has_robust_noise)

    def linearized(self, terms: Terms, prior: ModelPrior, data: Observed) -> Residuals:
        mean, sd = data.moments
        return weighted_fit(Passes(terms, data), (data.y - mean) / sd, self.has_robust_noise)[0]

    def words(self, prior: ModelPrior, is_survey: bool, has_groups: bool) -> Words:
        robust, is_weighted = self.has_robust_noise, not self.absorbs
        methods = {
            f"Groups had random intercepts{' and slopes' * robust} with variances estimated by "
            "marginal likelihood.": has_groups and is_weighted and not is_survey,
            "The outcome was z-scored.": self.scale_y,
            "Rows were weighted by a fitted model of their variance.": robust and is_weighted,
            sandwich_words(has_groups): robust or is_survey or (has_groups and self.absorbs),
        }
        return Words(
            model="linear regression",
            heading="",
            axis="standardized coefficient",
            legend="",
            residual="residual",
            residual_caption="Left: a curve suggests a missing term, and a funnel unequal noise. "
            "Right: points far off the line mean that the noise is not Gaussian.",
            group_spread=" (sd {between} between them, {within} within)",
            limit=("Non-Gaussian outcomes", _ROBUST_LIMIT if robust else _PLAIN_LIMIT),
            methods=" ".join(sentence for sentence, holds in methods.items() if holds),
            widened="the noise, the intercept and the size of effects were",
            prior=f"The noise variance s² was inverse-gamma with shape {prior.noise_shape:g} and "
            f"scale {prior.noise_scale:g}.",
        )


def _other_scale(data: Observed, prior: ModelPrior) -> list[Note]:
    """For an outcome that is used as given."""
    typical, mean = math.sqrt(prior.noise_scale / prior.noise_shape), data.y.mean()
    sd = data.moments[1]
    if typical / 10 < sd < 50 * typical and abs(mean) < 10 * max(typical, sd):
        return []
    found = f"mean {mean:.3g} and sd {sd:.3g}"
    text = f"The outcome has {found}, far from the prior's scale. Consider scale_y=True."
    return [Note.warning("outcome_scale", text)]
