"""Frequency and survey weights."""

import numpy as np
import pandas as pd
import pytest
from designs import SLOPES, informative_sample

from pfnkit import InputError
from support import outcomes, paper

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def answers(fit, X):
    law = fit.predict_dist(X[:4])
    parts = [
        fit.pip_,
        fit.coef_,
        fit.center_,
        law.mean(),
        law.cdf(1),
        [fit.intercept_, fit.r2_, fit.noise_sd_],
    ]
    return np.concatenate(parts + ([] if fit.method_ == "pfn" else [fit.intervals()["sd"]]))


@pytest.mark.parametrize(
    ("settings", "extra"),
    [
        ({"method": "pfn"}, ""),
        ({"method": "mcmc"}, "factor"),
        ({"robust": True}, "factor"),
        ({}, "groups"),
        ({"robust": True}, "groups"),
        ({"family": "binomial"}, "factor"),
        ({"family": "poisson", "robust": True}, "groups"),
        ({"family": "negative_binomial"}, ""),
        ({"missing": "impute", "imputations": 2}, "gaps"),
    ],
)
def test_whole_weights_are_repeated_rows(settings, extra):
    x, y = outcomes(settings.get("family", "gaussian"), n=90, p=3)
    X, rng = pd.DataFrame(x, columns=list("abc")), np.random.default_rng(0)
    counts, groups = (
        rng.integers(0, 5, 90),
        rng.integers(9, size=90) if extra == "groups" else None,
    )
    if extra == "factor":
        X["c"] = rng.choice(["u", "v", "w"], 90)
    if extra == "gaps":
        X.loc[10::7, "a"] = np.nan
    if "robust" in settings:
        y[counts.argmax()] = 30
    rows = np.repeat(np.arange(90), counts)
    weighted = paper(**settings).fit(X, y, counts, groups)
    repeated = paper(**settings).fit(
        X.iloc[rows], y[rows], groups=groups if groups is None else groups[rows]
    )
    np.testing.assert_allclose(answers(weighted, X), answers(repeated, X), atol=1e-6, rtol=0)


def test_a_table_of_counts_stands_for_millions_of_cases():
    X = pd.DataFrame({"arm": list("aabbccdd"), "n": np.array([9, 1, 8, 2, 5, 5, 9, 2]) * 10**6})
    fit = paper(family="binomial", reference={"arm": "a"}).fit(X, [0, 1] * 4, "n")
    np.testing.assert_allclose(fit.ratios()["ratio"], [9 / 4, 9, 2], rtol=1e-4)
    assert "frequencies, which stand for 41000000 cases" in str(fit.account_)


@pytest.mark.parametrize("family", ["gaussian", "binomial"])
def test_survey_weights_give_the_design_based_errors_at_any_scale(family):
    x, y, weights = informative_sample(np.random.default_rng(0), family, n=5000)
    model = paper(family=family, always=range(5), interactions="none", weight_type="survey")
    rescaled = answers(model.fit(x, y, 1e6 * weights), x)
    np.testing.assert_allclose(answers(model.fit(x, y, weights), x), rescaled, atol=1e-8)

    mean, a = model.predict(x), np.c_[np.ones(len(x)), x]
    bread = np.linalg.inv(a.T * weights * (mean * (1 - mean) if family == "binomial" else 1) @ a)
    scores = a * (weights * (y - mean))[:, None]
    errors = np.sqrt((bread @ scores.T @ scores @ bread).diagonal()[1:])
    np.testing.assert_allclose(model.intervals()["sd"], errors, rtol=0.05)
    assert (np.abs(model.coef_ - SLOPES) < 3 * errors).all()
    assert abs(model.fit(x, y).coef_[0] - SLOPES[0]) > 4 * errors[0]


def test_survey_weights_and_groups_give_the_errors_of_a_cluster_sample():
    rng = np.random.default_rng(0)
    groups = np.repeat(np.arange(400), 10)
    x = np.c_[rng.standard_normal(4000), rng.standard_normal(400)[groups]]
    y = x.sum(axis=1) + rng.standard_normal(400)[groups] + rng.standard_normal(4000)
    weights = rng.lognormal(0, 0.4, 400)[groups] * rng.lognormal(0, 0.4, 4000)
    fit = paper(interactions="none", weight_type="survey").fit(x, y, weights, groups)
    a = np.c_[np.ones(4000), x]
    bread = np.linalg.inv(a.T * weights @ a)
    np.testing.assert_allclose(fit.coef_, (bread @ (a.T * weights) @ y)[1:], atol=0.01)
    scores = (a * (weights * (y - fit.predict(x)))[:, None]).reshape(400, 10, 3).sum(axis=1)
    errors = np.sqrt((bread @ scores.T @ scores @ bread).diagonal()[1:])
    np.testing.assert_allclose(fit.intervals()["sd"], errors, rtol=0.06)
    assert fit.clusters_.share == pytest.approx(0.5, abs=0.06)


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        ([1, 1, -2, 1, 1], "is -2 in row 2, but a weight cannot be negative"),
        ([1, np.nan, 1, 1, 1], "is missing in row 1"),
        ([1, np.inf, 1, 1, 1], "'inf' in row 1"),
        ([0] * 5, "zero or missing"),
        ([0.2] * 5, "sum to 1, .* 'survey'"),
        ([1] * 4, "one value for each of 5 rows"),
        (list("abcde"), "sample_weight"),
        ("nothing", "no column is named 'nothing'"),
    ],
)
def test_bad_weights_are_refused(weights, message):
    with pytest.raises(InputError, match=message):
        paper().fit(*outcomes("gaussian", n=5, p=2), sample_weight=weights)


def test_a_row_without_an_outcome_needs_no_weight():
    x, y = outcomes("gaussian", n=50, p=2)
    y[0], weights = np.nan, np.append(np.nan, np.arange(49))
    fit = paper().fit(x, y, weights)
    assert (fit.n_rows_, fit.notes()["kind"].tolist()) == (48, ["weightless_rows", "dropped_rows"])


@pytest.mark.parametrize(
    ("kind", "weights", "notes"),
    [
        ("frequency", np.linspace(0.5, 3, 200), ["weights_as_counts"]),
        ("frequency", np.arange(500, 700), ["weights_as_counts"]),
        ("frequency", 1 + np.arange(200) % 9, []),
        ("survey", np.append(1000, np.ones(199)), ["extreme_weights"]),
        ("survey", np.arange(500, 700), []),
    ],
)
def test_weights_that_overstate_the_evidence_get_a_warning(kind, weights, notes):
    fit = paper("exact", weight_type=kind).fit(*outcomes("gaussian"), weights)
    assert fit.notes()["kind"].tolist() == notes
