"""The term network: its three implementations, its parts, and the shipped weights."""

import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import torch
from doubts import little_noise, near_copies, omitted_square, stray_cells

from linear_pfn.engines.exact import ExactPosterior
from linear_pfn.engines.model_space import ModelSpace
from linear_pfn.engines.networks.loading import SHIPPED, SHIPPED_EFFECT_NETWORK, shipped
from linear_pfn.engines.networks.term import forward
from linear_pfn.engines.networks.term.subproblem import Subproblem
from linear_pfn.engines.search import greedy
from linear_pfn.training.validation.question_panel import KINDS, solved_questions
from pfnkit import InputError, load_network
from pfnkit.cli import main
from support import QUESTIONS, configure, criteria, named_table, paper, problem_of, survey, table

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
ENTRIES = greedy._search, forward._step


@pytest.fixture(scope="module")
def problems():
    """One of each kind of question, and one too wide for any shortlist."""
    asked = solved_questions(configure("linearpfn_term").prior, 1)
    return [*(own.problem for own in asked), problem_of(*table(0, 40, 14))]


@pytest.mark.parametrize("number", range(len(KINDS) + 1))
def test_numpy_numba_and_torch_agree(problems, number, monkeypatch):
    problem, answers = problems[number], []
    s = ModelSpace.of(problem)
    for way in ("compiled", "plain"):
        monkeypatch.setattr(greedy, "_search", getattr(ENTRIES[0], way))
        monkeypatch.setattr(forward, "_step", getattr(ENTRIES[1], way))
        own = Subproblem.of(problem)
        answers.append(forward.forward(shipped().layers, s, own, 0.0))
    monkeypatch.undo()
    fast, plain = answers
    for ours, theirs in zip(plain, fast, strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=1e-4, atol=1e-5)

    with torch.no_grad():
        draft = load_network(SHIPPED)([(s, own)])[1][-1]
    np.testing.assert_allclose(draft.log_pip.exp(), plain.pip[own.live], atol=2e-4)
    expected = (plain.mean / s.scale)[own.effects]
    np.testing.assert_allclose(draft.mean, expected, rtol=1e-3, atol=1e-4)


def test_a_shortlist_of_every_model_is_the_exact_posterior():
    """Nothing learned takes part, and only the integral over c is approximate."""
    for seed in range(6):
        problem = problem_of(*table(seed, 60, 3))
        found = Subproblem.of(problem).average
        np.testing.assert_allclose(found.pip, ExactPosterior(problem).pip, atol=0.01)


@pytest.mark.parametrize("question", QUESTIONS)
def test_its_answers_and_intervals_are_near_the_exact_ones(question):
    terms = QUESTIONS[question]
    problem = problem_of(*table(1, 120, terms.mains), terms=terms)
    ours, exact = shipped().solve(problem), ExactPosterior(problem)
    np.testing.assert_allclose(ours.pip, exact.pip, atol=0.03)
    assert (ours.pip[terms.forced] == 1).all()
    assert (ours.pip[terms.mains :] <= ours.pip[terms.parents].min(axis=0) + 1e-12).all()
    for share in (exact.pip, np.ones_like(exact.pip)):
        found, expected = (own.coefficients.summarize(0.95, share) for own in (ours, exact))
        likely = exact.pip > 0.2
        np.testing.assert_allclose(found[:, likely], expected[:, likely], atol=0.025)


@pytest.mark.parametrize(
    "question", [{"robust": True}, {"factors": "whole"}, {"prior": {"slab_median": 0.6}}]
)
def test_auto_answers_other_questions_by_the_network(question):
    x, y = named_table()
    x = x[["age", "cost"]].assign(city=["Ulm", "Bonn", "Kiel"] * 50)
    fit, exact = (paper(method, **question).fit(x, y) for method in ("auto", "exact"))
    assert fit.method_ == "pfn"
    np.testing.assert_allclose(fit.pip_, exact.pip_, atol=0.04)
    np.testing.assert_allclose(*(f.sensitivity().iloc[:, 1:] for f in (fit, exact)), atol=0.05)
    np.testing.assert_array_equal(*(f.top_models(2)["probability"] for f in (fit, exact)))


@pytest.mark.parametrize("kind", [near_copies, omitted_square, little_noise, stray_cells])
def test_auto_is_not_far_off_on_a_trap(kind):
    x, y = kind(np.random.default_rng(100))
    expected = paper("mcmc", random_state=1).fit(x, y).pip_
    np.testing.assert_allclose(paper().fit(x, y).pip_, expected, atol=0.15)


