"""The fixed half of expectation propagation for a spike-and-slab regression.

Each effect's prior is stood in for by a Gaussian site with precision tau and shift nu, so that

    cov = (gram + diag(tau))^-1        mean = cov (moment + nu).

Dividing an effect's own site out of its marginal leaves its cavity: what the data say about it
once all other effects are accounted for. The cavity times the true slab gives the effect's mean and
variance if it is included, and its Bayes factor. Variances are in units of the noise variance s2.
"""

from types import ModuleType
from typing import NamedTuple

from linear_pfn.engines.networks.inputs import Array, Inputs
from linear_pfn.model.prior import ModelPrior


class Sites(NamedTuple):
    tau: Array  # (B, d)
    nu: Array  # (B, d)
    slab: Array  # (B, d) prior variance if included, at the present guess of c
    noise_factor: Array  # (B, 1) a learned correction to the estimate of s2


class Beliefs(NamedTuple):
    cov: Array  # (B, d, d), without gradient
    mean: Array  # (B, d)
    variance: Array  # (B, d)
    noise: Array  # (B, 1) the estimate of s2
    freedom: Array  # (B, 1) the effective number of coefficients
    cavity_precision: Array  # (B, d)
    cavity_shift: Array  # (B, d)
    mean_in: Array  # (B, d) if included
    variance_in: Array  # (B, d) if included
    sd_in: Array  # (B, d) if included, in units of y
    z: Array  # (B, d) mean_in / sd_in
    sign: Array  # (B, d) of z, made smooth so that nothing jumps at zero
    log_bayes_factor: Array  # (B, d)


def propagate(xp: ModuleType, prior: ModelPrior, inputs: Inputs, sites: Sites) -> Beliefs:
    tau, nu, slab, noise_factor = sites
    mean, variance, cov = xp.solve(inputs.gram, tau, inputs.moment + nu)

    explained = xp.total(mean * (inputs.moment - nu + tau * mean))
    penalty = xp.total(mean * mean / slab)
    freedom = xp.at_most(xp.at_least(xp.total(1 - tau * variance), 0), inputs.n)
    squares = 2 * prior.noise_scale + xp.at_least(inputs.total - explained, 0) + penalty
    noise = noise_factor * squares / (2 * prior.noise_shape + inputs.n - freedom / 2)

    precision, shift = xp.at_least(1 / variance - tau, 0.01), mean / variance - nu
    variance_in = 1 / (precision + 1 / slab)
    mean_in, sd_in = shift * variance_in, xp.sqrt(variance_in * noise)
    z = mean_in / sd_in
    log_bayes_factor = (z * z + xp.log(variance_in / slab)) / 2
    overall, cavity = (cov, mean, variance, noise, freedom), (precision, shift)
    included = mean_in, variance_in, sd_in, z, xp.tanh(2 * z), log_bayes_factor
    return Beliefs._make(overall + cavity + included)


def rivalry(xp: ModuleType, e: Beliefs, off_diagonal: Array) -> Array:
    """How much two effects compete (+) or need each other (-): (B, d, d) in (-1, 1).

    It is their covariance with both sites replaced by the slab, to first order, oriented by their
    signs so that flipping a column does not change it. It carries no gradient.
    """
    weight = xp.like(xp.detach(e.sign * xp.sqrt(e.variance_in) / e.variance), off_diagonal)
    coupling = xp.like(e.cov, off_diagonal) * weight[:, :, None]
    coupling *= -weight[:, None]
    coupling *= off_diagonal
    coupling /= abs(coupling) + 1
    return coupling
