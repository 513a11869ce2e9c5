"""Fixed effects, crossed and nested groups, and group means."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import optimize
from studies import grouped, pips

from linear_pfn import LinearPFN
from linear_pfn.cli import main
from linear_pfn.model.levels import Levels
from pfnkit import InputError
from support import refusal, select, without_pictures

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def panel(units=30, years=6):
    """Unbalanced. Both predictors go with the units' own levels."""
    rng = np.random.default_rng(0)
    unit, year = np.indices((units, years)).reshape(2, -1)[:, rng.random(units * years) < 0.85]
    level, (a, b, noise) = rng.standard_normal(units)[unit], rng.standard_normal((3, len(unit)))
    frame = pd.DataFrame(
        {"a": a + level, "b": b - level, "unit": [f"u{j}" for j in unit], "year": year}
    )
    return frame, -0.5 * frame["a"] + 3 * level + np.sin(2 * year) + 0.5 * noise


def dummies(frame):
    return (
        pd.get_dummies(frame[["unit", "year"]].astype(str), drop_first=True)
        .assign(one=1)
        .astype(float)
    )


@pytest.mark.parametrize("is_weighted", [False, True])
def test_fixed_effects_are_least_squares_with_dummies(is_weighted):
    X, y = panel()
    weights = 1 + is_weighted * (X.index % 3)
    question = {"absorb": ["unit", "year"], "always": "a:b", "robust": False}
    fit = LinearPFN(**question).fit(X, y, sample_weight=weights)
    a, b = (X[["a", "b"]] - fit.center_).to_numpy().T
    z = np.c_[a, b, a * b, dummies(X)]
    inverse = np.linalg.inv(z.T * weights.to_numpy() @ z)
    coef = inverse @ z.T @ (weights * y)
    noise = weights.to_numpy() @ (y - z @ coef) ** 2 / (weights.to_numpy().sum() - z.shape[1])
    np.testing.assert_allclose(fit.coef_, coef[:3], atol=1e-6)
    np.testing.assert_allclose(
        fit.intervals()["sd"], np.sqrt(noise * inverse.diagonal()[:3]), rtol=0.01
    )
    np.testing.assert_allclose(fit.predict(X), z @ coef, atol=1e-5)
    assert fit.noise_sd_ == pytest.approx(np.sqrt(noise))
    lower, upper = fit.predict_dist(X).interval(0.95)
    spread = np.sqrt(noise * (1 + np.vecdot(z @ inverse, z)))
    assert np.mean((upper - lower) / spread) == pytest.approx(2 * 1.98, rel=0.02)
    assert np.corrcoef(upper - lower, spread)[0, 1] > 0.8


