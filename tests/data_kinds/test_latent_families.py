"""Ratings, limits, survival times and trials."""

from pathlib import Path

import numpy as np
import pandas as pd
import pyreadstat
import pytest
from latent_families import OPTIONS, UNITS, drawn, log_likelihood, reference, study
from scipy import optimize, special

from linear_pfn import LinearPFN
from linear_pfn.cli import main
from linear_pfn.estimators.base import result_of
from linear_pfn.model.families.ranked import concordance
from linear_pfn.model.likelihoods.law import Outcomes
from pfnkit import InputError
from support import refusal, select, table, without_pictures

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
every_kind = pytest.mark.parametrize("kind", OPTIONS)
FLAGS = {
    "ordinal": "--family Ordinal",
    "censored": "--bounds -0.3 none",
    "survival": "--event beside",
    "trials": "--trials beside",
}
WORDS = ["never", "seldom", "often", "always"]


def made(kind, n=200, slopes=(0.6, 0)):
    x = table(0, n, len(slopes))[0]
    return study(kind, np.random.default_rng(1), x, x @ slopes)


def fitted(kind, frame, y, **options):
    return LinearPFN(**{"robust": False, **OPTIONS[kind], **options}).fit(frame, y)


@every_kind
def test_pips_match_an_integral_over_all_parameters(kind):
    _, frame, y, fit = drawn(kind, 5, 40, 2)
    expected = reference(kind, fit, frame, y, size=1500)
    assert ((expected > 0.1) & (expected < 0.9)).any()
    np.testing.assert_allclose(fit.pip_, expected, atol=0.03)


@every_kind
def test_the_expansion_has_the_derivatives_of_an_independent_likelihood(kind):
    frame, y = made(kind, 30)
    result, rng = result_of(fitted(kind, frame, y)), np.random.default_rng(0)
    family, data, beside = result.family, Outcomes(result.likelihood.data), frame.get("beside", y)
    eta, own = rng.normal(0, 0.7, (1, 30)), rng.normal(0, 0.3, (1, len(result.posterior.own)))
    near, at = family.expand(data, eta, own), np.c_[eta, own][0]

    def value(at):
        return log_likelihood(kind, family, y, np.asarray(beside), at[None, :30], at[None, 30:])[0]

    slopes = np.append(near.slope, near.own_slope if own.size else [])
    np.testing.assert_allclose(slopes, optimize.approx_fprime(at, value, 1e-7), atol=1e-4)
    moved = family.expand(data, eta + 1e-6, own)
    np.testing.assert_allclose(near.curvature, (near.slope - moved.slope) / 1e-6, atol=1e-4)
    np.testing.assert_allclose(
        near.skew, np.log(moved.curvature / near.curvature) / 1e-6, atol=1e-4
    )
    each = family.logpmf(y[:, None], data.companion[:, None], eta.T, own)
    assert each.sum() == pytest.approx(value(at))


@every_kind
def test_predictions_are_those_of_new_outcomes(kind):
    frame, y = made(kind, 3000, (0.9, -0.3))
    fit = fitted(kind, frame, y)
    again = frame.iloc[np.repeat([0, 1, 2], 20_000)]
    rng, x = np.random.default_rng(2), again.filter(like="x").to_numpy()
    outcomes = study(kind, rng, x, x @ [0.9, -0.3])[1]
    if kind == "survival":  # as they would be without censoring, up to the end of the follow-up
        times = (rng.exponential(size=len(x)) / np.exp(UNITS[kind] * x @ [0.9, -0.3])) ** 0.6
        outcomes = np.minimum(times, y.max())
    if kind == "trials":
        outcomes = rng.binomial(again["beside"], special.expit(UNITS[kind] * x @ [0.9, -0.3] - 0.7))
    rows = frame[:3].drop(columns="beside") if kind == "survival" else frame[:3]
    outcomes, law = outcomes.reshape(3, -1), fit.predict_dist(rows)
    np.testing.assert_allclose(fit.predict(rows), outcomes.mean(axis=1), atol=0.06 * y.std())
    for level in (0.2, 0.8):
        quantiles = law.ppf(level)
        assert (law.cdf(quantiles) >= level - 1e-6).all()
        assert (law.cdf(quantiles - 1e-6) <= level).all()
        np.testing.assert_allclose(law.cdf(quantiles), (quantiles >= outcomes.T).mean(0), atol=0.04)
    assert np.isnan(fit.predict(rows.assign(x0=[np.nan, 0, 0]))).tolist() == [True, False, False]


