"""Intervals, draws, models and credible sets."""

import numpy as np
import pandas as pd
import pytest
from coverage_rates import interval_hits, set_hits
from scipy import stats

from linear_pfn.model.prior import ModelPrior
from linear_pfn.model.terms import design
from pfnkit import InputError
from support import named_table, paper, table

both_methods = pytest.mark.parametrize("method", ["exact", "mcmc"])


@pytest.fixture(scope="module")
def fits():
    x, y = named_table(n=60)
    return {method: paper(method, tolerance=0.002).fit(x, y) for method in ("exact", "mcmc")}


def test_one_model_and_one_slab_scale_give_the_textbook_t_interval():
    x, y = table(0, 50, p=2)
    y = y + 3 * x.sum(axis=1)  # so that both are all but sure
    question = {"interactions": "none", "prior": {"slab_log_sd": 1e-6}}
    fit = paper("exact", scale_y=False, **question).fit(x, y)
    z = np.column_stack([np.ones(50), x])
    covariance = np.linalg.inv(z.T @ z + np.diag([1 / 0.25, 1 / 0.15, 1 / 0.15]))
    mean = covariance @ z.T @ y
    a, b = 3 + 50 / 2, 1 + y @ (y - z @ mean) / 2
    law = stats.t(2 * a, mean[1:], np.sqrt(b / a * covariance.diagonal()[1:]))
    expected = [law.mean(), law.std(), *law.interval(0.9)]
    np.testing.assert_allclose(fit.intervals(0.9).iloc[:, 1:].T, expected, rtol=1e-5)

    draws = fit.draws(5000)
    intercept = stats.t(2 * a, mean[0], np.sqrt(b / a * covariance[0, 0]))
    assert stats.kstest(draws.noise_sd**2, stats.invgamma(a, scale=b).cdf).pvalue > 0.001
    assert stats.kstest(draws.intercept, intercept.cdf).pvalue > 0.001
    correlation = covariance[1, 2] / np.sqrt(covariance[1, 1] * covariance[2, 2])
    assert draws.coef.corr().iloc[0, 1] == pytest.approx(correlation, abs=0.04)


@both_methods
@pytest.mark.parametrize("given", [False, True])
def test_intervals_describe_the_draws(fits, method, given):
    fit = fits[method]
    draws = fit.draws(200_000)
    np.testing.assert_allclose(draws.active.mean(), fit.pip_, atol=0.005)
    assert draws.active.equals(draws.coef != 0)
    coef = draws.coef.where(draws.active) if given else draws.coef
    seen = np.array([coef.mean(), coef.std(), *coef.quantile([0.05, 0.95]).to_numpy()])
    stated = fit.intervals(0.9, given_inclusion=given).iloc[:, 1:].T.to_numpy()
    np.testing.assert_allclose(stated / seen[1], seen / seen[1], atol=0.1)


def test_both_methods_give_the_same_joint_results(fits):
    exact, sampled = fits.values()
    for given in (False, True):
        a, b = (fit.intervals(0.9, given).iloc[:, 1:].T.to_numpy() for fit in (exact, sampled))
        np.testing.assert_allclose(b / a[1], a / a[1], atol=0.15)
    a, b = exact.top_models(3), sampled.top_models(3)
    assert a["effects"].tolist() == b["effects"].tolist()
    np.testing.assert_allclose(a.iloc[:, 1:], b.iloc[:, 1:], atol=0.01)
    x, y = named_table(n=60)
    a, b = exact.predict_dist(x[:5]), sampled.predict_dist(x[:5])
    np.testing.assert_allclose(a.logpdf(y[:5]), b.logpdf(y[:5]), atol=0.01)
    np.testing.assert_allclose(a.interval(0.9), b.interval(0.9), atol=0.01 * y.std())


