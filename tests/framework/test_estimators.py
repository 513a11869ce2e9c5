"""PFNRegressor and PFNClassifier, and the shipped tabular_pfn."""

import pickle
from dataclasses import replace
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.base import clone
from sklearn.datasets import load_diabetes, make_classification, make_moons
from sklearn.linear_model import LogisticRegression
from sklearn.utils.estimator_checks import check_estimator

from pfnkit import InputError, PFNClassifier, PFNRegressor, load_network
from pfnkit.cli import main
from pfnkit.formats.network import load_weights
from pfnkit.formats.weights import weights_file
from support import ROOT, configure

pytestmark = pytest.mark.filterwarnings("ignore:The network may be inaccurate")
GP = ROOT / "tests/stored/v1-gp"


@pytest.mark.parametrize("estimator", [PFNRegressor(GP), PFNClassifier("tabular_pfn")])
def test_it_passes_the_estimator_checks(estimator, monkeypatch):
    monkeypatch.setattr("pfnkit.scikit.estimators._ORDERS", 2)
    assert sum(result["status"] == "passed" for result in check_estimator(estimator)) > 40


def test_a_regression_comes_in_the_users_units():
    X, y = load_diabetes(return_X_y=True, as_frame=True, scaled=False)
    with pytest.warns(UserWarning, match="300 rows, where it was trained on about .*; 10 columns"):
        fit = PFNRegressor(GP).fit(X[:300], y[:300])
    assert fit.predict(X).mean() == pytest.approx(y.mean(), abs=20)
    other = PFNRegressor(GP).fit(X[:300] / 7 - 100, 1e6 + y[:300] / 1000)
    np.testing.assert_allclose(1000 * (other.predict(X / 7 - 100) - 1e6), fit.predict(X), atol=1e-3)
    low, high = fit.predict_quantiles(X, [0.05, 0.95]).T
    assert np.mean((low < y) & (y < high)) > 0.8


def test_without_standardizing_it_is_the_network_itself():
    x = np.random.default_rng(0).random((30, 2))
    fit = PFNRegressor(GP, standardize=False).fit(x[:20], x[:20, 0])
    with torch.no_grad():
        law = load_network(GP)(x[None, :20], x[None, :20, 0], x[None, 20:])
    np.testing.assert_allclose(fit.predict(x[20:]), law.mean[0], atol=1e-5)
    with pytest.warns(UserWarning, match="X has values outside"):
        fit.predict(1000 * x)
    with pytest.warns(UserWarning, match="y has values outside the prior's range"):
        fit.fit(x, 156 + x[:, 0])


def test_the_classifier_takes_text_in_labels_and_columns():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {"city": rng.choice(["Ulm", "Bonn", "Kiel"], 200), "pay": rng.normal(4e4, 9e3, 200)}
    )
    X["kids"], X["flag"] = (
        pd.array(rng.integers(3, size=200)),
        pd.Categorical(rng.choice([*"ab"], 200)),
    )
    y = pd.Series(np.select([X["city"] == "Ulm", X["pay"] > 4e4], ["stays", "Buys"], "rents"))
    fit = pickle.loads(pickle.dumps(PFNClassifier("tabular_pfn").fit(X[:100], y[:100])))
    assert fit.classes_.tolist() == ["Buys", "rents", "stays"]
    assert fit.score(X[100:], y[100:]) > 0.9
    with pytest.warns(UserWarning, match="'city' of X has levels that were not fitted"):
        assert np.isfinite(fit.predict_proba(X.assign(city="Jena"))).all()
    holed = X.astype({"city": "string"}).mask(np.arange(200)[:, None] % 40 == np.arange(4))
    assert clone(fit).fit(holed[:100], y[:100]).score(holed[100:], y[100:]) > 0.85
    expected, X = fit.predict_proba(X), X.assign(pay=X["pay"].map(Decimal))
    np.testing.assert_allclose(
        clone(fit).fit(X[:100].to_numpy(), y[:100]).predict_proba(X.to_numpy()), expected
    )
    coded = clone(fit).fit(X[:100].astype({"kids": "category"}), y[:100])
    np.testing.assert_array_equal(
        coded.predict_proba(X.astype({"kids": float})), coded.predict_proba(X)
    )
    with pytest.raises(ValueError, match="feature names"):
        fit.predict(X[X.columns[::-1]])


def test_the_shipped_classifier_holds_its_own_on_a_line_and_wins_on_a_curve():
    assert weights_file("tabular_pfn").stat().st_size < 5e6
    gains = []
    for x, y in (
        make_classification(500, 10, random_state=0),
        make_moons(500, noise=0.15, random_state=1),
    ):
        models = PFNClassifier("tabular_pfn"), LogisticRegression()
        gains.append(
            np.subtract(*(m.fit(x[:100], y[:100]).score(x[100:], y[100:]) for m in models))
        )
    assert gains[0] > -0.02
    assert gains[1] > 0.05
    assert main(["validate", "tabular_pfn", "validation.batches=30"]) == 0


def test_what_the_network_cannot_take_is_refused():
    X, y, model = (
        pd.DataFrame(np.eye(50)[:, :3], columns=[*"abc"]),
        np.arange(50),
        PFNClassifier("tabular_pfn"),
    )
    for data, message in (
        ((X.assign(b=np.nan), y % 2), "column 'b' of X has only gaps"),
        ((X, np.where(y == 4, None, "a")), "y has a gap"),
        ((X.assign(b=pd.Timestamp(0)), y % 2), "holds dates"),
        ((X.assign(b=pd.period_range("2026", periods=50)), y % 2), "holds dates"),
        ((X.assign(b=[f"r{i}" for i in y]), y % 2), "'b' of X has 50 different texts"),
        ((X, y % 9), "9 classes are over"),
        ((np.eye(50), y % 2), "50 features are over"),
        ((np.ones((10_001, 1)), np.arange(10_001) % 2), "over the limit of 10000"),
    ):
        with pytest.raises(InputError, match=message):
            model.fit(*data)
    with pytest.raises(InputError, match="are for a RegressionBatch"):
        PFNClassifier(GP).fit(X, y % 2)


def test_the_shipped_classifier_comes_from_the_committed_config():
    shipped, committed = load_weights("tabular_pfn")[1], configure("tabular_pfn")
    assert replace(shipped, run_dir=committed.run_dir, trainer=committed.trainer) == committed
    assert shipped.trainer["max_epochs"] == committed.trainer["max_epochs"]