@every_kind
def test_select_takes_it_with_every_kind_of_data(kind, capsys, monkeypatch):
    frame, y = made(kind, 240)
    rng = np.random.default_rng(3)
    frame = frame.assign(score=y, ward=np.arange(240) // 8, town=rng.choice([*"uvw"], 240))
    frame.assign(w=rng.uniform(1, 3, 240), x1=frame["x1"].mask(frame.index % 20 == 0)).to_csv(
        "t.csv", index=False
    )
    words = (
        "--cluster ward --case-weights w --missing impute --imputations 2 --predict t.csv --robust"
    )
    if kind != "survival":
        without_pictures(monkeypatch)
    found = select(
        capsys, "t.csv", *f"{FLAGS[kind]} {words} --tolerance 0.05 --report p.html".split()
    )
    assert [term["name"] for term in found["terms"] if term["pip"] > 0.9] == ["x0"]
    effect, predicted = found["effects"][0], pd.DataFrame(found["predictions"])
    assert abs(effect["mean_if_in"] - 0.6 * UNITS[kind]) < 3 * effect["sd_if_in"] < 0.6
    assert predicted["prediction"].between(y.min(), y.max()).all()
    named = {"ordinal": "odds ratio", "censored": "a floor at -0.3", "survival": "hazard ratio"}
    assert named.get(kind, "successes among beside trials") in Path("p.html").read_text("utf-8")


@every_kind
def test_frequency_weights_repeat_rows(kind):
    frame, y = made(kind, 60)
    counts = 1 + np.arange(60) % 3
    repeated = fitted(kind, frame.loc[frame.index.repeat(counts)], y.repeat(counts))
    weighted = LinearPFN(robust=False, **OPTIONS[kind]).fit(frame, y, sample_weight=counts)
    np.testing.assert_allclose(weighted.coef_, repeated.coef_, atol=2e-3)


def test_trials_are_their_single_cases():
    frame, y = made("trials", 40)
    cases = frame.loc[frame.index.repeat(frame["beside"])]
    events = cases.groupby(level=0).cumcount() < y[cases.index]
    question = {"robust": False, "always": ["x0", "x1"], "interactions": "none"}
    single = LinearPFN(family="binomial", **question).fit(cases.drop(columns="beside"), events)
    both = (fit.intervals().iloc[:, 1:] for fit in (single, fitted("trials", frame, y, **question)))
    np.testing.assert_allclose(*both, atol=2e-3)


@pytest.mark.parametrize("digits", [0, 9])
def test_strong_effects_on_survival_agree_with_a_partial_likelihood(digits):
    """Efron's, which whole numbers put to work on ties."""
    frame, y = made("survival", 400, (1.2, -0.5))
    y, x, event = (20 * y).round(digits), frame[["x0", "x1"]].to_numpy(), frame["beside"].to_numpy()

    def loss(coef):
        risk, total = np.exp(x @ coef), -(x[event] @ coef).sum()
        for time in np.unique(y[event]):
            tied = event & (y == time)
            shares = np.arange(tied.sum()) / tied.sum()
            total += np.log(risk[y >= time].sum() - shares * risk[tied].sum()).sum()
        return total

    question = {"always": ["x0", "x1"], "interactions": "none"}
    fit, logged = (fitted("survival", frame, own, **question) for own in (y, np.log1p(y)))
    np.testing.assert_allclose(fit.coef_, optimize.minimize(loss, fit.coef_, tol=1e-2).x, rtol=0.03)
    np.testing.assert_allclose(logged.coef_, fit.coef_)


def test_concordance_counts_the_pairs_whose_order_is_known():
    y, is_seen, score = np.array([[1, 2, 2, 3], [1, 1, 0, 1], [0, 5, 9, 5.0]])
    assert concordance(y, is_seen, score, np.ones(4)) == pytest.approx(4.5 / 5)


def test_an_outcome_with_many_values_can_be_ordinal():
    frame, y = made("censored", 500)
    fit, stretched = (fitted("ordinal", frame, own) for own in (y, np.exp(3 * y)))
    np.testing.assert_allclose(fit.coef_, stretched.coef_)
    assert fit.predict(frame).mean() == pytest.approx(y.mean(), abs=0.02)


def test_levels_follow_the_order_that_is_declared(capsys):
    frame, y = made("ordinal")
    words, expected = np.array(WORDS)[y.astype(int) - 1], fitted("ordinal", frame, y).coef_
    for ordered in (True, False):
        declared = pd.Series(pd.Categorical(words, WORDS, ordered))
        np.testing.assert_allclose(fitted("ordinal", frame, declared).coef_, expected)
    listed = LinearPFN(robust=False, levels=[word.upper() for word in WORDS[::-1]]).fit(
        frame, words
    )
    np.testing.assert_allclose(listed.coef_, -expected, atol=0.02)
    assert "ordered as always < often < seldom < never" in str(listed.account_)

    frame.assign(score=declared.cat.as_ordered()).to_parquet("t.parquet")
    labels = {"score": dict(enumerate(WORDS, 1))}
    pyreadstat.write_sav(frame.assign(score=y), "t.sav", variable_value_labels=labels)
    frame.assign(score=words).to_csv("t.csv", index=False)
    family = "--family", "ordinal"
    for words in (("t.parquet", *family), ("t.sav", *family), ("t.csv", "--levels", *WORDS)):
        found = select(capsys, *words, "--predict", words[0])
        assert found["effects"][0]["coef"] == pytest.approx(expected[0], rel=0.05)
        assert sum(found["predictions"][0][f"P({word})"] for word in WORDS) == pytest.approx(1)
    line = refusal(main, capsys, "select", "t.csv", "--target=score", *family)
    assert "--levels always never often seldom" in line


@pytest.mark.parametrize(("low", "high"), [(0, None), (None, 0.5), (-0.5, 0.8)])
def test_bounds_are_found_where_the_outcome_piles_up(low, high):
    x, y = table(0, 200, 2)
    fit = LinearPFN(family="censored").fit(x, y.clip(low, high))
    assert result_of(fit).family.bounds == (low, high)
    np.testing.assert_allclose(
        fit.predict_dist(x).ppf(0.5).clip(low, high), fit.predict_dist(x).ppf(0.5)
    )
    rescaled = LinearPFN(family="censored").fit(x, 100 * y.clip(low, high) + 7)
    np.testing.assert_allclose(rescaled.coef_, 100 * fit.coef_, rtol=1e-6)


@pytest.mark.parametrize(
    ("kind", "change", "options", "message"),
    [
        ("survival", {"score": -1}, {}, "'score' is -1 in row 3, but a time cannot be negative"),
        ("survival", {"beside": 2}, {}, "the event 'beside' is 2 in row 3, but it must be 1 where"),
        ("survival", {}, {"family": "poisson"}, "an event needs the family 'survival'"),
        ("survival", {}, {"trials": "x1"}, "trials and event belong to different families"),
        ("trials", {"score": 9}, {}, "is 9 in row 3, but that is more successes than 'beside' has"),
        ("trials", {"score": 0.5}, {}, "the whole number of successes, and not their share"),
        ("trials", {"beside": -2}, {}, "'beside' is -2 in row 3, but trials are a whole number"),
        ("censored", {"score": -1}, {}, "is -1 in row 3, but its bounds are -0.3 and inf"),
        ("censored", {}, {"bounds": (2, 1)}, "bounds must be a lower and a higher number"),
        ("censored", {"score": -1}, {"bounds": None, "family": "censored"}, "at neither end"),
        ("ordinal", {}, {"levels": [1, 2, 4]}, "that you listed lack '3'"),
        ("ordinal", {}, {"levels": [1, 2, 2, 3, 4]}, "a level is listed twice"),
    ],
)
def test_bad_input_is_refused(kind, change, options, message):
    frame, y = made(kind)
    frame = frame.astype(float).assign(score=y)
    frame.loc[3, [*change]] = [*change.values()]
    with pytest.raises(InputError, match=message):
        fitted(kind, frame.drop(columns="score"), frame["score"], **options)


def test_a_censored_outcome_without_noise_gets_its_slope():
    x = table(0, 100, 2)[0]
    assert LinearPFN().fit(x, x[:, 0].clip(0)).coef_[0] == pytest.approx(1, abs=0.01)
