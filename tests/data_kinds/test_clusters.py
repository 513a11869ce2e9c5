"""Rows in groups."""

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, signal, special

from linear_pfn import LinearPFN
from linear_pfn.estimators.base import result_of
from linear_pfn.model.terms import design, z_score
from pfnkit import InputError
from support import paper

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def schools(seed, slope_sd=0.0, pair=0.0, groups=40, n=800):
    """x0 and x1 are the pupil's, and x2 and x3 the school's. Sizes differ."""
    rng = np.random.default_rng(seed)
    school = np.append(np.arange(groups), rng.integers(groups, size=n - groups))
    x = np.c_[rng.standard_normal((n, 2)), rng.standard_normal((groups, 2))[school]]
    level, slope = rng.standard_normal((2, groups))[:, school]
    signal = x @ [0.5, 0.3, 0.5, 0.5] + (slope_sd * slope + pair * x[:, 2]) * x[:, 0]
    return x, signal + 0.7 * level + rng.standard_normal(n), school


def top_pair(fit):
    return fit.terms().query("kind == 'interaction'")["pip"].max()


def test_the_problem_is_generalized_least_squares_at_the_reml_variances():
    x, y, school = schools(0, n=300)
    fit = paper().fit(x, y, groups=school)
    share, same = fit.clusters_.share, school[:, None] == school
    a = np.c_[np.ones(300), design(z_score(x)), z_score(y)]
    sums = a.T @ np.linalg.solve(share * same + (1 - share) * np.eye(300), a)
    centred = sums[1:, 1:] - np.outer(sums[0, 1:], sums[0, 1:]) / (sums[0, 0] + 4)
    problem = result_of(fit).problem
    np.testing.assert_allclose(np.c_[problem.gram, problem.moment], centred[:-1], atol=1e-6)

    def restricted(log_sd):
        covariance = np.exp(2 * log_sd[0]) * same + np.exp(2 * log_sd[1]) * np.eye(300)
        own = np.c_[a[:, :5], y].T @ np.linalg.solve(covariance, np.c_[a[:, :5], y])
        left = own[-1, -1] - own[-1, :-1] @ np.linalg.solve(own[:-1, :-1], own[-1, :-1])
        return np.linalg.slogdet(covariance)[1] + np.linalg.slogdet(own[:-1, :-1])[1] + left

    expected = np.exp(optimize.minimize(restricted, [0, 0]).x)
    assert (fit.clusters_.between_sd, fit.clusters_.within_sd) == pytest.approx(expected, rel=0.02)
    assert fit.clusters_.groups == 40


def test_groups_do_not_pass_for_interactions():
    ignored, modelled = zip(
        *(
            (top_pair(paper().fit(x, y)), top_pair(paper().fit(x, y, groups=school)))
            for x, y, school in map(schools, range(40))
        ),
        strict=True,
    )
    assert np.sum(np.array(ignored) > 0.5) >= 12
    assert np.sum(np.array(modelled) > 0.5) <= 2


def test_robust_noise_tells_random_slopes_from_a_cross_level_pair():
    model, plain, robust = paper(noise="robust"), [], []
    for seed in range(10):
        x, y, school = schools(seed, slope_sd=0.6)
        plain.append(top_pair(paper().fit(x, y, groups=school)))
        robust.append(top_pair(model.fit(x, y, groups=school)))
    assert np.sum(np.array(plain) > 0.5) >= 5
    assert np.sum(np.array(robust) > 0.5) <= 1
    x, y, school = schools(0, slope_sd=0.6, pair=0.6)
    assert "x0:x2" in model.fit(x, y, groups=school).selected_
    assert model.clusters_.slope_sd["x0"] == pytest.approx(0.6, abs=0.15)


