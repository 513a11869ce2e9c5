"""What a fit with no options chooses, and that it says so."""

from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import pyreadstat
import pytest
from defaults import autocorrelated, invents_a_term, loses_a_pair, misses_joint_effects
from scipy import linalg, signal

from linear_pfn import LinearPFN
from linear_pfn.cli import main
from linear_pfn.estimators.base import result_of
from linear_pfn.model.families.choosing import suited_family
from linear_pfn.model.noise.serial import Whitened
from linear_pfn.model.observed import Observed
from linear_pfn.model.terms import Terms
from support import named_table, paper, refusal, select, table, without_pictures

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
RNG = np.random.default_rng(0)
X = pd.DataFrame(table(1, 400, 3)[0], columns=[*"abc"])
SCORE = (X["a"] + 0.8 * X["b"]).to_numpy()
LATENT = SCORE + RNG.standard_normal(400)
OUTCOMES = {
    "binomial": np.where(LATENT > 1, 20.0, 10.0),
    "ordinal": 1.0 + np.digitize(LATENT, [-2.5, -1.5, -0.5, 0.5]),
    "negative_binomial": 1.0 * RNG.poisson(np.exp(0.6 * SCORE)),
    "censored": np.minimum(80 + 15 * LATENT, 100).round(),
}


def kinds(fit):
    return {*fit.notes().query("severity == 'warning'")["kind"]}


@pytest.mark.parametrize("family", OUTCOMES)
def test_the_outcomes_scale_makes_no_pair_and_holds_the_predictions(family):
    y = OUTCOMES[family]
    fit = LinearPFN().fit(X, y)
    assert (fit.family_, fit.selected_.tolist(), kinds(fit)) == (family, ["a", "b"], set())
    assert f"Chose the family {family!r}, since" in str(fit.account_).splitlines()[1]
    assert fit.predict(X).mean() == pytest.approx(y.mean(), rel=0.03)
    assert fit.score(X, y) > 0.3
    far = fit.predict(4 * X)
    assert family == "censored" or far.min() >= y.min()
    assert family == "negative_binomial" or far.max() <= y.max()
    assert paper().fit(X, y).family_ == LinearPFN("pfn").fit(X, y).family_ == "gaussian"


@pytest.mark.parametrize(
    ("y", "family"),
    [
        (RNG.binomial(40, 0.7, 500), "gaussian"),  # test scores
        ((25 + RNG.gamma(3, 40, 500)).round(), "gaussian"),
        (RNG.lognormal(10, 1, 500).round(), "gaussian"),  # incomes
        (np.append(3, 17 + RNG.gamma(1.2, 10, 500)).round(), "gaussian"),  # ages
        (np.arange(10), "gaussian"),  # too few rows for ten levels
        (RNG.binomial(10, 0.6, 500), "ordinal"),
        (RNG.choice(5, 500, p=[0.4, 0.3, 0.15, 0.1, 0.05]), "ordinal"),
        (RNG.poisson(20 * RNG.lognormal(0, 0.7, 500)), "negative_binomial"),
        (RNG.lognormal(6, 1, 500) * (RNG.random(500) < 0.6), "censored"),
    ],
)
def test_whole_numbers_alone_are_no_count(y, family):
    assert suited_family(y).family == family


def test_a_pair_that_the_logarithm_removes_is_no_plain_finding(capsys):
    y = np.exp(0.5 * LATENT + 0.5 * SCORE)
    fit = LinearPFN().fit(X, y)
    pair = fit.summary().set_index("name").loc["a:b"]
    assert (pair["pip"] > 0.5, pair["scale_dependent"], pair["selected"]) == (True, True, False)
    assert (fit.family_, kinds(fit)) == ("gaussian", {"scale_dependent"})
    X.assign(score=y).to_csv("t.csv", index=False)
    assert main(["select", "t.csv", "--target", "score"]) == 0
    (line,) = (line for line in capsys.readouterr().out.splitlines() if line.startswith("a:b "))
    assert line.endswith("scale")
    crossing = LinearPFN().fit(X, X["a"] * X["c"] + np.exp(RNG.standard_normal(400) / 2))
    assert "a:c" in crossing.selected_


