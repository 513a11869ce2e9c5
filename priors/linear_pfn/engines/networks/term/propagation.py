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

from linear_pfn.engines.arithmetic import add_multiple
from linear_pfn.engines.jit.loops import each, helper, inlined
from linear_pfn.engines.networks.term.subproblem import Subproblem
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


def first_guess(own: Subproblem) -> Guess:
    """The model average, but with sites as wide as the prior, so that a layer sees past it."""
    found = own.average
    tau = 1 / (found.c * np.maximum(own.chance[own.live[own.token]], 0.01))
    by_effect = found.mean[own.effects], found.variance[own.effects], tau, np.zeros_like(tau)
    return Guess(found.pip, found.log_odds[own.live], *by_effect, found.c, found.noise, 0.0)


@inlined
def propagate(own: Subproblem, guess: Guess) -> Beliefs:
    sums, tau, nu, c = own.sums, guess.tau, guess.nu, guess.c
    size, terms = len(tau), len(own.live)
    cov = sums.gram.copy()
    _invert(cov, tau)
    mean = np.zeros(size)
    for k in range(size):
        add_multiple(mean, sums.moment[k] + nu[k], cov[k])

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


@inlined
def _included_together(
    cov: Floats, mean: Floats, guess: Guess, first: int, end: int
) -> tuple[Floats, Floats, float]:
    """For one term's effects: their covariance if it is in, their cavity's shift, and log|D A|."""
    width = end - first
    block, ridge = cov[first:end, first:end].copy(), np.empty(width)
    for k in range(width):
        ridge[k] = 1e-13 * block[k, k]
    _invert(block, ridge)
    shifts = block @ mean[first:end]
    for k in range(width):
        shifts[k] -= guess.nu[first + k]
        block[k, k] -= guess.tau[first + k]
        ridge[k] = 1 / guess.c + 1e-9 * guess.tau[first + k]
    return block, shifts, _invert(block, ridge) + width * math.log(guess.c)


@helper
def _invert(matrix: Floats, ridge: Floats) -> float:
    """Replace a positive semidefinite matrix M by the inverse of A = M + diag(ridge). Gives log|A|.

    It sweeps one pivot at a time. None can be under its ridge, whatever rounding says.
    """
    size, log_det, scaled = len(ridge), 0.0, np.empty(len(ridge))
    for k in range(size):
        pivot = max(matrix[k, k], 0.0) + ridge[k]
        for i in each(scaled):
            scaled[i] = matrix[k, i] / pivot
        for i in range(size):
            factor = pivot * scaled[i]
            for j in each(scaled):
                matrix[i, j] -= factor * scaled[j]
        for i in each(scaled):
            matrix[i, k] = matrix[k, i] = scaled[i]
        matrix[k, k] = -1 / pivot
        log_det += math.log(pivot)
    for i in range(size):
        for j in each(scaled):
            matrix[i, j] = -matrix[i, j]
    return log_det


@inlined
def refit_sites(own: Subproblem, earlier: Guess, e: Beliefs, guess: Guess) -> None:
    """Fill in the sites of `guess` under which each effect would have its mean and variance."""
    for k, token in enumerate(own.token):
        pip, precision = guess.pip[own.live[token]], max(1 / e.cov[k, k] - earlier.tau[k], 0.0)
        shift = e.mean[k] / e.cov[k, k] - earlier.nu[k]
        variance = pip * (guess.variance[k] + (1 - pip) * guess.mean[k] ** 2 / guess.noise)
        # Matching can ask for a negative precision, or for one that swamps the cavity.
        tau = max(1 / (variance + 1e-300) - precision, 0.5 / guess.c)
        tau = min(tau, 300 * (own.sums.gram[k, k] + 1 / guess.c))
        tau *= (earlier.tau[k] / tau) ** earlier.damping
        target = pip * guess.mean[k]
        target += earlier.damping * (e.mean[k] - target)
        guess.tau[k], guess.nu[k] = tau, target * (precision + tau) - shift
