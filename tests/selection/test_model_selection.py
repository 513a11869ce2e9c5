"""Weights and groups on their way through scikit-learn's searches."""

import numpy as np
import pytest
import sklearn
from sklearn.model_selection import GridSearchCV, GroupKFold

from support import named_table, paper

GRID = {"interactions": ["none"]}


def test_a_search_scores_by_the_weights_in_a_named_column():
    X, y = named_table(60)
    weights = 1 + np.arange(60) % 3
    named, given = (
        GridSearchCV(paper("exact"), GRID, cv=2).fit(table, y, sample_weight=own).best_score_
        for table, own in ((X.assign(w=weights), "w"), (X, weights))
    )
    assert named == pytest.approx(given)


def test_a_search_with_routing_hands_groups_to_the_fit():
    X, y = named_table(60)
    with sklearn.config_context(enable_metadata_routing=True):
        search = GridSearchCV(paper("exact"), GRID, cv=GroupKFold(2))
        search.fit(X, y, groups=np.arange(60) // 2)
    assert search.best_estimator_.clusters_.groups == 30