@pytest.mark.parametrize("labels", ["person_id", "who"])
def test_an_identifier_is_the_cluster_if_residuals_agree_within_it(labels):
    group = np.arange(400) // 10
    frame = X.assign(**{labels: group if "id" in labels else [f"p{j}" for j in group]})
    y = LATENT + 1.5 * np.random.default_rng(2).standard_normal(40)[group]
    fit = LinearPFN().fit(frame, y)
    np.testing.assert_allclose(fit.pip_, LinearPFN().fit(frame, y, groups=labels).pip_)
    assert f"Chose clusters by {labels!r}" in str(fit.account_)
    assert LinearPFN().fit(frame, y, groups="none").clusters_ is None
    assert LinearPFN().fit(frame, LATENT).clusters_ is None
    assert kinds(paper().fit(frame, y)) == {"repeated_identifier"}
    assert (
        LinearPFN()
        .fit(frame.mask((frame.index < 60)[:, None] & (frame.columns == labels)), y)
        .n_rows_
        == 400
    )


def test_whitening_is_generalized_least_squares():
    x, y = table(0, 30, 2)
    time, terms = np.random.default_rng(0).permutation(30), Terms.every(2)
    passes = Whitened(terms, Observed(x, y, time=1.0 * time), 0.7)
    a = np.c_[np.ones(30), terms.design(x), y][time.argsort()]
    expected = a.T @ np.linalg.solve(linalg.toeplitz(0.7 ** np.arange(30)), a)
    np.testing.assert_allclose(passes.sums(passes.whiten(y), np.ones(30)), expected)


def test_a_panels_series_are_whitened_beside_their_random_intercepts():
    rng, unit, year = np.random.default_rng(0), *np.divmod(np.arange(1200), 30)
    x, noise = signal.lfilter([0.6], [1, -0.8], rng.standard_normal((2, 40, 60)))[..., 30:]
    frame = pd.DataFrame({"x": x.ravel(), "unit_id": unit, "year": year})
    y = 0.5 * frame["x"] + noise.ravel() + 2 * rng.standard_normal(40)[unit]
    fit = LinearPFN(predictors=["x"]).fit(frame, y)
    assert "clusters by 'unit_id'" in str(fit.account_)
    assert "'year' as the time, since residuals have an autocorrelation of 0.7" in str(fit.account_)

    design = np.stack([np.ones_like(x), x], axis=2)
    precision = np.linalg.inv(4 + linalg.toeplitz(0.8 ** np.arange(30)))
    spread = np.linalg.inv((design.mT @ precision @ design).sum(axis=0))
    coef = spread @ (design.mT @ precision @ y.to_numpy().reshape(40, 30, 1)).sum(axis=0)
    _, lower, upper = fit.intervals().loc[0, ["name", "lower", "upper"]]
    assert fit.coef_[0] == pytest.approx(coef[1, 0], abs=0.01)
    assert upper - lower == pytest.approx(3.92 * spread[1, 1] ** 0.5, rel=0.25)
    assert fit.clusters_.between_sd == pytest.approx(2, rel=0.25)


def test_unrelated_series_have_no_sure_effect_and_related_ones_have():
    rng = np.random.default_rng(0)
    tables = [autocorrelated(rng) for _ in range(10)]
    sure = [
        [LinearPFN(time=t).fit(*own).pip_.max() > 0.9 for own in tables] for t in (None, "none")
    ]
    assert sum(sure[0]) <= 1 < 5 <= sum(sure[1])
    frame, y = autocorrelated(rng, slope=0.5)
    assert LinearPFN().fit(frame, y).coef_[0] == pytest.approx(0.5, abs=0.15)
    assert result_of(LinearPFN().fit(frame, y > 0)).question.time == "date"
    assert result_of(LinearPFN().fit(frame, rng.standard_normal(len(y)))).question.time is None


def test_dates_order_the_rows_however_they_are_saved_or_asked_for(capsys):
    frame, y = autocorrelated(np.random.default_rng(1), slope=0.5)
    frame, days = frame.assign(score=y), pd.to_datetime(frame["date"]) + pd.Timedelta(days=20)
    frame.to_csv("iso.csv", index=False)
    frame.assign(date=days.dt.strftime("%d.%m.%Y")).to_csv("german.csv", index=False)
    pyreadstat.write_dta(frame.assign(date=days.dt.date), "t.dta")
    expected = select(capsys, "iso.csv")
    assert "Chose 'date' as the time" in expected["account"]["choices"][-1]
    for words in ("german.csv", "t.dta", "iso.csv --predictors a b c d", "iso.csv --time DATE"):
        found = select(capsys, *words.split())
        assert found["effects"][0]["coef"] == pytest.approx(expected["effects"][0]["coef"])


