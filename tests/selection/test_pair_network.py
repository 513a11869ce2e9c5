"""The main config's network: that it is training which makes it pass, and the shipped weights."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest
import torch

from linear_pfn import LinearPFN
from linear_pfn.engines.networks.loading import SHIPPED_PAIR_NETWORK
from pfnkit import load_network
from pfnkit.cli import main
from pfnkit.formats.network import load_weights, save_weights
from support import configure, named_table, paper, select, survey, table

CONFIG = configure("linearpfn")
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def failed(capsys, weights, *panel):
    main(["validate", str(weights), *panel, "--json"])
    criteria = json.loads(capsys.readouterr().out)["criteria"]
    assert len(criteria) == 6
    return {name for name, criterion in criteria.items() if not criterion["passed"]}


def test_untrained_weights_fail_at_least_four_criteria(capsys, tmp_path):
    torch.manual_seed(0)
    save_weights(tmp_path / "model.safetensors", CONFIG.network.build(CONFIG.prior), CONFIG)
    panel = "validation.rows=[32,128]", "validation.predictors=[3,5]"
    assert failed(capsys, tmp_path, *panel) >= {"headroom", "coef_r", "auc_gap", "resolution"}


def test_the_shipped_weights_pass_all_six_and_come_from_the_main_config(capsys):
    """On all the full panel's cells with an exact posterior."""
    assert failed(capsys, SHIPPED_PAIR_NETWORK, "validation.predictors=[3,5]") == set()
    assert load_weights(SHIPPED_PAIR_NETWORK)[1] == CONFIG


def test_it_reads_nothing_but_the_rows():
    inputs = CONFIG.prior.sample(np.random.default_rng(0)).inputs
    sums = "gram", "moment", "total", "intercept_precision", "y_bar", "queries"
    spoilt = inputs._replace(**{name: getattr(inputs, name) * torch.nan for name in sums})
    network = load_network(SHIPPED_PAIR_NETWORK)
    (ours, law), (theirs, other) = network(inputs), network(spoilt)
    torch.testing.assert_close((ours, law.loc, law.scale), (theirs, other.loc, other.scale))


def test_its_name_gives_answers_near_the_exact_ones():
    X, y = named_table()
    fit, exact = LinearPFN(weights="pair").fit(X, y), paper("exact").fit(X, y)
    assert fit.method_ == "pfn"
    np.testing.assert_allclose(fit.pip_, exact.pip_, atol=0.1)
    ours, theirs = (own.predict_dist(X[:20]).interval(0.9) for own in (fit, exact))
    np.testing.assert_allclose(ours, theirs, atol=0.1 * y.std())
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(fit)).predict(X), fit.predict(X))


def test_the_command_takes_its_name_though_a_column_has_it_too(capsys):
    survey().rename(columns={"hours": "pair"}).to_csv("paired.csv", index=False)
    both = [select(capsys, "paired.csv", flag) for flag in ("--weights=pair", "--no-robust")]
    pips = [pd.DataFrame(own["effects"])["pip"] for own in both]
    assert 0 < (pips[0] - pips[1]).abs().max() < 0.15


@pytest.mark.parametrize(("n", "p"), [(5, 2), (6000, 3), (100, 1), (60, 32)])
def test_a_fit_works_on_a_table_of_any_size(n, p):
    fit = LinearPFN(weights="pair", tolerance=0.05).fit(*table(0, n, p))
    assert (fit.method_ == "pfn") == (p == 1)
    assert np.isfinite(fit.intervals().iloc[:, 1:]).all(axis=None)


def test_a_fit_works_on_a_table_with_a_factor():
    X, y = named_table()
    assert LinearPFN(weights="pair").fit(X.assign(city=["Ulm", "Bonn", "Kiel"] * 50), y).r2_ > 0.2
