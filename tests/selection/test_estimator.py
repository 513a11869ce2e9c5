import pickle
import subprocess
import sys
from contextlib import nullcontext
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch

from linear_pfn import AccuracyWarning
from linear_pfn.engines.networks.loading import SHIPPED_EFFECT_NETWORK
from pfnkit import InputError
from pfnkit.formats.network import save_weights
from support import configure, named_table, paper, table

both_methods = pytest.mark.parametrize("method", ["pfn", "exact"])


@pytest.fixture
def data():
    return named_table()


def test_the_network_agrees_with_the_exact_posterior(data):
    network, exact = paper().fit(*data), paper(method="exact").fit(*data)
    assert (network.method_, exact.method_) == ("pfn", "exact")
    assert network.effect_names_[3:].tolist() == ["age:dose", "age:cost", "dose:cost"]
    assert network.selected_.tolist() == exact.selected_.tolist() == ["age", "cost", "age:cost"]
    for column, tolerance in (("pip", 0.05), ("coef_std", 0.01)):
        np.testing.assert_allclose(*(f.summary()[column] for f in (network, exact)), atol=tolerance)
    intervals = (f.predict_dist(data[0][:10]).interval(0.9) for f in (network, exact))
    np.testing.assert_allclose(*intervals, atol=0.05 * data[1].std())


@both_methods
def test_the_equation_reproduces_the_predictions(data, method):
    x, y = data
    fit, centred = paper(method=method).fit(x, y), x - x.mean()
    terms = [centred[name.split(":")].prod(axis=1) for name in fit.effect_names_]
    expected = fit.intercept_ + fit.coef_ @ np.array(terms)
    np.testing.assert_allclose(fit.predict(x), expected)
    np.testing.assert_allclose(fit.predict_dist(x).mean(), expected)
    low, high = fit.predict_dist(x).interval(0.8)
    assert np.mean((low < y) & (y < high)) == pytest.approx(0.8, abs=0.07)


@both_methods
@pytest.mark.parametrize(("factor", "shift"), [(1e-9, 0), (1e9, 0), (1, 1e9), (-1, 0)])
def test_units_change_only_the_coefficients(data, method, factor, shift):
    x, y = data
    plain = paper(method=method).fit(x, y)
    scaled = paper(method=method).fit(x.assign(age=x.age * factor + shift), 3 * y - 7)
    np.testing.assert_allclose(scaled.pip_, plain.pip_, atol=1e-6)
    per_unit = np.where(["age" in name for name in plain.effect_names_], 3 / factor, 3)
    np.testing.assert_allclose(scaled.coef_, plain.coef_ * per_unit, rtol=1e-4)


def test_y_can_be_used_as_given(data):
    x, y = data
    unit = (y - y.mean()) / y.std()
    scaled = paper().fit(x, y).pip_
    np.testing.assert_allclose(paper(scale_y=False).fit(x, unit).pip_, scaled, atol=1e-9)
    with pytest.warns(UserWarning, match="scale_y=True"):
        assert np.abs(paper(scale_y=False).fit(x, y + 500).pip_ - scaled).max() > 0.1


@both_methods
def test_new_rows(data, method):
    x, y = data
    fit, new = paper(method=method).fit(x, y), x.head(3).copy()
    np.testing.assert_array_equal(fit.predict(new.iloc[:, ::-1]), fit.predict(new.to_numpy()))
    expected = fit.predict_dist(new).ppf(0.9)
    assert fit.predict_dist(new.head(1)).ppf(0.9) == pytest.approx(expected[:1])
    assert fit.predict_dist(new.head(0)).ppf(0.9).shape == fit.predict(new.head(0)).shape == (0,)
    new.iloc[1, 1] = expected[1] = np.nan
    np.testing.assert_allclose(fit.predict_dist(new).ppf(0.9), expected)
    assert np.isnan(fit.predict(new)).tolist() == [False, True, False]
    with pytest.raises(InputError, match="lack 'dose'"):
        fit.predict(new.drop(columns="dose"))


@pytest.mark.parametrize(
    ("n", "p", "asked", "used"),
    [
        (9, 2, "auto", "exact"),
        (9, 2, "pfn", "pfn"),
        (9, 14, "auto", "mcmc"),
    ],
)
def test_outside_the_trained_range_a_note_names_it(n, p, asked, used):
    x, y = table(0, n, p)
    with pytest.warns(AccuracyWarning, match="range of") if used == "pfn" else nullcontext():
        fit = paper(method=asked).fit(x, y)
    assert "range of 10 to 1,000,000 rows" in " ".join(fit.notes_)
    assert fit.method_ == used
    assert fit.pip_.shape == (p * (p + 1) // 2,)
    assert np.isfinite(fit.predict_dist(x[:1]).logpdf(y[0])).all()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda x, y: (x, np.full(150, 0.1, dtype="float32")), "outcome is constant"),
        (lambda x, y: (x, np.full(150, 14.62)), "outcome is constant"),
        (lambda x, y: (x * 0, y), "every predictor is constant"),
        (lambda x, y: (x, y[1:]), "one value for each of 150 rows"),
        (lambda x, y: (x[:2], y[:2]), "at least 3"),
        (lambda x, y: (x.age, y), "table of rows by predictors"),
        (lambda x, y: (x.assign(dose=np.inf), y), "'dose' holds 'inf' in row 0"),
        (lambda x, y: (x.set_axis(list("aab"), axis=1), y), "more than one column is named 'a'"),
        (lambda x, y: (np.ones((150, 5000)), y), "limit of 300"),
    ],
)
def test_bad_input_is_refused(data, change, message):
    with pytest.raises(InputError, match=message):
        paper().fit(*change(*data))