def test_gaps_never_cost_over_a_tenth_of_the_rows():
    frame, y = named_table(200)
    few, many = (frame.assign(dose=frame["dose"].mask(frame.index % step == 0)) for step in (11, 4))
    dropped, imputed = (LinearPFN().fit(own, y) for own in (few, many))
    assert (dropped.n_rows_, imputed.n_rows_, kinds(dropped) | kinds(imputed)) == (181, 200, set())
    assert np.isfinite(imputed.predict(many)).all()
    sparse = frame.assign(dose=frame["dose"].where(frame.index < 30))
    fit = LinearPFN().fit(sparse, y)
    assert (fit.n_rows_, fit.account_.imputations) == (200, 0)
    assert "Chose to leave out 'dose'" in str(fit.account_)
    assert LinearPFN(always="dose", imputations=2).fit(sparse, y).account_.imputations == 2
    assert paper().fit(sparse, y).n_rows_ == 30


def test_a_table_of_counts_brings_its_weights_and_unclear_ones_are_asked_about(capsys):
    cells = pd.DataFrame(product("xy", "uvw", ["no", "yes"]), columns=["sex", "town", "score"])
    counts = [50, 20, 40, 40, 10, 60, 55, 25, 35, 45, 12, 50]
    cells.loc[cells.index.repeat(counts)].to_csv("cases.csv", index=False)
    cells.assign(Freq=counts).to_csv("cells.csv", index=False)
    expected = [term["pip"] for term in select(capsys, "cases.csv")["terms"]]
    for words in ([], ["--case-weights", "freq"]):
        found = select(capsys, "cells.csv", *words)
        assert [term["pip"] for term in found["terms"]] == pytest.approx(expected, abs=1e-3)

    X.assign(score=LATENT, w=1 + X.index % 3, perweight=900 + X.index).to_csv("t.csv", index=False)
    words = "--predictors", "a", "--case-weights"
    assert select(capsys, "t.csv", *words, "perweight")["weight_type"] == "survey"
    assert "--weight-type frequency or" in refusal(
        main, capsys, "select", "t.csv", "--target=score", *words, "w"
    )


def test_the_page_opens_with_the_choices(capsys, monkeypatch):
    without_pictures(monkeypatch)
    X.assign(score=LATENT).to_csv("t.csv", index=False)
    select(capsys, "t.csv", "--report", "p.html")
    page = Path("p.html").read_text("utf-8")
    assert "robust model" in page.split("<h2")[0]
    assert "--no-robust" in page
    assert select(capsys, "t.csv", "--no-robust")["account"]["choices"] == []


def test_weights_that_know_only_the_papers_model_imply_it():
    fit = LinearPFN(weights="pair").fit(X, OUTCOMES["ordinal"])
    assert (fit.method_, fit.family_, len(fit.pip_)) == ("pfn", "gaussian", 6)


def test_the_network_takes_a_table_too_wide_for_curves():
    x = np.random.default_rng(0).standard_normal((60, 320))
    assert LinearPFN("pfn", interactions="none").fit(x, x[:, 0] + x[:, 1] / 99).pip_[0] > 0.99


def test_effects_that_show_only_together_are_found():
    assert not misses_joint_effects(np.random.default_rng(100))


def test_imputation_invents_no_pair():
    assert not invents_a_term(np.random.default_rng(100))


@pytest.mark.parametrize("beside", ["an exposure", "groups", "a curve"])
def test_screening_keeps_a_pair(beside):
    assert not loses_a_pair(np.random.default_rng(100), beside)


