"""A step that selects columns in a scikit-learn pipeline."""

from numbers import Real
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, MetaEstimatorMixin, clone
from sklearn.feature_selection import SelectorMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from linear_pfn.estimators.base import BaseLinearPFN
from linear_pfn.estimators.regressor import LinearPFN
from linear_pfn.model.types import Mask
from pfnkit.errors import require


class LinearPFNSelector(MetaEstimatorMixin, SelectorMixin, BaseEstimator):
    """Keeps the columns of X whose inclusion probability is over `threshold`.

    `estimator` is a `LinearPFN`, as by default, or a `LinearPFNClassifier`. Its fitted copy is
    `estimator_`. Both columns of a selected interaction are kept, but their product is not added.
    """

    def __init__(self, estimator: BaseLinearPFN | None = None, threshold: float = 0.5) -> None:
        self.estimator = estimator
        self.threshold = threshold

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        is_valid = isinstance(self.threshold, Real) and 0 <= self.threshold < 1
        require(is_valid, "threshold must be a probability under 1")
        estimator = LinearPFN() if self.estimator is None else clone(self.estimator)
        require(
            isinstance(estimator, BaseLinearPFN), "estimator must be a LinearPFN or its classifier"
        )
        self.estimator_ = estimator.fit(X, y, sample_weight, groups)
        validate_data(self, X, skip_check_array=True)
        return self

    def transform(self, X: Any) -> Any:
        """The kept columns. A DataFrame with text or categories stays one, so that they survive."""
        if isinstance(X, pd.DataFrame) and any(dtype.kind not in "biuf" for dtype in X.dtypes):
            validate_data(self, X, reset=False, skip_check_array=True)
            return X.iloc[:, self.get_support()]
        return super().transform(X)

    def _get_support_mask(self) -> Mask:
        check_is_fitted(self)
        return np.asarray(self.estimator_.feature_importances_ > self.threshold)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = tags.target_tags.required = True
        return tags
