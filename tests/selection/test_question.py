"""Forced predictors, limited interactions, other priors, and the check of the network."""

import re

import numpy as np
import pytest

from linear_pfn.engines.networks.loading import SHIPPED_EFFECT_NETWORK
from pfnkit import InputError
from support import named_table, paper, table


@pytest.mark.parametrize(
    ("question", "pairs"),
    [
        ({"interactions": "none"}, []),
        ({"moderators": "DOSE"}, ["age:dose", "dose:cost"]),
        ({"interactions": ["cost:age"]}, ["age:cost"]),
        ({"interactions": [(0, 2), ("dose", "cost")]}, ["age:cost", "dose:cost"]),
        ({"always": ["dose"]}, ["age:dose", "age:cost", "dose:cost"]),
        ({"prior": {"slab_median": 0.5}}, ["age:dose", "age:cost", "dose:cost"]),
    ],
)
def test_every_method_answers_a_changed_question(question, pairs):
    data = named_table()
    fit = paper(weights=SHIPPED_EFFECT_NETWORK, **question).fit(*data)
    assert re.search("not trained for .* the exact posterior was used", fit.notes_[0])
    assert (fit.method_, fit.effect_names_[3:].tolist()) == ("exact", pairs)
    sampled = paper("mcmc", tolerance=0.003, **question).fit(*data)
    np.testing.assert_allclose(sampled.pip_, fit.pip_, atol=0.012)
    network = paper(**question).fit(*data)
    assert (network.method_, network.notes_) == ("pfn", [])
    np.testing.assert_allclose(network.pip_, fit.pip_, atol=0.03)


def test_a_forced_predictor_is_sure_and_no_finding():
    fit = paper(always=1).fit(*table(0, p=8))
    row = fit.summary().iloc[1]
    assert (fit.method_, row["prior"], row["pip"]) == ("pfn", 1, 1)
    assert np.isnan(row["bayes_factor"])
    assert not any("x1" in effects for effects in fit.credible_sets()["effects"])


@pytest.mark.parametrize("question", [{"always": "age", "moderators": "dose"}, {}])
def test_data_that_say_nothing_leave_the_printed_prior(question):
    slab = {"slab_median": 1e-12, "slab_range": (1e-13, 1e-11)}
    summary = paper(prior=slab, **question).fit(*named_table()).summary()
    np.testing.assert_allclose(summary["pip"], summary["prior"], atol=1e-6)


@pytest.mark.parametrize("method", ["auto", "exact"])
def test_sensitivity_is_a_fit_under_each_prior(method):
    data, changes = named_table(), {"active.main.mean_count": 1.2, "intercept_variance": 9}
    fit = paper(method).fit(*data)
    found = fit.sensitivity({"mine": changes})
    np.testing.assert_allclose(found["fitted"], fit.pip_)
    np.testing.assert_allclose(found["mine"], paper(method, prior=changes).fit(*data).pip_)
    dose = fit.sensitivity().set_index("name").loc["dose"]  # which has no effect
    assert dose["larger"] < dose["fitted"] < dose["smaller"]
    assert dose["fewer"] < dose["fitted"] < dose["more"]


@pytest.mark.parametrize(("p", "reference"), [(4, "exact"), (8, "mcmc")])
def test_the_check_lists_the_largest_difference_first(p, reference):
    data = table(0, p=p)
    network, other = paper().fit(*data), paper(reference).fit(*data)
    check = network.check_network()
    assert check["difference"].abs().is_monotonic_decreasing
    in_order = check.set_index("name").loc[network.effect_names_]
    np.testing.assert_allclose(in_order["difference"], network.pip_ - other.pip_)
    assert other.check_network().equals(check)


@pytest.mark.parametrize(
    ("question", "message"),
    [
        ({"always": "height"}, "no column is named 'height'"),
        ({"interactions": ["age:age"]}, "is a square"),
        ({"interactions": "some"}, "'all', 'none' or pairs"),
        ({"interactions": "none", "moderators": "age"}, "moderators but no interactions"),
        ({"prior": {"slab_mean": 1}}, "slab_mean"),
        ({"prior": {"slab_median": 9}}, "inside slab_range"),
        ({"tolerance": 0}, "tolerance must be"),
        ({"budget": -1}, "budget must be"),
        ({"random_state": -1}, "the seed must be"),
    ],
)
def test_a_bad_question_is_refused(question, message):
    with pytest.raises(InputError, match=message):
        paper(**question).fit(*named_table())
