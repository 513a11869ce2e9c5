import json
import signal
import subprocess
import sys
import time
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter
from sklearn.exceptions import ConvergenceWarning

from linear_pfn.engines.exact import ExactPosterior
from linear_pfn.engines.sampler.convergence import diagnose
from linear_pfn.engines.sampler.engine import SampledPosterior
from linear_pfn.model.prior import ModelPrior
from linear_pfn.model.terms import Terms, z_score
from linear_pfn.training.simulate.labels import sweep_averages
from support import QUESTIONS, paper, problem_of, table

MODEL = ModelPrior()


def assert_sampler_matches_enumeration(x, y, terms, model=MODEL):
    problem, rng = problem_of(x, y, model, terms), np.random.default_rng(0)
    starts = [model.active.draw(rng, terms) for _ in range(8)]
    sampled = SampledPosterior(problem, starts, rng, tolerance=0.002, budget=60)
    exact = ExactPosterior(problem)
    assert sampled.converged
    np.testing.assert_allclose(sampled.pip, exact.pip, atol=0.007)
    np.testing.assert_allclose(sampled.coef, exact.coef, atol=0.005)
    mass = dict(zip(map(bytes, exact.models), exact.probabilities, strict=True))
    visited = [mass[bytes(g)] for g in sampled.models]  # a KeyError is an invalid model
    np.testing.assert_allclose(sampled.probabilities, visited, atol=0.007)


@pytest.mark.parametrize(("n", "p"), [(30, 1), (5, 3), (40, 4), (400, 5), (60, 6)])
def test_matches_enumeration(n, p):
    assert_sampler_matches_enumeration(*table(p, n, p), Terms.every(p))


@pytest.mark.parametrize("terms", QUESTIONS.values(), ids=QUESTIONS)
@pytest.mark.parametrize("noise", [0, 0.3])
def test_matches_enumeration_with_copies_and_limits(terms, noise):
    x, y = table(1, 150, terms.mains)
    x[:, 1] = x[:, 0] + noise * x[:, 1]
    x[:, 2] = x[:, -1] + noise * x[:, 2]
    assert_sampler_matches_enumeration(z_score(x), y, terms)


def test_matches_enumeration_under_another_prior():
    active = replace(MODEL.active, count_scheme_probability=1)
    other = ModelPrior(2, 0.4, 3, 0.6, 1.2, (0.1, 5), 0.2, active)
    assert_sampler_matches_enumeration(*table(2, 50, 4), Terms.every(4), other)


@pytest.mark.parametrize("index", range(7))
def test_matches_a_long_independent_run_on_real_outcomes(shared, index):
    golden = json.loads((shared / "golden/real_outcomes.json").read_text())
    name = sorted(golden)[index]
    data = pd.read_csv(shared / f"data/real_outcomes/{name}.csv")
    fit = paper(method="mcmc", tolerance=0.004).fit(data.drop(columns="y"), data["y"])
    assert fit.converged_
    np.testing.assert_allclose(fit.pip_, golden[name]["pip"], atol=0.02)


def test_a_fit_meets_the_rule_and_follows_its_seed():
    data = table(0, p=8)
    first, again, other = (paper("mcmc", random_state=s).fit(*data) for s in (1, 1, 2))
    np.testing.assert_array_equal(first.coef_, again.coef_)
    assert first.draws(20).coef.equals(again.draws(20).coef)
    assert 0 < np.abs(first.pip_ - other.pip_).max() < 0.05
    found = first.diagnostics()
    assert first.converged_
    assert found["r_hat"].max() < 1.05
    assert 0 < found["mcse"].max() < 0.01


def test_the_stated_error_is_the_spread_over_seeds():
    x, y = table(1, 60, 5)
    x[:, 1] = x[:, 0] + 0.2 * x[:, 1]
    exact = paper("exact").fit(x, y).pip_
    fits = [paper("mcmc", random_state=seed).fit(x, y) for seed in range(40)]
    actual = np.mean([(fit.pip_ - exact) ** 2 for fit in fits])
    stated = np.mean([fit.diagnostics()["mcse"] ** 2 for fit in fits])
    assert np.sqrt(actual / stated) == pytest.approx(1, abs=0.25)


