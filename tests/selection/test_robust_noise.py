"""Robust noise, the audit, and the notes on rows that decide a result."""

import pickle
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from linear_pfn import LinearPFN, write_report
from linear_pfn.cli import main
from linear_pfn.model.likelihoods import weighted
from linear_pfn.model.noise import passes
from linear_pfn.model.noise.pilot import Pilot
from linear_pfn.model.noise.sandwich import discounted
from linear_pfn.model.observed import Observed
from linear_pfn.model.prior import ModelPrior
from linear_pfn.model.terms import design
from pfnkit import InputError
from support import named_table, paper, problem_of, select, table, without_pictures


def correlated(seed, n=400):
    rng = np.random.default_rng(seed)
    x = rng.standard_normal((n, 3)) + [1, 1, 0] * rng.standard_normal((n, 1))
    return pd.DataFrame(x, columns=[*"abc"]), rng.standard_normal(n)


def pair_pips(fit):
    return fit.terms().query("kind == 'interaction'").set_index("name")["pip"]


def test_the_sandwich_is_mullers_where_noise_is_higher():
    rng = np.random.default_rng(0)
    a, squares = np.c_[np.ones(50), rng.standard_normal((50, 4))], 1 + rng.exponential(3, 50)
    sums, meat = a.T @ a, (a.T * squares) @ a
    long = SimpleNamespace(passes=SimpleNamespace(data=Observed(None, np.zeros(1000))))
    found, gram = discounted(sums, meat, long)[0], sums[:-1, :-1]
    np.testing.assert_allclose(
        found[:-1], gram @ np.linalg.solve(meat[:-1, :-1], sums[:-1]), atol=1e-6
    )
    np.testing.assert_allclose(discounted(sums, sums / 2, long)[0], sums)


def test_the_pilots_errors_are_those_of_leaving_each_row_out():
    x, y = table(0, 40, 3)
    y += 2 * x[:, 0] * x[:, 1]
    pilot, z = Pilot.of(problem_of(x, y, ModelPrior().widened())), design(x)
    used = np.flatnonzero(pilot.coef)
    assert used.tolist()[:4] == [0, 1, 2, 3]
    a = np.c_[np.ones(40), z[:, used]]
    precision = a.T @ a + np.diag([0, *pilot.prior_root[used].diagonal() ** -2])
    expected = [
        y[i] - a[i] @ np.linalg.solve(precision - np.outer(a[i], a[i]), a.T @ y - a[i] * y[i])
        for i in range(40)
    ]
    found = pilot.held_out_errors(np.c_[np.ones(40), z, y].T, np.ones(40))
    np.testing.assert_allclose(found, expected, atol=1e-5)


def test_unequal_variance_passes_for_no_interaction_and_hides_no_real_one():
    plain, ours, real = [], [], []
    for seed in range(15):
        X, noise = correlated(seed)
        y = X.sum(axis=1) + noise * (0.3 + np.abs(X["a"] * X["b"]))
        plain.append(pair_pips(paper("exact").fit(X, y)).max())
        ours.append(pair_pips(LinearPFN(robust=True).fit(X, y)).max())
        real.append(pair_pips(LinearPFN(robust=True).fit(X, y + X["a"] * X["b"]))["a:b"])
    assert np.sum(np.array(plain) > 0.5) >= 5
    assert np.sum(np.array(ours) > 0.5) <= 1
    assert min(real) > 0.9


def test_intervals_cover_under_unequal_variance():
    hits, calm, wild = [], [], []
    for seed in range(40):
        X, noise = correlated(seed, 600)
        y = X.sum(axis=1) + noise * np.exp(X["c"] / 2)
        fit = LinearPFN(robust=True, interactions="none", curves=False).fit(X[:300], y[:300])
        ends, (low, high) = fit.intervals(0.9), fit.predict_dist(X[300:]).interval(0.9)
        hits += [*((ends["lower"] < 1) & (ends["upper"] > 1))]
        inside = (low < y[300:]) & (y[300:] < high)
        calm += [*inside[X["c"] < 0]]
        wild += [*inside[X["c"] > 0]]
    assert np.mean(hits) == pytest.approx(0.9, abs=0.08)
    assert [np.mean(calm), np.mean(wild)] == pytest.approx([0.9, 0.9], abs=0.04)