@pytest.mark.parametrize(
    ("name", "outcome", "options", "term"),
    [
        ("psych__Garcia", "liking", {"predictors": ["prot2", "sexism"]}, "sexism:prot2"),
        ("datasets__ToothGrowth", "len", {}, "supp:dose"),
        ("nlme__Orthodont", "distance", {}, "age:Sex"),
        ("boot__breslow", "y", {"predictors": ["age", "smoke"], "exposure": "n"}, "smoke"),
    ],
)
def test_textbook_findings_are_selected(shared, name, outcome, options, term):
    data = pd.read_csv(shared / f"data/textbook/{name}.csv")
    fit = LinearPFN(**options).fit(data.drop(columns=outcome), data[outcome])
    assert fit.terms().set_index("name")["pip"][term] > 0.5


@pytest.mark.parametrize("rows", [30, 200])
def test_a_lone_predictor_of_pure_noise_is_seldom_selected(rows):
    tables = np.random.default_rng(5).standard_normal((40, rows, 2))
    fits = [LinearPFN().fit(own[:, :1], own[:, 1]) for own in tables]
    assert sum(fit.pip_[0] > 0.5 for fit in fits) <= 6
    assert fits[0].terms()["prior"][0] <= 0.5


def experiment(main, pair, seed=0):
    a, b = np.repeat([*product([-0.5, 0.5], repeat=2)], 20, axis=0).T
    noise, age = np.random.default_rng(seed).standard_normal((2, 80))
    frame = pd.DataFrame({"a": np.where(a > 0, "drug", "placebo"), "b": b, "age": age})
    return frame, main * (a + b) + pair * a * b + noise


def test_an_experiments_pair_does_not_depend_on_its_main_effects():
    """The F test's p-value is the same for any of them."""
    pips = [
        LinearPFN().fit(frame[["a", "b"]], y).pip_[2]
        for frame, y in (experiment(main, 1.6) for main in (0, 0.5, 1))
    ]
    assert min(pips) > 0.8
    assert np.ptp(pips) < 0.05
    frame, y = experiment(0, 1.6)
    assert LinearPFN(test="none").fit(frame[["a", "b"]], y).pip_[2] < min(pips) - 0.1


@pytest.mark.parametrize(
    ("change", "options", "is_tested"),
    [
        (lambda frame: frame, {}, True),
        (lambda frame: frame[1:], {}, True),
        (lambda frame: frame[8:], {}, False),
        (lambda frame: frame[8:].drop(columns="age"), {}, True),
        (lambda frame: frame[["a", "age"]], {}, True),
        (lambda frame: frame[["a"]].assign(herd=np.arange(80) % 12), {}, False),
        (lambda frame: frame[["b"]].assign(c=9 * frame["b"] + frame["age"]), {}, False),
        (lambda frame: frame.assign(c=np.arange(80) % 2), {}, False),
        (lambda frame: frame, {"formula": "~ a * b"}, True),
        (lambda frame: frame, {"formula": "~ a + b"}, False),
        (lambda frame: frame, {"always": "age"}, False),
        (lambda frame: frame, {"method": "pfn"}, False),
        (lambda frame: frame, {"robust": False}, False),
        (lambda frame: frame, {"test": "NONE"}, False),
    ],
)
def test_only_an_experiment_gets_hypotheses_unasked(change, options, is_tested):
    frame, y = experiment(1, 0)
    frame = change(frame)
    fit = LinearPFN(**options).fit(frame, y[-len(frame) :])
    assert (result_of(fit).terms.roles == "hypothesis").sum() == 3 * is_tested
    assert ("(--test none)" in str(fit.account_)) == is_tested
    assert ("age" in fit.selected_) == ("always" in options)


def test_a_table_with_fewer_rows_than_predictors_is_sampled_roughly():
    x, y = table(0, 12, 14)
    fits = (LinearPFN(interactions="none", **own) for own in ({}, {"tolerance": 0.02}))
    assert [result_of(fit.fit(x, y)).engines.sampler.tolerance for fit in fits] == [0.05, 0.02]


def test_a_group_mean_that_the_table_holds_is_not_added():
    group = np.arange(400) // 10
    frame = X.assign(a=X["a"] + group % 7)
    frame["level"] = frame["a"].groupby(group).transform("mean").round(2)
    assert "mean(a)" in LinearPFN().fit(frame[["a", "b"]], LATENT, groups=group).effect_names_
    assert "mean(a)" not in LinearPFN().fit(frame, LATENT, groups=group).effect_names_
