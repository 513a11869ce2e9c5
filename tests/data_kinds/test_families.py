"""Binary and count outcomes: the mathematics, against independent formulas."""

import families as reference
import numpy as np
import pandas as pd
import pytest
from scipy import special, stats
from sklearn.linear_model import LogisticRegression, PoissonRegressor

from linear_pfn import LinearPFN
from linear_pfn.estimators.base import result_of
from linear_pfn.model.families import family_class
from linear_pfn.model.likelihoods import approximate
from linear_pfn.model.likelihoods.law import Outcomes
from linear_pfn.model.likelihoods.reweighted import _thinned
from linear_pfn.model.observed import Observed
from pfnkit import InputError
from support import outcomes, paper, table

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
LAWS = {
    "binomial": lambda eta, a: stats.bernoulli(special.expit(eta)),
    "poisson": lambda eta, a: stats.poisson(np.exp(eta)),
    "negative_binomial": lambda eta, a: stats.nbinom(1 / a, 1 / (1 + a * np.exp(eta))),
}


def kinds(fit):
    return fit.notes()["kind"].tolist()


@pytest.mark.parametrize("name", LAWS)
def test_a_family_has_scipys_law_and_its_derivatives(name):
    rng, family, h = np.random.default_rng(0), family_class(name)(), 1e-3
    eta, weights = rng.normal(0, 1.5, 30), rng.random(30)
    y = LAWS[name](eta, 0.6).rvs(random_state=0).astype(float)
    a, ones, data = np.log([[0.6]]), np.ones(30), Outcomes(Observed(None, y, weights))
    np.testing.assert_allclose(family.logpmf(y, ones, eta, a), LAWS[name](eta, 0.6).logpmf(y))
    np.testing.assert_allclose(family.cdf(y, ones, eta, a), LAWS[name](eta, 0.6).cdf(y))

    own = family.expand(data, np.array([eta, eta / 2]), np.log([[0.6], [0.2]]))
    f = [LAWS[name](eta + k * h, 0.6).logpmf(y) for k in range(-2, 3)]
    assert np.diff(own.value) == pytest.approx(
        (LAWS[name](eta / 2, 0.2).logpmf(y) - f[2]) @ weights
    )
    np.testing.assert_allclose(own.slope[0], (f[3] - f[1]) / (2 * h), atol=1e-5)
    np.testing.assert_allclose(own.curvature[0], (2 * f[2] - f[1] - f[3]) / h**2, atol=1e-5)
    third = (f[4] - 2 * f[3] + 2 * f[1] - f[0]) / (2 * h**3)
    np.testing.assert_allclose((own.skew * own.curvature)[0], -third, atol=1e-4)
    g = [LAWS[name](eta, 0.6 * np.exp(k * h)).logpmf(y) @ weights for k in (-1, 0, 1)]
    found = np.ravel(own.own_slope)[0], np.ravel(own.own_curvature)[0]
    assert found == pytest.approx(
        [(g[2] - g[0]) / (2 * h), (2 * g[1] - g[0] - g[2]) / h**2], abs=1e-4
    )


@pytest.mark.parametrize("events", reference.INTERCEPTS)
@pytest.mark.parametrize("family", LAWS)
def test_pips_match_a_reference_that_integrates_each_model(family, events):
    x, y, *_ = reference.simulate(np.random.default_rng(5), family, 60, 3, events)
    expected = reference.reference_pips(family, x, y, draws=1500)
    assert np.abs(paper(family=family).fit(x, y).pip_ - expected).max() < 0.025
    sampled = paper("mcmc", family=family, tolerance=0.004).fit(x, y)
    assert np.abs(sampled.pip_ - expected).max() < 0.03


def test_the_correction_repairs_a_stand_in_that_is_far_off(monkeypatch):
    x, _ = outcomes("poisson", n=80, p=3)
    y = np.random.default_rng(0).poisson(np.exp(x[:, 0] + 0.4 * x[:, 1]))
    expected = paper(family="poisson").fit(x, y)
    null = approximate.Point.null
    monkeypatch.setattr(approximate, "_pilot", lambda f, p, _: (p, null(f, p.terms, p.data)))
    fit = paper(family="poisson").fit(x, y)
    assert np.abs(result_of(fit).posterior.answers[0].pip - expected.pip_).max() > 0.3
    np.testing.assert_allclose(fit.pip_, expected.pip_, atol=0.01)


