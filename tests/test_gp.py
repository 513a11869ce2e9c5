import json
from pathlib import Path

import numpy as np
import pytest
from scipy import stats
from sklearn.gaussian_process import GaussianProcessRegressor, kernels

from gp_pfn import GPPrior
from pfnkit.cli import main
from pfnkit.tasks.regression.validation import marginal_law
from support import configure

PRIOR = GPPrior(lengthscale=0.4, signal_sd=1.5, noise_sd=0.3)


def test_the_exact_posterior_is_scikit_learns():
    x, y, x_query, _ = PRIOR.sample(np.random.default_rng(0))
    kernel = 1.5**2 * kernels.RBF(0.4) + kernels.WhiteKernel(0.3**2)
    law = PRIOR.exact(x, y, x_query)
    for i in range(3):
        fit = GaussianProcessRegressor(kernel, alpha=0, optimizer=None).fit(x[i], y[i])
        np.testing.assert_allclose(
            fit.predict(x_query[i], return_std=True), [law.mean()[i], law.std()[i]]
        )


def test_draws_are_calibrated_under_the_exact_posterior():
    rng = np.random.default_rng(0)
    ranks = [
        PRIOR.exact(*b[:3]).cdf(b.y_query)[:, 0] for b in (PRIOR.sample(rng) for _ in range(100))
    ]
    assert stats.kstest(np.ravel(ranks), "uniform").pvalue > 0.001


def test_a_short_run_closes_part_of_the_headroom():
    short = "trainer.max_steps=150", "prior.features=[1,1]", "validation.batches=20", "threads=1"
    assert main(["fit", "--config=gp_pfn", "optimizer.warmup_steps=10", *short]) == 0
    criteria = json.loads(Path("runs/gp_pfn/criteria.json").read_text())["criteria"]
    assert 0.5 < criteria["headroom"]["value"] < 1
    assert criteria["coverage"]["value"] < 0.15


@pytest.mark.parametrize("rows", ["[1,3]", "[8,48]"])
def test_an_untrained_network_has_no_gain_however_short_the_contexts(rows):
    config = configure("gp_pfn", f"prior.rows={rows}", "validation.batches=20")
    report = config.validation.judge(config.network.build(config.prior), config.prior, config.loss)
    assert [criterion.passed for criterion in report.criteria] == [False] * 3


def test_the_baseline_is_a_conjugate_gaussians_predictive():
    y, variances = np.array([[0.3, -1.0, 2.0]]), np.geomspace(1e-3, 1e6, 4000)

    def evidence(values):  # a flat prior on the mean, and an inverse gamma on the variance
        n = len(values)
        likelihood = np.exp(-n * np.var(values) / (2 * variances)) / np.sqrt(n)
        likelihood /= (2 * np.pi * variances) ** ((n - 1) / 2)
        return np.trapezoid(likelihood * stats.invgamma(1, scale=0.7).pdf(variances), variances)

    expected = evidence([*y[0], 1.2]) / evidence(y[0])
    assert marginal_law(y, 0.7).pdf(1.2).item() == pytest.approx(expected, rel=1e-4)
