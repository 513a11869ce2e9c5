"""Gaps in predictors."""

import pickle

import numpy as np
import pandas as pd
import pytest

from linear_pfn.analysis import fitting, joint
from linear_pfn.estimators.base import result_of
from support import outcomes, paper

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


@pytest.fixture
def filled(monkeypatch):
    """The z-scored tables of the last fit."""
    tables, real = [], fitting.reductions

    def spy(*arguments):
        for data, reduction in real(*arguments):
            tables.append(data.x[:])
            yield data, reduction

    monkeypatch.setattr(fitting, "reductions", spy)
    return tables


def test_gaps_follow_their_law_given_the_row_and_its_outcome(filled):
    rng = np.random.default_rng(0)
    b = rng.standard_normal(3000)
    a = 0.6 * b + 0.8 * rng.standard_normal(3000)
    y = a * (1 + b) + 0.5 * rng.standard_normal(3000)
    is_gap = rng.random(3000) < np.where(y > 0, 0.4, 0.1)
    X = pd.DataFrame({"a": np.where(is_gap, np.nan, a), "b": b})
    fit = paper("exact", missing="impute").fit(X, y)
    drawn = (np.array(filled)[:, :, 0] * X["a"].std(ddof=0) + X["a"].mean())[:, is_gap]

    precision = 1 / 0.64 + (1 + b) ** 2 / 0.25
    mean = (0.6 * b / 0.64 + (1 + b) * y / 0.25) / precision
    z = (drawn - mean[is_gap]) * np.sqrt(precision[is_gap])
    assert (z.mean(), z.std()) == pytest.approx((0, 1), abs=0.08)
    assert fit.coef_[2] == pytest.approx(1, abs=0.03)
    assert fit.n_rows_ == 3000


def test_a_factor_gets_its_own_levels_and_keeps_its_effect(filled):
    rng = np.random.default_rng(0)
    level = rng.integers(3, size=900)
    X = pd.DataFrame(
        {"city": np.array(list("uvw"))[level], "age": level + rng.standard_normal(900)}
    )
    y = 2.0 * (level == 1) + rng.standard_normal(900)
    X.loc[::3, "city"] = None
    fit = paper(missing="impute", factors="whole", reference={"city": "u"}).fit(X, y)
    assert len(np.unique(np.vstack(filled)[:, :2], axis=0)) == 3
    assert np.mean((np.array(filled)[:, ::3, 1] > 0) == (level[::3] == 2)) > 0.72
    np.testing.assert_allclose(fit.coef_[:2], [2, 0], atol=0.25)
    assert "Imputed 33 times: 300 in 'city'. This assumes that they are missing at random" in str(
        fit.account_
    )


def test_a_groups_own_column_stays_constant_within_it(filled):
    rng = np.random.default_rng(0)
    groups = np.repeat(np.arange(30), 8)
    x = np.c_[rng.standard_normal(30)[groups], rng.standard_normal(240)]
    y = x.sum(axis=1) + rng.standard_normal(240)
    x[::5, 0] = x[:8, 0] = x[::7, 1] = np.nan
    paper(missing="impute", imputations=3).fit(x, y, groups=groups)
    by_group = np.array(filled)[:, :, 0].reshape(3, 30, 8)
    assert not np.ptp(by_group, axis=2).any()
    assert np.ptp(by_group[:, 0]) > 0


