"""Whole factors, curves and the wide prior."""

from itertools import combinations, product

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from scipy import integrate, special, stats

from linear_pfn import LinearPFN, plots
from linear_pfn.estimators.regressor import result_of
from linear_pfn.model.curves import Curve
from linear_pfn.model.prior import ModelPrior
from linear_pfn.model.terms import z_score
from pfnkit import InputError
from support import paper

WIDE = ModelPrior().widened()


def towns(n=45, seed=0):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"age": rng.gamma(4, 10, n), "town": rng.choice([*"AABCD"], n)})
    bend = np.log(X["age"]) + 0.012 * (X["age"] - 40) * (X["town"] == "B")
    return X, bend + 0.4 * (X["town"] == "C") + 0.25 * rng.standard_normal(n)


def by_covariances(X, y):
    """PIPs and fitted values from each model's n by n covariance, with no reference level in it."""
    age, y = z_score(X["age"].to_numpy()), z_score(y.to_numpy())
    levels = pd.get_dummies(X["town"]).to_numpy(float)
    levels = (levels - levels.mean(axis=0)) / np.sqrt(levels.var(axis=0).sum())
    parts = [age[:, None], levels, 3**0.5 * age[:, None] * levels, Curve.through(age)(age)]
    log_c = np.linspace(np.log(0.01), np.log(0.15) + 6 * 1.8, 161)
    weights = integrate.simpson(np.eye(161)) * stats.norm.pdf(log_c, np.log(0.15), 1.8)
    models, log_mass, fitted = [], [], []
    for a, t, pair, curve in product([0, 1], repeat=4):
        if pair > a * t or curve > a:
            continue
        # Two free main terms and a pool of one pair, under the count and the rate scheme.
        by_count = 0.25 * [1, [0.35, 0.65][pair]][a * t]
        rate = stats.uniform(0.02, 0.28).expect(lambda r, k=a + t: r**k * (1 - r) ** (2 - k))
        prior = (49 * by_count + rate * [1, [0.9695, 0.0305][pair]][a * t]) * [
            1,
            [0.54, 0.46][curve],
        ][a]
        kernel = sum(g * z @ z.T for g, z in zip((a, t, pair, curve), parts, strict=True))
        for c, weight in zip(np.exp(log_c), weights, strict=True):
            covariance = np.eye(len(y)) + 1e6 + c * kernel
            solved = np.linalg.solve(covariance, y)
            log_y = -np.linalg.slogdet(covariance)[1] - (0.4 + len(y)) * np.log(2e-4 + y @ solved)
            models.append([a, t, pair, curve])
            log_mass.append(log_y / 2 + np.log(prior * weight))
            fitted.append(y - solved)
    mass = special.softmax(log_mass)
    return mass @ np.array(models), mass @ np.array(fitted)


@pytest.mark.parametrize(("method", "error"), [("exact", 1e-5), ("mcmc", 0.007)])
def test_both_methods_match_an_independent_formula(method, error):
    X, y = towns()
    pip, fitted = by_covariances(X, y)
    assert ((pip > 0.05) & (pip < 0.95)).sum() >= 2
    fit = LinearPFN(method, test="none", noise="gaussian", tolerance=0.002).fit(X, y)
    assert fit.terms()["name"].tolist() == ["age", "town", "age:town", "curve(age)"]
    assert fit.terms()["kind"].tolist() == ["main", "main", "interaction", "curve"]
    np.testing.assert_allclose(fit.terms()["pip"], pip, atol=error)
    np.testing.assert_allclose((fit.predict(X) - y.mean()) / y.std(ddof=0), fitted, atol=2 * error)


def test_the_sampler_matches_exact_with_rival_curves_and_a_forced_factor():
    X, y = towns(80, seed=1)
    X["years"] = X["age"] + 2 * np.random.default_rng(0).standard_normal(80)
    exact, sampled = (
        LinearPFN(method, robust=True, always="town", tolerance=0.003).fit(X, y)
        for method in ("exact", "mcmc")
    )
    assert sampled.converged_
    np.testing.assert_allclose(sampled.pip_, exact.pip_, atol=0.012)
    np.testing.assert_allclose(sampled.predict(X), exact.predict(X), atol=0.01)
    assert exact.probability_any(["curve(age)", "curve(years)"]) > exact.pip_[-1]


def test_no_answer_depends_on_the_reference():
    X, y = towns(120)
    a, d = (LinearPFN("exact", robust=True, reference={"town": r}).fit(X, y) for r in "AD")
    np.testing.assert_allclose(a.terms()["pip"], d.terms()["pip"], atol=1e-6)
    np.testing.assert_allclose(*(f.predict_dist(X[:3]).ppf(0.9) for f in (a, d)), atol=1e-5)
    first, second = (f.intervals().set_index("name") for f in (a, d))
    assert first.loc["town[D]", "upper"] == pytest.approx(-second.loc["town[A]", "lower"], abs=1e-3)


def test_a_factors_intervals_describe_its_draws():
    fit = LinearPFN("exact", robust=True).fit(*towns(120))
    draws, stated = fit.draws(40_000).coef, fit.intervals(0.9)
    assert draws.columns[:3].tolist() == ["age", "town[B]", "town[C]"]
    np.testing.assert_allclose(
        draws.mean() / stated["sd"].values, fit.coef_ / stated["sd"], atol=0.05
    )
    np.testing.assert_allclose(draws.std()[:4], stated["sd"][:4], rtol=0.03)


def test_data_that_say_nothing_leave_the_printed_prior():
    slab = {"slab_median": 1e-12, "slab_range": (1e-13, 1e-11), "slab_log_sd": 0.5}
    X, y = towns()
    terms = LinearPFN("exact", robust=True, prior=slab).fit(X.assign(b=y**2), y).terms()
    np.testing.assert_allclose(terms["pip"], terms["prior"], atol=1e-6)


