import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from linear_pfn.cli import main
from support import paper, refusal, table

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
EVIL = "__import__('pathlib').Path('ran').touch()"


@pytest.fixture
def frame():
    x, y = table(0, 80, 3)
    columns = {"Wage": np.exp(y), "my age": np.exp(x[:, 0]), "a.b": x[:, 1], "log": x[:, 2]}
    frame = pd.DataFrame(columns).assign(id=range(1, 81), code=[1, 2, 3, 4] * 20)
    frame.to_csv("data.csv", index=False)
    return frame


def run(capsys, formula, *words):
    assert main(["select", "data.csv", "--formula", formula, "--json", *words]) == 0
    return json.loads(capsys.readouterr().out)


def names(found):
    return [term["name"] for term in found["terms"]]


def test_a_formula_gives_the_fit_and_predictions_of_the_edited_table(frame, capsys):
    frame.head(3).drop(columns="Wage").rename(columns=str.upper).to_csv("new.csv", index=False)
    formula = "log(wage) ~ log(`My Age`) * a.b + I(log^2 / 2 - `my age`)"
    found = run(capsys, formula, "--no-robust", "--predict", "new.csv", "--report", "page.html")
    edited = pd.DataFrame(
        {
            "u": np.log(frame["my age"]),
            "v": frame["a.b"],
            "w": frame["log"] ** 2 / 2 - frame["my age"],
        }
    )
    fit = paper(interactions="u:v").fit(edited, np.log(frame["Wage"]))
    assert found["target"] == "log(Wage)"
    assert names(found) == ["log(my age)", "a.b", "I(log^2 / 2 - my age)", "log(my age):a.b"]
    np.testing.assert_allclose([effect["coef"] for effect in found["effects"]], fit.coef_)
    np.testing.assert_allclose(
        [row["prediction"] for row in found["predictions"]], fit.predict(edited[:3])
    )


@pytest.mark.parametrize(
    ("right", "expected"),
    [
        (".", "my age|a.b|log|code"),
        ("(. - code - log)^2", "my age|a.b|my age:a.b"),
        (". - CODE", "my age|a.b|log"),
        ("a.b:log", "a.b|log|a.b:log"),
        ("C(code)", "code[2]|code[3]|code[4]"),
        ("curve(a.b) + log", "a.b|log|curve(a.b)"),
    ],
)
def test_the_terms_are_those_written(frame, capsys, right, expected):
    assert "|".join(names(run(capsys, f"wage ~ {right}", "--no-robust"))) == expected


def test_other_options_take_the_formulas_names(frame, capsys):
    words = "--always", "exp(a.b)", "--reference", "code=3", "--robust", "--curves", "none"
    found = run(capsys, "wage ~ exp(a.b) * code", *words)
    assert names(found) == ["exp(a.b)", "code", "exp(a.b):code"]
    assert (found["terms"][0]["prior"], found["effects"][3]["name"]) == (1, "code[4]")


def test_a_columns_name_is_never_run(frame, capsys):
    frame.rename(columns={"a.b": EVIL}).to_csv("data.csv", index=False)
    assert EVIL in names(run(capsys, "wage ~ ."))
    assert f"abs({EVIL})" in names(run(capsys, f"wage ~ abs(`{EVIL}`)"))
    assert "cannot read the formula" in refusal(
        main, capsys, "select", "data.csv", "--formula", f"wage ~ I({EVIL})"
    )
    assert not Path("ran").exists()


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("wage ~ log(a.b)", "log(a.b) has no value in row"),
        ("wage ~ hours", "no column is named 'hours'"),
        ("wage ~ a.b +", "cannot read the formula"),
        ("wage ~ log(my age)", "`backticks`"),
        ("a.b + log", "one outcome, a tilde and terms"),
        ("wage ~ a.b | code", "use --cluster"),
        ("wage ~ a.b * log * code", "joins more than two"),
        ("wage ~ a.b - 1", "always has an intercept"),
        ("wage ~ . - agee", "no column is named 'agee'"),
        (f"wage ~ I(a.b * {'9' * 400})", "cannot compute"),
        ("wage ~ 1", "no predictor"),
        ("wage ~ WAGE", "on both sides"),
        ("wage ~ poly(a.b, 2)", "cannot compute poly"),
        ("wage ~ I(9 ^ 9 ^ 9 * a.b)", "has no value"),
    ],
)
def test_a_bad_formula_names_its_cause(frame, capsys, formula, message):
    assert message in refusal(main, capsys, "select", "data.csv", "--formula", formula)


def test_the_outcome_is_named_once(frame, capsys):
    assert "--target or in a --formula" in refusal(main, capsys, "select", "data.csv")
    words = "--formula", "wage ~ log", "--target", "wage"
    assert "already says" in refusal(main, capsys, "select", "data.csv", *words)


def test_names_that_python_reserves_or_a_transformation_has(frame, capsys):
    renamed = frame.rename(columns={"Wage": "yield", "code": "class", "a.b": "log(class)"})
    renamed.assign(sex=["f", "m"] * 40).to_csv("data.csv", index=False)
    assert names(run(capsys, "log(yield) ~ C(`class`)", "--factors")) == ["class"]
    found = run(capsys, "yield ~ C(abs(class))", "--reference", "abs(class)=2", "--factors=levels")
    assert names(found)[0] == "abs(class)[1]"
    for message, *words in (
        ("a column's name too", "yield ~ `log(class)` + log(class)"),
        ("log(sex) takes only numbers", "yield ~ log(sex)"),
        ("no predictor of the formula is named 'sex'", "yield ~ class", "--always", "sex"),
    ):
        assert message in refusal(main, capsys, "select", "data.csv", "--formula", *words)


def test_marking_a_curve_takes_none_from_the_robust_model(frame, capsys):
    assert names(run(capsys, "wage ~ a.b + curve(log)", "--robust"))[2:] == [
        "curve(a.b)",
        "curve(log)",
    ]
