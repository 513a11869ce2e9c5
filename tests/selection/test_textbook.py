"""Well-known analyses, as their readers would try them."""

import numpy as np
import pandas as pd
import pytest

from linear_pfn import LinearPFN
from support import paper, paper_classifier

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
    (row,) = paper().fit(X, y).audit(X, y).itertuples()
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
    # Rating is all but a copy of Limit, so the models with and without it share the posterior.
    without = np.insert(np.linalg.lstsq(np.delete(z, 2, axis=1), data["Balance"])[0], 2, 0)
    averaged = without + fit.pip_[2] * (coef - without)
    assert (np.abs(fit.coef_[:6] - averaged[:6]) < errors[:6] / 2).all()
    assert fit.coef_[2] / fit.pip_[2] == pytest.approx(coef[2], abs=errors[2] / 2)
    assert fit.noise_sd_ == pytest.approx(sd, rel=0.02)
    assert "prior_conflict" in {*paper("exact").fit(X, data["Balance"]).notes()["kind"]}


def test_the_two_police_budgets_are_one_finding(read):
    data = read("MASS__UScrime")
    logged = np.log(data.drop(columns="So")).assign(So=data["So"])
    fit = paper(interactions="none").fit(logged.drop(columns="y"), logged["y"])
    assert {"Po1", "Po2"} in [{*effects} for effects in fit.credible_sets()["effects"]]


# The next four compare with lme4 1.1.31, and with R's glm and MASS::glm.nb.
def agrees(fit, estimates, errors, within=0.25):
    """The coefficients within that share of a standard error, and those errors within 8%."""
    table = fit.intervals(given_inclusion=True)
    assert (np.abs(table["mean"] - estimates) < within * np.array(errors)).all()
    np.testing.assert_allclose(table["sd"], errors, rtol=0.08)


def test_reaction_times_agree_with_a_mixed_model(read):
    data = read("lme4__sleepstudy")
    X, y = data[["Days", "Subject"]], data["Reaction"]
    assert "--cluster Subject" in " ".join(paper().fit(X, y).notes_)
    fit = paper().fit(X, y, groups="Subject")
    agrees(fit, [10.467], [0.804])
    assert fit.clusters_[2:4] == pytest.approx((37.124, 30.991), rel=0.002)
    sloped = LinearPFN(robust=True, curves=False).fit(X, y, groups="Subject")
    assert 1 <= sloped.intervals()["sd"][0] / 1.546 < 1.2  # the sandwich can only widen
    assert sloped.clusters_.slope_sd["Days"] / X["Days"].std(ddof=0) == pytest.approx(5.92, rel=0.1)


def test_pupils_in_schools_agree_with_a_mixed_model(read):
    data = read("mlmRev__Hsb82")
    fit = paper(predictors=["meanses", "sector"], moderators="cses")
    fit.fit(data, data["mAch"], groups="school")
    agrees(fit, [5.337, -1.225, 2.133, 1.044, 1.642], [0.369, 0.306, 0.109, 0.291, 0.233])
    assert fit.clusters_[2:4] == pytest.approx((1.5412, 6.0635), rel=0.005)


def test_volunteering_agrees_with_logistic_regression(read):
    data = read("carData__Cowles")
    X, y = data.drop(columns="volunteer"), data["volunteer"]
    fit = paper_classifier(always=[*X], interactions=["neuroticism:extraversion"]).fit(X, y)
    agrees(fit, [0.00496, 0.0687, -0.247, -0.00855], [0.01145, 0.01443, 0.1116, 0.00293])


def test_articles_agree_with_negative_binomial_regression(read):
    data = read("pscl__bioChemists")
    X, y = data.drop(columns="art"), data["art"]
    assert "count_outcome" in {*paper().fit(X, y).notes()["kind"]}
    assert "overdispersion" in {*paper(family="poisson").fit(X, y).notes()["kind"]}
    fit = paper(family="negative_binomial", always=[*X], interactions="none").fit(X, y)
    agrees(fit, [-0.216, -0.150, -0.176, 0.0153, 0.0291], [0.0726, 0.0821, 0.0528, 0.0359, 0.00321])
    assert fit.dispersion_ == pytest.approx(0.4416, rel=0.03)
