"""A formula's arithmetic and terms, and formulas in Python."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest

from linear_pfn import LinearPFNSelector, plots, write_report
from linear_pfn.cli import main
from linear_pfn.data.formulas.expansion import Expansion
from linear_pfn.data.formulas.formula import Formula
from pfnkit import InputError
from support import paper, paper_classifier, table, without_pictures

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
COLUMNS = {"a": "a", "class": "CLASS", "b.c": "b.c", "x^2 (m)": "`x^2 (m)`"}  # and as typed
OPERATORS = [
    ("+", 1, np.add),
    ("-", 1, np.subtract),
    ("*", 2, np.multiply),
    ("/", 2, np.divide),
    ("^", 4, np.power),
    ("**", 4, np.power),
]


def expression(rng, frame, depth):
    """Random text with only the brackets that it needs, how tightly it binds, and its values."""

    def part(least):
        text, strength, values = expression(rng, frame, depth - 1)
        return text if strength >= least else f"({text})", values

    kind = rng.integers(2, 10) if depth else rng.integers(2)
    if kind == 0:
        return COLUMNS[name := rng.choice([*COLUMNS])], 5, frame[name].to_numpy()
    if kind == 1:
        return (text := rng.choice(["2", "3", ".5", "1e-1"])), 5, np.float64(text)
    if kind == 2:
        text, values = part(3)
        return f"-{text}", 3, -values
    if kind == 3:
        name, (text, values) = rng.choice(["log", "log1p", "exp", "sqrt", "abs"]), part(0)
        return f"{name}({text})", 5, getattr(np, name)(values)
    sign, strength, operator = OPERATORS[kind - 4]
    (left, u), (right, v) = map(part, (5, 3) if strength == 4 else (strength, strength + 1))
    return (" " * rng.integers(2)).join([left, sign, right]), strength, operator(u, v)


def test_random_arithmetic_is_numpys_and_so_is_its_printed_name():
    rng, compared = np.random.default_rng(0), 0
    frame = pd.DataFrame(rng.uniform(0.5, 2, (5, 5)), columns=[*COLUMNS, "y"])
    for _ in range(400):
        with np.errstate(all="ignore"):
            text, _, values = expression(rng, frame, rng.integers(1, 5))
        if np.ndim(values) and np.isfinite(values).all():
            (variable,) = Formula.of(f"y ~ I({text})", [*frame]).predictors
            np.testing.assert_allclose(variable.read(frame), values, err_msg=text)
            name = variable.name.replace("x^2 (m)", "`x^2 (m)`")
            (again,) = Formula.of(f"y ~ {name}", [*frame]).predictors
            np.testing.assert_allclose(again.read(frame), values, err_msg=name)
            compared += 1
    assert compared > 200


@pytest.mark.parametrize(
    ("right", "predictors", "pairs"),
    [
        ("(a + b + c)^2 - b:a", "abc", "ac bc"),
        ("a * b * c - a:b:c", "abc", "ab ac bc"),
        ("(a + b) * a + 1", "ab", "ba"),
        ("c / a + b %in% c", "cab", "ca bc"),
        ("a * . - c - a:c", "ab", "ab"),
    ],
)
def test_terms_expand_as_in_r(right, predictors, pairs):
    formula = Formula.of(f"y ~ {right}", "abcy", list)
    assert "".join(variable.name for variable in formula.predictors) == predictors
    assert " ".join(map("".join, formula.pairs)) == pairs


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("y ~ x0 + x0^2", r"write I\(x0\^2\)"),
        ("y ~ x0 * x1 * X0", r"write I\(x0\^2\)"),
        ("y ~ log(x0):log(x0)", r"write I\(log\(x0\)\^2\)"),
        ("y ~ (x0 - 40)^2", r"write I\(\(x0 - 40\)\^2\)"),
        ("y^2 ~ x0", r"write I\(y\^2\)"),
        ("y ~ (x0 + x1)^99999999", "joins more than two"),
        ("y ~ .^3", "joins more than two"),
        ("y ~ (. * .)^2", "too many terms"),
        ("y ~ .:.:.", "too many terms"),
        ("y ~ " + "(" * 2000 + "x0" + ")" * 2000, "nested too deeply"),
    ],
    ids=lambda text: text[:30],
)
def test_lost_squares_and_huge_formulas_are_refused_unexpanded(monkeypatch, text, message):
    sizes, product = [0], Expansion._product

    def counted(*arguments):
        sizes.append(len(terms := product(*arguments)))
        return terms

    monkeypatch.setattr(Expansion, "_product", counted)
    with pytest.raises(InputError, match=message):
        Formula.of(text, ["y", *(f"x{j}" for j in range(100))], list)
    assert max(sizes) <= 5050


@pytest.fixture
def frame():
    x, y = table(0, 80, 3)
    columns = {"pay": np.exp(y), "age": np.exp(x[:, 0]), "b": x[:, 1], "c": x[:, 2]}
    return pd.DataFrame(columns)


def test_python_gives_the_fit_of_the_edited_table(frame, monkeypatch):
    fit = pickle.loads(pickle.dumps(paper(formula="log(pay) ~ log(age) * c").fit(frame)))
    X, y = pd.DataFrame({"log(age)": np.log(frame["age"]), "c": frame["c"]}), np.log(frame["pay"])
    plain = paper().fit(X, y)
    pd.testing.assert_frame_equal(fit.summary(), plain.summary())
    np.testing.assert_allclose(fit.predict(frame[["c", "age"]].add_prefix(" ")), plain.predict(X))
    assert fit.score(frame) == pytest.approx(plain.score(X, y))
    assert [*fit.feature_names_in_] == [*frame]
    assert [*fit.feature_importances_] == [0, plain.pip_[0], 0, plain.pip_[1]]
    assert plots.residuals(fit, frame).axes
    without_pictures(monkeypatch)
    write_report(fit, frame, None, "page.html")


def test_a_separate_y_is_never_transformed(frame):
    X, y = frame.drop(columns="pay"), np.log(frame["pay"])
    assert LinearPFNSelector(paper(formula="~ log(age) + b")).fit(X, y).get_support()[0]
    named, by_place = paper(formula="pay ~ . - b"), paper(formula="~ x0 + x2")
    np.testing.assert_allclose(
        named.fit(X, y).predict(X), by_place.fit(X.to_numpy(), y).predict(X.to_numpy())
    )
    with pytest.raises(InputError, match="leave y out"):
        paper(formula="log(pay) ~ b").fit(frame, y)
    with pytest.raises(InputError, match="always takes names"):
        paper(formula="~ c + b", always=1).fit(X, y)
    with pytest.raises(InputError, match="already says what --moderators"):
        paper(formula="~ b", moderators="b").fit(X, y)


def test_a_dot_spares_the_weights_and_the_classifier_finds_its_outcome(frame):
    frame = frame.assign(pay=np.where(frame["pay"] > 1, "high", "low"), n=[1, 2] * 40)
    fit = paper_classifier(formula="pay ~ .").fit(frame, sample_weight="n")
    assert ([*fit.effect_names_], [*fit.classes_]) == (["age", "b", "c"], ["high", "low"])


@pytest.mark.parametrize("outcome", ["cbind(hits, n - hits)", "cbind(hits, misses)"])
def test_cbind_gives_the_trials(frame, capsys, outcome):
    n = np.arange(80) % 9 + 5
    hits = np.random.default_rng(0).binomial(n, 1 / (1 + np.exp(-frame["b"])))
    frame.assign(hits=hits, misses=n - hits, n=n).to_csv("t.csv", index=False)
    words = "--no-robust", "--json", "--predict=t.csv"
    assert main(["select", "t.csv", "--formula", f"{outcome} ~ b", *words]) == 0
    found, X = json.loads(capsys.readouterr().out), frame[["b"]].assign(n=n)
    predicted = [row["prediction"] for row in found["predictions"]]
    np.testing.assert_allclose(predicted, paper(trials="n").fit(X, hits).predict(X))
