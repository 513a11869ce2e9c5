"""Binary and count outcomes: PIPs against an independent reference, and calibration.

python benchmarks/families.py [reference | calibration] [SEED]

The reference shares no numerical code with the product. It integrates each model by importance
sampling, with the likelihoods of scipy.stats.
"""

import sys
import warnings
from itertools import combinations, product

import numpy as np
from scipy import optimize, special, stats

from linear_pfn import LinearPFN
from linear_pfn.model.prior import ModelPrior
from linear_pfn.model.terms import Terms, design
from linear_pfn.model.types import Floats, Mask
from linear_pfn.training.simulate.predictors import Columns

UNITS = {"binomial": np.pi / np.sqrt(3), "poisson": 1.0, "negative_binomial": 1.0}
INTERCEPTS = {"common": (-1, 1), "rare": (-3.5, -2.5)}  # uniform on these ranges
_C = np.geomspace(0.01, 1.5, 60)
_C_MASS = special.log_softmax(stats.norm.logpdf(np.log(_C), np.log(0.15), 0.6))


def simulate(
    rng: np.random.Generator, family: str, n: int, p: int, events: str
) -> tuple[Floats, Floats, Mask, Floats]:
    """x, y, the active effects and their coefficients. All but the intercept is from the prior."""
    while True:
        x, truth = Columns().draw(rng, n, p), ModelPrior().draw(rng, p)
        coef = UNITS[family] * truth.coef / np.sqrt(truth.noise_variance)
        eta = rng.uniform(*INTERCEPTS[events]) + design(x) @ coef
        if family == "binomial":
            y = rng.binomial(1, special.expit(eta))
        else:
            size = np.exp(-rng.normal(np.log(0.3), 1.5))
            noise = 1 if family == "poisson" else rng.gamma(size, 1 / size, n)
            y = rng.poisson(np.minimum(np.exp(eta) * noise, 1e13))
        if y.min() < y.max() <= 1e9:
            return x, y.astype(float), truth.active, coef


def _log_joint(family: str, z: Floats, ratios: Floats, y: Floats, theta: Floats) -> Floats:
    """For rows of parameters: the intercept, the coefficients and the log dispersion."""
    unit, intercept, coef, log_dispersion = UNITS[family], theta[:, 0], theta[:, 1:-1], theta[:, -1]
    eta = (intercept[:, None] + coef @ z.T).clip(-300, 300)
    if family == "binomial":
        each = special.log_expit(np.where(y == 1, eta, -eta))
    elif family == "poisson":
        each = stats.poisson.logpmf(y, np.exp(eta))
    else:
        size = np.exp(-log_dispersion.clip(-15, 15))[:, None]
        each = stats.nbinom.logpmf(y, size, np.minimum(size / (size + np.exp(eta)), 1 - 1e-16))
    variances = unit**2 * _C[:, None, None] * ratios
    slab = -(coef**2 / variances + np.log(2 * np.pi * variances)).sum(axis=2).T / 2
    rest = (intercept / (5 * unit)) ** 2 + ((log_dispersion - np.log(0.3)) / 1.5) ** 2
    return each.sum(axis=1) + special.logsumexp(slab + _C_MASS, axis=1) - rest / 2


def _log_evidence(family: str, z: Floats, ratios: Floats, y: Floats, draws: int) -> float:
    def joint(theta: Floats) -> Floats:
        return _log_joint(family, z, ratios, y, theta)

    size = z.shape[1] + 2
    steps = 1e-5 * np.vstack([np.zeros(size), np.eye(size), -np.eye(size)])

    def loss(theta: Floats) -> tuple[float, Floats]:
        values = -joint(theta + steps)
        return values[0], (values[1 : size + 1] - values[size + 1 :]) / 2e-5

    mode = optimize.minimize(loss, np.zeros(size), jac=True, options={"gtol": 1e-3}).x
    bends = np.array([loss(mode + h)[1] - loss(mode - h)[1] for h in 1e-3 * np.eye(size)]) / 2e-3
    rates, axes = np.linalg.eigh((bends + bends.T) / 2)
    proposal = stats.multivariate_t(mode, axes / rates.clip(0.01) @ axes.T, df=7, seed=0)
    theta = proposal.rvs(draws)
    return float(special.logsumexp(joint(theta) - proposal.logpdf(theta)))


def reference_pips(family: str, x: Floats, y: Floats, draws: int = 4000) -> Floats:
    p, z = x.shape[1], design(x)
    pairs = [*combinations(range(p), 2)]
    every = np.array([*product([False, True], repeat=z.shape[1])])
    models = every[(every[:, p:] <= every[:, pairs].all(axis=2)).all(axis=1)]
    ratios = np.where(np.arange(z.shape[1]) < p, 1, 0.5)
    log_mass = [_log_evidence(family, z[:, own], ratios[own], y, draws) for own in models]
    log_prior = ModelPrior().active.log_probability(Terms.every(p), models)
    return special.softmax(log_mass + log_prior) @ models


def against_the_reference(seed: int, datasets: int = 12) -> None:
    print("The largest error in each dataset's PIPs: median, 90th percentile, worst")
    for family, events in product(UNITS, INTERCEPTS):
        rng, errors = np.random.default_rng(seed), []
        for n in [60, 200] * (datasets // 2):
            x, y, *_ = simulate(rng, family, n, 4, events)
            fits = [
                LinearPFN(method, family=family, robust=False).fit(x, y)
                for method in ("exact", "mcmc")
            ]
            errors.append(np.abs([fit.pip_ for fit in fits] - reference_pips(family, x, y)).max(1))
        exact, sampled = np.quantile(errors, [0.5, 0.9, 1], axis=0).T.round(4)
        print(f"{family}, {events}: exact {exact}, mcmc {sampled}", flush=True)


def calibration(seed: int, datasets: int = 600) -> None:
    for family in UNITS:
        rng, pips, truths, hits = np.random.default_rng(seed), list[float](), list[bool](), []
        for events in ["common", "common", "rare"] * (datasets // 3):
            n, p = int(np.exp(rng.uniform(np.log(60), np.log(1000)))), int(rng.integers(2, 11))
            x, y, active, coef = simulate(rng, family, n, p, events)
            fit = LinearPFN(family=family, robust=False).fit(x, y)
            ends = fit.intervals(given_inclusion=True)
            hits += [*((ends["lower"] <= coef) & (coef <= ends["upper"]))[active]]
            pips, truths = [*pips, *fit.pip_], [*truths, *active]
        bins = np.minimum(10 * np.array(pips), 9).astype(int)
        error = np.abs(np.bincount(bins, np.subtract(pips, truths))).sum() / len(pips)
        covered = f"{np.mean(hits):.3f} of {len(hits)} intervals cover"
        print(
            f"{family}: calibration error {error:.4f} over {len(pips)} PIPs; {covered}", flush=True
        )


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    parts = {"reference": against_the_reference, "calibration": calibration}
    for name in sys.argv[1:2] or parts:
        parts[name](int(sys.argv[2]) if sys.argv[2:] else 0)
