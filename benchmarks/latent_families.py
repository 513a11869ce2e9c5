"""PIPs for ratings, limits, survival and trials: against a slow calculation, and their calibration.

python benchmarks/latent_families.py [DATASETS [DRAWS]]

The reference takes each likelihood from scipy's laws, and integrates every parameter of every
model by importance sampling. It shares only the prior's constants with the product.
"""

import sys
import warnings
from collections.abc import Callable
from functools import partial
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from scipy import optimize, special, stats

from linear_pfn import LinearPFN
from linear_pfn.estimators.base import result_of
from linear_pfn.model.likelihoods.law import Law
from linear_pfn.model.prior import ModelPrior
from linear_pfn.model.terms import Terms, z_score
from linear_pfn.model.types import Floats

OPTIONS: dict[str, dict[str, Any]] = {
    "ordinal": {"family": "ordinal"},
    "censored": {"bounds": (-0.3, None)},
    "survival": {"event": "beside"},
    "trials": {"trials": "beside"},
}
UNITS = {"ordinal": 1.814, "censored": 1.0, "survival": 1.283, "trials": 1.814}


def study(kind: str, rng: np.random.Generator, x: Floats, signal: Floats) -> tuple[Any, Any]:
    """A table and its outcome, for a signal in units of the latent noise."""
    n, eta, frame = len(x), UNITS[kind] * signal, pd.DataFrame(x).add_prefix("x")
    if kind == "ordinal":
        return frame, np.digitize(eta + rng.logistic(size=n), [-1.8, -0.3, 1.5]) + 1.0
    if kind == "censored":
        return frame, (eta + rng.standard_normal(n)).clip(-0.3)
    if kind == "trials":
        trials = rng.integers(1, 6, n)
        return frame.assign(beside=trials), 1.0 * rng.binomial(trials, special.expit(eta - 0.7))
    time, end = (rng.exponential(size=n) / np.exp(eta)) ** 0.6, rng.uniform(0.2, 2.5, n)
    return frame.assign(beside=time < end), np.minimum(time, end)


def log_likelihood(
    kind: str, family: Any, y: Floats, beside: Any, eta: Floats, own: Floats
) -> Floats:
    """For eta (draws, rows) and the family's own parameters (draws, m)."""
    if kind == "trials":
        return stats.binom.logpmf(y, beside, special.expit(eta)).sum(axis=1)
    if kind == "censored":
        law = stats.norm(eta, family.unit * np.exp(own))
        return np.where(y > -0.3, law.logpdf(y), law.logcdf(y)).sum(axis=1)
    factors = np.exp(own if kind == "ordinal" else np.c_[np.zeros(len(own)), own])
    heights = np.c_[np.zeros(len(own)), (factors[:, family.pieces] * family.steps).cumsum(axis=1)]
    if kind == "ordinal":
        cuts, level = (
            np.pad(heights, [(0, 0), (1, 1)], constant_values=(-np.inf, np.inf)),
            np.unique(y, return_inverse=True)[1],
        )
        mass = stats.logistic.cdf(cuts[:, level + 1] - eta) - stats.logistic.cdf(
            cuts[:, level] - eta
        )
    else:
        passed = (y[:, None] >= np.unique(y[beside])).sum(axis=1)
        after, before = (
            stats.expon.sf(np.exp(eta) * heights[:, own]) for own in (passed, passed - beside)
        )
        mass = np.where(beside, before - after, after)
    return np.log(mass + 1e-300).sum(axis=1)


