"""Controls and hypotheses."""

from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

from linear_pfn import LinearPFN
from linear_pfn.cli import main
from linear_pfn.estimators.base import result_of
from linear_pfn.model.prior import ModelPrior
from linear_pfn.model.terms import design
from pfnkit import InputError
from support import named_table, outcomes, paper, select, table, without_pictures

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def test_controls_get_least_squares_whatever_their_size():
    x, y = table(0, 400, 3)
    y, z = y + 30 * x[:, 0] * x[:, 2], np.c_[np.ones(400), design(x)[:, [0, 1, 2, 4]]]
    fit = LinearPFN(always=["x1", "x2:x0"], interactions="none", robust=False).fit(x, y)
    coef, (squares,), *_ = np.linalg.lstsq(z, y)
    inverse, noise = np.linalg.inv(z.T @ z), squares / 395
    np.testing.assert_allclose([fit.intercept_, *fit.coef_], coef, atol=1e-6)
    np.testing.assert_allclose(
        fit.intervals()["sd"], np.sqrt(noise * inverse.diagonal()[1:]), rtol=0.01
    )
    spread = np.sqrt(noise * (1 + np.vecdot(z[:5] @ inverse, z[:5])))
    expected = stats.t.ppf(0.9, 395, z[:5] @ coef, spread)
    np.testing.assert_allclose(fit.predict_dist(x[:5]).ppf(0.9), expected, atol=0.01)
    assert fit.terms()["role"].eq("control").all()


@pytest.mark.parametrize("method", ["exact", "mcmc"])
def test_pips_match_the_density_of_what_the_controls_leave(method):
    """x0 and x1 are controls, and both x2 and x0:x1 hypotheses. Only x2:x3 is a candidate pair."""
    x, y = table(3, 50, 4)
    question = {"test": ["x2", ("x1", "x0")], "interactions": ["x2:x3"], "robust": False}
    fit = LinearPFN(method, tolerance=0.003, **question).fit(x, y)
    assert fit.effect_names_.tolist() == ["x0", "x1", "x2", "x3", "x0:x1", "x2:x3"]

    basis = np.linalg.svd(np.c_[np.ones(50), x[:, :2]])[0][:, 3:]
    z = basis.T @ np.c_[x[:, 2:], x[:, 0] * x[:, 1], x[:, 2] * x[:, 3]]
    planned = 100 / (z**2).sum(axis=0) / 0.15
    ratios, left = np.array([planned[0], 1, planned[2], 0.5]), basis.T @ (y - y.mean()) / y.std()
    c = np.geomspace(0.01, 1.5, 60)
    c_mass = special.softmax(stats.norm.logpdf(np.log(c), np.log(0.15), 0.6))
    main, pair = (0.91 + 0.31) / 2, np.array([0.91 * 0.5 + 0.31 * 0.225]) / 2

    def mass(model):
        shapes = ((np.eye(47) + own * (z * ratios * model) @ z.T) / 3 for own in c)
        evidence = c_mass @ [stats.multivariate_t.pdf(left, None, shape, 6) for shape in shapes]
        both, (_, has_main, _, has_pair) = model[0] and model[1], model
        prior = pair[0] if has_pair else (main if has_main else 1 - main) - both * pair[0]
        return evidence * prior * (both or not has_pair)

    models = np.array([*product([False, True], repeat=4)])
    masses = np.array([*map(mass, models)])
    np.testing.assert_allclose(fit.pip_[2:], masses @ models / masses.sum(), atol=0.012)
    np.testing.assert_allclose(fit.terms()["prior"], [1, 1, 0.5, main, 0.5, pair[0] / 2])


