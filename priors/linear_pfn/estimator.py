"""The scikit-learn estimator."""

import warnings
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import check_is_fitted

from linear_pfn.effects import Floats, effect_names, signal
from linear_pfn.posterior import exact
from linear_pfn.posterior.amortized import AmortizedPosterior, TrainedNetwork
from linear_pfn.posterior.predictive import Predictive
from linear_pfn.posterior.statistics import summarize
from linear_pfn.prior.model import LinearModel
from linear_pfn.tables.arrays import as_frame, as_outcome, order_caution
from linear_pfn.tables.prepare import prepare
from pfnkit.errors import require

METHODS = ("auto", "pfn", "exact")
_UNTRAINED = {
    "coefficients": "These weights were trained with loss.coefficients=0, so they give none.",
    "predictive": "These weights were trained with loss.predictive=0, so they give no intervals.",
}


class LinearPFN(RegressorMixin, BaseEstimator):
    """Bayesian variable selection over main effects and all pairwise interactions.

    Parameters
    ----------
    method
        "pfn" runs the network. "exact" sums over all models, for up to 6 predictors. "auto" runs
        the network inside its trained range, and outside it is exact where it can be.
    weights
        A weights file or a run folder, which also sets the prior. By default the shipped ones.
    scale_y
        Whether to z-score y. The prior expects an outcome of about that scale. X always is.
    random_state
        Seeds any method that draws random numbers. "pfn" and "exact" draw none.

    Attributes
    ----------
    effect_names_, pip_, coef_
        Arrays over the effects: main effects, then pairs named "a:b". `pip_` holds posterior
        inclusion probabilities, and `coef_` posterior means in the data's units, for predictors
        centred at `center_`.
    intercept_
        The prediction when every predictor is at its mean.
    center_
        The means of the predictors in use.
    selected_
        The names of the effects with a PIP above one half.
    method_
        The method that was used.
    n_rows_
        The number of complete rows, which were used.
    notes_
        What there is to know about this fit. Each note is also issued as a warning.
    """

    def __init__(
        self,
        method: str = "auto",
        weights: str | Path | None = None,
        scale_y: bool = True,
        random_state: int | None = 0,
    ) -> None:
        self.method = method
        self.weights = weights
        self.scale_y = scale_y
        self.random_state = random_state

    def fit(self, X: Any, y: Any) -> Self:
        """Fit to X (rows, predictors) and y (rows,), given as arrays or pandas objects."""
        require(
            self.method in METHODS, f"method {self.method!r} is not one of {', '.join(METHODS)}"
        )
        frame, named = as_frame(X)
        data = prepare(frame, as_outcome(y, len(frame)), self.scale_y)
        trained = TrainedNetwork.load(self.weights)
        model, (n, p) = trained.prior.model, data.x.shape
        method, notes = _choose_method(self.method, trained, n, p)
        notes = order_caution(X, y) + data.notes + notes
        notes += [] if self.scale_y else _scale_caution(model, data.y)

        stats = summarize(model, data.x, data.y)
        posterior = (
            AmortizedPosterior(trained, stats, data.x, data.y)
            if method == "pfn"
            else exact.ExactPosterior(model, stats)
        )
        finite = np.isfinite(posterior.pip).all() and np.isfinite(posterior.coef).all()
        require(finite, f"method {method!r} gave no finite answer for this table")

        losses_off = trained.losses_off if method == "pfn" else frozenset()
        notes += [_UNTRAINED[name] for name in sorted(losses_off)]
        coef = posterior.coef * (np.nan if "coefficients" in losses_off else 1)

        self._posterior, self._scaling = posterior, data.scaling
        self._prior_pip = model.active.inclusion(p)
        self._coef_std = coef / data.y.std()
        self.n_features_in_ = frame.shape[1]
        self.__dict__.pop("feature_names_in_", None)
        if named:
            self.feature_names_in_ = frame.columns.to_numpy(dtype=object)
        self.effect_names_ = np.array(effect_names(data.scaling.predictors), dtype=object)
        self.pip_ = posterior.pip
        self.coef_ = data.scaling.coef(coef)
        self.intercept_ = data.scaling.y_shift + data.scaling.y_factor * stats.intercept(coef)
        self.center_ = data.scaling.x_mean.copy()
        self.selected_ = self.effect_names_[self.pip_ > 0.5]
        self.method_, self.n_rows_, self.notes_ = method, n, notes
        for note in notes:
            warnings.warn(note, stacklevel=2)
        return self

    def summary(self) -> pd.DataFrame:
        """One row per effect, in the order of `effect_names_`."""
        check_is_fitted(self)
        columns = {
            "name": self.effect_names_,
            "prior": self._prior_pip,
            "pip": self.pip_,
            "coef": self.coef_,
            "coef_std": self._coef_std,
            "selected": self.pip_ > 0.5,
        }
        return pd.DataFrame(columns)

    def predict(self, X: Any) -> Floats:
        """The posterior predictive mean of each row, or NaN for an incomplete row."""
        x = self._new_rows(X)
        if np.isnan(self.intercept_):  # these weights give no coefficients
            return self.predict_dist(X).mean()
        return self.intercept_ + self._scaling.y_factor * signal(x, self._posterior.coef)

    def predict_dist(self, X: Any) -> Predictive:
        """The predictive law: `mean()`, `ppf(q)`, `cdf(y)`, `logpdf(y)`, `interval(level)`."""
        x = self._new_rows(X)
        shift = np.where(np.isnan(x[:, 0]), np.nan, self._scaling.y_shift)
        return self._posterior.predictive(np.nan_to_num(x))._rescaled(shift, self._scaling.y_factor)

    def _new_rows(self, X: Any) -> Floats:
        """Z-scored. Columns match by name if both tables have names, and otherwise by position."""
        check_is_fitted(self)
        frame, named = as_frame(X)
        if not (named and hasattr(self, "feature_names_in_")):
            width, expected = frame.shape[1], self.n_features_in_
            require(width == expected, f"X has {width} columns, but the fit had {expected}")
            frame.columns = getattr(self, "feature_names_in_", [f"x{j}" for j in range(width)])
        x = self._scaling.x(frame)
        x[np.isnan(x).any(axis=1)] = np.nan
        return x


def _choose_method(asked: str, trained: TrainedNetwork, n: int, p: int) -> tuple[str, list[str]]:
    if asked == "exact":
        exact.require_enumerable(p)
        return "exact", []
    if trained.covers(n, p):
        return "pfn", []
    outside = f"This {n} by {p} table is outside the trained range of {trained.trained_range()}"
    if asked == "auto" and p <= exact.MAX_PREDICTORS:
        return "exact", [f"{outside}, so the exact posterior was used."]
    return "pfn", [f"{outside}, so the network's answer may be inaccurate."]


def _scale_caution(model: LinearModel, y: Floats) -> list[str]:
    typical = np.sqrt(model.noise_scale / model.noise_shape)
    if typical / 10 < y.std() < 50 * typical and abs(y.mean()) < 10 * max(typical, y.std()):
        return []
    found = f"mean {y.mean():.3g} and sd {y.std():.3g}"
    return [f"The outcome has {found}, far from the prior's scale. Consider scale_y=True."]
