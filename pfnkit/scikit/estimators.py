"""The two estimators. `fit` only keeps the rows, which become the context."""

import hashlib
import warnings
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
import torch
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import Tags, check_array, check_consistent_length, column_or_1d
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data
from torch import nn

from pfnkit.batches import SCALE_STREAM, as_array, draw, for_network
from pfnkit.errors import require
from pfnkit.formats.network import load_weights
from pfnkit.formats.weights import weights_file
from pfnkit.scikit.columns import Columns
from pfnkit.scikit.prior_summary import PriorSummary
from pfnkit.tasks.kinds import ClassificationBatch, RegressionBatch

MAX_ROWS = 10_000  # attention takes time in the square of this
_QUERY_ROWS = 2048  # at a time
_ORDERS = 8  # of columns and classes, which a symmetric network averages over


class _PFN(BaseEstimator):
    _kind: ClassVar[type]

    def __init__(self, weights: str | Path, standardize: bool = True) -> None:
        self.weights = weights
        self.standardize = standardize

    def _keep(self, X: Any, y: np.ndarray, classes: int = 0) -> None:
        check_consistent_length(X, y)
        require(len(y) <= MAX_ROWS, f"{len(y)} rows are over the limit of {MAX_ROWS}; fit a sample")
        self.network_, self._prior = _load(self.weights, self._kind)
        frame = self._frame(X, reset=True)
        self._columns = Columns(frame)
        x = self._columns.numbers(frame)
        require(len(x) > 1, "1 sample is too few to learn from")
        self._x_map = self._map(x, self._prior.of_columns(x.shape[1]), "X")
        self._context, self._labels = self._x_map[0] + self._x_map[1] * x, y
        if found := self._prior.unfamiliar(len(x), x.shape[1], classes):
            warnings.warn(f"The network may be inaccurate here: {'; '.join(found)}.", stacklevel=3)

    def _map(self, values: np.ndarray, typical: np.ndarray, name: str) -> np.ndarray:
        """The shift and factor that take values (rows, ...) to the prior's units."""
        mean, sd, *_ = typical
        if self.standardize:
            spread = np.where(np.ptp(values, axis=0) > 0, values.std(axis=0), 1)
            return np.array([mean - sd * values.mean(axis=0) / spread, sd / spread])
        _warn_if_outside(values, typical, name)
        return np.array([0 * mean, 0 * mean + 1])

    def _frame(self, X: Any, reset: bool) -> pd.DataFrame:
        if isinstance(X, pd.DataFrame):
            return validate_data(self, X, reset=reset, skip_check_array=True)
        lenient = {"dtype": None, "ensure_all_finite": False}  # `Columns` has the better messages
        return pd.DataFrame(validate_data(self, X, reset=reset, **lenient))

    def _queries(self, X: Any) -> Iterator[np.ndarray]:
        check_is_fitted(self)
        x = self._x_map[0] + self._x_map[1] * self._columns.numbers(self._frame(X, reset=False))
        if not self.standardize:
            _warn_if_outside(x, self._prior.of_columns(x.shape[1]), "X")
        yield from np.array_split(x, 1 + len(x) // _QUERY_ROWS)

    @torch.no_grad()
    def _law(self, x: np.ndarray, y: np.ndarray, x_query: np.ndarray, *classes: int) -> Any:
        tensors = [torch.tensor(array[None]) for array in (x, y, x_query)]
        return self.network_(*for_network(tensors, self.network_), *classes)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.string = True
        return tags


class PFNRegressor(RegressorMixin, _PFN):
    """A network that was trained on a `RegressionBatch`.

    Parameters
    ----------
    weights
        A weights file, a checkpoint, a run folder, or the name of a plugin that ships weights.
    standardize
        Whether to shift and scale each column, and y, to the prior's typical mean and sd. Turn it
        off for data that are in the prior's own units.
    """

    _kind = RegressionBatch

    def fit(self, X: Any, y: Any) -> Self:
        y = check_array(_outcome(y), ensure_2d=False, dtype=float, input_name="y")
        self._keep(X, y)
        self._y_map = self._map(y, self._prior.y, "y")
        return self

    def predict(self, X: Any) -> np.ndarray:
        """The posterior predictive mean."""
        return self._unscaled(np.concatenate([as_array(law.mean)[0] for law in self._laws(X)]))

    def predict_quantiles(self, X: Any, quantiles: Any = (0.05, 0.5, 0.95)) -> np.ndarray:
        """Of the posterior predictive, (rows, quantiles)."""
        levels = np.atleast_1d(np.asarray(quantiles, dtype=float))
        require(
            levels.ndim == 1 and ((levels > 0) & (levels < 1)).all(),
            "quantiles must be between 0 and 1",
        )
        parts = [[as_array(law.icdf(torch.tensor(q)))[0] for q in levels] for law in self._laws(X)]
        return self._unscaled(np.hstack(parts).T)

    def _laws(self, X: Any) -> Iterator[Any]:
        for x in self._queries(X):
            yield self._law(self._context, self._y_map[0] + self._y_map[1] * self._labels, x)

    def _unscaled(self, values: np.ndarray) -> np.ndarray:
        return np.asarray((values - self._y_map[0]) / self._y_map[1])

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.regressor_tags.poor_score = True  # it is as good as its prior suits the data
        return tags


class PFNClassifier(ClassifierMixin, _PFN):
    """A network that was trained on a `ClassificationBatch`, such as "tabular_pfn".

    Its arguments are those of `PFNRegressor`. The sorted `classes_` are the prior's 0, 1, ...
    """

    _kind = ClassificationBatch

    def fit(self, X: Any, y: Any) -> Self:
        y = _outcome(y)
        y = np.asarray(pd.Series(y).infer_objects().tolist()) if y.dtype == object else y
        check_classification_targets(y)
        classes, labels = np.unique(y, return_inverse=True)
        require(len(classes) > 1, "y has only 1 class")
        self._keep(X, labels, len(classes))
        self._law(self._context[:2], labels[:2], self._context[:1], len(classes))  # it may refuse
        self.classes_ = classes
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        """The posterior probability of each of `classes_`, (rows, classes)."""
        shares = np.vstack([np.mean([*self._by_order(x)], axis=0) for x in self._queries(X)])
        return np.asarray(shares / shares.sum(axis=1, keepdims=True))

    def predict(self, X: Any) -> np.ndarray:
        places = self.predict_proba(X).argmax(axis=1)
        return self.classes_[places]

    def _by_order(self, x: np.ndarray) -> Iterator[np.ndarray]:
        rng, k = np.random.default_rng(0), len(self.classes_)
        columns, names = np.arange(x.shape[1]), np.arange(k)
        for _ in range(_ORDERS if getattr(self.network_, "is_symmetric", False) else 1):
            law = self._law(self._context[:, columns], names[self._labels], x[:, columns], k)
            yield as_array(law.probs)[0][:, names]
            columns, names = rng.permutation(columns), np.roll(names, 1)


def _warn_if_outside(values: np.ndarray, typical: np.ndarray, name: str) -> None:
    _, sd, low, high = typical
    if ((values < low - sd) | (values > high + sd)).any():
        text = f"{name} has values outside the prior's range. Consider standardize=True."
        warnings.warn(text, stacklevel=2)


def _outcome(y: Any) -> np.ndarray:
    require(y is not None, "fit requires y to be passed, but the target y is None")
    y = np.asarray(y)
    require(not pd.isna(y).any(), "y has a gap (NaN); drop such rows")
    return np.asarray(column_or_1d(y, warn=True))


def _load(weights: Any, kind: type) -> tuple[nn.Module, PriorSummary]:
    require(isinstance(weights, str | Path), "weights must be a path, or the name of a plugin")
    path = weights_file(weights)
    return _loaded(
        path, hashlib.sha256(path.read_bytes()).digest() if path.is_file() else b"", kind
    )


@lru_cache(maxsize=4)
def _loaded(path: Path, digest: bytes, kind: type) -> tuple[nn.Module, PriorSummary]:
    """It takes longer than a fit, so a cross-validation does it once."""
    network, config = load_weights(path)
    found = type(draw(config.prior, 0, 0, SCALE_STREAM))
    require(
        issubclass(found, kind), f"weights {path} are for a {found.__name__}, not a {kind.__name__}"
    )
    # In float64, a row's answer does not depend on which rows are predicted with it.
    return network.double(), PriorSummary.of(config.prior, kind)