@pytest.mark.parametrize(
    "settings",
    [
        {"method": "pfn"},
        {"method": "mcmc"},
        {"robust": True},
        {"family": "binomial"},
        {"family": "negative_binomial"},
    ],
)
def test_the_answer_is_the_average_over_imputations(settings):
    x, y = outcomes(settings.get("family", "gaussian"), n=300, p=3)
    whole = paper(**settings).fit(x, y)
    x[np.random.default_rng(0).random(x.shape) < 0.05] = np.nan
    fit = paper(missing="impute", imputations=4, **settings).fit(x, y)
    parts = result_of(fit).posterior.parts
    assert len({part.coef[0] for part in parts}) == 4
    np.testing.assert_allclose(fit.terms()["pip"], np.mean([part.pip for part in parts], axis=0))
    errors = joint.intervals(result_of(whole).reference)["sd"]
    assert (np.abs(fit.coef_ - whole.coef_) < errors)[:3].all()

    law = pickle.loads(pickle.dumps(fit)).predict_dist(x[:30])
    np.testing.assert_allclose(law.mean(), fit.predict(x[:30]), atol=0.01)
    if "family" not in settings:
        np.testing.assert_allclose(law.cdf(law.ppf(0.9)), 0.9, atol=1e-6)
        slope = (law.cdf(0.501) - law.cdf(0.499)) / 0.002
        np.testing.assert_allclose(np.exp(law.logpdf(0.5)), slope, atol=1e-4)
    if fit.method_ != "pfn":
        assert fit.probability_any("x1") == pytest.approx(fit.pip_[1])
        draws, ends = fit.draws(8000), fit.intervals()
        np.testing.assert_allclose(draws.coef.std()[:3], ends["sd"][:3], rtol=0.08, atol=0.002)


def test_a_new_row_with_a_gap_is_predicted_with_more_doubt():
    rng = np.random.default_rng(0)
    x = rng.standard_normal((4000, 2)) @ [[1, 0.6], [0, 0.8]]
    y = 2 * x[:, 1] + rng.standard_normal(4000)
    new, fit = np.array([[1, 0.6], [1, np.nan]]), paper("exact", missing="impute").fit(x, y)
    np.testing.assert_allclose(fit.predict(new), 1.2, atol=0.1)
    lower, upper = fit.predict_dist(new).interval(0.6827)
    np.testing.assert_allclose((upper - lower) / 2, [1, np.hypot(1, 1.6)], rtol=0.04)
    assert fit.account_.imputations == 0
    np.testing.assert_array_equal(fit.pip_, paper("exact").fit(x, y).pip_)


def test_rows_without_an_outcome_go_and_a_mostly_empty_column_is_named():
    x, y = outcomes("gaussian", n=100, p=3)
    x[:70, 1], y[-3:] = np.nan, np.nan
    fit = paper(missing="impute").fit(x, y)
    assert fit.n_rows_ == 97
    assert "Over half of 'x1' is imputed" in " ".join(fit.notes_)
    assert fit.audit(x, y)["name"].tolist() == [n for n in fit.selected_ if ":" in n]


@pytest.mark.parametrize("family", ["gaussian", "binomial"])
def test_a_predictor_that_whole_groups_lack_keeps_its_slope(family):
    groups, ratios = np.arange(600) // 15, []
    for seed in range(5):
        rng = np.random.default_rng(seed)
        x = np.c_[rng.standard_normal(40)[groups], rng.standard_normal(600)]
        y = x[:, 0] + 0.3 * rng.standard_normal(40)[groups] + rng.standard_normal(600)
        model = paper("exact", family=family, missing="impute", imputations=4)
        y = y > 0 if family == "binomial" else y
        whole = model.fit(x, y, groups=groups).coef_[0]
        x[groups < 12, 0] = np.nan
        ratios.append(model.fit(x, y, groups=groups).coef_[0] / whole)
    assert np.mean(ratios) == pytest.approx(1, abs=0.08)


def test_many_gaps_get_more_imputations_and_an_honest_error():
    rng = np.random.default_rng(28)
    x = rng.normal(size=(300, 3))
    y = 0.5 * x[:, 0] + rng.normal(size=300)
    x[rng.random(300) < 0.5, 1] = np.nan
    fits = [paper("pfn", missing="impute", random_state=k).fit(x, y) for k in range(5)]
    assert fits[0].account_.imputations == np.isnan(x).sum() // 3
    errors = [result_of(fit).posterior.pip_error[1] for fit in fits]
    assert np.std([fit.pip_[1] for fit in fits]) < 1.5 * np.mean(errors) < 0.2
