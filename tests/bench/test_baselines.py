"""The baselines, against a generic convex solver and the libraries' own estimators."""

from itertools import combinations

import cvxpy as cp
import numpy as np
import pytest
from sklearn.linear_model import LassoCV, LinearRegression
from sklearn.model_selection import PredefinedSplit

from linear_pfn.bench.baselines import glinternet, hiernet, lasso, susie
from linear_pfn.bench.baselines.paths import solve, standardized
from linear_pfn.bench.selection import Unavailable
from linear_pfn.model.terms import design
from support import table

PENALTIES = np.array([0.2, 0.05, 0.01])
sizes = pytest.mark.parametrize(("n", "p"), [(80, 4), (12, 5), (30, 2)])


def loss(y, fitted):
    return cp.sum_squares(y - cp.Variable() - fitted) / (2 * len(y))


@sizes
def test_hiernet_solves_the_published_constrained_problem(n, p):
    x, y = table(1, n, p)
    z, upper = design(x), np.triu_indices(p, 1)
    ours = solve(lambda *args: hiernet.path(*args, tolerance=1e-6), z, y, PENALTIES)
    usual = solve(hiernet.path, z, y, PENALTIES)
    for k, penalty in enumerate(PENALTIES):
        plus, minus = cp.Variable(p, nonneg=True), cp.Variable(p, nonneg=True)
        pairs = cp.Variable((p, p), symmetric=True)
        coef = cp.hstack([plus - minus, pairs[upper]])
        size = cp.sum(plus + minus) + cp.sum(cp.abs(pairs)) / 2
        limits = [cp.sum(cp.abs(pairs), axis=1) <= plus + minus, cp.diag(pairs) == 0]
        cp.Problem(cp.Minimize(loss(y, z @ coef) + penalty * size), limits).solve("CLARABEL")
        np.testing.assert_allclose(ours[:, k], coef.value, atol=2e-4)
        np.testing.assert_allclose(usual[:, k], coef.value, atol=2e-3)
        np.testing.assert_array_equal(ours[:, k] != 0, np.abs(coef.value) > 1e-5)
    assert ours[p:].any()


@sizes
def test_glinternet_solves_the_published_group_lasso(n, p):
    x, y = table(1, n, p)
    z, _ = standardized(design(x))
    ours = solve(lambda *args: glinternet.path(*args, tolerance=1e-10), z, y, PENALTIES)
    members = [[j] for j in range(p)]
    members += [[a, b, p + i] for i, (a, b) in enumerate(combinations(range(p), 2))]
    for k, penalty in enumerate(PENALTIES):
        groups = [cp.Variable(len(group)) for group in members]
        coef = sum(np.eye(z.shape[1])[:, m] @ g for m, g in zip(members, groups, strict=True))
        size = sum(np.sqrt(group.size) * cp.norm(group) for group in groups)
        cp.Problem(cp.Minimize(loss(y, z @ coef) + penalty * size)).solve("CLARABEL")
        np.testing.assert_allclose(ours[:, k], coef.value, atol=5e-4)
    assert ours[p:].any()


def test_the_lasso_is_scikit_learns_on_the_same_folds():
    x, y = table(2, n=100)
    z = design(x)
    folds = PredefinedSplit(np.random.default_rng(0).permutation(100) % 10)
    theirs = LassoCV(cv=folds).fit(z / z.std(axis=0), y)
    ours = lasso.lasso(x, y, np.random.default_rng(0))
    np.testing.assert_allclose(ours.coef, theirs.coef_ / z.std(axis=0), atol=1e-3)
    np.testing.assert_array_equal(ours.selected, theirs.coef_ != 0)
    assert ours.score.argmax() == np.abs(np.corrcoef(z.T, y)[-1, :-1]).argmax()


def test_stability_selection_refits_by_least_squares():
    x, y = table(0, n=1000)
    found = lasso.stability(x, y, np.random.default_rng(0))
    refit = LinearRegression().fit(design(x)[:, found.selected], y)
    np.testing.assert_allclose(found.coef[found.selected], refit.coef_)
    assert not found.coef[~found.selected].any()
    np.testing.assert_array_equal(found.selected, found.score >= 0.75)


@pytest.mark.parametrize(
    "method", [lasso.lasso, lasso.stability, glinternet.glinternet, hiernet.hiernet, susie.susie]
)
def test_each_finds_clear_effects_in_the_datas_units_whatever_the_intercept(method):
    x, y = table(0, n=3000)
    try:
        found, shifted = (method(x, y + by, np.random.default_rng(0)) for by in (0, 50))
    except Unavailable as error:
        pytest.skip(str(error))
    np.testing.assert_allclose(found.coef, [0.4, 0, 0, -0.2, 0, 0, 0.2, 0, 0, 0], atol=0.06)
    assert found.selected[[0, 3, 6]].all()
    assert found.score[[0, 3, 6]].min() >= np.delete(found.score, [0, 3, 6]).max()
    np.testing.assert_allclose(shifted.coef, found.coef, atol=1e-4)
