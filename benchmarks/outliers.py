"""A network trained on `examples/outliers.yaml`, beside exact posteriors that assume other noise.

python benchmarks/outliers.py RUN [DATASETS [SEED]]

It prints the log loss of inclusion, in nats for each term, on fresh draws of the run's prior. The
exact posteriors get that prior's own law of models, coefficients and intercepts. Their noise cannot
be the prior's, so each is tried twice: with the constants as they stand, and with constants fitted
to the variance that the heavy tails and outliers add.
"""

import sys
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from scipy import stats

from linear_pfn import LinearPFN
from pfnkit.formats.network import load_weights
from pfnkit.runtime.threads import single_threaded_numpy
from pfnkit.tasks.selection.validation import log_loss


def constants(prior: Any, inflation: np.ndarray) -> dict[str, Any]:
    """The prior as LinearPFN's, if a dataset's noise variance is its scale's times one of these."""
    variances = inflation / np.random.default_rng(0).gamma(3, size=len(inflation))
    shape, _, scale = stats.invgamma.fit(variances, floc=0)
    typical = np.exp(np.log(inflation).mean())
    return {
        "noise_shape": shape,
        "noise_scale": scale,
        "intercept_variance": 1 / typical,
        "slab_median": prior.effect_sd**2 / typical,
        "slab_log_sd": max(0.01, np.log(inflation).std()),
        "slab_range": [1e-4, 1e4],
        "interaction_ratio": 1,
        "active.count_scheme_probability": 0,
        "active.main.rate": prior.rate,
        "active.interactions.rate": prior.rate,
    }


def exact_posteriors(prior: Any) -> dict[str, LinearPFN]:
    inflation = prior.noise(np.random.default_rng(1), (4000, sum(prior.rows) // 2)).var(axis=1)
    choices = {"own": np.ones_like(inflation), "fitted": inflation}
    return {
        f"exact, {noise} noise, {name} constants": LinearPFN(
            "exact", prior=constants(prior, own), noise=noise, scale_y=False, robust=False
        )
        for noise in ("gaussian", "robust")
        for name, own in choices.items()
    }


@torch.no_grad()
def compare(run: str, datasets: int = 500, seed: int = 2026) -> pd.DataFrame:
    """Each method's log loss on each dataset."""
    network, config = load_weights(run)
    networks = {"network": network, "untrained network": config.network.build(config.prior)}
    prior = config.for_judging({"prior": {"batch_size": 1}}).prior
    rng, rows = np.random.default_rng(seed), []
    exact = exact_posteriors(prior)
    for _ in range(datasets):
        x, y, _, _, selected, _ = prior.sample(rng)
        found = {name: own(x, y).probabilities.double().numpy() for name, own in networks.items()}
        found |= {name: own.fit(x[0], y[0]).pip_ for name, own in exact.items()}
        rows.append({name: log_loss(pip, 1.0 * selected)[0] for name, pip in found.items()})
    return pd.DataFrame(rows)


if __name__ == "__main__":
    sys.path.insert(0, str(Path(__file__).parents[1]))  # the weights name examples.outlier_prior
    warnings.simplefilter("ignore")  # LinearPFN rightly warns of the outliers
    torch.set_num_threads(1)
    with single_threaded_numpy():
        losses = compare(sys.argv[1], *map(int, sys.argv[2:]))
    gaps = losses.sub(losses["network"], axis=0)
    table = {"log loss": losses.mean(), "above the network": gaps.mean(), "se": gaps.sem()}
    print(f"{len(losses)} datasets", pd.DataFrame(table).round(4).to_string(), sep="\n")