def test_the_prior_of_any_question_sums_to_one_and_gives_its_own_marginals():
    x, y = table(0, 40, 4)
    fit = LinearPFN("exact", test=["x0", "x1", "x0:x1"], always="x2:x3", robust=False).fit(x, y)
    terms, models = result_of(fit).terms, result_of(fit).posterior.models
    mass = np.exp(ModelPrior().active.log_probability(terms, models))
    assert mass.sum() == pytest.approx(1)
    np.testing.assert_allclose(fit.terms()["prior"], mass @ models)


def test_the_network_answers_with_controls():
    x, y = table(1, 120, 5)
    ours, exact = (paper(method, always=[0, 2]).fit(x, y) for method in ("pfn", "exact"))
    np.testing.assert_allclose(ours.pip_, exact.pip_, atol=0.04)
    np.testing.assert_allclose(
        *(fit.intervals().iloc[[0, 2], 1:] for fit in (ours, exact)), atol=0.015
    )
    np.testing.assert_allclose(
        *(fit.predict_dist(x[:20]).ppf(0.9) for fit in (ours, exact)), atol=0.03
    )
    drawn = exact.draws(20_000).coef
    np.testing.assert_allclose(
        [drawn.mean(), drawn.std()], exact.intervals()[["mean", "sd"]].T, atol=0.004
    )


@pytest.mark.parametrize("family", ["gaussian", "binomial"])
def test_a_hypothesis_owes_nothing_to_its_parents(family):
    x, y = outcomes(family, 300, 3)
    found = LinearPFN(family=family, test="x0:x1").fit(x, y).summary()
    pair = found.set_index("name").loc["x0:x1"]
    assert found["pip"][0] == 1
    assert pair["bayes_factor"] == pytest.approx(pair["pip"] / (1 - pair["pip"]))
    assert pair["bayes_factor"] < 1


def test_a_tested_factor_is_one_decision():
    X, y = named_table()
    X["city"] = ["Ulm", "Bonn", "Kiel"] * 50
    fit = LinearPFN(test="city * age", robust=False).fit(X, y + (X["city"] == "Ulm") * X["age"] / 2)
    named = fit.terms().set_index("name").query("role != 'candidate'")
    assert named["role"].to_dict() == {
        "age": "control",
        "city": "control",
        "age:city": "hypothesis",
    }
    assert named["pip"]["age:city"] > 0.9


def test_reports_list_controls_apart_and_a_hypothesis_whatever_its_pip(capsys, monkeypatch):
    x, y = table(0, 300, 7)
    pd.DataFrame(x, columns=[*"abcdefg"]).assign(score=y).to_csv("t.csv", index=False)
    without_pictures(monkeypatch)
    words = "select t.csv --target score --test c:b --always d --report p.html --latex t.tex"
    assert main(words.split()) == 0
    findings, controls = capsys.readouterr().out.split("Controls, which")
    assert findings.split("95% if in")[1].splitlines()[1].startswith("b:c ")
    assert "\nd " not in findings
    assert [line[0] for line in controls.splitlines()[2:5]] == ["b", "c", "d"]
    assert "do not support the hypothesis b \u00d7 c" in Path("p.html").read_text("utf-8")
    before, after = Path("t.tex").read_text().split("Controls &")
    assert (r"b $\times$ c" in before, "\nd &" in after) == (True, True)
    formula = select(capsys, "t.csv", "--always", "a:g", "--interactions", "none")["terms"]
    assert [term["name"] for term in formula if term["role"] == "control"] == ["a", "g", "a:g"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"test": "age", "always": "age"}, "'age' cannot be both a control and a hypothesis"),
        ({"test": "age:dosis"}, "did you mean 'dose'"),
        ({"test": "age:age"}, "is a square"),
        ({"test": "twice", "always": "age"}, "leave nothing of 'twice' to test"),
        ({"test": "age", "method": "pfn"}, "not trained for hypotheses"),
    ],
)
def test_bad_questions_are_refused(options, message):
    X, y = named_table()
    with pytest.raises(InputError, match=message):
        LinearPFN(**options).fit(X.assign(twice=2 * X["age"]), y)
