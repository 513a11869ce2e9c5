"""The scikit-learn regressor, and the home of the estimators' documentation."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from sklearn.base import RegressorMixin
from sklearn.metrics import r2_score
from sklearn.utils import Tags

from linear_pfn.analysis.settings import ColumnChoice
from linear_pfn.estimators.base import BaseLinearPFN, result_of
from linear_pfn.model.types import Floats


class LinearPFN(RegressorMixin, BaseLinearPFN):
    """Bayesian variable selection over main effects and pairwise interactions.

    Parameters
    ----------
    method
        "pfn" runs the network, "exact" sums over all models, and "mcmc" samples them. "auto" runs
        the network, and says so if it goes on to another method because the network doubts itself.
        What needs whole models, such as `draws`, then comes from one of the others when asked for.
    weights
        A weights file or a run folder, which also sets the prior. By default the shipped ones.
    scale_y
        Whether to z-score y. The prior expects an outcome of about that scale. X always is.
    random_state
        Seeds the sampler and `draws`. None takes a fresh seed.
    predictors
        Use only these columns, and those that another argument names. Here and below, a column is
        given by name or position. By default every column is used but labels, dates and free text.
    categorical, reference
        Columns of codes to treat as factors, and a dict from a factor to its reference level.
    always
        Predictors that are in every model.
    interactions, moderators
        "all", "none", or the pairs to allow, as "a:b" or ("a", "b"). With `moderators`, only the
        pairs that hold one of them are allowed, and any that are listed.
    robust
        The model for real data. It turns on each of the next four that is left at None.
    factors
        "levels" selects a factor's levels one by one. "whole" gives it one PIP, and each pair one.
    curves
        Whether numeric predictors may have a smooth curve, or the columns that may.
    noise
        "gaussian", or "robust" to allow for unequal variance, heavy tails and extreme rows.
    prior
        "paper", "wide", or changed constants: {"slab_median": 0.3, "active.main.mean_count": 2}.
        The key "name" then says which of the two they change.
    family, exposure
        "gaussian", "binomial", "poisson" or "negative_binomial". Counts may have an exposure, the
        column of X with each row's time or size. Coefficients are then log odds or log rates.
    weight_type
        What `fit`'s `sample_weight` means: "frequency" counts a row so many times, and "survey"
        is the inverse of its chance to be sampled.
    missing, imputations
        "drop" leaves out the rows with a gap in a predictor. "impute" fills the gaps, so many
        times, and averages the posteriors. By default that is 10, or more if gaps are many.
    unseen_levels
        For a new row with a level that the fit did not see: "error", or "average" over the levels.
    tolerance, budget
        The sampler stops when every PIP's Monte Carlo error is under `tolerance`, or else after
        `budget` units of work. A unit takes up to about a second.

    Attributes
    ----------
    effect_names_, pip_, coef_
        Arrays over the effects: main effects, the allowed pairs, named "a:b", and then the shapes
        of curves. `pip_` holds the posterior inclusion probability of each one's term, and `coef_`
        posterior means in the data's units, for predictors centred at `center_`. Of over 1,770
        allowed pairs, only those with any chance are listed.
    intercept_, center_
        The linear predictor when every predictor is at its mean, and those means.
    r2_, noise_sd_
        R^2 of `predict` on the fitted rows, and the sd of its residuals in the outcome's units.
    selected_
        The names of the effects with a PIP above one half.
    feature_importances_
        For each column of X, the largest PIP of a term that is made from it.
    clusters_, dispersion_
        With `groups`, their number and `share` of the noise. For the negative binomial family, the
        a in its variance mu + a mu^2. Otherwise None.
    method_, converged_
        The method that was used, and False if that was a sampler that did not converge.
    pip_error_
        The largest error in a PIP that the network expects of itself, or None.
    account_, n_rows_
        What became of each row and column, and the number of rows that were used.
    notes_
        The texts of `notes()`. Each is also issued as a warning.
    """

    def __init__(
        self,
        method: str = "auto",
        weights: str | Path | None = None,
        scale_y: bool = True,
        random_state: int | None = 0,
        *,
        predictors: ColumnChoice = None,
        categorical: ColumnChoice = None,
        reference: Mapping[Any, Any] | None = None,
        always: ColumnChoice = None,
        interactions: str | Sequence[Any] = "all",
        moderators: ColumnChoice = None,
        prior: str | Mapping[str, Any] | None = None,
        tolerance: float = 0.01,
        budget: float = 60,
        robust: bool = False,
        factors: str | None = None,
        curves: bool | ColumnChoice = None,
        noise: str | None = None,
        family: str = "gaussian",
        exposure: str | int | None = None,
        weight_type: str = "frequency",
        missing: str = "drop",
        imputations: int | None = None,
        unseen_levels: str = "error",
    ) -> None:
        self.method = method
        self.weights = weights
        self.scale_y = scale_y
        self.random_state = random_state
        self.predictors = predictors
        self.categorical = categorical
        self.reference = reference
        self.always = always
        self.interactions = interactions
        self.moderators = moderators
        self.prior = prior
        self.tolerance = tolerance
        self.budget = budget
        self.robust = robust
        self.factors = factors
        self.curves = curves
        self.noise = noise
        self.family = family
        self.exposure = exposure
        self.weight_type = weight_type
        self.missing = missing
        self.imputations = imputations
        self.unseen_levels = unseen_levels

    def predict(self, X: Any) -> Floats:
        """The predictive mean of each row. An incomplete one gets NaN, unless gaps are imputed."""
        return result_of(self).predict(X)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R^2 on the complete rows."""
        return self._scored(r2_score, self.predict(X), y, sample_weight)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.positive_only = self.family != "gaussian"
        return tags
