"""The scikit-learn estimator."""

import copy
import math
import os
import warnings
from collections.abc import Iterator, Mapping, Sequence
from numbers import Integral, Real
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from linear_pfn.effects import Floats
from linear_pfn.many import Fits, fit_many
from linear_pfn.posterior.amortized import AmortizedPosterior, TrainedNetwork
from linear_pfn.posterior.joint import JointPosterior
from linear_pfn.posterior.predictive import Predictive
from linear_pfn.posterior.statistics import summarize_each
from linear_pfn.prior.inclusion import bayes_factors, inclusion
from linear_pfn.question import Question, changed_prior
from linear_pfn.results import JointResults
from linear_pfn.solver import METHOD_NAMES, Solver
from linear_pfn.tables.arrays import as_frame, as_outcome, order_caution
from linear_pfn.tables.cautions import scale_caution, table_cautions
from linear_pfn.tables.columns import floats
from linear_pfn.tables.names import folded
from linear_pfn.tables.plain import Plain, position_names
from linear_pfn.tables.prepare import Prepared, prepare
from pfnkit.errors import require

_METHODS = ("auto", *METHOD_NAMES)
_UNTRAINED = {
    "coefficients": "These weights were trained with loss.coefficients=0, so they give none.",
    "predictive": "These weights were trained with loss.predictive=0, so they give no intervals.",
}
_Generator = np.random.RandomState | np.random.Generator | None
Columns = str | int | Sequence[str | int] | None


