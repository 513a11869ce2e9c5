"""The scikit-learn regressor."""

from typing import Any

from sklearn.base import RegressorMixin
from sklearn.utils import Tags

from linear_pfn.estimators.arguments import takes_options
from linear_pfn.estimators.base import BaseLinearPFN, result_of
from linear_pfn.model.families import FAMILIES, family_class
from linear_pfn.model.types import Floats


@takes_options("method", "weights", "scale_y", "random_state")
class LinearPFN(RegressorMixin, BaseLinearPFN):
    """Bayesian variable selection over main effects and pairwise interactions.

    A column is given by its name or its position.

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
        For an ordinal, censored or survival outcome, both are those of its latent score.
    concordance_
        For an ordinal or survival outcome, the share of pairs of rows that it orders rightly.
    selected_
        The names of the effects with a PIP above one half.
    feature_importances_
        For each column of X, the largest PIP of a term that is made from it.
    clusters_, dispersion_
        With `groups`, their number and `share` of the noise. For the negative binomial family, the
        a in its variance mu + a mu^2. Otherwise None.
    family_, family_parameters_
        The family that was used, and its own parameters by name, such as cut points.
    method_, converged_
        The method that was used, and False if that was a sampler that did not converge.
    pip_error_
        The largest error in a PIP that the network expects of itself, or None.
    account_, n_rows_
        What became of each row and column, and the number of rows that were used.
    notes_
        The texts of `notes()`. Those of severity "warning" are issued as a `LinearPFNWarning`.
    """

    def predict(self, X: Any) -> Floats:
        """The predictive mean of each row. An incomplete one gets NaN, unless gaps are imputed."""
        return result_of(self).predict(X)

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """R^2 on the complete rows or, for survival times, the concordance."""
        return self._scored(result_of(self).family.score, X, self.predict(X), y, sample_weight)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.positive_only = (
            str(self.family) in FAMILIES and family_class(self.family).lowest >= 0
        )
        return tags
