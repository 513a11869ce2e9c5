import numpy as np
import pytest

from linear_pfn.engines.exact import ExactPosterior
from linear_pfn.model.prior import ModelPrior
from linear_pfn.model.terms import Terms
from linear_pfn.training.simulate.batches import LinearPrior
from linear_pfn.training.simulate.datasets import stray_outcomes
from linear_pfn.training.simulate.labels import WARM_UP, sweep_averages
from linear_pfn.training.validation.panel import draw_dataset
from support import problem_of, table

MODEL = ModelPrior()


@pytest.mark.parametrize(("n", "p", "copy"), [(30, 1, False), (8, 4, False), (200, 5, True)])
def test_a_long_chain_reaches_the_exact_posterior(n, p, copy):
    x, y = table(0, n, p)
    if copy:
        x[:, 1] = x[:, 0]
    problem, empty = problem_of(x, y), np.zeros(len(Terms.every(p)), dtype=bool)
    rng = np.random.default_rng(0)
    pip, _, coef, square, _ = sweep_averages(problem, (empty, 0.15), 60_000, rng)
    exact = ExactPosterior(problem)
    np.testing.assert_allclose(pip, exact.pip, atol=0.01)
    np.testing.assert_allclose(coef, exact.coef, atol=0.005)
    sd = exact.coefficients.summarize(0.95, exact.pip)[1]
    np.testing.assert_allclose(np.sqrt(square - coef**2), sd, atol=0.01)


def test_short_chains_from_the_truth_are_unbiased_and_less_noisy():
    rng, exact, averaged, plain = np.random.default_rng(0), [], [], []
    for index in range(600):
        data = draw_dataset(LinearPrior(), 40, 3, index)
        exact.append(ExactPosterior(data.problem).pip)
        start = data.truth.active, data.truth.slab_scale
        averaged.append(sweep_averages(data.problem, start, 4, rng).pip)
        plain.append(data.truth.active)
    error = np.array(averaged) - exact
    assert (np.abs(error.mean(0)) < 3.5 * error.std(0) / np.sqrt(600)).all()
    assert error.var() < 0.25 * (np.array(plain) - exact).var()


def test_a_stray_outcome_is_labelled_by_its_exact_posterior():
    rng, (x, _) = np.random.default_rng(0), table(0, 150, 4)
    for data in stray_outcomes(rng, MODEL, x, 140, 4):
        start = np.arange(10) < 4, 0.15
        pip, _, coef, *_ = sweep_averages(data.problem, start, 30_000, rng, 500, WARM_UP)
        exact = ExactPosterior(data.problem)
        np.testing.assert_allclose(pip, exact.pip, atol=0.02)
        np.testing.assert_allclose(coef, exact.coef, atol=0.005)


@pytest.mark.parametrize("sweeps", [0, 8])
def test_labels_are_plain_only_without_sweeps(sweeps):
    prior = LinearPrior(label_sweeps=sweeps, strays=0.5, batch_size=16, predictors=(4, 4))
    batch = prior.sample(np.random.default_rng(0))
    assert (set(batch.pip.unique().tolist()) == {0, 1}) == (sweeps == 0)
    assert not batch.coef[batch.pip == 0].any()