@both_methods
def test_draws_give_the_predictive_law(fits, method):
    fit, x = fits[method], named_table(n=60)[0]
    draws, row = fit.draws(20_000), design((x.head(1) - x.mean()).to_numpy())[0]
    y = np.random.default_rng(1).normal(draws.intercept + draws.coef @ row, draws.noise_sd)
    shares = fit.predict_dist(x.head(1)).cdf(np.quantile(y, [0.05, 0.5, 0.95])[:, None])
    np.testing.assert_allclose(shares[:, 0], [0.05, 0.5, 0.95], atol=0.012)


@both_methods
def test_models_add_up_to_the_joint_probabilities(fits, method):
    fit = fits[method]
    models = fit.top_models(100)
    assert models["probability"].is_monotonic_decreasing
    assert models["remaining"].iloc[0] == pytest.approx(models["probability"].iloc[1:].sum())
    holding = models["effects"].map(lambda names: bool({"dose", "age:cost"} & {*names}))
    expected = models["probability"][holding].sum()
    assert fit.probability_any(["Dose", "cost:age"]) == pytest.approx(expected)
    assert fit.probability_any("dose") == pytest.approx(fit.pip_[1])


@both_methods
def test_two_near_copies_are_one_finding(method):
    rng = np.random.default_rng(3)
    x = pd.DataFrame(rng.standard_normal((300, 4)), columns=["a", "a2", "b", "noise"])
    x["a2"] = x["a"] + 0.02 * x["a2"]
    fit = paper(method).fit(x, 0.3 * x["a"] + 0.5 * x["b"] + rng.standard_normal(300))
    assert fit.pip_[:2].max() < 0.8
    sets = fit.credible_sets()
    assert [{*effects} for effects in sets["effects"]] == [{"b"}, {"a", "a2"}]
    assert sets["probability"].min() >= 0.95
    np.testing.assert_allclose(sets["purity"], [1, x["a"].corr(x["a2"])])
    assert fit.credible_sets(purity=0.99999)["effects"].tolist() == [("b",)]


@both_methods
def test_intervals_and_sets_cover_the_truth_on_prior_draws(method):
    rng, intervals, sets = np.random.default_rng(0), [], []
    for seed in range(300):
        x, truth = table(seed, 60, p=4)[0], ModelPrior().draw(rng, 4)
        fit = paper(method, scale_y=False).fit(x, truth.outcome(rng, design(x)))
        intervals += interval_hits(fit, truth)
        sets += set_hits(fit, truth)
    assert min(len(intervals), len(sets)) > 100
    assert np.mean(intervals) == pytest.approx(0.95, abs=3 * np.sqrt(0.0475 / len(intervals)))
    assert np.mean(sets) > 0.95


@pytest.mark.parametrize("ask", ["top_models", "credible_sets", "draws"])
@pytest.mark.parametrize(("p", "advice"), [(3, "method 'exact' or 'mcmc'"), (8, "method 'mcmc'")])
def test_the_network_says_which_method_gives_joint_results(ask, p, advice):
    with pytest.raises(InputError, match=advice):
        getattr(paper("pfn").fit(*table(0, p=p)), ask)()


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda fit: fit.intervals(95), "between 0 and 1"),
        (lambda fit: fit.top_models(0), "whole number"),
        (lambda fit: fit.draws(10**12), "whole number from 1 to"),
        (lambda fit: fit.probability_any("agee"), "did you mean 'age'"),
        (lambda fit: fit.diagnostics(), "'mcmc' has diagnostics"),
    ],
)
def test_bad_requests_are_refused(fits, ask, message):
    with pytest.raises(InputError, match=message):
        ask(fits["exact"])


def test_the_purest_set_is_preferred():
    rng = np.random.default_rng(0)
    shared, own = rng.standard_normal((120, 1)), rng.standard_normal((120, 3))
    x = shared + own * [0.7, 0.02, 0.02]
    fit = paper("exact", interactions="none").fit(x, x @ [0.3, 0.3, 0.3] + rng.standard_normal(120))
    assert fit.pip_.argmax() == 0
    assert fit.pip_[0] < 0.95 < fit.probability_any(["x1", "x2"])
    assert [{*effects} for effects in fit.credible_sets()["effects"]] == [{"x1", "x2"}]
