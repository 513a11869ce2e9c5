"""A pair is credited only with what additive terms cannot give."""

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats

from linear_pfn import LinearPFN
from linear_pfn.model.dense import OUT, DenseModel
from linear_pfn.model.noise.passes import Passes
from linear_pfn.model.noise.residuals import Residuals
from linear_pfn.model.observed import Observed
from linear_pfn.model.prior import ModelPrior
from linear_pfn.model.problem import from_sums
from linear_pfn.model.terms import Terms
from support import table

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def near_copies(seed, apart=0.1):
    rng = np.random.default_rng(seed)
    x = rng.standard_normal((600, 1)) + apart * rng.standard_normal((600, 3))
    return x, x[:, 0] - 2 * x[:, 1] + rng.standard_normal(600)


def pairs(fit):
    return fit.terms().query("kind == 'interaction'").set_index("name")["pip"]


def dense(x, y, given):
    """The main effects are shrunk, and x0:x1 is the first pair."""
    terms = Terms.every(x.shape[1])
    fit = Residuals(Passes(terms, Observed(x, y)), y, np.ones(len(y)))
    problem = from_sums(terms, ModelPrior(), len(y), fit.sums)
    return DenseModel(fit, problem, np.where(terms.is_pair, OUT, 1), given)


def test_the_statistic_is_that_of_generalized_least_squares_at_the_reml_variance():
    x, y = table(2, 60, 5)
    contrasts = np.linalg.svd(np.ones((60, 1)))[0][:, 1:]
    u, z, outcome = contrasts.T @ x, contrasts.T @ (x[:, 0] * x[:, 1]), contrasts.T @ y

    def covariance(log_variance):
        return np.eye(59) + np.exp(log_variance) * u @ u.T

    def deviance(log_variance):
        own = covariance(log_variance)
        return np.linalg.slogdet(own)[1] + 59 * np.log(outcome @ np.linalg.solve(own, outcome))

    root = np.linalg.cholesky(covariance(optimize.minimize_scalar(deviance).x))
    z, outcome = np.linalg.solve(root, z), np.linalg.solve(root, outcome)
    coef, (squares,), *_ = np.linalg.lstsq(z[:, None], outcome)
    expected = coef[0] ** 2 * (z @ z) / (squares / 59)
    assert dense(x, y, []).gains(np.array([5]))[0] == pytest.approx(expected, rel=1e-3)


def test_the_inflation_is_that_of_noise_which_grows_with_the_product():
    """E[z^4] / E[z^2]^2 is (9/5)^2 for the product of two uniforms."""
    rng = np.random.default_rng(0)
    x = rng.uniform(-1.7, 1.7, (20_000, 3))
    y = x[:, 2] + x[:, 0] * x[:, 1] * (2 + rng.standard_normal(20_000))
    found = dense(x, y, [3]).inflation(np.array([3, 4]), beyond=dense(x, y, []))
    np.testing.assert_allclose(found, [3.24, 1.8], rtol=0.05)


@pytest.mark.parametrize("seed", range(1, 5))
def test_the_product_of_near_copies_gets_no_credit_for_a_square(seed):
    x, y = near_copies(seed)
    fit = LinearPFN().fit(x, y + 0.5 * x[:, 2] ** 2)
    assert pairs(fit).max() < 0.5
    assert ("stand_in" in {*fit.notes()["kind"]}) == (pairs(fit).max() < 0.001)
    assert fit.noise_sd_ == pytest.approx(1, abs=0.08)


def test_a_pair_that_curves_only_resemble_is_kept():
    x, y = near_copies(0, apart=0.4)
    assert pairs(LinearPFN().fit(x, y + np.sin(2 * x[:, 2]) + x[:, 0] * x[:, 1]))["x0:x1"] > 0.9


def test_steps_between_common_values_pass_for_no_pair():
    """Both predictors belong to one of 30 places, and the outcome follows the rank of one."""
    found = []
    for rng in map(np.random.default_rng, range(6)):
        places = rng.lognormal(0, 1.5, (30, 1)) * rng.lognormal(0, 0.5, (30, 2))
        x = places[rng.choice(30, 1500, p=rng.dirichlet(np.ones(30)))]
        y = np.cos(9 * stats.rankdata(x[:, 0]) / 1500) + x[:, 1] / x[:, 1].std()
        fit = LinearPFN().fit(x, y + 0.4 * rng.standard_normal(1500))
        found.append((pairs(fit).max() > 0.5, "stand_in" in {*fit.notes()["kind"]}))
    selected, set_aside = np.sum(found, axis=0)
    assert selected <= 1 < set_aside


def test_the_test_takes_factors_groups_and_other_families():
    x, y = near_copies(1)
    frame = pd.DataFrame(x, columns=[*"abc"]).assign(g=np.resize([*"uvw"], 600))
    y, groups = y + 0.8 * x[:, 2] ** 2, np.arange(600) // 20
    level = np.random.default_rng(0).standard_normal(30)[groups]
    for fit in (
        LinearPFN().fit(frame, y + level, groups=groups),
        LinearPFN(absorb="unit").fit(frame.assign(unit=groups), y + level),
        LinearPFN().fit(frame, y > 1),
    ):
        assert "stand_in" in {*fit.notes()["kind"]}
        assert pairs(fit).max() < 0.5
