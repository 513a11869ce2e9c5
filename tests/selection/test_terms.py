"""Terms of several effects, and a known noise variance, against a sum that shares no code."""

from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from scipy import special, stats

from linear_pfn.engines.exact import Exact
from linear_pfn.engines.sampler.engine import Sampler
from linear_pfn.estimators.regressor import result_of
from linear_pfn.model.prior import ModelPrior
from linear_pfn.model.terms import Term, Terms, z_score
from support import paper, problem_of, table

PRIOR = ModelPrior()
A, D = Term("a", "main", ((0,),)), Term("d", "main", ((3,),))
BOTH = Term("bc", "main", ((1,), (2,)))
WIDE = {
    "alone": Terms.with_pairs("abcd", [A, BOTH, D], []),
    "with pairs": Terms.with_pairs("abcd", [A, BOTH, D], [(0, 1), (0, 2), (1, 2)]),
    "forced": Terms.with_pairs("abcd", [A, BOTH._replace(forced=True), D], [(0, 1), (1, 2)]),
    "two": Terms.with_pairs("abcd", [Term("ad", "main", ((0,), (3,))), BOTH], [(0, 1)]),
}


def data():
    """Near copies, so that the sampler's exchanges and replacements have something to do."""
    x, y = table(3, n=40)
    x[:, 1], x[:, 3] = x[:, 0] + 0.4 * x[:, 1], x[:, 0] + 0.6 * x[:, 3]
    return z_score(x), y + 0.25 * x[:, 0] * x[:, 2]


def naive(terms, x, y, variance):
    """The log evidence, PIPs and coefficients, from the n by n covariance of y in each model."""
    effects = [(j, term, own) for j, term in enumerate(terms.items) for own in term.effects]
    z = np.column_stack([x[:, list(own)].prod(axis=1) for *_, own in effects])
    ratio = np.array([1 if term.kind == "main" else 0.5 for _, term, _ in effects])
    log_mass, models, means, nodes = [], [], [], [*zip(*PRIOR.slab_quadrature(20), strict=True)]
    for g in map(np.array, product([False, True], repeat=len(terms))):
        states = zip(g, terms.items, strict=True)
        if not all(g[list(t.parents)].all() if is_in else not t.forced for is_in, t in states):
            continue
        log_prior = PRIOR.active.log_probability(terms, g)
        for c, log_weight in nodes:
            with_y = (c * ratio * g[[j for j, *_ in effects]])[:, None] * z.T
            covariance = np.eye(len(y)) + 0.25 + z @ with_y
            if variance:
                law = stats.multivariate_normal(cov=variance * covariance)
            else:
                law = stats.multivariate_t(shape=covariance / 3, df=6)
            log_mass.append(law.logpdf(y) + log_weight + log_prior)
            models.append(g)
            means.append(with_y @ np.linalg.solve(covariance, y))
    mass = special.softmax(log_mass)
    return special.logsumexp(log_mass), mass @ np.array(models), mass @ np.array(means)


@pytest.mark.parametrize("variance", [None, 0.6])
@pytest.mark.parametrize("terms", WIDE.values(), ids=WIDE)
def test_both_engines_match_a_naive_enumeration(terms, variance):
    x, y = data()
    problem = replace(problem_of(x, y, terms=terms), noise_variance=variance)
    log_evidence, pip, coef = naive(terms, x, y, variance)
    assert len(pip) < len(coef)
    assert ((pip > 0.05) & (pip < 0.95)).any()

    exact, sampled = Exact().solve(problem), Sampler(0, 0.002, 60).solve(problem)
    assert exact.log_evidence == pytest.approx(log_evidence, abs=1e-9)
    np.testing.assert_allclose([*exact.pip, *exact.coef], [*pip, *coef], rtol=0, atol=1e-9)
    assert sampled.converged
    np.testing.assert_allclose([*sampled.pip, *sampled.coef], [*pip, *coef], rtol=0, atol=0.007)


@pytest.mark.parametrize("variance", [None, 0.6])
def test_the_predictive_of_wide_terms_is_a_ratio_of_evidences(variance):
    (x, y), terms = data(), WIDE["with pairs"]
    expected = naive(terms, x, y, variance)[0] - naive(terms, x[1:], y[1:], variance)[0]
    problem = replace(problem_of(x[1:], y[1:], terms=terms), noise_variance=variance)
    assert Exact().solve(problem).predictive(x[:1]).logpdf(y[0]) == pytest.approx(
        expected, abs=1e-6
    )


def test_a_terms_effects_are_drawn_together():
    posterior = Exact().solve(problem_of(*data(), terms=WIDE["alone"]))
    active = posterior.mixture.draw(np.random.default_rng(0), 20_000).active
    np.testing.assert_array_equal(active[:, 1], active[:, 2])
    np.testing.assert_allclose(active.mean(axis=0), posterior.pip[[0, 1, 1, 2]], atol=0.015)


def test_only_the_allowed_terms_are_summed():
    fit = paper("exact", interactions="none").fit(*table(0, p=8))
    assert result_of(fit).problem.gram.shape == (8, 8)


@pytest.mark.parametrize("method", ["pfn", "exact", "mcmc"])
def test_the_table_of_terms(method):
    fit = paper(method).fit(*table(0, p=3))
    terms = fit.terms()
    assert terms.columns.tolist() == ["name", "kind", "prior", "pip"]
    assert terms["kind"].tolist() == ["main"] * 3 + ["interaction"] * 3
    assert terms.drop(columns="kind").equals(fit.summary()[["name", "prior", "pip"]])