class LinearPFN(JointResults, RegressorMixin, BaseEstimator):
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
    prior
        Changed prior constants, such as {"slab_median": 0.3, "active.main.mean_count": 2}.
    tolerance, budget
        The sampler stops when every PIP's Monte Carlo error is under `tolerance`, or else after
        `budget` units of work. A unit takes up to about a second.

    Attributes
    ----------
    effect_names_, pip_, coef_
        Arrays over the effects: main effects, then the allowed pairs, named "a:b". `pip_` holds
        posterior inclusion probabilities, and `coef_` posterior means in the data's units, for
        predictors centred at `center_`.
    intercept_, center_
        The prediction when every predictor is at its mean, and those means.
    selected_
        The names of the effects with a PIP above one half.
    method_, converged_
        The method that was used, and False if that was a sampler that did not converge.
    account_, n_rows_
        What became of each row and column, and the number of complete rows, which were used.
    notes_
        What there is to know about this fit. Each note is also issued as a warning.
    """

    def __init__(
        self,
        method: str = "auto",
        weights: str | Path | None = None,
        scale_y: bool = True,
        random_state: int | None = 0,
        *,
        predictors: Columns = None,
        categorical: Columns = None,
        reference: Mapping[Any, Any] | None = None,
        always: Columns = None,
        interactions: str | Sequence[Any] = "all",
        moderators: Columns = None,
        prior: Mapping[str, Any] | None = None,
        tolerance: float = 0.01,
        budget: float = 60,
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

    def fit(self, X: Any, y: Any) -> Self:
        """Fit to X (rows, predictors) and y (rows,), given as arrays or pandas objects."""
        self._check_arguments()
        question, data, columns, named = self._read(X, y)
        effects, trained = question.candidates(data), TrainedNetwork.load(self.weights)
        model = changed_prior(trained.prior.model, self.prior)

        (table,) = summarize_each(trained.prior.model, data.chunks(), data.y[:, None])
        rows = (np.vstack(list(data.chunks())), data.y) if trained.reads(table.n) else None
        seed = _seed(self.random_state)
        solver = Solver(trained, model, effects, table, rows, seed, self.tolerance, self.budget)
        method, method_notes = solver.choose(self.method)
        posterior = solver.solve(method)
        finite = np.isfinite(posterior.pip).all() and np.isfinite(posterior.coef).all()
        require(finite, f"method {method!r} gave no finite answer for this table")

        notes = order_caution(X, y) + data.notes + table_cautions(data, table) + method_notes
        notes += [] if self.scale_y else scale_caution(model, data.y)
        notes += [_UNTRAINED[name] for name in sorted(trained.losses_off) if method == "pfn"]
        if isinstance(posterior, AmortizedPosterior) and (doubt := posterior.doubt):
            other = solver.joint_method
            notes.append(f"The network may be far off here: {doubt}. Use the method {other!r}.")
        for note in notes:
            warnings.warn(note, stacklevel=2)

        self._solver, self._scaling, self._y_sd = solver, data.scaling, float(data.y.std())
        self._question, self.n_features_in_ = question, len(columns)
        self.__dict__.pop("feature_names_in_", None)
        if named:
            self.feature_names_in_ = np.array(columns, dtype=object)
        self.effect_names_ = np.array(effects.names(data.scaling.predictors), dtype=object)
        self.center_, self.account_, self.n_rows_ = data.scaling.center, data.account, table.n
        self._adopt(method, posterior)
        self.notes_ = notes + self._warn_if_unconverged(posterior)
        return self

    def fit_many(self, X: Any, y: Any) -> Fits:
        """What `fit` finds in each of many datasets. The estimator itself stays as it is.

        `y` is a list of outcomes, or an array (datasets, rows). `X` is as many tables, or one for
        all. NumPy arrays go through the network in batches, and anything else one by one.
        """
        self._check_arguments()
        return fit_many(self, X, y)

    def summary(self) -> pd.DataFrame:
        """One row per effect, in the order of `effect_names_`.

        Where `bound` is "<" or ">", `bayes_factor` is a bound, at a PIP of 0.001 or 0.999.
        """
        check_is_fitted(self)
        prior = inclusion(self._solver.model.active, self._solver.effects)
        bayes_factor, bound = bayes_factors(prior, self.pip_)
        return self._by_effect(
            prior=prior,
            pip=self.pip_,
            bound=bound,
            bayes_factor=bayes_factor,
            coef=self.coef_,
            coef_std=self.coef_ / self._scaling.units(self._solver.effects) / self._y_sd,
            selected=self.pip_ > 0.5,
        )

    def predict(self, X: Any) -> Floats:
        """The posterior predictive mean of each row, or NaN for an incomplete row."""
        check_is_fitted(self)
        if np.isnan(self.intercept_):  # these weights give no coefficients
            return self.predict_dist(X).mean()
        signal = [self._solver.effects.signal(x, self._posterior.coef) for x in self._new_rows(X)]
        return self.intercept_ + self._scaling.y_factor * np.concatenate(signal)

    def predict_dist(self, X: Any) -> Predictive:
        """The predictive law: `mean()`, `ppf(q)`, `cdf(y)`, `logpdf(y)`, `interval(level)`."""
        check_is_fitted(self)
        return self._predictive(X)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R^2 on the complete rows."""
        from sklearn.metrics import r2_score  # late, since `select` never needs it

        predicted = self.predict(X)
        observed = self._outcome(y, len(predicted))
        kept = ~np.isnan(predicted + observed)
        require(kept.any(), "there are no complete rows to score")
        weights = None if sample_weight is None else np.asarray(sample_weight)[kept]
        return float(r2_score(observed[kept], predicted[kept], sample_weight=weights))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags

    def _check_arguments(self) -> None:
        method, tolerance, budget = self.method, self.tolerance, self.budget
        require(method in _METHODS, f"method {method!r} is not one of {', '.join(_METHODS)}")
        valid = isinstance(tolerance, Real) and 0.001 <= tolerance <= 0.1
        require(valid, "tolerance must be between 0.001 and 0.1")
        require(isinstance(budget, Real) and 0 < budget < math.inf, "budget must be positive")
        require(isinstance(self.scale_y, bool | np.bool_), "scale_y must be True or False")
        require(isinstance(self.weights, str | os.PathLike | None), "weights must be a path")
        seed = self.random_state
        valid = isinstance(seed, _Generator) or (isinstance(seed, Integral) and seed >= 0)
        require(valid, f"the seed must be a whole number from 0 up, not {seed!r}")

    def _read(self, X: Any, y: Any) -> tuple[Question, Prepared, Sequence[str], bool]:
        """Also gives the names of X's columns, and whether they are its own."""
        takes_all = self.predictors is self.categorical is self.reference is None
        if takes_all and (plain := Plain.of(X, y)):
            columns: Sequence[str] = position_names(X.shape[1])
            question = Question.of(vars(self), columns, named=False)
            return question, plain.prepared(X, y, self.scale_y), columns, False
        frame, named = as_frame(X)
        question = Question.of(vars(self), columns := frame.columns.tolist(), named)
        data = prepare(frame, as_outcome(y, len(frame)), self.scale_y, question.choices)
        return question, data, columns, named

    def _adopt(self, method: str, posterior: AmortizedPosterior | JointPosterior) -> None:
        untrained = method == "pfn" and "coefficients" in self._solver.trained.losses_off
        coef, scaling = posterior.coef * (np.nan if untrained else 1), self._scaling
        self._posterior, self.method_, self.converged_ = posterior, method, posterior.converged
        self.pip_, self.coef_ = posterior.pip.copy(), coef * scaling.units(self._solver.effects)
        self.intercept_ = scaling.y_shift + scaling.y_factor * posterior.stats.intercept(coef)
        self.selected_ = self.effect_names_[self.pip_ > 0.5]

    def _as_joint(self) -> Self:
        """The same fit by a method that gives joint results."""
        check_is_fitted(self)
        twin = copy.copy(self)
        twin._adopt(self._reference_method, self._reference())
        return twin

    def _predictive(self, X: Any, quick: bool = False) -> Predictive:
        x = np.vstack(list(self._new_rows(X)))
        shift = np.where(np.isnan(x[:, 0]), np.nan, self._scaling.y_shift)
        law = self._posterior.predictive(np.nan_to_num(x), quick)
        return law._rescaled(shift, self._scaling.y_factor)

    def _outcome(self, y: Any, rows: int) -> Floats:
        return floats(self._scaling.outcome.read(as_outcome(y, rows)))

    def _frame(self, X: Any) -> pd.DataFrame:
        """Columns match by name if both tables have names, and otherwise by position."""
        frame, named = as_frame(X)
        if not (named and hasattr(self, "feature_names_in_")):
            width, expected = frame.shape[1], self.n_features_in_
            message = (
                f"X has {width} features, but LinearPFN is expecting {expected} features as input"
            )
            require(width == expected, message)
            frame.columns = getattr(self, "feature_names_in_", position_names(width))
        spelling = {folded(name): name for name in frame.columns}
        absent = [c.column for c in self._scaling.codings if c.column not in frame.columns]
        return frame.rename(
            columns={spelling[folded(n)]: n for n in absent if folded(n) in spelling}
        )

    def _new_rows(self, X: Any) -> Iterator[Floats]:
        return self._scaling.chunks(self._scaling.read(self._frame(X)))


def _seed(random_state: Any) -> int:
    if isinstance(random_state, _Generator):
        return int(np.random.default_rng(random_state).integers(2**32))
    return int(random_state)