def test_the_rank_of_dummies_counts_nested_and_disconnected_levels():
    rng = np.random.default_rng(0)
    worker = np.arange(300) // 5
    firm = 4 * (worker // 20) + rng.integers(4, size=300)
    for groupings in ([worker], [worker, firm], [worker, firm, worker // 10]):
        levels = Levels(groupings)
        assert levels.rank == np.linalg.matrix_rank(levels.dummies.toarray())


def test_a_difference_in_differences_is_a_pair_of_absorbed_columns(capsys, monkeypatch):
    X, y = panel(40)
    X = X.assign(treated=X["unit"].str[1:].astype(int) % 2, post=1 * (X["year"] > 2))
    y = y + 0.8 * X["treated"] * X["post"]
    X.assign(score=y).to_csv("t.csv", index=False)
    without_pictures(monkeypatch)
    words = "--absorb unit year --cluster unit --test treated:post --predict t.csv --report p.html"
    found = select(capsys, "t.csv", *words.split())
    effect = pd.DataFrame(found["effects"]).set_index("name").loc["treated:post"]
    assert effect["pip"] > 0.99
    assert effect["lower_if_in"] < 0.8 < effect["upper_if_in"]
    assert np.corrcoef([row["prediction"] for row in found["predictions"]], y)[
        0, 1
    ] ** 2 == pytest.approx(found["r2"], abs=1e-3)
    page = Path("p.html").read_text("utf-8")
    assert all(f"levels of {name}." in page.split("</caption>")[0] for name in ("unit", "year"))


def test_what_the_fixed_effects_absorb_is_named(capsys):
    X, y = panel()
    X = X.assign(size=X["unit"].str.len() + X["year"] / 2)
    fit = LinearPFN(absorb=["unit", "year"]).fit(X, y)
    assert fit.notes().query("kind == 'absorbed'")["text"].str.contains("'size'").tolist() == [True]
    assert fit.selected_.tolist() == ["a"]
    X.assign(score=y, row=X.index).to_csv("t.csv", index=False)
    for words, message in {
        "--absorb unit year --predictors a size": "the fixed effects absorb 'size'",
        "--absorb unit year --test size": "the fixed effects absorb 'size'",
        "--absorb row": "fixed effects, which leave nothing",
        "--absorb unit --family ordinal": "so cluster on them instead",
        "--absorb score": "cannot be the outcome",
    }.items():
        assert message in refusal(main, capsys, "select", "t.csv", "--target=score", *words.split())


def test_a_new_level_needs_leave_to_be_an_average_one():
    X, y = panel()
    fit, new = LinearPFN(absorb=["unit", "year"]).fit(X, y), X[:3].assign(unit=["u0", "new", None])
    with pytest.raises(InputError, match="'unit' is 'new' in row 1, which has no fixed effect"):
        fit.predict(new)
    law = fit.set_params(unseen_levels="average").fit(X, y).predict_dist(new)
    known, unknown, gap = np.subtract(*law.interval(0.9)[::-1])
    assert unknown > 4 * known
    assert np.isnan(gap)


def test_imputation_keeps_the_effect_within_levels():
    X, y = panel(60)
    question = {
        "absorb": ["unit", "year"],
        "interactions": "none",
        "missing": "impute",
        "imputations": 4,
    }
    fit = LinearPFN(**question).fit(X.assign(a=X["a"].mask(X.index % 5 == 0)), y)
    assert fit.coef_[0] == pytest.approx(LinearPFN(**question).fit(X, y).coef_[0], abs=0.05)


@pytest.mark.parametrize("is_nested", [False, True])
def test_two_groupings_match_restricted_maximum_likelihood(is_nested):
    X, y = panel(24, 8)
    X = X.assign(year=X["unit"].str[1:].astype(int) // 3) if is_nested else X
    X[["a", "b"]] = np.random.default_rng(1).standard_normal((len(X), 2))
    y, z = y / 2 + np.cos(X["year"]) + 0.3 * X["a"], np.c_[X[["a", "b"]], np.ones(len(X))]
    shared = [np.equal.outer(*[X[name].to_numpy()] * 2) for name in ("unit", "year")]

    def gls(log_sd):
        inverse = np.linalg.inv(np.tensordot(np.exp(2 * log_sd), [*shared, np.eye(len(X))], 1))
        precision = z.T @ inverse @ z
        coef = np.linalg.solve(precision, z.T @ inverse @ y)
        loss = (y - z @ coef) @ inverse @ (y - z @ coef) - np.linalg.slogdet(inverse)[1]
        return loss + np.linalg.slogdet(precision)[1], coef, np.linalg.inv(precision).diagonal()

    best = optimize.minimize(lambda own: gls(own)[0], np.zeros(3), tol=1e-3).x
    fit = LinearPFN(always=["a", "b"], interactions="none", robust=False).fit(
        X, y, groups=["year", "unit"]
    )
    found = fit.clusters_.between_sd, fit.clusters_.crossed_sd["year"], fit.clusters_.within_sd
    np.testing.assert_allclose(found, np.exp(best), rtol=0.02)
    np.testing.assert_allclose(fit.coef_, gls(best)[1][:2], atol=1e-3)
    np.testing.assert_allclose(fit.intervals()["sd"], np.sqrt(gls(best)[2][:2]), rtol=0.03)


def test_groups_may_be_numbered_within_a_predictor_or_crossed(capsys):
    X, y = panel()
    number = X["unit"].str[1:].astype(int)
    X = X.assign(arm=np.where(number % 2, "drug", "placebo"), subject=number // 2, score=y)
    X.to_csv("t.csv", index=False)
    nested = select(capsys, "t.csv", "--cluster", "ARM:subject", "--drop", "unit")
    whole = select(capsys, "t.csv", "--cluster", "unit", "--drop", "subject")
    assert (nested["effects"], nested["clusters"]["groups"]) == (whole["effects"], 30)
    crossed = select(capsys, "t.csv", "--cluster", "year", "unit", "--drop", "subject")
    assert [*crossed["clusters"]["crossed_sd"]] == ["year"]
    assert select(capsys, "t.csv", "--cluster", "none")["clusters"] is None
    X = X.drop(columns=["score", "subject"])
    by_values = LinearPFN().fit(X, y, groups=X[["unit", "year"]])
    np.testing.assert_allclose(
        by_values.pip_, [effect["pip"] for effect in crossed["effects"]], atol=1e-6
    )


def test_a_group_mean_takes_the_level_and_leaves_the_effect_within():
    X, y = panel(60)
    fit = LinearPFN(predictors="a").fit(X, y - np.sin(2 * X["year"]), groups="unit")
    found = fit.intervals().set_index("name")
    assert found["lower"]["a"] < -0.5 < found["upper"]["a"]
    assert found["lower"]["mean(a)"] > 1
    slope = np.polyfit(X["a"], fit.predict(X[["a"]]), 1)[0]  # for rows of groups that are unknown
    assert slope == pytest.approx(np.polyfit(X["a"], y, 1)[0], abs=0.2)
    assert fit.feature_importances_[0] > 0.99


@pytest.mark.parametrize(
    ("case", "family", "limit"),
    [
        ("tracks the level", "gaussian", 0.9),
        ("slope around 0", "gaussian", 0.5),
        ("null, of the group", "binomial", 0.5),
    ],
)
def test_what_only_groups_share_is_seldom_an_effect(case, family, limit):
    rng = np.random.default_rng(7)
    found = [
        pips(*grouped(rng, case, family, 20), family=family, robust=True)["x"] for _ in range(20)
    ]
    assert sum(pip > limit for pip in found) <= 2
