"""What all families but the Gaussian share: they are fitted by Laplace's approximation."""

from collections.abc import Callable
from dataclasses import replace
from typing import ClassVar

import numpy as np
from scipy.special import ndtri

from linear_pfn.model.families.family import Family, Words, sandwich_words
from linear_pfn.model.likelihoods.approximate import linearized, reduce_approximately
from linear_pfn.model.likelihoods.drawn import DiscretePredictive
from linear_pfn.model.likelihoods.law import Law
from linear_pfn.model.likelihoods.likelihood import NewRows, Reduction
from linear_pfn.model.noise.residuals import Residuals
from linear_pfn.model.observed import Observed
from linear_pfn.model.posteriors.mixture import Parameters
from linear_pfn.model.posteriors.predictive import Predictive
from linear_pfn.model.prior import ModelPrior
from linear_pfn.model.terms import Terms
from linear_pfn.model.types import Floats


class Generalized(Family, Law):
    """A subclass gives `read`, the mathematics of a `Law`, and these words."""

    title: ClassVar[str]  # in "... regression"
    scale: ClassVar[str]  # that of eta
    own_prior_sentence: ClassVar[str] = ""
    lowest: ClassVar[float] = 0
    rows_per_level: ClassVar[float] = 10  # the bias is about one part in that many

    def prior(self, gaussian: ModelPrior) -> ModelPrior:
        """The outcome is not centred, so the intercept is vague. No noise can vanish, so even a
        wide slab ends, which keeps a perfect prediction's coefficients within reason.
        """
        low, high = gaussian.slab_range
        return replace(gaussian, intercept_variance=25.0, slab_range=(low, min(high, 10.0)))

    def reduce(self, terms: Terms, prior: ModelPrior, data: Observed) -> Reduction:
        return reduce_approximately(terms, prior, data, self, self.has_robust_noise)

    def linearized(self, terms: Terms, prior: ModelPrior, data: Observed) -> Residuals:
        return linearized(terms, prior, data, self, self.has_robust_noise)

    def predictive(self, terms: Terms, drawn: Parameters, rows: NewRows) -> Predictive:
        """For whole numbers from 0."""
        return DiscretePredictive(self, terms, drawn, rows)

    def residuals(
        self, y: Floats, companion: Floats, mean: Floats, law: Callable[[], Predictive]
    ) -> Floats:
        """Dunn and Smyth's (1996), which are standard normal however discrete the outcome."""
        low, high = self.cdf_around(y, companion, law())
        below = high - np.random.default_rng(0).random(len(y)) * (high - low)
        return ndtri(below.clip(1e-12, 1 - 1e-12))

    def cdf_around(self, y: Floats, companion: Floats, law: Predictive) -> tuple[Floats, Floats]:
        """Below and above all that each row's outcome may have been."""
        return law.cdf(np.nextafter(y, -np.inf)), law.cdf(y)

    def words(self, prior: ModelPrior, is_survey: bool, has_groups: bool) -> Words:
        scale, ratio, typical = self.scale, self.ratio, self.unit * prior.slab_median**0.5
        has_sandwich = (self.has_robust_noise and self.can_overdisperse) or is_survey or has_groups
        return Words(
            model=f"{self.title} regression",
            heading=f"{self.title} regression",
            axis=f"{scale} per standard deviation",
            legend=f"Coefficients are on the scale of the {scale}. The {ratio} is for one unit "
            "more, in the models with the effect.\nAn interaction is on that scale too: it is a "
            f"ratio of {ratio}s. In {{mean}} itself, it can be absent or reversed.",
            residual="quantile residual",
            residual_caption="Randomized quantile residuals, which are standard normal if the "
            "model holds. Left: a curve suggests a missing term, and a funnel unequal noise. "
            "Right: points far off the line mean that the outcome has another distribution.",
            group_spread="",
            limit=("Other scales", f"It finds interactions in the {scale}, and no others."),
            methods=sandwich_words(has_groups) if has_sandwich else "",
            widened="the size of effects was",
            prior=f"On the scale of the {scale}, s was {self.unit:.2f}, so an active main effect "
            f"had a typical standard deviation of {typical:#.2g} per standard deviation of its "
            f"predictor. {self.own_prior_sentence}",
            approximation="Models were found under a quadratic approximation of the likelihood, "
            "and then reweighted by their own Laplace approximations.",
        )
