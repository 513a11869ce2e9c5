"""Where the network practises: sizes, repeated rows and stray outcomes."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import chi2, kstest

from linear_pfn.model.prior import ModelPrior
from linear_pfn.model.problem import cross_products, design_blocks, problems
from linear_pfn.model.terms import Terms, design
from linear_pfn.training.simulate.datasets import draw_outcomes, stray_outcomes
from linear_pfn.training.simulate.sizes import Focus
from pfnkit import InputError
from support import configure, problem_of, table

MODEL = ModelPrior()
FLAT = ModelPrior(intercept_variance=1e12)  # its statistics are those of least squares


def test_without_a_focus_sizes_are_numpys_weighted_choice():
    sizes, own, other = np.arange(20, 2001), np.random.default_rng(0), np.random.default_rng(0)
    expected = [other.choice(sizes, p=sizes**-0.8 / (sizes**-0.8).sum()) for _ in range(200)]
    assert [Focus().draw(own, (30, 40), (20, 2000), -0.8) for _ in range(200)] == expected


@pytest.mark.parametrize(("usual", "share"), [((1, 10), 0.82), ((-5, 10), 0.82), ((200, 300), 0.1)])
def test_a_focus_takes_its_share_within_the_bounds(usual, share):
    rng = np.random.default_rng(0)
    sizes = np.array([Focus(0.8).draw(rng, usual, (1, 100), 0) for _ in range(5000)])
    assert (sizes.min(), sizes.max()) == (1, 100)
    assert (sizes <= 10).mean() == pytest.approx(share, abs=0.02)


def test_counting_rows_several_times_is_repeating_them():
    x, y = table(0, 20, 3)
    sums = cross_products(design_blocks(Terms.every(3), [x], y[None]))
    (counted,) = problems(Terms.every(3), MODEL, 60, 3 * sums)
    repeated = problem_of(np.tile(x, (3, 1)), np.tile(y, 3))
    for name in ("n", "intercept_precision", "z_bar", "y_bar", "gram", "moment", "total"):
        np.testing.assert_allclose(getattr(counted, name), getattr(repeated, name), atol=1e-10)


@pytest.mark.parametrize("rows", [55, 10**6])
def test_repeated_rows_give_least_squares_its_textbook_laws(rows):
    x, _ = table(0, 40, 3)
    errors, residuals, d = [], [], design(x).shape[1]
    for data in draw_outcomes(np.random.default_rng(0), MODEL, x, 30, 1500, rows):
        truth, problem, s2 = data.truth, data.problem.under(FLAT), data.truth.noise_variance
        estimate = np.linalg.solve(problem.gram, problem.moment)
        errors.append((estimate - truth.coef) @ problem.gram @ (estimate - truth.coef) / s2)
        residuals.append((problem.total - estimate @ problem.moment) / s2)
    assert kstest(errors, chi2(d).cdf).pvalue > 0.01
    assert kstest(residuals, chi2(rows - d - 1).cdf).pvalue > 0.01


@pytest.mark.parametrize(("rows", "p"), [(200, 1), (200, 6), (500, 3), (10**6, 3)])
def test_a_stray_outcome_has_about_unit_variance_at_any_length(rows, p):
    x, _ = table(0, 201, p)
    strays = stray_outcomes(np.random.default_rng(0), MODEL, x, 200, 40, rows)
    assert {data.problem.n for data in strays} == {rows}
    assert np.median([data.problem.total / rows for data in strays]) == pytest.approx(1, abs=0.05)


def test_stray_outcomes_do_not_train_the_predictive():
    config = configure("linearpfn_effect", "prior.predictors=[3,3]", "prior.strays=0.4")
    network, batch = (
        config.network.build(config.prior),
        config.prior.sample(np.random.default_rng(1)),
    )
    assert {*batch.is_drawn.tolist()} == {0, 1}

    def loss(moved):
        return config.loss(network, batch._replace(y_query=batch.y_query + moved[:, None]))["loss"]

    assert loss(1 - batch.is_drawn) == loss(0 * batch.is_drawn) != loss(batch.is_drawn)


def test_a_network_that_reads_rows_refuses_repeated_ones():
    config = configure("linearpfn_paper", "paper_cpu")
    with pytest.raises(InputError, match="drawn_rows"):
        config.network.build(replace(config.prior, drawn_rows=10))
