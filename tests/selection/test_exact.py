import json

import numpy as np
import pytest
from scipy import integrate, special, stats

from linear_pfn.engines.exact import ExactPosterior
from linear_pfn.model.prior import ModelPrior
from linear_pfn.model.terms import Terms, design
from linear_pfn.training.simulate.batches import LinearPrior
from linear_pfn.training.validation.panel import draw_dataset
from pfnkit import InputError
from support import paper, problem_of, table

MODEL = ModelPrior()
OTHER = ModelPrior(noise_shape=2, noise_scale=0.4, intercept_variance=3, interaction_ratio=0.2)


def solve(x, y, model=MODEL):
    return ExactPosterior(problem_of(x, y, model))


def naive_covariance(model, x, active, c):
    """Of y, in units of the noise variance."""
    z = design(x)[:, active]
    ratio = np.where(np.flatnonzero(active) < x.shape[1], 1, model.interaction_ratio)
    return np.eye(len(x)) + model.intercept_variance + (z * c * ratio) @ z.T


def naive_log_likelihood(model, x, y, active, c):
    shape = model.noise_scale / model.noise_shape * naive_covariance(model, x, active, c)
    return stats.multivariate_t(shape=shape, df=2 * model.noise_shape).logpdf(y)


@pytest.mark.parametrize("index", range(10))
def test_matches_an_independent_implementation(shared, index):
    case = json.loads((shared / "golden/exact.json").read_text())[index]
    posterior = solve(np.array(case["X"]), np.array(case["y"]))
    law = posterior.predictive(np.array(case["X_query"]))
    ours = {
        "models": len(posterior.models),
        "log_evidence": posterior.log_evidence,
        "pip": posterior.pip,
        "coef": posterior.coef,
        "intercept": posterior.problem.intercept(posterior.coef),
        "predictive_mean": law.mean(),
        "predictive_logpdf": law.logpdf(case["y_query"]),
        "predictive_cdf": law.cdf(case["y_query"]),
    }
    for name, value in ours.items():
        np.testing.assert_allclose(value, case[name], rtol=0, atol=1e-6, err_msg=name)


@pytest.mark.parametrize("model", [MODEL, OTHER])
@pytest.mark.parametrize("n", [4, 30])
def test_marginal_likelihood_is_the_multivariate_t(model, n):
    x, y = table(0, n, p=3)
    posterior, (nodes, log_weights) = solve(x, y, model), model.slab_quadrature(20)
    naive = [[naive_log_likelihood(model, x, y, g, c) for c in nodes] for g in posterior.models]
    expected = special.logsumexp(naive + log_weights, axis=1)
    expected += model.active.log_probability(Terms.every(3), posterior.models)
    found = np.log(posterior.probabilities) + posterior.log_evidence
    np.testing.assert_allclose(found, expected, rtol=0, atol=1e-9)


def test_coefficients_are_the_weighted_conditional_means():
    x, y = table(1, 25, p=3)
    posterior, expected = solve(x, y, OTHER), np.zeros(6)
    nodes, log_weights = OTHER.slab_quadrature(20)
    naive = [[naive_log_likelihood(OTHER, x, y, g, c) for c in nodes] for g in posterior.models]
    given_model = special.softmax(naive + log_weights, axis=1)
    joint = posterior.probabilities[:, None] * given_model
    for g, weights in zip(posterior.models, joint, strict=True):
        for c, weight in zip(nodes, weights, strict=True):
            with_y = (g * c * np.repeat([1, 0.2], 3))[:, None] * design(x).T
            expected += weight * with_y @ np.linalg.solve(naive_covariance(OTHER, x, g, c), y)
    np.testing.assert_allclose(posterior.coef, expected, atol=1e-10)


def test_evidence_integrates_over_the_slab_scale():
    x, y = table(2, 20, p=1)
    low, high, mean = np.log([0.01, 1.5, 0.15])
    log_c = stats.truncnorm((low - mean) / 0.6, (high - mean) / 0.6, mean, 0.6)
    empty = naive_log_likelihood(MODEL, x, y, np.array([False]), 1)

    def ratio(t):
        return np.exp(naive_log_likelihood(MODEL, x, y, np.array([True]), np.exp(t)) - empty)

    prior = (0.91 + 0.31) / 2  # the two schemes' chances that the one predictor is active
    odds = prior / (1 - prior) * log_c.expect(ratio)
    assert solve(x, y).pip[0] == pytest.approx(odds / (1 + odds), abs=1e-6)


def test_predictive_density_is_a_ratio_of_evidences():
    x, y = table(3, 31, p=4)
    without = solve(x[:-1], y[:-1])
    expected = solve(x, y).log_evidence - without.log_evidence
    assert without.predictive(x[-1:]).logpdf(y[-1])[0] == pytest.approx(expected, abs=1e-7)


def test_predictive_methods_agree_with_each_other():
    x, y = table(4, 15, p=3)
    law, grid = solve(x, y).predictive(3 * x[:2]), np.linspace(-60, 60, 12001)[:, None]
    density = np.exp(law.logpdf(grid))
    mass = integrate.cumulative_simpson(density, x=grid[:, 0], axis=0, initial=0)
    np.testing.assert_allclose(law.cdf(grid[::400]), mass[::400], atol=1e-6)
    np.testing.assert_allclose(np.trapezoid(grid * density, grid, axis=0), law.mean(), atol=1e-6)
    q = special.expit(np.linspace(-12, 12, 9))[:, None]
    np.testing.assert_allclose(law.cdf(law.ppf(q)), np.hstack([q, q]), rtol=1e-8)
    np.testing.assert_array_equal(law.ppf([[0], [1], [2]])[:, 0], [-np.inf, np.inf, np.nan])
    np.testing.assert_allclose(law.cdf(np.array(law.interval(0.8)))[:, 0], [0.1, 0.9])


@pytest.mark.parametrize("n", [32, 512, 2000])
@pytest.mark.parametrize("p", [3, 5])
def test_more_nodes_move_no_pip(n, p):
    for index in range(8):
        data = draw_dataset(LinearPrior(), n, p, index).problem
        coarse, fine = (ExactPosterior(data, nodes).pip for nodes in (20, 30))
        assert 0 < np.abs(coarse - fine).max() < 1e-6


def test_copies_share_their_evidence():
    x, y = table(5, p=3)
    pip = solve(np.column_stack([x, x[:, 0]]), y).pip
    assert pip[0] == pytest.approx(pip[3], abs=1e-9)


def test_refuses_seven_predictors():
    with pytest.raises(InputError, match="at most 6"):
        paper("exact").fit(*table(0, p=7))
