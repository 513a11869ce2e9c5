"""Well-known analyses, as their readers would try them."""

import numpy as np
import pandas as pd
import pytest

from linear_pfn import LinearPFN

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


@pytest.fixture
def read(shared):
    return lambda name: pd.read_csv(shared / f"data/textbook/{name}.csv", index_col="rownames")


def test_log_wages_curve_in_experience(read):
    data = read("AER__CPS1985")
    fit = LinearPFN(robust=True).fit(data.drop(columns="wage"), np.log(data["wage"]))
    selected = fit.terms().query("pip > 0.5")
    assert {"curve(experience)", "occupation"} <= {*selected["name"]}
    assert "interaction" not in {*selected["kind"]}


def test_prestige_has_a_curve_or_an_interaction_in_income(read):
    data = read("carData__Prestige")
    X, y = data[["education", "income", "women", "type"]], data["prestige"]
    (row,) = LinearPFN().fit(X, y).audit(X, y).itertuples()
    assert (row.name, row.holds) == ("income:type[prof]", False)
    assert "curve(income)" in row.reason
    assert LinearPFN(robust=True).fit(X, y).probability_any(["income:type", "curve(income)"]) > 0.9


def test_positive_credit_balances_agree_with_least_squares(read):
    data = read("ISLR__Credit").query("Balance > 0")
    X = data[["Income", "Limit", "Rating", "Cards", "Age"]].assign(Student=data["Student"] == "Yes")
    z = np.c_[X.astype(float), np.ones(len(X))]
    coef, (squares,), *_ = np.linalg.lstsq(z, data["Balance"])
    sd = np.sqrt(squares / (len(z) - 7))
    errors = sd * np.sqrt(np.linalg.inv(z.T @ z).diagonal())
    fit = LinearPFN(robust=True).fit(X, data["Balance"])
    assert (np.abs(fit.coef_[:6] - coef[:6]) < errors[:6]).all()
    assert fit.noise_sd_ == pytest.approx(sd, rel=0.02)
    assert "prior_conflict" in {*LinearPFN("exact").fit(X, data["Balance"]).notes()["kind"]}


def test_the_two_police_budgets_are_one_finding(read):
    data = read("MASS__UScrime")
    logged = np.log(data.drop(columns="So")).assign(So=data["So"])
    fit = LinearPFN(interactions="none").fit(logged.drop(columns="y"), logged["y"])
    assert {"Po1", "Po2"} in [{*effects} for effects in fit.credible_sets()["effects"]]
