"""The prior of a question with forced predictors or limited pairs."""

from collections import Counter
from itertools import combinations

import numpy as np
import pytest
from scipy import stats

from linear_pfn.analysis.sensitivity import variations
from linear_pfn.engines.exact import ExactPosterior, is_enumerable
from linear_pfn.model import inclusion as module
from linear_pfn.model.inclusion import bayes_factors, inclusion
from linear_pfn.model.prior import ModelPrior
from linear_pfn.model.terms import Terms
from support import QUESTIONS, problem_of, singles, table

MODEL = ModelPrior()
each_question = pytest.mark.parametrize("terms", QUESTIONS.values(), ids=QUESTIONS)


def models_and_prior(terms):
    data = problem_of(*table(0, p=terms.mains), terms=terms)
    models = ExactPosterior(data, nodes=1).models
    return models, np.exp(MODEL.active.log_probability(terms, models))


@each_question
def test_inclusion_is_the_sum_over_all_models(terms):
    models, prior = models_and_prior(terms)
    assert models[:, terms.forced].all()
    assert prior.sum() == pytest.approx(1, abs=1e-12)
    np.testing.assert_allclose(inclusion(MODEL.active, terms), prior @ models, atol=1e-12)


@pytest.mark.parametrize("name", ["always", "moderator", "both"])
def test_draws_occur_at_the_stated_probabilities(name):
    terms, rng, draws = QUESTIONS[name], np.random.default_rng(0), 10_000
    models, prior = models_and_prior(terms)
    seen = Counter(MODEL.active.draw(rng, terms).tobytes() for _ in range(draws))
    observed, common = np.array([seen[g.tobytes()] for g in models]), prior * draws > 5
    assert observed.sum() == draws
    expected = prior[common] / prior[common].sum() * observed[common].sum()
    assert stats.chisquare(observed[common], expected).pvalue > 0.001


def test_a_pair_of_forced_predictors_has_the_rate_of_a_pool_of_one():
    by_count, by_rate = 1 - 0.5, (0.05 + 0.4) / 2
    prior = inclusion(MODEL.active, singles(2, ((0, 1),), always=(0, 1)))
    np.testing.assert_allclose(prior, [1, 1, (by_count + by_rate) / 2])


def test_simulated_inclusion_is_within_a_thousandth_of_the_sum(monkeypatch):
    rng = np.random.default_rng(0)
    terms = singles(19, tuple(p for p in combinations(range(19), 2) if rng.random() < 0.3))
    simulated = inclusion.__wrapped__(MODEL.active, terms)
    monkeypatch.setattr(module, "_SUMMANDS", 2**19)
    assert 0 < np.abs(simulated - inclusion.__wrapped__(MODEL.active, terms)).max() < 0.001


def test_limits_make_wider_tables_enumerable():
    assert is_enumerable(singles(16, ()))
    assert not is_enumerable(singles(17, ()))
    assert not is_enumerable(Terms.every(7))
    assert not is_enumerable(singles(60, combinations(range(60), 2), always=tuple(range(60))))


def test_extreme_bayes_factors_are_bounds():
    factor, bound = bayes_factors(np.array([0.2, 0.2, 0.2, 1]), np.array([0.5, 1, 0, 1]))
    np.testing.assert_allclose(factor, [4, 4 * 999, 4 / 999, np.nan])
    assert bound.tolist() == ["", ">", "<", ""]


def test_the_variations_do_what_their_labels_say():
    terms, others = Terms.every(8), variations(MODEL)
    fewer, usual, more = (
        inclusion(model.active, terms) for model in (others["fewer"], MODEL, others["more"])
    )
    assert (fewer < usual).all()
    assert (usual < more).all()
    sizes = np.sqrt([others[label].slab_median for label in ("smaller", "larger")])
    np.testing.assert_allclose(sizes / np.sqrt(MODEL.slab_median), [0.5, 2])
