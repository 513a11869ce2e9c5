"""The estimators' common methods: a thin door to `analysis`."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from linear_pfn.analysis import audit, joint, sensitivity
from linear_pfn.analysis.fitting import Analysis
from linear_pfn.analysis.many import Fits, fit_many
from linear_pfn.analysis.result import Result
from linear_pfn.analysis.settings import OPTIONS, Settings
from linear_pfn.analysis.user_data import UserData
from linear_pfn.data.tables.arrays import as_frame
from linear_pfn.data.tables.design import read_weights
from linear_pfn.estimators.warnings import warn
from linear_pfn.model.notes import Note
from linear_pfn.model.posteriors.predictive import Predictive
from linear_pfn.model.types import Floats
from pfnkit.errors import require


class BaseLinearPFN(BaseEstimator):
    """What the regressor and the classifier share."""

    __init__: Callable[..., None]  # from `takes_options`
    # Under scikit-learn's metadata routing, the groups that split the rows also cluster them.
    __metadata_request__fit: ClassVar = {"groups": True}

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None, groups: Any = None) -> Self:
        """Fit to X (rows, predictors) and y (rows,), given as arrays or pandas objects.

        `sample_weight` and `groups` have a value for each row, or name a column of X. Rows with
        one label in `groups` form a cluster. A column of X with their name is no predictor.
        Several names or columns are crossed groups, and "a:b" is b numbered within a.
        Without y, X also holds the outcome that `formula` names.
        """
        result = Analysis(self._settings()).fit(UserData(X, y, sample_weight, groups))
        warn(result.notes)
        self._result, self.n_features_in_ = result, len(result.columns)
        self.__dict__.pop("feature_names_in_", None)
        if as_frame(X)[1] if result.formula else result.question.choices.named:
            self.feature_names_in_ = np.array(result.columns, dtype=object)
        self.effect_names_ = np.array(result.terms.effect_names, dtype=object)
        self.pip_, self.coef_, self.intercept_ = result.pip, result.coef, result.intercept
        self.center_, self.selected_ = (
            result.scaling.center,
            self.effect_names_[result.is_selected[result.terms.owner]],
        )
        self.method_, self.converged_ = result.engine.name, result.posterior.converged
        self.pip_error_, self.family_ = result.posterior.expected_error, result.settings.family_name
        self.account_, self.n_rows_ = result.account, result.account.rows_used
        self.clusters_, self.family_parameters_ = result.clusters, result.own_estimates
        self.dispersion_ = self.family_parameters_.get("dispersion")
        self.notes_ = [note.text for note in result.notes]
        return self

    @property
    def r2_(self) -> float:
        return result_of(self).quality.r2  # on demand, since it can take a prediction of every row

    @property
    def noise_sd_(self) -> float:
        return result_of(self).quality.noise_sd

    @property
    def concordance_(self) -> float:
        return result_of(self).quality.concordance

    @property
    def feature_importances_(self) -> Floats:
        return result_of(self).column_pips()

    def fit_many(
        self, X: Any, y: Any, *, on_error: str = "raise", n_jobs: int | None = None
    ) -> Fits:
        """What `fit` finds in each of many datasets. The estimator itself stays as it is.

        `y` is a list of outcomes, or an array (datasets, rows). `X` is as many tables, or one for
        all. With `on_error="record"`, a refused dataset gets NaN and an entry in `errors`. `n_jobs`
        is joblib's, as is the choice of a backend.
        """
        fits = fit_many(self._settings(), X, y, on_error, n_jobs)
        warn(_counted(fits))
        return fits

    def summary(self) -> pd.DataFrame:
        """One row per effect, in the order of `effect_names_`.

        A PIP beyond 0.001 or 0.999 is not resolved, so `bayes_factor` is then computed at that
        limit. `bound` says whether the true factor is below it ("<") or above it (">").
        """
        return result_of(self).summary()

    def terms(self) -> pd.DataFrame:
        """One row per term, a thing that can be selected: `name`, `kind`, `prior` and `pip`.

        With `always` or `test`, a further column gives each one's `role`.
        """
        return result_of(self).term_table()

    def notes(self) -> pd.DataFrame:
        """Each note's `kind`, `severity` and `text`. A "warning" could change a conclusion."""
        return pd.DataFrame(result_of(self).notes, columns=Note._fields)

    def predict_dist(self, X: Any) -> Predictive:
        """The predictive law: `mean()`, `ppf(q)`, `cdf(y)`, `logpdf(y)`, `interval(level)`."""
        return result_of(self).predictive(X)

    def intervals(self, level: float = 0.95, given_inclusion: bool = False) -> pd.DataFrame:
        """Each coefficient's posterior `mean`, `sd` and central interval, `lower` to `upper`.

        By default a model without the effect counts as 0. With `given_inclusion` such models are
        left out, and an effect that no likely model holds gets NaN.
        """
        return joint.intervals(result_of(self), level, given_inclusion)

    def ratios(self, level: float = 0.95, given_inclusion: bool = True) -> pd.DataFrame:
        """Each effect's odds, rate or hazard `ratio` per unit, from `lower` to `upper`.

        They are the exponentials of `intervals`. A pair's is a ratio of ratios.
        """
        return joint.ratios(result_of(self), level, given_inclusion)

    def top_models(self, count: int = 10) -> pd.DataFrame:
        """The most probable models' `effects` and `probability`, and the mass `remaining` after."""
        return joint.top_models(result_of(self), count)

    def probability_any(self, effects: str | Iterable[str]) -> float:
        """That at least one of these effects is active. A factor stands for all its levels."""
        return joint.probability_any(result_of(self), effects)

    def credible_sets(self, level: float = 0.95, purity: float = 0.5) -> pd.DataFrame:
        """Groups of `effects` with a `probability` of `level` or more that one is active.

        All members correlate at least `purity` in absolute value. A clear effect stands alone.
        """
        return joint.credible_sets(result_of(self), level, purity)

    def draws(self, count: int = 4000, random_state: int | None = None) -> joint.Draws:
        """Joint draws of the model, coefficients and noise. The seed is the fit's unless given."""
        return joint.draws(result_of(self), count, random_state)

    def diagnostics(self) -> pd.DataFrame:
        """The sampler's split `r_hat`, effective sample size `ess` and `mcse` of each PIP."""
        return joint.diagnostics(result_of(self))

    def check_network(self) -> pd.DataFrame:
        """The network beside the sampler, or beside the exact posterior where there is one.

        The effects are sorted by how much the two PIPs differ.
        """
        table, notes = sensitivity.check_network(result_of(self))
        warn(notes)
        return table

    def sensitivity(self, priors: Mapping[str, Mapping[str, Any]] | None = None) -> pd.DataFrame:
        """PIPs under the `fitted` prior and under others, all by one method.

        `priors` maps a label to changed constants, as the `prior` argument takes them. By default
        they expect `smaller`, `larger`, `fewer` and `more` effects.
        """
        table, notes = sensitivity.sensitivity(result_of(self), priors)
        warn(notes)
        return table

    def audit(self, X: Any, y: Any = None) -> pd.DataFrame:
        """Whether each selected interaction `holds` under the robust model, given the fitted X, y.

        The other columns are its `name`, `pip` and `robust_pip`, and the `reason` why not.
        """
        table, notes = audit.audit(result_of(self), X, y)
        warn(notes)
        return table

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags

    def _scored(
        self, metric: Callable[..., float], X: Any, predicted: Floats, y: Any, weights: Any
    ) -> float:
        """`metric` takes the complete rows as `Family.score` does."""
        columns = (
            result_of(self).outcome(result_of(self).observed(X, y), len(predicted)),
            result_of(self).companion(X),
            predicted,
        )
        kept = ~np.isnan(sum(columns))
        require(kept.any(), "there are no complete rows to score")
        if isinstance(weights, str):  # a search hands on what `fit` was given
            weights = read_weights(as_frame(X)[0], weights)
        weights = None if weights is None else np.asarray(weights)[kept]
        return float(metric(*(column[kept] for column in columns), weights))

    def _settings(self) -> Settings:
        return Settings(**{name: value for name, value in vars(self).items() if name in OPTIONS})


def result_of(fit: BaseLinearPFN) -> Result:
    """For the other doors, which take an estimator."""
    check_is_fitted(fit)
    return fit._result


def _counted(fits: Fits) -> Iterator[Note]:
    """One warning for each kind that any dataset has."""
    refused = {i: error for i, error in enumerate(fits.errors) if error}
    by_kind = defaultdict(dict, {"refused_dataset": refused} if refused else {})
    for i, own in enumerate(fits.warnings):
        for kind, text in own.items():
            by_kind[kind][i] = text
    for kind, texts in by_kind.items():
        what, first = "`errors`" if texts is refused else f"the warning `{kind}`", min(texts)
        count = f"{len(texts)} of {len(fits.errors)} datasets have {what}"
        yield Note.warning(kind, f"{count}, such as dataset {first}: {texts[first]}")
