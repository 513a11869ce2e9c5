from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy.linalg import cho_factor, cho_solve

from linear_pfn.engines.networks.inputs import Inputs
from linear_pfn.engines.networks.loading import SHIPPED_EFFECT_NETWORK
from linear_pfn.model.terms import Terms
from linear_pfn.training.networks.effect.propagation import GaussianSolve
from linear_pfn.training.simulate.oddities import add_oddities
from pfnkit import load_network
from support import configure, jitter, problem_of, table

CONFIG = configure("linearpfn_effect")


@pytest.fixture(scope="module", params=["shipped", "random"])
def network(request):
    if request.param == "shipped":
        return load_network(SHIPPED_EFFECT_NETWORK).double()
    torch.manual_seed(0)
    return jitter(CONFIG.network.build(CONFIG.prior)).double()


@pytest.fixture(params=range(6))
def case(request):
    rng = np.random.default_rng(request.param)
    x, y = table(request.param, n=rng.integers(25, 300), p=rng.integers(2, 11))
    return rng, add_oddities(rng, x) if request.param % 2 else x, y


def answer(network, x, y, queries):
    (*_, (log_pip, coef)), law = network.runner().infer(Inputs.stack([problem_of(x, y)], [queries]))
    pip, law = np.exp(log_pip), np.concatenate([law.df, law.loc, law.scale])
    return as_matrix(pip[0], x.shape[1]), as_matrix(coef[0], x.shape[1]), law


def as_matrix(values, p):
    """Main effects on the diagonal, and interactions off it."""
    matrix = np.diag(values[:p])
    matrix[tuple(Terms.every(p).parents)] = matrix.T[tuple(Terms.every(p).parents)] = values[p:]
    return matrix


def assert_same(actual, expected):
    for a, b in zip(actual, expected, strict=True):
        np.testing.assert_allclose(a, b, rtol=1e-6, atol=1e-6)


def test_row_order_changes_nothing(network, case):
    rng, x, y = case
    order = rng.permutation(len(x))
    assert_same(answer(network, x[order], y[order], x[:3]), answer(network, x, y, x[:3]))


def test_answers_follow_the_column_order(network, case):
    rng, x, y = case
    order, (pip, coef, law) = rng.permutation(x.shape[1]), answer(network, x, y, x[:3])
    both = np.ix_(order, order)
    assert_same(answer(network, x[:, order], y, x[:3, order]), (pip[both], coef[both], law))


def test_a_flipped_column_flips_only_its_coefficients(network, case):
    rng, x, y = case
    sign, (pip, coef, law) = rng.choice([-1, 1], x.shape[1]), answer(network, x, y, x[:3])
    flips = np.outer(sign, sign) + np.diag(sign - 1)
    assert_same(answer(network, x * sign, y, x[:3] * sign), (pip, coef * flips, law))


def test_no_interaction_exceeds_a_parent(network, case):
    _, x, y = case
    pip, _, _ = answer(network, x, y + 2 * x[:, 0] * x[:, 1], x[:3])
    assert (pip <= pip.diagonal()).all()
    assert pip.min() >= 0
    assert pip.max() <= 1


def test_query_rows_affect_neither_the_pips_nor_each_other(network, case):
    _, x, y = case
    pip, coef, law = answer(network, x, y, np.vstack([x[:1], 50 * x]))
    assert_same(answer(network, x, y, x[:1]), (pip, coef, law[:, :1]))


def test_the_solve_and_its_hand_written_gradient():
    torch.manual_seed(0)
    z, shift = torch.randn(2, 4, 6).double(), torch.randn(2, 6).double().requires_grad_()
    gram, tau = z.mT @ z, (torch.rand(2, 6).double() + 0.5).requires_grad_()
    torch.testing.assert_close(
        GaussianSolve.apply(gram, tau, shift)[2] @ (gram + tau.diag_embed()),
        torch.eye(6).double().expand(2, 6, 6),
    )
    assert torch.autograd.gradcheck(lambda *a: GaussianSolve.apply(gram, *a)[:2], (tau, shift))


@pytest.mark.parametrize("rows", [30, 10**6])
def test_the_solve_agrees_with_lapack_on_dependent_columns(rows):
    rng = np.random.default_rng(0)
    z = rng.standard_normal((3, 30, 4)) @ rng.standard_normal((4, 6)) * np.sqrt(rows / 30)
    system = z.mT @ z, rng.uniform(1, 9, (3, 6)), z.sum(axis=1)
    factors = [
        cho_factor(gram + np.diag(tau), lower=True) for gram, tau, _ in zip(*system, strict=True)
    ]
    mean, _, cov = GaussianSolve.apply(*map(torch.tensor, system))
    assert_same(mean, [*map(cho_solve, factors, system[2])])
    assert_same(cov, [cho_solve(factor, np.eye(6)) for factor in factors])


def test_a_system_that_rounding_made_indefinite_is_lifted():
    system = np.full((1, 2, 2), 1e20), np.ones((1, 2)), np.full((1, 2), 1e20)
    assert float(GaussianSolve.apply(*map(torch.tensor, system))[0].sum()) == pytest.approx(1)


@pytest.mark.parametrize("p", [1, 2, 9])
def test_it_answers_arrays_as_it_trains(network, p):
    prior = replace(CONFIG.prior, predictors=(p, p), label_sweeps=0)
    inputs = prior.sample(np.random.default_rng(p)).inputs
    arrays = Inputs(*(field.numpy() for field in inputs[:-1]), rows=None)
    (*_, (log_pip, coef)), law = network.runner().infer(arrays)
    with torch.no_grad():
        (*_, expected), t = network(inputs)
    assert isinstance(coef, np.ndarray)
    law = law.df, law.loc, law.scale
    assert_same(
        (np.exp(log_pip), coef, *law), (expected[0].exp(), expected[1], t.df, t.loc, t.scale)
    )


def test_every_parameter_is_trained():
    network = jitter(CONFIG.network.build(CONFIG.prior))
    CONFIG.loss(network, CONFIG.prior.sample(np.random.default_rng(0)))["loss"].backward()
    assert [n for n, p in network.named_parameters() if p.grad is None or not p.grad.any()] == []
