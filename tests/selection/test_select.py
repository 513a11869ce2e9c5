"""What the `select` command prints and saves."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from linear_pfn import AccuracyWarning, LinearPFN
from linear_pfn.cli import main
from linear_pfn.engines.exact import Exact
from linear_pfn.engines.sampler.engine import Sampler
from linear_pfn.estimators.base import result_of
from support import named_table, paper, refusal, select, snapshot, survey, table

CLEAN = ("select", "clean.csv", "--target", "score")


@pytest.fixture
def frame():
    return survey()


def printed(capsys, *options):
    """The text, and the cells of its first table by effect."""
    assert main([*CLEAN, *options]) == 0
    text = capsys.readouterr().out
    rows = [line.split() for line in text.split("\n\n")[1].splitlines()[1:]]
    return text, {row[0]: row[1:] for row in rows if row[0] != "Not"}


@pytest.mark.parametrize("method", ["pfn", "exact", "mcmc"])
def test_json_and_csv_hold_the_estimators_answer(frame, capsys, method):
    result = select(capsys, "clean.csv", "--method", method, "--csv", "out.csv")
    fit = LinearPFN(method=method).fit(frame.drop(columns="score"), frame["score"])
    assert (result["method"], result["n_rows"], result["notes"]) == (method, 60, [])
    assert (result["r2"], result["noise_sd"]) == pytest.approx((fit.r2_, fit.noise_sd_))
    pd.testing.assert_frame_equal(pd.DataFrame(result["terms"]), fit.terms())
    assert (result["credible_sets"] is None) == (method == "pfn")
    saved = pd.read_csv("out.csv").fillna({"bound": ""})
    for effects in (pd.DataFrame(result["effects"]), saved):
        pd.testing.assert_frame_equal(effects[[*fit.summary()]], fit.summary(), check_dtype=False)
        assert ("lower_if_in" in effects, "mcse" in effects) == (True, method == "mcmc")


def test_the_text_is_sorted_folded_and_gives_its_bayes_factors(capsys):
    x, y = table(0, 200, p=8)
    pd.DataFrame(x).add_prefix("x").assign(score=y).to_csv("clean.csv", index=False)
    text, rows = printed(capsys, "--no-robust")
    pips = [float(row[1]) for row in rows.values()]
    assert pips == sorted(pips, reverse=True)
    assert f"{36 - len(rows)} more" in text
    assert rows["x0"][2].startswith(">")
    for prior, pip, factor, *rest in rows.values():
        prior, pip = float(prior), min(float(pip), 0.999)
        odds_ratio = pip / (1 - pip) * (1 - prior) / prior
        assert float(factor.lstrip("<>")) == pytest.approx(odds_ratio, rel=0.05)
        assert (rest[-1] == "*") == (pip > 0.5)


def test_the_printed_equation_reproduces_the_predictions(capsys):
    x, y = named_table()
    x = x.drop(columns="dose")
    x.assign(score=y).to_csv("clean.csv", index=False)
    text, rows = printed(capsys, "--no-robust")
    assert "centred at their means" in text
    means = dict(pair.split() for pair in text.split("Means: ")[1].rstrip(".\n").split(", "))
    centred = x - pd.Series(means).astype(float)
    equation = float(text.split("Intercept: ")[1].split(".\n")[0])
    equation += sum(float(row[3]) * centred[n.split(":")].prod(axis=1) for n, row in rows.items())
    fit = paper().fit(x, y)
    np.testing.assert_allclose(equation, fit.predict(x), atol=0.005)
    assert f"R²: {fit.r2_:.3f}. Residual sd: {fit.noise_sd_:.3f}." in text


def test_the_question_reaches_the_estimator(frame, capsys):
    words = "--always", "AGE", "--moderators", "hours", "--prior", "slab_median=0.3"
    result = select(capsys, "clean.csv", *words)
    fit = LinearPFN(always="age", moderators="hours", prior={"slab_median": 0.3})
    fit.fit(frame.drop(columns="score"), frame["score"])
    np.testing.assert_allclose([effect["pip"] for effect in result["effects"]], fit.pip_)
    assert (
        len(select(capsys, "clean.csv", "--interactions", "none", "--curves=none")["effects"]) == 3
    )


@pytest.mark.parametrize("words", ["", "--robust", "--always age", "--method pfn --sensitivity"])
def test_no_output_starts_a_second_engine_unasked(frame, capsys, monkeypatch, words):
    for engine in (Exact, Sampler):
        monkeypatch.setattr(engine, "solve", lambda *_: pytest.fail("nobody asked"))
    outputs = "--csv a.csv --latex a.tex --word a.docx --predict clean.csv"
    result = select(capsys, "clean.csv", *words.split(), *outputs.split())
    assert (result["method"], result["top_models"], result["credible_sets"]) == ("pfn", None, None)


def test_the_audit_stays_with_the_network_if_that_was_asked_for(monkeypatch):
    X, y = named_table()
    fit = paper("pfn").fit(X, y)
    monkeypatch.setattr(
        type(result_of(fit).posterior), "doubt", property(lambda _: "a test", lambda *_: None)
    )
    monkeypatch.setattr(Exact, "solve", lambda *_: pytest.fail("nobody asked"))
    with pytest.warns(AccuracyWarning, match="In the audit, the network may be far off"):
        assert fit.audit(X, y)["name"].tolist() == ["age:cost"]


def test_flags_add_the_check_and_the_sensitivity_table(frame, capsys):
    text, _ = printed(capsys, "--check-network", "--sensitivity", "--csv", "out.csv")
    assert "differs most from the exact posterior's" in text
    assert "smaller  larger" in text
    saved = pd.read_csv("out.csv")
    np.testing.assert_allclose(saved["pip"] - saved["pip_reference"], saved["difference"])
    np.testing.assert_allclose(saved["pip"], saved["pip_fitted"])


def test_predictions_for_a_second_file(frame, capsys):
    x, new = frame.drop(columns="score"), frame.head(3).iloc[:, 2::-1].assign(id=["07", "8", "9"])
    new.loc[1, "age"] = np.nan
    words = "--predict", "new.csv", "--predictions", "out.csv"
    new.rename(columns={"age": "AGE"}).to_csv("new.csv", sep=";", decimal=",", index=False)
    assert "No prediction for 1 of 3" in select(capsys, "clean.csv", *words)["notes"][0]
    saved, law = (
        pd.read_csv("out.csv", dtype=str),
        LinearPFN().fit(x, frame.score).predict_dist(new),
    )
    assert saved[["id", "row"]].to_numpy().tolist() == [["07", "2"], ["8", "3"], ["9", "4"]]
    expected = [law.mean(), *law.interval(0.95)]
    np.testing.assert_allclose(saved[["prediction", "lower", "upper"]].astype(float).T, expected)


def test_names_stay_text_in_a_spreadsheet(frame, capsys):
    frame.set_axis(["=1+1", "@x", "$a_b$", "score"], axis=1).to_csv("odd.csv", index=False)
    select(capsys, "odd.csv", "--csv", "out.csv")
    saved = pd.read_csv("out.csv")
    assert saved["name"].tolist()[:4] == ["'=1+1", "'@x", "$a_b$", "'=1+1:@x"]
    assert saved["coef"].min() < 0


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--method lasso", "'lasso' is not one of"),
        ("--weights absent", "weights absent not found"),
        ("--weights clean.csv", "damaged"),
        ("--always score", "both the outcome and a predictor"),
        ("--always age --drop age", "both used and dropped"),
        ("--prior slab=1", "slab"),
        ("--csv clean.csv", "would overwrite an input"),
        ("--csv link.csv", "would overwrite an input"),
        ("--predict new.csv --predictions ./new.csv", "would overwrite an input"),
        ("--predict new.csv --predictions old.csv", "another output"),
        ("--report absent/page.html", "no folder absent"),
        ("--report page.html --predict new.csv", "in new.csv: no column is named 'größe'"),
        ("--predict absent.csv", "cannot read absent.csv"),
    ],
)
def test_a_failed_run_gets_one_line_and_touches_no_file(frame, capsys, words, message):
    frame.drop(columns="größe").to_csv("new.csv")
    Path("old.csv").write_text("an earlier result")
    Path("link.csv").symlink_to("clean.csv")
    before = snapshot(".")
    assert message in refusal(main, capsys, *CLEAN, "--csv", "old.csv", *words.split())
    assert snapshot(".") == before


def test_a_full_disk_leaves_no_partial_file(frame, capsys, monkeypatch):
    calls = []

    def fsync(_):
        calls.append(1)
        if len(calls) == 2:
            raise OSError(28, "No space left on device")

    monkeypatch.setattr("os.fsync", fsync)
    before, outputs = snapshot("."), ("--csv", "a.csv", "--predictions", "b.csv")
    assert "No space" in refusal(main, capsys, *CLEAN, "--predict", "clean.csv", *outputs)
    assert snapshot(".") == before


def test_the_network_needs_no_trainer_no_compiler_and_no_connection(frame):
    code = (
        "import sys; from linear_pfn.cli import main; events = []; "
        "sys.addaudithook(lambda event, _: events.append(event)); "
        f"assert main({CLEAN}) == 0; print(*sys.modules, *events)"
    )
    result = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    )
    seen = {*result.stdout.split()}
    assert {"safetensors", "open"} <= seen
    assert not seen & {"torch", "sklearn", "scipy.stats"}
    assert not seen & {"lightning", "torchmetrics", "numba", "matplotlib", "pfn_callbacks"}
    assert not seen & {"socket.connect", "socket.getaddrinfo"}


def test_an_interval_stands_beside_the_mean_that_it_belongs_to(frame, capsys):
    _, rows = printed(capsys, "--method", "exact", "--no-audit", "--no-robust")
    fit = paper("exact").fit(frame.drop(columns="score"), frame["score"])
    given = fit.intervals(given_inclusion=True).set_index("name")
    for name, (*_, mean, low, _, high) in ((name, row[:9]) for name, row in rows.items()):
        expected = given.loc[name, ["mean", "lower", "upper"]]
        np.testing.assert_allclose([float(mean), float(low), float(high)], expected, rtol=0.006)
