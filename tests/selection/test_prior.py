from collections import Counter
from math import comb

import numpy as np
import pytest
from effect_sizes import quartiles
from scipy import integrate, stats

from linear_pfn.engines.exact import ExactPosterior
from linear_pfn.model.inclusion import inclusion
from linear_pfn.model.prior import ModelPrior
from linear_pfn.model.terms import Terms, design
from linear_pfn.training.simulate.marginals import Marginals, MarginalWeights
from linear_pfn.training.simulate.oddities import add_oddities
from linear_pfn.training.simulate.predictors import Columns
from support import problem_of, table

MODEL = ModelPrior()


def all_models(p):
    return ExactPosterior(problem_of(*table(0, p=p)), nodes=1).models


def stated_probability(p, mains, pairs):
    """Of one model, straight from the definition of the two schemes."""

    def by_count(pool, k, none, mean):
        if k == 0:
            return none if pool else 1
        geometric = stats.geom(1 / mean)
        return (1 - none) * geometric.pmf(k) / geometric.cdf(pool) / comb(pool, k)

    def by_rate(pool, k, low, high):
        area = integrate.quad(lambda r: r**k * (1 - r) ** (pool - k), low, high, epsabs=0)[0]
        return area / (high - low)

    pool = comb(mains, 2)
    count = by_count(p, mains, 0.09, 3.5) * by_count(pool, pairs, 0.5, 1.5)
    return (count + by_rate(p, mains, 0.02, 0.6) * by_rate(pool, pairs, 0.05, 0.4)) / 2


@pytest.mark.parametrize(("p", "count"), [(2, 5), (3, 18), (4, 113), (5, 1450), (6, 40069)])
def test_models_are_counted_and_their_priors_sum_to_one(p, count):
    models, effects = all_models(p), Terms.every(p)
    prior = np.exp(MODEL.active.log_probability(effects, models))
    assert len(models) == len(np.unique(models, axis=0)) == count
    assert prior.sum() == pytest.approx(1, abs=1e-12)
    np.testing.assert_allclose(inclusion(MODEL.active, effects), prior @ models, atol=1e-12)


@pytest.mark.parametrize("case", [(1, 1, 0), (4, 0, 0), (4, 3, 2), (30, 30, 0), (30, 28, 370)])
def test_a_models_probability_follows_the_definition(case):
    p, mains, pairs = case
    effects, active = Terms.every(p), np.arange(p) < mains
    eligible = effects.eligible(active)
    model = np.concatenate([active, eligible & (eligible.cumsum() <= pairs)])
    expected = np.log(stated_probability(*case))
    assert MODEL.active.log_probability(effects, model) == pytest.approx(expected, abs=1e-7)


@pytest.mark.parametrize("p", [2, 3, 4])
def test_active_sets_occur_at_their_stated_probabilities(p):
    rng, models, draws = np.random.default_rng(p), all_models(p), 20_000
    seen = Counter(MODEL.active.draw(rng, Terms.every(p)).tobytes() for _ in range(draws))
    observed = [seen[g.tobytes()] for g in models]
    expected = [draws * stated_probability(p, g[:p].sum(), g[p:].sum()) for g in models]
    assert sum(observed) == draws  # so none breaks heredity
    assert stats.chisquare(observed, expected).pvalue > 0.001


def test_parameters_follow_their_laws():
    rng = np.random.default_rng(0)
    active, coef, intercept, s2, c = map(
        np.array, zip(*(MODEL.draw(rng, 4) for _ in range(6000)), strict=True)
    )
    unit = coef / np.sqrt(c * s2)[:, None]
    bounds = np.log([0.01 / 0.15, 1.5 / 0.15]) / 0.6
    for sample, law in [
        (s2, stats.invgamma(3)),
        (np.log(c), stats.truncnorm(*bounds, np.log(0.15), 0.6)),
        (intercept / np.sqrt(s2), stats.norm(0, 0.5)),
        (unit[:, :4][active[:, :4]], stats.norm()),
        (unit[:, 4:][active[:, 4:]], stats.norm(0, 0.5**0.5)),
    ]:
        assert stats.kstest(sample, law.cdf).pvalue > 0.001
    assert not coef[~active].any()


def test_effect_sizes_have_the_papers_quartiles():
    np.testing.assert_allclose(quartiles(tables=400), [0.078, 0.169, 0.294], rtol=0.05)


def test_columns_are_standard_normal_before_the_copula():
    rng = np.random.default_rng(0)
    for p in (1, 2, 7, 7, 30, 30):
        np.testing.assert_allclose(Columns().draw_normal(rng, 20_000, p).var(0), 1, atol=0.05)


@pytest.mark.parametrize(
    ("kind", "options", "law"),
    [
        ("likert", {"likert_levels": (5, 5)}, stats.randint(0, 5)),
        ("binary", {"binary_rate": (0.3, 0.3)}, stats.bernoulli(0.3)),
        ("count", {"poisson_probability": 1}, stats.poisson(4)),
        ("count", {"poisson_probability": 0, "count_size": (2, 2)}, stats.nbinom(2, 2 / 6)),
        ("skewed", {"lognormal_probability": 0}, stats.expon()),
        ("skewed", {"lognormal_probability": 1, "lognormal_sigma": (1, 1)}, stats.lognorm(1)),
    ],
)
def test_marginals_are_the_quantile_functions(kind, options, law):
    weights = MarginalWeights(**{k: float(k == kind) for k in vars(MarginalWeights())})
    rng, normal = np.random.default_rng(0), np.linspace(-3, 3.1, 200)
    column = Marginals(weights, count_mean=(4, 4), **options).apply(rng, normal)
    np.testing.assert_allclose(column, law.ppf(stats.norm.cdf(normal)))


def test_tables_stay_z_scored_and_oddities_bring_dependence():
    rng, dependent = np.random.default_rng(0), Counter()
    for _ in range(300):
        plain = Columns().draw(rng, rng.choice([3, 200]), rng.integers(1, 12))
        for name, x in (("plain", plain), ("odd", add_oddities(rng, plain))):
            np.testing.assert_allclose(x.mean(0), 0, atol=1e-8)
            np.testing.assert_allclose(x.std(0), 1, atol=1e-8)
            dependent[name] += len(x) > 3 and np.linalg.matrix_rank(x, 1e-8) < x.shape[1]
    assert dependent["plain"] == 0
    assert dependent["odd"] > 10


def test_effects_are_ordered_mains_then_pairs():
    x, effects = np.array([[2.0, 3.0, 5.0]]), Terms.every(3)
    assert effects.names == ["x0", "x1", "x2", "x0:x1", "x0:x2", "x1:x2"]
    assert effects.parents.T.tolist() == [[0, 1], [0, 2], [1, 2]]
    assert design(x).tolist() == [[2, 3, 5, 6, 10, 15]]
    assert effects.signal(x, np.arange(6.0)) == design(x) @ np.arange(6.0)