def test_long_tables_in_blocks_give_the_same(monkeypatch):
    X, noise = correlated(0, 2500)
    y = X["a"] ** 2 + noise * np.exp(X["c"])
    whole = LinearPFN(robust=True).fit(X, y)
    assert whole.notes_ == []  # its wide residuals are where the variance is high
    groups = np.arange(2500) // 60
    grouped = LinearPFN(robust=True).fit(X, y + groups % 3, groups=groups).coef_
    monkeypatch.setattr(passes, "_KEPT_CELLS", 10)
    monkeypatch.setattr("linear_pfn.model.problem._BLOCK_CELLS", 10)
    in_blocks = LinearPFN(robust=True).fit(X, y + groups % 3, groups=groups).coef_
    np.testing.assert_allclose(in_blocks, grouped, atol=1e-8)
    np.testing.assert_allclose(LinearPFN(robust=True).fit(X, y).coef_, whole.coef_, atol=1e-8)


def test_a_robust_fit_ignores_order_units_and_signs_and_pickles():
    X, y = named_table()
    fit = pickle.loads(pickle.dumps(LinearPFN(robust=True).fit(X, y)))
    other = LinearPFN(robust=True).fit(X[::-1] * [-1e3, 1, 1e-3] + 5, -7 * y[::-1])
    np.testing.assert_allclose(other.terms()["pip"], fit.terms()["pip"], atol=1e-5)
    assert fit.r2_ == pytest.approx(fit.score(X, y))
    np.testing.assert_allclose(fit.predict_dist(X).mean(), fit.predict(X))
    fits = LinearPFN(robust=True).fit_many(X, [y, y])
    np.testing.assert_allclose(fits.coef.loc[1, fit.effect_names_], fit.coef_)
    assert fits.center.columns.tolist() == X.columns.tolist()


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("kind", ["three rows", "wide", "copies", "exact", "binary", "zeros"])
def test_awkward_tables_give_finite_answers(kind):
    x, y = table(0, {"three rows": 3, "wide": 8}.get(kind, 60), 10 if kind == "wide" else 3)
    x[:, 1] = x[:, 0] if kind == "copies" else x[:, 1]
    y = {"exact": 2 * x[:, 0], "binary": 1.0 * (y > 0), "zeros": np.eye(len(y))[0]}.get(kind, y)
    fit = LinearPFN(robust=True, budget=1).fit(x, y)
    assert np.isfinite([*fit.pip_, *fit.coef_, *fit.predict_dist(x[:2]).ppf(0.9)]).all()


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("share", [0.005, 0.04, 0.3, 1])
def test_a_long_tail_keeps_its_weight_so_the_fit_is_of_the_mean(share):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"t": np.resize([0, 1], 4000), "u": rng.standard_normal(4000)})
    y = (rng.random(4000) < share) * rng.lognormal(size=4000) * (1 + 3 * X["t"])
    fit = LinearPFN(family="gaussian", always="t").fit(X, y)
    assert fit.predict(X).mean() == pytest.approx(y.mean(), abs=y.sem())
    assert fit.coef_[0] == pytest.approx(
        y.groupby(X["t"]).mean().diff()[1], abs=2 * y.sem()
    )  # one standard error


def test_an_outliers_limit_is_a_share_of_the_sum_after_the_cut():
    squares = np.append(np.random.default_rng(0).chisquare(1, 997), [1e3, 1e6, 1e12])
    cut = squares / np.maximum(weighted._excess(squares, np.ones(len(squares))), 1)
    np.testing.assert_allclose(cut, [*squares[:-3], *[0.1 * cut.sum()] * 3])


def with_a_code(column, n=300, code=999):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.standard_normal((n, 6)), columns=[*"abcdef"], index=range(2, n + 2))
    frame["y"] = 0.4 * frame.sum(axis=1) + rng.standard_normal(n)
    frame.loc[17, column] = code
    return frame.drop(columns="y"), frame["y"]


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("column", ["y", "c"])
@pytest.mark.parametrize(("n", "code"), [(300, 999), (40_000, 1e8)])
def test_a_row_that_decides_the_result_is_named(column, n, code):
    notes = paper().fit(*with_a_code(column, n, code)).notes().set_index("kind")
    assert notes.loc["deciding_rows", "severity"] == "warning"
    assert "hangs on row 17, " in notes.loc["deciding_rows", "text"]


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_code_in_many_rows_is_named_and_a_rare_category_is_not():
    X, y = with_a_code("a")
    X.loc[:12, "a"] = 999
    assert "hangs on rows 2, 3, 4, " in paper().fit(X, y).notes_[-1]
    X["a"] = X["a"] == 999
    assert "hangs" not in " ".join(paper().fit(X, y + 2 * X["a"]).notes_)


def test_robust_noise_survives_that_row_and_names_it():
    fit = LinearPFN(robust=True).fit(*with_a_code("y"))
    assert "the same without row 17, " in fit.notes_[-1]
    assert fit.selected_.tolist() == [*"abcdef"]
    np.testing.assert_allclose(fit.coef_[:6], 0.4, atol=0.15)


