"""The two estimators. `fit` only keeps the rows, which become the context."""

import hashlib
import inspect
import warnings
from collections.abc import Callable, Iterator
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

from pfnkit.batches import as_array, for_network
from pfnkit.errors import require
from pfnkit.formats.network import load_described
from pfnkit.formats.weights import weights_file
from pfnkit.scikit.columns import Columns
from pfnkit.scikit.scaling import Tamer, standardizer
from pfnkit.tasks.kinds import ClassificationBatch, RegressionBatch
from pfnkit.tasks.prior_summary import PriorSummary

MAX_ROWS = 10_000  # attention takes time in the square of this
_QUERY_ROWS = 512  # at a time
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
        self._tamer = Tamer(x) if self.standardize else np.asarray
        x = self._tamer(x)
        self._x_map = self._map(x, self._prior.of_columns(x.shape[1]), "X")
        self._typical = np.nanmean(x, axis=0)
        self._context, self._labels = self._scaled(x), y
        self._encoded: list[Callable[[Any], Any]] = []
        if found := self._prior.unfamiliar(len(x), x.shape[1], classes):
            warnings.warn(f"The network may be inaccurate here: {'; '.join(found)}.", stacklevel=3)

    def _map(self, values: np.ndarray, typical: np.ndarray, name: str) -> np.ndarray:
        """The shift and factor that take values (rows, ...) to the prior's units."""
        mean, sd, *_ = typical
        if self.standardize:
            return standardizer(values, mean, sd)
        _warn_if_outside(values, typical, name)
        return np.array([0 * mean, 0 * mean + 1])

    def _scaled(self, x: np.ndarray) -> np.ndarray:
        if not getattr(self.network_, "takes_gaps", False):
            x = np.where(np.isnan(x), self._typical, x)
        return np.asarray(self._x_map[0] + self._x_map[1] * x)

    def _frame(self, X: Any, reset: bool) -> pd.DataFrame:
        if isinstance(X, pd.DataFrame):
            return validate_data(self, X, reset=reset, skip_check_array=True)
        lenient = {"dtype": None, "ensure_all_finite": False}  # `Columns` has the better messages
        return pd.DataFrame(validate_data(self, X, reset=reset, **lenient))

    def _queries(self, X: Any) -> Iterator[np.ndarray]:
        check_is_fitted(self)
        x = self._scaled(self._tamer(self._columns.numbers(self._frame(X, reset=False))))
        if not self.standardize:
            _warn_if_outside(x, self._prior.of_columns(x.shape[1]), "X")
        yield from np.array_split(x, 1 + len(x) // _QUERY_ROWS)

    def _encode(self, x: np.ndarray, y: np.ndarray, *classes: int) -> Callable[[Any], Any]:
        """The network as a function of query rows, for contexts (B, n, p) and (B, n)."""
        network: Any = self.network_
        context = for_network([torch.tensor(x), torch.tensor(y)], network)
        if inspect.ismethod(getattr(network, "condition", None)):
            return network.condition(*context, *classes)
        return lambda rows: network(*context, rows, *classes)

    @torch.no_grad()
    def _law(self, x_query: np.ndarray) -> Any:
        """The first call encodes the contexts. It fills a list, as `predict` may set nothing."""
        if not self._encoded:
            self._encoded.append(self._encode(*self._contexts()))
        return self._encoded[0](torch.tensor(x_query))

    def _contexts(self) -> tuple[Any, ...]:
        """The arguments of `_encode`."""
        raise NotImplementedError

    def __getstate__(self) -> dict[str, Any]:
        """Encoded contexts are large, and can be made again."""
        state = super().__getstate__()
        return dict(state | {"_encoded": []} if "_encoded" in state else state)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags


class PFNRegressor(RegressorMixin, _PFN):
    """A network that was trained on a `RegressionBatch`.

    Parameters
    ----------
    weights
        A weights file, a checkpoint, a run folder, or the name of a plugin that ships weights.
    standardize
        Whether to shift and scale each column, and y, to the prior's typical mean and sd, after
        ranking any column with a wild value. Turn it off for data in the prior's own units.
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
        return (self._law(x[None]) for x in self._queries(X))

    def _contexts(self) -> tuple[Any, ...]:
        return self._context[None], self._y_map[0] + self._y_map[1] * self._labels[None]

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
        rng, (_, p), k = np.random.default_rng(0), self._context.shape, len(classes)
        few = self._context[None, :2]
        self._encode(few, labels[None, :2], k)(torch.tensor(few))  # it may refuse
        orders = [np.arange(p)]
        for _ in range(1, _ORDERS if getattr(self.network_, "is_symmetric", False) else 1):
            orders.append(rng.permutation(orders[-1]))
        self._orders = np.array(orders)  # (orders, p) of the columns
        self._names = (np.arange(k) - np.arange(len(orders))[:, None]) % k  # (orders, k)
        self.classes_ = classes
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        """The posterior probability of each of `classes_`, (rows, classes)."""
        shares = np.vstack([self._by_order(x).mean(axis=0) for x in self._queries(X)])
        return np.asarray(shares / shares.sum(axis=1, keepdims=True))

    def predict(self, X: Any) -> np.ndarray:
        places = self.predict_proba(X).argmax(axis=1)
        return self.classes_[places]

    def _by_order(self, x: np.ndarray) -> np.ndarray:
        """The probabilities (orders, rows, classes)."""
        shares = as_array(self._law(x[:, self._orders].swapaxes(0, 1)).probs)
        return np.take_along_axis(shares, self._names[:, None], 2)

    def _contexts(self) -> tuple[Any, ...]:
        x = self._context[:, self._orders].swapaxes(0, 1)
        return x, self._names[:, self._labels], len(self.classes_)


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
    network, inference = load_described(path)
    found = inference["batch"]
    require(found == kind.__name__, f"weights {path} are for a {found}, not a {kind.__name__}")
    require(
        "summary" in inference, f"weights {path} are for batches of other shapes than a table's"
    )
    is_informed = inference.get("layout", {}).get("known")
    require(not is_informed, f"weights {path} need `known`, so call them through load_network")
    # In float64, a row's answer does not depend on which rows are predicted with it.
    return network.double(), PriorSummary.from_dict(inference["summary"])