@pytest.mark.parametrize("family", ["binomial", "poisson"])
def test_other_families_get_the_cluster_sandwich(family):
    x, eta, school = schools(0, groups=300, n=6000)
    rng, is_binary = np.random.default_rng(0), family == "binomial"
    y = rng.binomial(1, special.expit(eta)) if is_binary else rng.poisson(np.exp(eta / 2))
    model = paper(family=family, always=range(4), interactions="none")
    mean, a = model.fit(x, y, groups=school).predict(x), np.c_[np.ones(len(x)), x]
    bread = np.linalg.inv(a.T * (mean * (1 - mean) if is_binary else mean) @ a)
    scores = pd.DataFrame(a * (y - mean)[:, None]).groupby(school).sum().to_numpy()
    expected = np.sqrt((bread @ scores.T @ scores @ bread).diagonal()[1:])
    np.testing.assert_allclose(model.intervals()["sd"], expected, rtol=0.12)
    assert 0.03 < model.clusters_.share < 0.3
    assert model.fit(x, y).intervals()["sd"][2] < 0.75 * expected[2]


def test_predictions_are_for_a_new_group():
    x, y, school = schools(0, groups=400, n=4000)
    fit = paper().fit(x[school < 200], y[school < 200], groups=school[school < 200])
    lower, upper = fit.predict_dist(x[school >= 200][:600]).interval(0.8)
    new = y[school >= 200][:600]
    assert np.mean((lower < new) & (new < upper)) == pytest.approx(0.8, abs=0.05)


def test_groups_can_be_a_name_a_column_or_labels():
    x, y, school = schools(0, n=200)
    X = pd.DataFrame(x, columns=list("abcd"))
    expected = paper().fit(X, y, groups=school)
    X["ward"] = school
    for groups in ("Ward", X["ward"], X["ward"].map("s{}".format), X["ward"] + 10**17):
        fit = paper().fit(X, y, groups=groups)
        np.testing.assert_allclose(fit.pip_, expected.pip_)
        assert "Cluster 'ward': 40 groups." in str(fit.account_)
    assert "source of the weights or groups: 'ward'" in fit.notes_[0]
    assert paper().fit(X, y, groups=X["ward"]).notes_ == []
    X.loc[:4, "ward"] = np.nan
    assert paper().fit(X, y, groups="ward").n_rows_ == 195


def test_too_few_groups_are_a_warning_and_none_an_error():
    x, y, school = schools(0, groups=6, n=120)
    assert paper().fit(x, y, groups=school).notes()["kind"].tolist() == ["few_groups"]
    for groups, message in (
        (np.ones(120), "one group"),
        (range(120), "differs in every row"),
        ([1], "120 rows"),
    ):
        with pytest.raises(InputError, match=message):
            paper().fit(x, y, groups=groups)


def test_the_audit_keeps_the_groups():
    x, y, school = schools(1, slope_sd=0.6)
    fit = paper().fit(x, y, groups=school)
    audit = fit.audit(x, y)
    assert len(audit)
    assert not audit["holds"].any()
    assert "slopes that vary by group" in " ".join(audit["reason"])
    with pytest.raises(InputError, match="that were fitted"):
        fit.audit(x[::-1], y[::-1])


@pytest.mark.parametrize("robust", [False, True])
def test_an_outcome_that_is_its_groups_own_has_the_evidence_of_one_row_each(robust):
    x, _, school = schools(0)
    y = (x[:40, 2] + np.random.default_rng(0).standard_normal(40))[school]
    model = paper(always=[0, 1], interactions="none", noise="robust" if robust else None)
    expected = model.fit(x[:40, 2:], y[:40]).intervals()["sd"]
    np.testing.assert_allclose(
        model.fit(x[:, 2:], y, groups=school).intervals()["sd"], expected, rtol=0.2
    )


def test_a_few_long_autocorrelated_series_give_no_pair():
    rng, unit, found = np.random.default_rng(3), np.repeat(np.arange(10), 60), []
    for _ in range(15):
        series = signal.lfilter([0.53], [1, -0.85], rng.standard_normal((5, 10, 100)))
        x, noise = np.split(series[..., 40:].reshape(5, -1).T, [4], axis=1)
        fit = LinearPFN().fit(x, 0.7 * x.sum(axis=1) + noise[:, 0], groups=unit)
        found.append(fit.terms().query("kind == 'interaction'")["pip"].max() > 0.5)
    assert sum(found) <= 1