@pytest.fixture(scope="module")
def curved():
    """a:b stands in for a curve, and a:c is real."""
    X, noise = correlated(3)
    return X, X["a"] ** 2 / 2 + X["b"] + X["c"] * (1 + X["a"] / 2) + noise


def test_the_audit_tells_a_curve_from_a_real_interaction(curved):
    fit = paper().fit(*curved)
    audit = fit.audit(*curved)
    assert audit[["name", "holds"]].to_numpy().tolist() == [["a:b", False], ["a:c", True]]
    assert audit["reason"].tolist() == ["curve(a) (PIP 1.00) can explain it", ""]
    np.testing.assert_allclose(audit["pip"], pair_pips(fit)[:2])
    np.testing.assert_allclose(
        audit["robust_pip"], pair_pips(LinearPFN(robust=True).fit(*curved))[:2]
    )
    with pytest.raises(InputError, match="that were fitted"):
        fit.audit(curved[0], -curved[1])
    assert paper(interactions="none", method="exact").fit(*curved).audit(*curved).empty


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_the_audit_judges_a_levels_pair_by_its_whole_factor():
    X, noise = correlated(2)
    X = X[["a"]].assign(g=np.resize([*"uvw"], 400))
    y = X["a"] * (1 + (X["g"] == "w")) + noise
    audit = paper().fit(X, y).audit(X, y)
    assert audit["name"].tolist() == ["a:g[w]"]
    assert audit["robust_pip"][0] == pytest.approx(
        pair_pips(LinearPFN(test="none").fit(X, y))["a:g"]
    )


def test_select_puts_the_audit_beside_each_interaction(curved, capsys, monkeypatch):
    without_pictures(monkeypatch)
    curved[0].assign(score=curved[1]).to_csv("data.csv", index=False)
    assert (
        main(
            [
                "select",
                "data.csv",
                "--target=score",
                "--no-robust",
                "--csv=out.csv",
                "--report=page.html",
            ]
        )
        == 0
    )
    out = capsys.readouterr().out
    lines = {line.split()[0]: line for line in out.split("\n\n")[1].splitlines()}
    assert ("FAILS" in lines["a:b"], "holds" in lines["a:c"]) == (True, True)
    assert "do not hold:\n<b>a:b</b>." in Path("page.html").read_text(encoding="utf-8")
    for text in (out, Path("page.html").read_text(encoding="utf-8")):
        assert "does not hold: curve(a)" in text
    assert pd.read_csv("out.csv")["holds"].dropna().tolist() == [False, True]
    assert [row["holds"] for row in select(capsys, "data.csv", "--no-robust")["audit"]] == [
        False,
        True,
    ]
    for words in (["--no-robust", "--curves", "c"], ["--curves", "c"]):  # the wrong column's curve
        assert not select(capsys, "data.csv", *words)["audit"][0]["holds"]
    assert select(capsys, "data.csv", "--no-robust", "--no-audit")["audit"] is None
    assert select(capsys, "data.csv")["audit"] is None


def test_the_page_of_a_robust_fit(curved):
    X, y = curved[0].assign(g=np.resize([*"uvw"], 400)), curved[1] + np.resize([0, 1, 2], 400)
    write_report(LinearPFN(robust=True, moderators="c").fit(X, y), X, y, "page.html")
    page = " ".join(Path("page.html").read_text(encoding="utf-8").split())
    for part in (
        "<h2>Curves</h2>",
        "<td>curve(a)</td>",
        "g[w]</td>",
        "quasi-posterior",
        "slopes of a by c",
    ):
        assert part in page
    assert "Gaussian noise of one variance" not in page


def test_the_flags_reach_the_model(curved, capsys):
    curved[0].assign(score=curved[1]).to_csv("data.csv", index=False)

    def parts(*words):
        found = select(capsys, "data.csv", "--no-audit", *words)
        return [key for key, is_on in found["model"].items() if is_on], found

    assert parts()[0] == ["prior", "factors", "curves", "noise"]
    assert parts("--robust", "--curves", "none", "--noise", "gaussian")[0] == ["prior", "factors"]
    assert parts("--no-robust", "--factors", "--noise")[0] == ["factors", "noise"]
    on, found = parts("--no-robust", "--curves", "B", "--prior", "Wide", "slab_median=2")
    assert (on, found["terms"][-1]["name"]) == (["prior", "curves"], "curve(b)")
    assert (found["prior"]["slab_median"], found["prior"]["slab_log_sd"]) == (2, 1.8)