def test_a_factor_counts_as_one_predictor():
    rng = np.random.default_rng(0)
    X, y = pd.DataFrame(rng.choice([*"abcdefghijklmnop"], (400, 7))), rng.standard_normal(400)
    assert len(paper(factors="whole", interactions="none").fit(X, y).terms()) == 7
    assert len(paper("pfn", interactions="none").fit(X, y).terms()) == 105
    with pytest.raises(InputError, match="4,830 coefficients, over the limit of 4,000"):
        paper(factors="whole", interactions=[*combinations(range(7), 2)]).fit(X, y)


@pytest.mark.parametrize("values", [3, 5, 400])
def test_a_curve_has_no_straight_part_and_continues_straight(values):
    x = z_score(np.resize(np.random.default_rng(0).lognormal(size=values), 400))
    curve = Curve.through(x)
    shapes = curve(x)
    assert shapes.shape == (400, min(6, values - 2))
    assert shapes.var(axis=0).sum() == pytest.approx(1)
    np.testing.assert_allclose([x @ shapes, *curve(np.zeros(1))], 0, atol=1e-8)
    for end, sign in ((x.min(), -1), (x.max(), 1)):
        inside, at, near, far = curve(end + sign * np.array([-1e-7, 0, 1, 2]))
        np.testing.assert_allclose([far - near, (at - inside) * 1e7], [near - at] * 2, atol=1e-3)


def test_a_curve_is_found_and_drawn_with_its_band():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"u": rng.uniform(-3, 3, 400) + 10, "v": rng.standard_normal(400)})
    fit = paper(curves=True).fit(X, np.sin(X["u"]) + X["v"] + 0.3 * rng.standard_normal(400))
    assert fit.terms().query("pip > 0.5")["name"].tolist() == ["u", "v", "curve(u)"]
    assert fit.predict(X.mean().to_frame().T) == pytest.approx(fit.intercept_)
    (ax,) = plots.curves(fit, X, Figure()).axes
    u, drawn = ax.lines[0].get_data()
    np.testing.assert_allclose(drawn, fit.predict(pd.DataFrame({"u": u, "v": X["v"].mean()})))
    assert np.abs(drawn - np.sin(u) - X["v"].mean()).mean() < 0.06
    band = ax.collections[0].get_paths()[0]
    assert band.contains_points(np.c_[u, np.sin(u) + X["v"].mean()][1:-1]).mean() > 0.8


def test_each_part_can_be_set_alone():
    X, y = towns()
    X["b"] = np.cos(X["age"])
    assert paper(curves=["B"]).fit(X, y).terms()["name"].tolist()[-2:] == [
        "town[D]:b",
        "curve(b)",
    ]
    plain = LinearPFN(
        "exact", robust=True, curves=False, factors="levels", noise="gaussian", prior="paper"
    )
    assert plain.fit(X, y).summary().equals(paper("exact").fit(X, y).summary())
    changed = result_of(LinearPFN(robust=True, prior={"slab_median": 1}).fit(X, y)).problem.prior
    assert (changed.slab_median, changed.slab_range) == (1, WIDE.slab_range)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"robust": "yes"}, "robust must be True or False"),
        ({"factors": True}, "'levels' or 'whole'"),
        ({"noise": "t"}, "'gaussian' or 'robust'"),
        ({"prior": "flat"}, "'paper' or 'wide'"),
        ({"curves": "town"}, "'town' cannot curve"),
        ({"curves": "height"}, "no column is named 'height'"),
    ],
)
def test_bad_settings_are_refused(settings, message):
    with pytest.raises(InputError, match=message):
        paper(**settings).fit(*towns())


def test_the_wide_prior_agrees_with_least_squares_where_the_papers_conflicts():
    rng = np.random.default_rng(0)
    x = rng.standard_normal((300, 3))
    x[:, 1] = x[:, 0] + 0.08 * x[:, 1]
    y = x @ [5, -0.5, 3] + 0.1 * rng.standard_normal(300)
    expected = np.linalg.lstsq(np.c_[x, np.ones(300)], y)[0][:3]
    for method in ("pfn", "exact"):
        with pytest.warns(UserWarning, match=r"prior conflicts .* least squares finds 0\.099"):
            assert paper(method).fit(x, y).coef_[1] > 0
    for settings in ({"prior": "wide"}, {"robust": True}):
        fit = paper(**settings).fit(x, y)
        np.testing.assert_allclose(fit.coef_[:3], expected, atol=0.03)
        assert fit.notes_ == []


@pytest.mark.parametrize("pool", [2, 3, 8, 40])
def test_no_later_main_effect_has_over_even_odds_under_the_wide_prior(pool):
    capped, plain = (WIDE.active.main.log_probabilities(pool, cap)[0] for cap in (True, False))
    assert np.exp(capped) @ special.comb(pool, np.arange(pool + 1)) == pytest.approx(1)
    assert np.diff(plain)[-1] > 0
    np.testing.assert_allclose(np.diff(capped)[1:], np.diff(plain)[1:].clip(max=0), atol=1e-9)


def test_many_real_effects_do_not_carry_noise_in():
    rng, selected = np.random.default_rng(0), []
    for _ in range(20):
        x = rng.standard_normal((300, 8))
        fit = LinearPFN().fit(x, 0.25 * x[:, :6].sum(axis=1) + rng.standard_normal(300))
        selected.append(fit.pip_[:8] > 0.5)
    shares = np.mean(selected, axis=0)
    assert shares[:6].mean() > 0.95
    assert shares[6:].mean() < 0.2