def test_thinning_keeps_each_models_mass_on_average():
    mass = np.random.default_rng(0).dirichlet(np.full(30_000, 0.1))
    chosen, shares = _thinned(mass, tolerance=0.01)
    assert len(chosen) < 2600
    assert shares.sum() == pytest.approx(1)
    assert shares[chosen % 3 == 0].sum() == pytest.approx(mass[::3].sum(), abs=0.025)
    assert len(_thinned(mass[:100] / mass[:100].sum(), 0.01)[0]) == 100


@pytest.mark.parametrize(
    ("family", "peer"),
    [("binomial", LogisticRegression(C=1e9)), ("poisson", PoissonRegressor(alpha=0))],
)
def test_with_many_rows_it_is_maximum_likelihood(family, peer):
    x, y = outcomes(family, n=20_000, p=3)
    fit = paper(family=family, always=[0, 1, 2], interactions="none").fit(10 + 3 * x, y)
    peer.fit(x - x.mean(axis=0), y)
    np.testing.assert_allclose(3 * fit.coef_, peer.coef_.ravel(), atol=0.005)
    assert fit.intercept_ == pytest.approx(np.ravel(peer.intercept_)[0], abs=0.005)

    mean, a = fit.predict(10 + 3 * x), np.c_[np.ones(len(x)), 3 * x]
    variance = mean * (1 - mean) if family == "binomial" else mean
    errors = np.sqrt(np.linalg.inv(a.T * variance @ a).diagonal()[1:])
    np.testing.assert_allclose(fit.intervals()["sd"], errors, rtol=0.02)
    np.testing.assert_allclose(np.log(fit.ratios()["upper"]), fit.coef_ + 1.96 * errors, atol=1e-3)
    np.testing.assert_allclose(fit.draws(4000).coef.std(), errors, rtol=0.06)
    assert fit.r2_ == pytest.approx(fit.score(10 + 3 * x, y))


def test_rare_events_are_predicted_at_their_rate():
    rng = np.random.default_rng(0)
    x = rng.standard_normal((300, 4))
    y = np.arange(300) < 6
    assert paper(family="binomial", always=range(4)).fit(x, y).predict(x).sum() == pytest.approx(
        6, rel=0.08
    )


@pytest.mark.parametrize("family", ["poisson", "negative_binomial"])
def test_predictions_of_counts_are_a_calibrated_discrete_law(family):
    x, y = outcomes(family, n=3000, p=3)
    fit = paper(family=family).fit(x[:2500], y[:2500])
    assert fit.dispersion_ == (None if family == "poisson" else pytest.approx(0.5, abs=0.08))
    law, grid = fit.predict_dist(x[:3]), np.arange(400)[:, None]
    mass = np.exp(law.logpdf(grid))
    np.testing.assert_allclose(mass.cumsum(axis=0), law.cdf(grid + 0.5), atol=1e-9)
    np.testing.assert_allclose(grid.T @ mass, [law.mean()], rtol=1e-6)
    np.testing.assert_array_equal(law.ppf(0.9), (mass.cumsum(axis=0) < 0.9).sum(axis=0))
    assert (law.logpdf([-1, 0.5, np.inf]) == -np.inf).all()

    law = fit.predict_dist(x[2500:])
    uniform = law.cdf(y[2500:]) - np.random.default_rng(0).random(500) * np.exp(
        law.logpdf(y[2500:])
    )
    assert stats.kstest(uniform, "uniform").pvalue > 0.01


def test_an_exposure_multiplies_the_rate_in_any_unit():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"a": rng.standard_normal(500), "b": rng.standard_normal(500)})
    X["years"] = rng.lognormal(X["b"], 0.3)
    y = rng.poisson(X["years"] * np.exp(1 + 0.4 * X["a"]))
    model = paper(family="poisson", exposure="years")
    in_days = model.fit(X.assign(years=365 * X["years"]), y).coef_
    fit = model.fit(X, y)
    assert list(fit.selected_) == ["a"]
    np.testing.assert_allclose(fit.coef_, in_days, atol=1e-9)
    assert fit.intercept_ == pytest.approx(1 + 0.4 * X["a"].mean(), abs=0.06)
    np.testing.assert_allclose(fit.predict(X.assign(years=2 * X["years"])), 2 * fit.predict(X))
    with pytest.raises(InputError, match="lack the exposure 'years'"):
        fit.predict(X[["a", "b"]])
    with pytest.raises(InputError, match="'years' is 0 in row 0, but an exposure must be positive"):
        model.fit(X.assign(years=np.arange(500)), y)


