import pickle
import shutil

import numpy as np
import pytest
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

from linear_pfn import LinearPFN
from linear_pfn.engines.network.trained import SHIPPED
from support import named_table, table


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_it_passes_the_estimator_checks():
    results = check_estimator(LinearPFN())
    assert sum(result["status"] == "passed" for result in results) > 40


def test_it_works_in_pipelines_and_searches():
    x, y = named_table()
    scores = cross_val_score(LinearPFN(), x, y)
    assert scores.mean() > 0.1
    scaled = make_pipeline(StandardScaler(), LinearPFN())
    np.testing.assert_allclose(cross_val_score(scaled, x, y), scores, atol=1e-6)
    search = GridSearchCV(LinearPFN("exact"), {"interactions": ["none", "all"]}).fit(x, y)
    assert search.best_params_ == {"interactions": "all"}


@pytest.mark.parametrize("method", ["pfn", "exact", "mcmc"])
def test_a_fit_pickles(method):
    x, y = named_table()
    fit = LinearPFN(method).fit(x, y)
    expected, check = fit.predict_dist(x[:3]).interval(0.9), fit.check_network()
    twin = pickle.loads(pickle.dumps(fit))
    np.testing.assert_array_equal(twin.predict_dist(x[:3]).interval(0.9), expected)
    assert twin.check_network().equals(check)


@pytest.mark.parametrize("method", ["pfn", "exact", "mcmc"])
def test_a_predictive_law_pickles(method):
    x, y = named_table()
    law = LinearPFN(method).fit(x, y).predict_dist(x[:3])
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(law)).ppf(0.9), law.ppf(0.9))


@pytest.mark.parametrize("method", ["pfn", "exact", "mcmc"])
@pytest.mark.parametrize("own_weights", [False, True])
def test_a_pickled_small_fit_is_under_a_megabyte(method, own_weights):
    weights = shutil.copy(SHIPPED, "own.safetensors") if own_weights else None
    fit = LinearPFN(method, weights).fit(*table(0, p=5 if own_weights else 6))
    check, pickled = fit.check_network(), pickle.dumps(fit)
    assert len(pickled) < 1_000_000
    assert pickle.loads(pickled).check_network().equals(check)


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_the_robust_model_passes_the_estimator_checks():
    results = check_estimator(LinearPFN(robust=True, tolerance=0.1, budget=0.02))
    assert sum(result["status"] == "passed" for result in results) > 40
