"""Textbook studies against R. tests/textbook.R prints the reference values."""

import json

import numpy as np
import pandas as pd
import pytest

from linear_pfn import LinearPFN
from linear_pfn.cli import main

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


@pytest.fixture
def read(shared):
    return lambda name: pd.read_csv(shared / f"data/textbook/{name}.csv", index_col="rownames")


def forced(data, outcome, names, fit=None, **options):
    names = names.split()
    options = {"robust": False, "predictors": names, "always": names, **options}
    return LinearPFN(interactions="none", **options).fit(data, data[outcome], **fit or {})


def assert_agrees(fit, estimates, errors, width=0.03):
    """Within 1% or a twentieth of a standard error."""
    table, errors = fit.intervals(), np.array(errors)
    allowed = np.maximum(0.01 * np.abs(estimates), 0.05 * errors)
    np.testing.assert_array_less(np.abs(table["mean"] - estimates), allowed)
    np.testing.assert_allclose(table["upper"] - table["lower"], 3.92 * errors, rtol=width)


def test_views_on_poverty_agree_with_polr(read):
    levels, names = ["Too Little", "About Right", "Too Much"], "religion degree country age gender"
    fit = forced(
        read("carData__WVS"), "poverty", names, levels=levels, reference={"country": "USA"}
    )
    estimates = [0.179730, 0.140917, -0.617775, -0.940120, -1.221069, 0.011141, 0.176368]
    errors = [0.077346, 0.066193, 0.070665, 0.078468, 0.083957, 0.001561, 0.052972]
    assert_agrees(fit, estimates, errors)
    gap = fit.family_parameters_["About Right|Too Much"]
    assert (fit.family_, gap) == ("ordinal", pytest.approx(1.914703 - 0.111989, rel=0.005))


def test_satisfaction_with_housing_agrees_with_polr(read):
    options = {"levels": ["low", "medium", "high"], "fit": {"sample_weight": "Freq"}}
    reference = {"Infl": "Low", "Type": "Tower", "Cont": "Low"}
    fit = forced(read("MASS__housing"), "Sat", "Infl Type Cont", reference=reference, **options)
    estimates = [1.288819, 0.566394, -0.572350, -0.366187, -1.091015, 0.360284]
    assert_agrees(fit, estimates, [0.127156, 0.104653, 0.119238, 0.155173, 0.151486, 0.095536])


def test_affairs_agree_with_tobit(read):
    names = "age yearsmarried religiousness occupation rating"
    fit = forced(read("AER__Affairs"), "affairs", names, family="censored")
    estimates = [-0.179333, 0.554142, -1.686220, 0.326053, -2.284973]
    assert_agrees(fit, estimates, [0.079093, 0.134518, 0.403752, 0.254425, 0.407828])
    assert fit.noise_sd_ == pytest.approx(np.exp(2.109859), rel=0.01)


def test_recurrence_of_breast_cancer_agrees_with_coxph(read):
    data, names = read("survival__gbsg"), "age meno size grade nodes pgr er hormon"
    fit = forced(data, "rfstime", names, event="status")
    estimates = [-0.009392, 0.267277, 0.007716, 0.280289, 0.049894, -0.002238, 0.000167, -0.337203]
    errors = [0.009273, 0.183337, 0.003950, 0.106055, 0.007409, 0.000576, 0.000448, 0.128962]
    assert_agrees(fit, estimates, errors)
    assert [fit.concordance_, fit.score(data, data["rfstime"])] == pytest.approx(
        [0.6879] * 2, abs=0.002
    )


def test_cases_in_herds_agree_with_glm(read):
    fit = forced(read("lme4__cbpp"), "incidence", "period", trials="size", reference={"period": 1})
    assert_agrees(fit, [-1.170763, -1.301405, -1.782279], [0.291468, 0.312881, 0.413056])


@pytest.mark.parametrize(
    ("absorb", "estimate", "error", "clustered"),
    [("state", -0.655874, 0.187850, 0.291420), ("state year", -0.639980, 0.197377, 0.353328)],
)
def test_the_beer_tax_agrees_with_least_squares(read, absorb, estimate, error, clustered):
    data, absorb = read("AER__Fatalities").eval("deaths = fatal / pop * 10000"), absorb.split()
    assert_agrees(forced(data, "deaths", "beertax", absorb=absorb), [estimate], [error])
    by_state = forced(data, "deaths", "beertax", absorb=absorb, fit={"groups": "state"})
    assert_agrees(by_state, [estimate], [clustered], width=0.05)

    dummies = forced(data, "deaths", " ".join(["beertax", *absorb]), categorical=absorb)
    found = dummies.intervals().set_index("name").loc["beertax"]
    assert [found["mean"], found["sd"]] == pytest.approx([estimate, error], rel=0.01)
    for question in ({"absorb": absorb}, {"always": absorb, "categorical": absorb}):
        free = LinearPFN(predictors="beertax", interactions="none", robust=False, **question)
        given = free.fit(data, data["deaths"]).intervals(given_inclusion=True).set_index("name")
        assert given["mean"]["beertax"] == pytest.approx(estimate, rel=0.03)


def test_the_defaults_keep_those_estimates_of_the_beer_tax(read):
    data = read("AER__Fatalities").eval("deaths = fatal / pop * 10000")
    for question in (
        {"absorb": "state"},
        {"absorb": "state", "always": "beertax"},
        {"always": ["state", "beertax"]},
    ):
        fit = LinearPFN(predictors="beertax", interactions="none", **question)
        given = fit.fit(data, data["deaths"]).intervals(given_inclusion=True).set_index("name")
        assert given["mean"]["beertax"] == pytest.approx(-0.656, rel=0.03)


def test_seizures_agree_with_a_dummy_for_each_patient(read):
    fit = forced(read("MASS__epil"), "y", "period", family="poisson", absorb="subject")
    assert_agrees(fit, [-0.058724], [0.020284])


def test_people_by_items_agree_with_lmer_and_a_two_way_sandwich(read):
    data, names = read("lme4__VerbAgg").eval("y = r2 == 'Y'"), "Anger Gender situ mode"
    groups = {"groups": ["item", "id"]}
    fit = forced(data, "y", names, groups, family="gaussian")
    estimates, errors = (
        [0.008752, 0.050757, -0.173259, 0.112078],
        [0.002704, 0.031056, *[0.067467] * 2],
    )
    assert_agrees(fit, estimates, errors)
    sds = fit.clusters_.between_sd, fit.clusters_.crossed_sd["item"], fit.clusters_.within_sd
    assert sds == pytest.approx((0.21722, 0.16366, 0.40805), rel=0.02)

    table = forced(data, "y", names, groups, family="binomial").intervals()
    np.testing.assert_allclose(table["mean"], [0.036986, 0.214183, -0.718017, 0.469973], rtol=0.01)
    ratios = table["sd"] / [0.012085, 0.140110, 0.274276, 0.274350]
    assert ratios.between(0.98, 1.2).all()  # R's ignores that 24 items leave few degrees of freedom


def test_the_named_interaction_of_protest_and_sexism_is_found(shared, capsys):
    """As in the study, by least squares. A sandwich lowers its t from 3.4 to 2.5."""
    path, words = (
        shared / "data/textbook/psych__Garcia.csv",
        "--target liking --json --no-robust --predictors prot2",
    )
    assert main(["select", str(path), *words.split(), "--test", "prot2:sexism"]) == 0
    *_, pair = json.loads(capsys.readouterr().out)["terms"]
    assert (pair["name"], pair["role"], pair["prior"]) == ("sexism:prot2", "hypothesis", 0.5)
    assert pair["pip"] > 0.9
