import json
from pathlib import Path

import numpy as np
from scipy import stats
from sklearn.gaussian_process import GaussianProcessRegressor, kernels

from gp_pfn import GPPrior
from pfnkit.cli import main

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