def test_a_spent_budget_is_reported():
    with pytest.warns(ConvergenceWarning, match="has not converged"):
        fit = paper("mcmc", budget=1e-4).fit(*table(0, p=10))
    assert not fit.converged_
    assert "has not converged" in fit.notes_[-1]


def test_the_error_of_a_two_state_chain_follows_its_formula():
    rng, flip, shape = np.random.default_rng(0), 0.02, (8, 6400, 40)
    draws = (rng.random(shape) < flip).cumsum(axis=1) % 2 != (rng.random((8, 1, 40)) < 0.5)
    found = diagnose(np.packbits(draws, axis=2), 40)
    lag_one = 1 - 2 * flip
    ess = 8 * 6400 * (1 - lag_one) / (1 + lag_one)
    assert found.mcse.mean() == pytest.approx(0.5 / np.sqrt(ess), rel=0.15)
    assert found.ess.mean() == pytest.approx(ess, rel=0.25)


def test_r_hat_is_the_split_one():
    rng = np.random.default_rng(0)
    draws = lfilter([1], [1, -0.99], rng.standard_normal((4, 1280, 6)), axis=1) > 2
    halves = draws.reshape(8, 640, 6)
    within, between = halves.var(1, ddof=1).mean(0), 640 * halves.mean(1).var(0, ddof=1)
    expected = np.sqrt((639 / 640 * within + between / 640) / within)
    np.testing.assert_allclose(diagnose(np.packbits(draws, axis=2), 6).r_hat, expected, atol=0.002)


def test_a_stuck_or_drifting_chain_fails_and_a_constant_effect_passes():
    draws = np.zeros((8, 400, 4), dtype=bool)
    draws[:, :, 1] = draws[0, :, 2] = draws[:, 200:, 3] = True
    found = diagnose(np.packbits(draws, axis=2), 4)
    assert found.unsettled(0.01).tolist() == [False, False, True, True]


@pytest.mark.skipif(sys.platform == "win32", reason="needs a timer's signal")
def test_ctrl_c_is_safe_at_any_moment_of_a_call_into_compiled_code():
    problem, rng = problem_of(*table(0, 30, 2)), np.random.default_rng(0)
    given = problem, (problem.terms.forced, 0.15), 1, rng, 0, 32
    sweep_averages(*given)  # compiles

    def is_stopped(seconds):
        try:
            signal.setitimer(signal.ITIMER_REAL, seconds)
            while signal.getitimer(signal.ITIMER_REAL)[0]:
                sweep_averages(*given)
            time.sleep(1)  # the signal may still be on its way
        except KeyboardInterrupt:
            return True
        return False

    usual = signal.signal(signal.SIGALRM, signal.default_int_handler)
    try:
        stopped = [is_stopped(seconds) for seconds in rng.uniform(1e-4, 1e-3, 300)]
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, usual)
    assert all(stopped)


@pytest.fixture
def _children_hear_ctrl_c():
    """A shell's background job ignores SIGINT, and its children would inherit that."""
    usual = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, usual)


@pytest.mark.skipif(sys.platform == "win32", reason="sends SIGINT")
@pytest.mark.usefixtures("_children_hear_ctrl_c")
def test_a_long_run_shows_progress_and_stops_on_ctrl_c(tmp_path):
    rng = np.random.default_rng(0)
    x = rng.standard_normal((40, 50))
    pd.DataFrame(x).add_prefix("x").assign(y=x.sum(axis=1)).to_csv("wide.csv", index=False)
    words = "-m linear_pfn select wide.csv --target y --method mcmc --tolerance 0.001 --csv out.csv"
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, *words.split()], **pipes) as process:
        assert any("of the budget" in line for line in process.stderr)
        process.send_signal(signal.SIGINT)
        out, err = process.communicate()
    assert (process.returncode, out) == (130, "")
    assert "Traceback" not in err
    assert [path.name for path in tmp_path.iterdir()] == ["wide.csv"]
