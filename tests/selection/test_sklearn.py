import pickle
import shutil

import joblib
import numpy as np
import pandas as pd
import pytest
from sklearn.feature_selection import SelectFromModel
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

from linear_pfn import LinearPFN, LinearPFNClassifier, LinearPFNSelector
from linear_pfn.engines.networks.loading import SHIPPED
from linear_pfn.engines.sampler.engine import Sampler
from pfnkit import InputError
from support import named_table, table


def assert_passes_the_checks(estimator):
    results = check_estimator(estimator)
    assert sum(result["status"] == "passed" for result in results) > 40


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_the_regressor_and_its_selector_pass_the_estimator_checks(monkeypatch):
    """The selector repeats the regressor's slowest fits, so it gets those runs of the sampler."""
    runs, solve = {}, Sampler.solve

    def key(sampler, problem):
        return joblib.hash([sampler, problem])

    def recorded(*given):
        runs[key(*given)] = posterior = solve(*given)
        return posterior

    monkeypatch.setattr(Sampler, "solve", recorded)
    assert_passes_the_checks(LinearPFN())
    monkeypatch.setattr(Sampler, "solve", lambda *given: runs.get(key(*given)) or solve(*given))
    assert_passes_the_checks(LinearPFNSelector())


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_the_classifier_passes_the_estimator_checks():
    assert_passes_the_checks(LinearPFNClassifier())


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
    fit = LinearPFN(method, weights, robust=method != "exact").fit(
        *table(0, p=5 if own_weights else 6)
    )
    check, pickled = fit.check_network(), pickle.dumps(fit)
    assert len(pickled) < 1_000_000
    assert pickle.loads(pickled).check_network().equals(check)


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_the_papers_model_passes_the_estimator_checks():
    assert_passes_the_checks(LinearPFN(robust=False, tolerance=0.1, budget=0.02))


def test_a_pipeline_selects_columns():
    x, y = named_table(400)
    x.insert(0, "id", range(400))
    pipeline = make_pipeline(LinearPFNSelector(), Ridge()).fit(x, y)
    assert "identifier" in pipeline[0].estimator_.notes_[0]
    kept = list(pipeline[0].get_feature_names_out())
    assert kept == ["age", "cost"]
    assert pipeline.score(x, y) == pytest.approx(Ridge().fit(x[kept], y).score(x[kept], y))
    fit = pipeline[0].estimator_
    np.testing.assert_array_equal(fit.feature_importances_, [0, *fit.pip_[:3]])
    step = SelectFromModel(
        fit, threshold=0.5, prefit=True, importance_getter="feature_importances_"
    )
    assert step.get_support().tolist() == [False, True, False, True]
    mixed = x.drop(columns="id").assign(
        dose=pd.Categorical(["u", "v"] * 200), n=pd.array([2, 3] * 200)
    )
    assert LinearPFNSelector().fit_transform(mixed, y).columns.tolist() == kept


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_rare_level_has_a_remedy_in_cross_validation():
    x, y = named_table()
    x["city"] = ["Jena", *["Ulm", "Bonn"] * 74, "Ulm"]
    with pytest.raises(InputError, match="unseen_levels='average'"):
        LinearPFN().fit(x[1:], y[1:]).predict(x)
    model = LinearPFN(unseen_levels="average")
    assert cross_val_score(model, x, y, error_score="raise").mean() > 0.1
    each = model.fit(x[1:], y[1:] + 3 * (x["city"][1:] == "Ulm")).predict(
        x.iloc[[0] * 150].assign(city=x["city"].to_numpy())
    )
    assert each[0] == pytest.approx(each[1:].mean())
    assert np.ptp(each) > 1


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("labels", [(0, 1), (False, True), ("no", "yes"), ("no", "Yes"), (7, -1)])
def test_the_classifier_takes_any_two_labels(labels):
    x, y = named_table()
    expected = LinearPFN(family="binomial").fit(x, y > 9).predict(x)
    fit = LinearPFNClassifier().fit(x, named := np.array(labels)[1 * (y > 9)])
    assert fit.classes_.tolist() == sorted(labels)
    np.testing.assert_allclose(
        fit.predict_proba(x)[:, sorted(labels).index(labels[1])], expected, atol=0.005
    )
    assert fit.score(x, named) == np.mean(fit.predict(x) == named) > 0.65
    assert fit.predict(x.assign(age=np.nan))[0] in labels
