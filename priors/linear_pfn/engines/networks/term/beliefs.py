"""What the data say about each live term, once all others are accounted for.

This is expectation propagation. Each effect's prior is stood in for by a Gaussian site with
precision tau and shift nu, so that

    cov = (gram + diag(tau))^-1        mean = cov (moment + nu).

Dividing a term's own sites out of its marginal leaves its cavity. The cavity times the true slab
gives its Bayes factor, and its coefficients if it is in. Variances are in units of s2.
"""

import math
from typing import NamedTuple

import numpy as np

from linear_pfn.engines.networks.term.kernels import kernel, lean
from linear_pfn.engines.networks.term.sketch import Sketch
from linear_pfn.engines.networks.term.vectors import invert
from linear_pfn.model.types import Floats

DAMPING = 0.3


class Guess(NamedTuple):
    """The answer so far, and the sites that stand for it."""

    pip: Floats  # (T,)
    log_odds: Floats  # (K,) given that the term's parents are in
    mean: Floats  # (D,) given inclusion, like the next
    variance: Floats  # (D,)
    tau: Floats  # (D,)
    nu: Floats  # (D,)
    c: float
    noise: float  # s2
    damping: float  # the share of each site that stays in the next guess


class Beliefs(NamedTuple):
    cov: Floats  # (D, D)
    mean: Floats  # (D,)
    mean_in: Floats  # (D,) given inclusion, like the next
    variance_in: Floats  # (D,)
    log_factor: Floats  # (K,)
    # For comparing terms, each stands as one effect: its own, in the direction of `mean_in`.
    direction: Floats  # (D,) of length 1 within each term
    precision: Floats  # (K,) of that effect's cavity
    shift: Floats  # (K,) never negative
    noise: float  # the s2 that the sites imply
    freedom: float  # the effective number of coefficients


@kernel
def first_guess(own: Sketch) -> Guess:
    """The survey's, but with sites as wide as the prior, so that the first layer sees past it."""
    found, size = own.survey, len(own.effects)
    mean, variance, tau = np.empty(size), np.empty(size), np.empty(size)
    log_odds = np.empty(len(own.live))
    for i, j in enumerate(own.live):
        log_odds[i] = found.log_odds[j]
        for k in range(own.starts[i], own.starts[i + 1]):
            mean[k], variance[k] = found.mean[own.effects[k]], found.variance[own.effects[k]]
            tau[k] = 1 / (found.c * max(own.chance[j], 0.01))
    return Guess(
        found.pip, log_odds, mean, variance, tau, np.zeros(size), found.c, found.noise, 0.0
    )


@kernel
def propagate(own: Sketch, guess: Guess) -> Beliefs:
    sums, tau, nu, c = own.sums, guess.tau, guess.nu, guess.c
    size, terms = len(tau), len(own.live)
    cov = sums.gram.copy()
    invert(cov, tau)
    mean = cov @ (sums.moment + nu)

    unexplained, freedom = sums.total, 0.0
    for e in range(size):
        unexplained -= mean[e] * (sums.moment[e] - nu[e] + (tau[e] - 1 / c) * mean[e])
        freedom += 1 - tau[e] * cov[e, e]
    freedom = min(max(freedom, 0.0), sums.noise.df)
    noise = (sums.noise.squares + max(unexplained, 0.0)) / (sums.noise.df - freedom / 2)
    noise = sums.noise.known if sums.noise.known else noise

    mean_in, variance_in, direction = np.empty(size), np.empty(size), np.empty(size)
    log_factor, precision, shift = np.empty(terms), np.empty(terms), np.empty(terms)
    for i in range(terms):
        first, end = own.starts[i], own.starts[i + 1]
        if end == first + 1:
            precision[i] = max(1 / cov[first, first] - tau[first], 0.0)
            signed = mean[first] / cov[first, first] - nu[first]
            variance_in[first] = 1 / (precision[i] + 1 / c)
            mean_in[first], direction[first] = signed * variance_in[first], math.copysign(1, signed)
            shift[i], log_det = abs(signed), math.log(c / variance_in[first])
            explained = signed * mean_in[first]
        else:
            inverse, shifts, log_det = _included_together(cov, mean, guess, first, end)
            means = inverse @ shifts
            explained, length = means @ shifts, math.sqrt(means @ means) + 1e-150
            for k in range(end - first):
                mean_in[first + k], variance_in[first + k] = means[k], inverse[k, k]
                direction[first + k] = (means[k] + 1e-150 * (k == 0)) / length
            shift[i] = explained / length
            precision[i] = max(shift[i] / length - 1 / c, 0.0)

        # An unknown s2 is smaller with the term than without it, which tells with few rows.
        squares = sums.noise.df * guess.noise
        with_it = max(squares - (1 - guess.pip[own.live[i]]) * explained, 0.2 * squares)
        log_factor[i] = (sums.noise.df * math.log1p(explained / with_it) - log_det) / 2
    included = mean_in, variance_in, log_factor
    return Beliefs(cov, mean, *included, direction, precision, shift, noise, freedom)


@kernel
def _included_together(
    cov: Floats, mean: Floats, guess: Guess, first: int, end: int
) -> tuple[Floats, Floats, float]:
    """For one term's effects: their covariance if it is in, their cavity's shift, and log|D A|."""
    width = end - first
    block, ridge = cov[first:end, first:end].copy(), np.empty(width)
    for k in range(width):
        ridge[k] = 1e-13 * block[k, k]
    invert(block, ridge)
    shifts = block @ mean[first:end]
    for k in range(width):
        shifts[k] -= guess.nu[first + k]
        block[k, k] -= guess.tau[first + k]
        ridge[k] = 1 / guess.c + 1e-9 * guess.tau[first + k]
    return block, shifts, invert(block, ridge) + width * math.log(guess.c)


@lean
def refit_sites(own: Sketch, earlier: Guess, e: Beliefs, guess: Guess) -> None:
    """Fill in the sites of `guess` under which each effect would have its mean and variance."""
    for i, j in enumerate(own.live):
        pip = guess.pip[j]
        for k in range(own.starts[i], own.starts[i + 1]):
            precision = max(1 / e.cov[k, k] - earlier.tau[k], 0.0)
            shift = e.mean[k] / e.cov[k, k] - earlier.nu[k]
            variance = pip * (guess.variance[k] + (1 - pip) * guess.mean[k] ** 2 / guess.noise)
            # Matching can ask for a negative precision, or for one that swamps the cavity.
            tau = max(1 / (variance + 1e-300) - precision, 0.5 / guess.c)
            tau = min(tau, 300 * (own.sums.gram[k, k] + 1 / guess.c))
            tau *= (earlier.tau[k] / tau) ** earlier.damping
            target = pip * guess.mean[k]
            target += earlier.damping * (e.mean[k] - target)
            guess.tau[k], guess.nu[k] = tau, target * (precision + tau) - shift
