"""The scikit-learn classifier."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.special import logit
from sklearn.base import ClassifierMixin
from sklearn.metrics import accuracy_score
from sklearn.utils import Tags

from linear_pfn.analysis.settings import Settings
from linear_pfn.data.tables.arrays import as_outcome
from linear_pfn.estimators.arguments import takes_options
from linear_pfn.estimators.base import BaseLinearPFN, result_of
from linear_pfn.model.types import Floats
from pfnkit.errors import require


@takes_options("method", "weights", where=lambda option: option.in_classifier)
class LinearPFNClassifier(ClassifierMixin, BaseLinearPFN):
    """`LinearPFN` for an outcome with two classes, by logistic regression.

    It has that estimator's attributes. Coefficients are log odds of the event, which `account_`
    names: as a rule, the second of `classes_`. A row with gaps is predicted from its other
    predictors.
    """

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None, groups: Any = None) -> Self:
        """As `LinearPFN.fit`, for a y with any two labels."""
        super().fit(X, y, sample_weight, groups)
        require(result_of(self).question.companion is None, "trials need `LinearPFN`")
        labels = as_outcome(result_of(self).observed(X, y), self.account_.rows_read)
        events = result_of(self).outcome(labels, len(labels))
        # The commonest spelling of each class stands for it.
        classes = pd.Series([labels[events == code].mode().iloc[0] for code in (0, 1)])
        order = classes.argsort().to_numpy()
        self.classes_, self._event = classes.to_numpy()[order], int(order[1])
        return self

    def predict_proba(self, X: Any) -> Floats:
        """Each row's posterior probability of each of `classes_`, (rows, 2)."""
        event = result_of(self).predictive(X, fill=True).mean()
        second = event if self._event else 1 - event
        return np.column_stack([1 - second, second])

    def decision_function(self, X: Any) -> Floats:
        """The log odds of the second class."""
        return logit(self.predict_proba(X)[:, 1].clip(1e-300, 1 - 1e-16))

    def predict(self, X: Any) -> np.ndarray:
        """The likelier class of each row."""
        places = self.predict_proba(X).argmax(axis=1)
        return self.classes_[places]

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """The accuracy on the rows whose class is known."""
        predicted = self.predict(X)
        events = result_of(self).outcome(predicted, len(predicted))

        def accuracy(y: Floats, _: Floats, events: Floats, weights: Floats | None) -> float:
            return float(accuracy_score(y, events, sample_weight=weights))

        return self._scored(accuracy, X, events, y, sample_weight)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags

    def _settings(self) -> Settings:
        return replace(super()._settings(), family="binomial")
