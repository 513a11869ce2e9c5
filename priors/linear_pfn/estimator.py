"""The scikit-learn estimator: a thin door to `analysis`, and the home of its documentation."""

import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import fields
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import r2_score
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from linear_pfn.analysis import audit, joint, sensitivity
from linear_pfn.analysis.fitting import Analysis
from linear_pfn.analysis.many import Fits, fit_many
from linear_pfn.analysis.result import Result
from linear_pfn.analysis.settings import ColumnChoice, Settings
from linear_pfn.model.notes import Note
from linear_pfn.model.predictive import Predictive
from linear_pfn.model.types import Floats
from pfnkit.errors import require


class LinearPFN(RegressorMixin, BaseEstimator):
    """Bayesian variable selection over main effects and pairwise interactions.

    Parameters
    ----------
    method
        "pfn" runs the network, "exact" sums over all models, and "mcmc" samples them. "auto" runs
        the network on what it was trained for, and otherwise says which other method it used.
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
    tolerance, budget
        The sampler stops when every PIP's Monte Carlo error is under `tolerance`, or else after
        `budget` units of work. A unit takes up to about a second.

    Attributes
    ----------
    effect_names_, pip_, coef_
        Arrays over the effects: main effects, the allowed pairs, named "a:b", and then the shapes
        of curves. `pip_` holds the posterior inclusion probability of each one's term, and `coef_`
        posterior means in the data's units, for predictors centred at `center_`.
    intercept_, center_
        The prediction when every predictor is at its mean, and those means.
    r2_, noise_sd_
        R^2 of `predict` on the fitted rows, and the sd of its residuals in the outcome's units.
    selected_
        The names of the effects with a PIP above one half.
    method_, converged_
        The method that was used, and False if that was a sampler that did not converge.
    account_, n_rows_
        What became of each row and column, and the number of complete rows, which were used.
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

    def fit(self, X: Any, y: Any) -> Self:
        """Fit to X (rows, predictors) and y (rows,), given as arrays or pandas objects."""
        result = Analysis(self._settings()).fit(X, y)
        _warn(result.notes)
        self._result, self.n_features_in_ = result, len(result.question.columns)
        self.__dict__.pop("feature_names_in_", None)
        if result.question.choices.named:
            self.feature_names_in_ = np.array(result.question.columns, dtype=object)
        self.effect_names_ = np.array(result.terms.effect_names, dtype=object)
        self.pip_, self.coef_, self.intercept_ = result.pip, result.coef, result.intercept
        self.center_, self.selected_ = result.scaling.center, self.effect_names_[self.pip_ > 0.5]
        self.r2_, self.noise_sd_ = result.quality
        self.method_, self.converged_ = result.engine.name, result.posterior.converged
        self.account_, self.n_rows_ = result.account, result.problem.n
        self.notes_ = [note.text for note in result.notes]
        return self

    def fit_many(
        self, X: Any, y: Any, *, on_error: str = "raise", n_jobs: int | None = None
    ) -> Fits:
        """What `fit` finds in each of many datasets. The estimator itself stays as it is.

        `y` is a list of outcomes, or an array (datasets, rows). `X` is as many tables, or one for
        all. With `on_error="record"`, a refused dataset gets NaN and an entry in `errors`. `n_jobs`
        is joblib's, as is the choice of a backend.
        """
        fits = fit_many(self._settings(), X, y, on_error, n_jobs)
        for field, texts in (("errors", fits.errors), ("notes", [*map(" ".join, fits.notes)])):
            if found := [i for i, text in enumerate(texts) if text]:
                count = f"{len(found)} of {len(texts)} datasets have `{field}`"
                example = f"such as dataset {found[0]}: {texts[found[0]]}"
                warnings.warn(f"{count}, {example}", stacklevel=2)
        return fits

    def summary(self) -> pd.DataFrame:
        """One row per effect, in the order of `effect_names_`.

        A PIP beyond 0.001 or 0.999 is not resolved, so `bayes_factor` is then computed at that
        limit. `bound` says whether the true factor is below it ("<") or above it (">").
        """
        return result_of(self).summary()

    def terms(self) -> pd.DataFrame:
        """One row per term, a thing that can be selected: `name`, `kind`, `prior` and `pip`."""
        return result_of(self).term_table()

    def notes(self) -> pd.DataFrame:
        """Each note's `kind`, `severity` and `text`. A "warning" could change a conclusion."""
        return pd.DataFrame(result_of(self).notes, columns=Note._fields)

    def predict(self, X: Any) -> Floats:
        """The posterior predictive mean of each row, or NaN for an incomplete row."""
        return result_of(self).predict(X)

    def predict_dist(self, X: Any) -> Predictive:
        """The predictive law: `mean()`, `ppf(q)`, `cdf(y)`, `logpdf(y)`, `interval(level)`."""
        return result_of(self).predictive(X)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R^2 on the complete rows."""
        predicted = self.predict(X)
        observed = self._result.outcome(y, len(predicted))
        kept = ~np.isnan(predicted + observed)
        require(kept.any(), "there are no complete rows to score")
        weights = None if sample_weight is None else np.asarray(sample_weight)[kept]
        return float(r2_score(observed[kept], predicted[kept], sample_weight=weights))

    def intervals(self, level: float = 0.95, given_inclusion: bool = False) -> pd.DataFrame:
        """Each coefficient's posterior `mean`, `sd` and central interval, `lower` to `upper`.

        By default a model without the effect counts as 0. With `given_inclusion` such models are
        left out, and an effect that no likely model holds gets NaN.
        """
        return joint.intervals(result_of(self), level, given_inclusion)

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
        _warn(notes)
        return table

    def sensitivity(self, priors: Mapping[str, Mapping[str, Any]] | None = None) -> pd.DataFrame:
        """PIPs under the `fitted` prior and under others, by the exact posterior or the sampler.

        `priors` maps a label to changed constants, as the `prior` argument takes them. By default
        they expect `smaller`, `larger`, `fewer` and `more` effects.
        """
        table, notes = sensitivity.sensitivity(result_of(self), priors)
        _warn(notes)
        return table

    def audit(self, X: Any, y: Any) -> pd.DataFrame:
        """Whether each selected interaction `holds` under the robust model, given the fitted X, y.

        The other columns are its `name`, `pip` and `robust_pip`, and the `reason` why not.
        """
        table, notes = audit.audit(result_of(self), X, y)
        _warn(notes)
        return table

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags

    def _settings(self) -> Settings:
        return Settings(**{field.name: getattr(self, field.name) for field in fields(Settings)})


def result_of(fit: LinearPFN) -> Result:
    """For the other doors, which take an estimator."""
    check_is_fitted(fit)
    return fit._result


def _warn(notes: Iterable[Note]) -> None:
    for note in notes:
        category = ConvergenceWarning if note.kind == "not_converged" else UserWarning
        warnings.warn(note.text, category, stacklevel=3)