@pytest.mark.parametrize("method", ["pfn", "mcmc"])
def test_a_fit_is_repeatable_and_leaves_no_trace(data, method):
    def random_states():
        return pickle.dumps((torch.get_rng_state().tolist(), np.random.get_state()))  # noqa: NPY002

    x, y = data
    before, states = x.copy(), random_states()
    fit = paper(method).fit(x, y)
    assert x.equals(before)
    assert random_states() == states
    np.testing.assert_array_equal(paper(method).fit(x, y).pip_, fit.pip_)


def test_pandas_labels_are_respected(data):
    x, y = data
    with pytest.warns(UserWarning, match="different orders"):
        paper().fit(x.sort_values("dose"), y := pd.Series(y))
    numbered = pd.DataFrame(x.to_numpy()).drop(columns=0)
    fit = paper().fit(numbered, y)
    assert fit.effect_names_.tolist() == ["1", "2", "1:2"]
    np.testing.assert_array_equal(fit.predict(numbered.iloc[:, ::-1]), fit.predict(numbered))


def test_the_effect_network_warns_of_skewed_columns_on_which_it_is_far_off():
    rng = np.random.default_rng(12)
    x = np.exp(1.5 * rng.normal(size=(300, 1)) + 0.5 * rng.normal(size=(300, 5)))
    y = (x[:, 0] + 0.5 * x[:, 1]) * np.exp(0.6 * rng.normal(size=300))
    with pytest.warns(UserWarning, match="may be far off here.*method 'exact'"):
        paper(weights=SHIPPED_EFFECT_NETWORK).fit(x, y)
    assert paper().fit(*table(0)).notes_ == []


def test_the_score_is_that_of_the_complete_rows_whatever_the_names_case():
    X, y = named_table()
    fit, gaps = paper().fit(X, y), X.rename(columns=str.upper)
    gaps.iloc[0, 0] = np.nan
    errors = y[1:] - fit.predict(X[1:])
    assert fit.score(gaps, y) == pytest.approx(1 - np.mean(errors**2) / y[1:].var())


@pytest.mark.parametrize("method", ["pfn", "exact", "mcmc"])
@pytest.mark.filterwarnings("ignore:The outcome has mean")
@pytest.mark.parametrize("scale_y", [True, False])
def test_r2_and_the_residual_sd_are_those_of_the_predictions(data, method, scale_y):
    x, y = data
    fit = paper(method, scale_y=scale_y).fit(x, y)
    squares = ((y - fit.predict(x)) ** 2).sum()
    assert fit.r2_ == pytest.approx(1 - squares / (150 * y.var()))
    assert fit.noise_sd_ == pytest.approx(np.sqrt(squares / (149 - fit.pip_.sum())))
    assert fit.noise_sd_ == pytest.approx(5 * 0.7, rel=0.1)


def test_no_method_loads_torch():
    code = (
        "import sys, numpy as np; from linear_pfn import LinearPFN\n"
        "x = np.random.default_rng(0).normal(size=(50, 3))\n"
        "for method in ('auto', 'exact', 'mcmc'):\n"
        "    LinearPFN(method).fit(x[:, 1:], x[:, 0]).predict_dist(x[:2, 1:]).interval(0.9)\n"
        "print(*sys.modules)"
    )
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "numba" in modules
    assert "torch" not in modules


def test_weights_bring_their_prior_and_must_fit_their_config():
    config = configure("linearpfn_effect", "network.layers=1", "prior.model.slab_median=0.4")
    network, data = config.network.build(config.prior), table(0)
    save_weights(Path("own.safetensors"), network, config)
    expected = paper("exact", prior={"slab_median": 0.4}).fit(*data).pip_
    np.testing.assert_allclose(paper("exact", "own.safetensors").fit(*data).pip_, expected)
    for other in ("network.layers=2", "network.width=8"):
        save_weights(Path("own.safetensors"), network, configure("linearpfn_effect", other))
        with pytest.raises(InputError, match="do not fit the network"):
            paper(weights="own.safetensors").fit(*data)