def test_where_the_network_doubts_itself_auto_goes_on_and_says_so(monkeypatch):
    x, y = table(0)
    monkeypatch.setattr("linear_pfn.engines.networks.term.engine.TRUSTED_ERROR", 1e-4)
    auto, network = paper().fit(x, y), paper("pfn").fit(x, y)
    assert (auto.method_, auto.pip_error_) == ("exact", None)
    assert "might have been far off" in auto.notes_[0]
    assert network.notes()["kind"].tolist() == ["doubtful_network"]
    assert paper().fit_many(x, [y, -y]).method.tolist() == ["exact", "exact"]


def test_it_expects_larger_errors_where_it_makes_them():
    expected, made = [], []
    for seed in range(60):
        problem = problem_of(*table(seed, (12, 60, 2000)[seed % 3], 2 + seed % 4))
        answer = shipped().solve(problem)
        expected.append(answer.expected_error)
        made.append(np.abs(answer.pip - ExactPosterior(problem).pip).max())
    is_high = np.array(expected) > np.median(expected)
    assert np.mean(made, where=is_high) > 1.5 * np.mean(made, where=~is_high)
    assert np.mean(made) < 1.5 * np.mean(expected)


def test_a_prior_that_it_has_not_practised_goes_elsewhere():
    problem = problem_of(*table(0))
    unusual = problem.under(replace(problem.prior, interaction_ratio=50))
    assert shipped().unfamiliar(problem) is None
    assert "interaction_ratio" in shipped().unfamiliar(unusual)
    assert paper(prior={"interaction_ratio": 50}).fit(*table(0)).method_ == "exact"


def test_copies_get_one_answer_up_to_their_sign():
    x, y = table(0, 100, 6)
    x[:, 1], x[:, 2] = x[:, 0], -x[:, 0]
    fit, exact = (paper(method).fit(x, y) for method in ("pfn", "exact"))
    assert np.ptp(fit.pip_[:3]) == np.ptp(fit.coef_[:3] * [1, 1, -1]).round(9) == 0
    np.testing.assert_allclose(fit.pip_, exact.pip_, atol=0.04)
    np.testing.assert_allclose(fit.coef_, exact.coef_, atol=0.02)


def test_the_first_network_still_refuses_other_questions():
    with pytest.raises(InputError, match="only the method 'exact'"):
        paper("pfn", SHIPPED_EFFECT_NETWORK, always=0).fit(*table(0))


@pytest.mark.parametrize("method", ["pfn", "mcmc"])
def test_a_wide_tables_pair_is_found_though_its_parents_do_nothing(method):
    rng = np.random.default_rng(0)
    x = rng.standard_normal((400, 64))
    fit = paper(method, budget=5).fit(
        x, x[:, 3] + 0.7 * x[:, 50] * x[:, 60] + rng.standard_normal(400)
    )
    assert fit.selected_.tolist() == ["x3", "x50", "x60", "x50:x60"]
    assert "Of 2,016 pairs" in fit.notes_[0]


def test_the_limits_are_300_predictors_with_pairs_and_2000_without():
    rng = np.random.default_rng(0)
    x = rng.standard_normal((150, 2001))
    y = x[:, 7] + rng.standard_normal(150)
    for width, question in ((301, {}), (2001, {"interactions": "none"})):
        with pytest.raises(InputError, match="over the limit"):
            paper(**question).fit(x[:, :width], y)
    assert paper("pfn", interactions="none").fit(x[:, :2000], y).selected_.tolist() == ["x7"]


def test_select_prints_intervals_without_loading_a_compiler():
    survey()
    code = "import sys; from linear_pfn.cli import main; main(sys.argv[1:]); print(*sys.modules)"
    words = [sys.executable, "-c", code, "select", "clean.csv", "--target=score", "--sensitivity"]
    out = subprocess.run(words, capture_output=True, text=True, check=True).stdout
    assert "Method: the network" in out
    assert "95% if in" in out
    assert not {"numba", "torch"} & {*out.split()}


def test_the_recipe_trains_reports_all_criteria_and_answers():
    words = "run_dir=run", "trainer.max_epochs=1", "prior.batch_size=4", "validation.datasets=5"
    assert main(["fit", "--config=linearpfn_term", "--config=smoke", *words]) == 0
    assert {"headroom", "questions", "intervals"} < criteria("run").keys()
    fit = paper("pfn", "run", always=0).fit(*table(0))
    assert np.isfinite(fit.intervals().iloc[:, 1:]).all(axis=None)