@pytest.mark.parametrize("robust", [False, True])
@pytest.mark.parametrize("kind", ["complete", "by a sum", "in one level", "no counts in a level"])
def test_separation_gives_finite_answers_and_a_note(kind, robust):
    x, y = outcomes("poisson" if "counts" in kind else "binomial", n=100, p=3)
    X = pd.DataFrame({"a": x[:, 0], "b": x[:, 1], "flag": np.arange(100) % 8 == 0})
    y = {"complete": x[:, 0] > 0, "by a sum": x[:, 0] > x[:, 1]}.get(kind, y * ~X["flag"])
    fit = LinearPFN(family="poisson" if "counts" in kind else "binomial", robust=robust).fit(X, y)
    (text,) = fit.notes().query("kind == 'separation'")["text"]
    assert {"complete": "from 'a'.", "by a sum": "from 'a', 'b'."}.get(kind, "from 'flag'.") in text
    assert np.abs(fit.intervals().iloc[:, 1:]).max(axis=None) < 50
    assert np.isfinite(fit.predict(X)).all()


@pytest.mark.parametrize("family", ["gaussian", *LAWS])
def test_ordinary_data_get_no_note(family):
    assert kinds(paper(family=family).fit(*outcomes(family))) == []


def test_overdispersed_counts_get_a_warning_or_a_sandwich():
    x, y = outcomes("negative_binomial", n=600, p=3)
    plain, robust = (paper(family="poisson", noise=n).fit(x, y) for n in ("gaussian", "robust"))
    assert (kinds(plain), kinds(robust)) == (["overdispersion"], [])
    assert robust.intervals()["sd"][0] > 1.4 * plain.intervals()["sd"][0]


def test_sensitivity_is_a_refit_under_that_prior():
    x, y = outcomes("binomial", n=80, p=3)
    table = paper(family="binomial").fit(x, y).sensitivity({"big": {"slab_median": 1.0}})
    refit = paper(family="binomial", prior={"slab_median": 1.0}).fit(x, y)
    np.testing.assert_allclose(table["big"], refit.pip_, atol=0.005)
    assert np.abs(table["big"] - table["fitted"]).max() > 0.03


@pytest.mark.parametrize(
    ("settings", "y", "message"),
    [
        ({"family": "binomial"}, [0, 1, 2, 1], "has 3 different values"),
        ({"family": "poisson"}, [0, 1, 2.5, 1], "is 2.5 in row 2, but a count is a whole"),
        ({"family": "negative_binomial"}, [0, -1, 2, 1], "is -1 in row 1"),
        ({"family": "poisson"}, ["a", "b", "a", "b"], "holds text"),
        ({"family": "logit"}, [0, 1, 0, 1], "family must be one of 'auto', 'gaussian'"),
        ({"exposure": 0, "family": "gaussian"}, [0, 1, 0, 1], "an exposure needs the family"),
        (
            {"family": "binomial", "method": "pfn"},
            [0, 1, 0, 1],
            "this family needs whole models",
        ),
    ],
)
def test_an_outcome_that_does_not_suit_is_refused(settings, y, message):
    with pytest.raises(InputError, match=message):
        paper(**settings).fit(np.eye(4)[:, :2], np.array(y))


def test_huge_counts_lose_no_precision():
    x, _ = outcomes("poisson", n=300, p=2)
    mean = 1e8 * np.exp(0.5 * x[:, 0])
    fit = paper(family="poisson").fit(x, np.random.default_rng(0).poisson(mean))
    np.testing.assert_allclose(fit.predict(x), mean, rtol=1e-4)
    assert (kinds(fit), list(fit.selected_)) == ([], ["x0"])


def test_the_measure_of_fit_is_that_of_the_rows_as_they_were_fitted():
    x, score = table(0, 100, 2)
    y, weights = (score > 0).astype(float), np.arange(100.0) % 3 + 1
    fit = paper(family="binomial").fit(x, y, weights)
    expected = fit.score(x, y, weights)
    x[:], y[:], weights[:] = 0, 1, 1
    assert fit.r2_ == pytest.approx(expected)
