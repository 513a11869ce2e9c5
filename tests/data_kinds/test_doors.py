"""Each kind of data through `select`, the report and the plots."""

from pathlib import Path

import numpy as np
import pandas as pd
import pyreadstat
import pytest
from matplotlib.figure import Figure

from linear_pfn import LinearPFN, plots, write_report
from linear_pfn.cli import main
from support import outcomes, paper_classifier, refusal, select

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
SELECT = "select", "t.csv", "--target", "score"
DESIGN = "--cluster", "WARD", "--case-weights", "w", "--missing", "impute", "--imputations", "2"
DESIGN += "--weight-type", "survey"


def study(family):
    x, y = outcomes(family, n=400, p=2)
    rng = np.random.default_rng(1)
    frame = pd.DataFrame({"a": x[:, 0], "b": x[:, 1], "score": y}).round(4)
    frame["ward"], frame["w"] = (
        rng.choice([*"abcdefghijklmnopqrstuvwxyz"], 400),
        rng.integers(1, 4, 400),
    )
    frame["t"] = rng.uniform(0.9, 1.1, 400).round(3)
    frame.loc[5::20, "a"] = np.nan
    frame.to_csv("t.csv", index=False)
    return frame


@pytest.mark.parametrize("family", ["gaussian", "binomial", "negative_binomial"])
def test_everything_at_once_gives_pythons_answer(family, capsys):
    frame, exposure = study(family), "t" if family == "negative_binomial" else None
    words = ["--exposure", "t"] if exposure else ["--drop", "t"]
    words += [
        "--family",
        family.replace("_", "-").upper(),
        "--robust",
        "--predict",
        "t.csv",
        "--csv",
        "out.csv",
    ]
    found = select(capsys, "t.csv", *DESIGN, *words, "--report", "page.html")
    settings = {"family": family, "exposure": exposure, "missing": "impute", "imputations": 2}
    fit = LinearPFN(robust=True, predictors=["a", "b"], weight_type="survey", **settings)
    fit.fit(frame, frame["score"], frame["w"], frame["ward"])
    np.testing.assert_allclose([effect["pip"] for effect in found["effects"]], fit.pip_, atol=1e-9)
    predicted = pd.DataFrame(found["predictions"])
    np.testing.assert_allclose(predicted["prediction"], fit.predict(frame), atol=1e-9)
    assert (predicted["lower"] < predicted["upper"]).all()
    assert (found["family"], found["weight_type"], found["clusters"]["groups"]) == (
        family,
        "survey",
        26,
    )
    assert ("ratio_lower" in pd.read_csv("out.csv")) == (family != "gaussian")

    page = " ".join(Path("page.html").read_text("utf-8").split())
    for part in (
        "Rows had survey weights",
        "clustered in 26 groups",
        "Imputed 2 times: 20 in",
        "cluster sandwich",
    ):
        assert part in page
    assert ("An interaction is on that scale" in page) == (family != "gaussian")
    assert "drops incomplete rows" not in page


def test_a_formula_takes_the_same_options(capsys):
    study("poisson")
    words = [*DESIGN, "--family", "poisson", "--exposure", "t", "--predict", "t.csv", "--no-audit"]
    assert main([*SELECT, *words]) == 0
    expected = capsys.readouterr().out
    assert main(["select", "t.csv", "--formula", "score ~ .^2", *words]) == 0
    assert capsys.readouterr().out == expected
    for part in (
        "Model: Poisson regression,",
        "rate ratio",
        "Exposure 't'",
        "share of the residual variance",
    ):
        assert part in expected


def test_the_event_is_the_second_level_unless_the_reference_says_otherwise(capsys):
    frame = study("binomial")[["a", "b", "score"]]

    def ratio(path, *words):
        return select(capsys, path, "--family", "binomial", "--no-audit", *words)["effects"][0][
            "ratio"
        ]

    frame.to_csv("t.csv", index=False)
    expected = ratio("t.csv")
    assert expected > 1
    for labels, power in (
        ({0: 2, 1: 10}, 1),
        ({0: "No", 1: "yes"}, 1),
        ({0: "control", 1: "case"}, -1),
    ):
        frame.assign(score=frame["score"].map(labels)).to_csv("t.csv", index=False)
        assert ratio("t.csv") == pytest.approx(expected**power)
    assert ratio("t.csv", "--reference", "score=control") == pytest.approx(expected)
    coded = frame.assign(score=2 - frame["score"])
    pyreadstat.write_sav(coded, "t.sav", variable_value_labels={"score": {1: "yes", 2: "no"}})
    assert ratio("t.sav") == pytest.approx(expected)


def test_plots_of_a_classifier_show_probabilities():
    frame = study("binomial").dropna()
    X, y = frame[["a", "b"]], frame["score"].map({0: "no", 1: "yes"})
    fit = paper_classifier(curves=True).fit(X, y)
    for figure in (plots.slopes(fit, X, "a", "b", Figure()), plots.curves(fit, X, Figure())):
        heights = np.concatenate([line.get_ydata() for line in figure.axes[0].lines])
        assert 0 < heights.min() < 0.5 < heights.max() < 1
        assert figure.axes[0].get_ylabel() == "P(score = yes)"
    residuals = plots.residuals(fit, X, y, Figure()).axes[0].collections[0].get_offsets()[:, 1]
    assert (residuals.mean(), residuals.std()) == pytest.approx((0, 1), abs=0.1)
    write_report(fit, X, y, "page.html")
    assert "odds ratio" in Path("page.html").read_text("utf-8")


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--weights", "w"], "use --case-weights w"),
        (["--case-weights", "b"], "cannot be negative"),
        (["--case-weights", "ward"], "'ward'"),
        (["--cluster", "wart"], "did you mean 'ward'"),
        (["--cluster", "score"], "cannot be the outcome"),
        (["--cluster", "t", "--case-weights", "t"], "can be only one of"),
        (["--cluster", "ward", "--drop", "ward"], "both used and dropped"),
        (["--weight-type", "frequency"], "needs --case-weights"),
        (["--imputations", "5", "--missing", "drop"], "needs --missing impute"),
        (["--exposure", "t", "--family", "gaussian"], "needs the family"),
    ],
)
def test_options_that_do_not_fit_are_refused(words, message, capsys):
    study("gaussian")
    assert message in refusal(main, capsys, *SELECT, *words)