def reference(
    kind: str, fit: LinearPFN, frame: pd.DataFrame, y: Floats, size: int = 3000
) -> Floats:
    family, terms, beside = result_of(fit).family, result_of(fit).terms, frame.get("beside", y)
    assert isinstance(family, Law)
    z, (own_mean, own_sd) = terms.design(frame.filter(like="x").to_numpy()), family.own_prior(y)
    c = np.geomspace(0.01, 1.5, 40)
    c_mass = special.log_softmax(stats.norm.logpdf(np.log(c), np.log(0.15), 0.6))

    def log_joint(theta: Floats, model: Any) -> Floats:
        intercept, own, coef = np.split(theta, [1, 1 + len(own_sd)], axis=1)
        eta = family.center + family.unit * (intercept + coef @ z[:, model].T)
        sd = np.sqrt(c[:, None, None] * np.where(terms.is_pair, 0.5, 1)[model])
        slab = special.logsumexp(stats.norm.logpdf(coef, 0, sd).sum(axis=2).T + c_mass, axis=1)
        rest = stats.norm.logpdf(np.c_[intercept / 5, (own - own_mean) / own_sd]).sum(axis=1)
        return log_likelihood(kind, family, y, np.asarray(beside), eta, own) + slab + rest

    every = np.array([*product([False, True], repeat=len(terms))])
    models = every[(every[:, terms.mains :] <= terms.eligible(every[:, : terms.mains])).all(axis=1)]
    evidence = [
        integral(partial(log_joint, model=m), 1 + len(own_sd) + m.sum(), size) for m in models
    ]
    return special.softmax(evidence + ModelPrior().active.log_probability(terms, models)) @ models


def integral(log_density: Callable[[Floats], Floats], width: int, size: int) -> float:
    """Its logarithm. The proposal adapts once to its own weighted draws."""

    def with_gradient(theta: Floats) -> tuple[float, Floats]:
        values = -log_density(theta + 1e-6 * np.eye(width + 1)[:, 1:])
        return values[0], (values[1:] - values[0]) / 1e-6

    mode = optimize.minimize(with_gradient, np.zeros(width), jac=True, tol=1e-3)
    mean, covariance = mode.x, 1.5 * mode.hess_inv
    for seed in range(2):
        proposal = stats.multivariate_t(mean, covariance, df=10, seed=seed)
        theta = proposal.rvs(size).reshape(size, width)
        log_weights = log_density(theta) - proposal.logpdf(theta)
        shares = special.softmax(log_weights)
        mean, covariance = shares @ theta, np.cov(theta.T, aweights=shares)
    return float(special.logsumexp(log_weights))


def drawn(kind: str, seed: int, n: int, p: int) -> tuple[Any, pd.DataFrame, Floats, LinearPFN]:
    """From the prior: the truth, the table, its outcome and the fit."""
    rng = np.random.default_rng(seed)
    x = z_score(rng.standard_normal((n, p)) + 0.6 * rng.standard_normal((n, 1)))
    truth = ModelPrior().draw(rng, p)
    coef = truth.coef / np.sqrt(truth.noise_variance)
    frame, y = study(kind, rng, x, Terms.every(p).signal(x, coef))
    fit = LinearPFN(robust=False, **OPTIONS[kind]).fit(frame, y)
    return truth._replace(coef=UNITS[kind] * coef), frame, y, fit


def main(datasets: int = 12, draws: int = 400) -> None:
    print("family, largest PIP error: median and worst, calibration error, 95% coverage")
    for kind in OPTIONS:
        errors, pips, active, covered = [], [], [], []
        for seed in range(datasets):
            _, frame, y, fit = drawn(kind, seed, (50, 120)[seed % 2], 3)
            errors.append(np.abs(fit.pip_ - reference(kind, fit, frame, y)).max())
        for seed in range(draws):
            truth, _, _, fit = drawn(kind, 1000 + seed, (60, 200)[seed % 2], 4)
            table = fit.intervals(given_inclusion=True)
            covered += [
                *((table["lower"] < truth.coef) & (truth.coef < table["upper"]))[truth.active]
            ]
            pips += [*fit.pip_]
            active += [*truth.active]
        gaps = np.bincount((10 * np.array(pips)).astype(int).clip(max=9), np.subtract(pips, active))
        figures = np.median(errors), max(errors), np.abs(gaps).sum() / len(pips), np.mean(covered)
        print(kind, *(f"{own:.3f}" for own in figures), flush=True)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    main(*map(int, sys.argv[1:]))
