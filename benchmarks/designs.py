"""Survey weights, gaps, and the time of each kind of data.

python benchmarks/designs.py [survey | gaps | time] [SEED]
"""

import sys
import time
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit

from linear_pfn import LinearPFN
from linear_pfn.model.prior import ModelPrior
from linear_pfn.model.terms import design
from linear_pfn.model.types import Floats, Mask
from linear_pfn.training.simulate.predictors import Columns
from pfnkit.runtime.threads import single_threaded_numpy

SLOPES = np.array([0.5, -0.4, 0.3, 0, 0])


def informative_sample(
    rng: np.random.Generator, family: str, n: int = 600
) -> tuple[Floats, Floats, Floats]:
    """x, y and weights. A large outcome is sampled more often, the more so where x0 is large."""
    x = rng.standard_normal((20 * n, len(SLOPES)))
    is_binary = family == "binomial"
    y = rng.binomial(1, expit(x @ SLOPES)) if is_binary else rng.normal(x @ SLOPES)
    chance = 0.1 + expit((y - y.mean()) / y.std() * (1 + x[:, 0]))
    chance *= n / chance.sum()
    drawn = rng.random(len(y)) < chance
    return x[drawn], y[drawn], 1 / chance[drawn]


def survey(seed: int, datasets: int = 300) -> None:
    for family, robust in (("gaussian", False), ("gaussian", True), ("binomial", False)):
        rng, hits, pairs = np.random.default_rng(seed), [], []
        model = LinearPFN("mcmc", family=family, robust=robust, weight_type="survey")
        for _ in range(datasets):
            x, y, weights = informative_sample(rng, family)
            for own in (weights, None):
                ends = model.fit(x, y, own).intervals(given_inclusion=True)[:3]
                hits.append((ends["lower"] <= SLOPES[:3]) & (SLOPES[:3] <= ends["upper"]))
                pairs.append(model.terms().query("kind == 'interaction'")["pip"].max() > 0.5)
        rates = [f"{np.mean(v[k::2]):.3f}" for v in (hits, pairs) for k in (0, 1)]
        text = "coverage {} (unweighted {}); a false pair {} (unweighted {})".format(*rates)
        print(f"{family}{', robust' * robust}: {text}", flush=True)


def with_gaps(rng: np.random.Generator, x: Floats, y: Floats, share: float = 0.08) -> Floats:
    """Missing at random: a gap is likelier where the outcome is large."""
    chance = expit((y - y.mean()) / y.std())[:, None]
    return np.where(rng.random(x.shape) < share * chance / chance.mean(), np.nan, x)


def gaps(seed: int, datasets: int = 200) -> None:
    rng, pips, truths = np.random.default_rng(seed), [], list[Mask]()
    for _ in range(datasets):
        x, truth = Columns().draw(rng, 300, 8), ModelPrior().draw(rng, 8)
        y = truth.outcome(rng, design(x))
        holes = with_gaps(rng, x, y)
        cases = (x, "drop"), (holes, "drop"), (holes, "impute")
        fits = [
            LinearPFN("mcmc", missing=missing, robust=False).fit(own, y) for own, missing in cases
        ]
        if all(len(fit.pip_) == 36 for fit in fits):  # unless dropping left a column constant
            pips.append([fit.pip_ for fit in fits])
            truths.append(truth.active)
    by_method, is_true = np.swapaxes(pips, 0, 1), np.array(truths)[:, 8:]
    errors = np.abs(by_method - by_method[0]).mean(axis=(1, 2))
    for name, own, error in zip(("complete", "drop", "impute"), by_method, errors, strict=True):
        found = own[:, 8:] > 0.5
        counts = (
            f"{found[is_true].sum()} of {is_true.sum()} true pairs, {found[~is_true].sum()} false"
        )
        print(f"{name}: PIP error {error:.4f} ({error / errors[1]:.0%} of dropping's); {counts}")


def _fits(rng: np.random.Generator, n: int) -> dict[str, Callable[[], Any]]:
    x = rng.standard_normal((n, 10)) + 0.5 * rng.standard_normal((n, 1))
    groups, weights = rng.integers(n // 25, size=n), rng.lognormal(0, 0.5, n)
    eta = x[:, :5] @ [0.4, -0.3, 0.2, 0.1, 0.05] + 0.2 * x[:, 0] * x[:, 1]
    y, binary = rng.normal(eta), rng.binomial(1, expit(eta))
    grouped = y + 0.5 * rng.standard_normal(n // 25)[groups]
    counts, spread = rng.poisson(np.exp(eta)), rng.poisson(np.exp(eta) * rng.gamma(2, 0.5, n))
    cases: dict[str, tuple[dict[str, Any], tuple]] = {
        "gaussian": ({}, (x, y)),
        "binomial": ({"family": "binomial"}, (x, binary)),
        "poisson": ({"family": "poisson"}, (x, counts)),
        "negative binomial": ({"family": "negative_binomial"}, (x, spread)),
        "clusters": ({}, (x, grouped, None, groups)),
        "frequency weights": ({}, (x, y, np.ceil(weights))),
        "survey weights": ({"weight_type": "survey"}, (x, y, weights)),
        "imputation": ({"missing": "impute"}, (with_gaps(rng, x, y), y)),
    }
    fits: dict[str, Callable[[], Any]] = {
        "gaussian by mcmc": partial(LinearPFN("mcmc", robust=False).fit, x, y)
    }
    for name, (settings, data) in cases.items():
        fits[name] = partial(LinearPFN(robust=False, **settings).fit, *data)
        fits[f"{name}, robust"] = partial(LinearPFN(robust=True, **settings).fit, *data)
    return fits


def times(seed: int) -> None:
    rng, seconds = np.random.default_rng(seed), []
    for n in [1000] * 6 + [10_000, 100_000]:
        for name, fit in _fits(rng, n).items():
            start = time.perf_counter()
            fit()
            seconds.append((name, n, time.perf_counter() - start))
    table = pd.DataFrame(seconds, columns=["fit", "rows", "seconds"])
    table = table.pivot_table("seconds", "fit", "rows", "median", sort=False)
    print(table.assign(ratio=table[1000] / table[1000].iloc[0]).round(3).to_string())


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    parts: dict[str, Callable[[int], None]] = {"survey": survey, "gaps": gaps, "time": times}
    with single_threaded_numpy():
        for name in sys.argv[1:2] or parts:
            parts[name](int(sys.argv[2]) if sys.argv[2:] else 0)
