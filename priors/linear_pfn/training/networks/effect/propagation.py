"""The fixed half of expectation propagation for a spike-and-slab regression.

Each effect's prior is stood in for by a Gaussian site with precision tau and shift nu, so that

    cov = (gram + diag(tau))^-1        mean = cov (moment + nu).

Dividing an effect's own site out of its marginal leaves its cavity: what the data say about it
once all other effects are accounted for. The cavity times the true slab gives the effect's mean and
variance if it is included, and its Bayes factor. Variances are in units of the noise variance s2.
"""

from typing import Any, NamedTuple

import torch
from torch import Tensor

from linear_pfn.engines.networks.inputs import Inputs
from linear_pfn.model.prior import ModelPrior

_LIFTS = 1 + 1e-14, 1 + 1e-12


class Sites(NamedTuple):
    tau: Tensor  # (B, d)
    nu: Tensor  # (B, d)
    slab: Tensor  # (B, d) prior variance if included, at the present guess of c
    noise_factor: Tensor  # (B, 1) a learned correction to the estimate of s2


class Beliefs(NamedTuple):
    cov: Tensor  # (B, d, d), without gradient
    mean: Tensor  # (B, d)
    variance: Tensor  # (B, d)
    noise: Tensor  # (B, 1) the estimate of s2
    freedom: Tensor  # (B, 1) the effective number of coefficients
    cavity_precision: Tensor  # (B, d)
    cavity_shift: Tensor  # (B, d)
    mean_in: Tensor  # (B, d) if included
    variance_in: Tensor  # (B, d) if included
    sd_in: Tensor  # (B, d) if included, in units of y
    z: Tensor  # (B, d) mean_in / sd_in
    sign: Tensor  # (B, d) of z, made smooth so that nothing jumps at zero
    log_bayes_factor: Tensor  # (B, d)


class GaussianSolve(torch.autograd.Function):
    """The mean (B, d), variances and covariance (B, d, d) for the precision gram + diag(tau).

    Only tau and the shift need gradients, which makes the backward pass O(d^2) and not O(d^3):
    d mean = cov (d shift - mean * d tau), and d variance = -(cov * cov) d tau.
    """

    @staticmethod
    def forward(ctx: Any, gram: Tensor, tau: Tensor, shift: Tensor) -> tuple[Tensor, ...]:
        precision = gram.clone()
        diagonal = precision.diagonal(dim1=1, dim2=2).add_(tau)
        factor, failed = torch.linalg.cholesky_ex(precision)
        for lift in _LIFTS:  # rounding can make a system with dependent columns indefinite
            if failed.any():
                diagonal[failed > 0] *= lift
                factor, failed = torch.linalg.cholesky_ex(precision)
        mean = torch.cholesky_solve(shift[..., None], factor)[..., 0]
        cov = torch.cholesky_inverse(factor).mT
        ctx.save_for_backward(cov, mean)
        ctx.mark_non_differentiable(cov)
        ctx.set_materialize_grads(False)
        return mean, cov.diagonal(dim1=1, dim2=2).clone(), cov

    @staticmethod
    def backward(ctx: Any, *grads: Tensor | None) -> tuple[None, Tensor, Tensor]:
        cov, mean = ctx.saved_tensors
        d_mean, d_variance = (torch.zeros_like(mean) if g is None else g for g in grads[:2])
        d_shift = (d_mean[:, None] @ cov)[:, 0]
        return None, -d_shift * mean - (d_variance[:, None] @ cov.square())[:, 0], d_shift


def total(x: Tensor) -> Tensor:
    """Over the effects: (B, d) to (B, 1)."""
    return x.sum(1, keepdim=True)


def propagate(prior: ModelPrior, inputs: Inputs, sites: Sites) -> Beliefs:
    tau, nu, slab, noise_factor = sites
    mean, variance, cov = GaussianSolve.apply(inputs.gram, tau, inputs.moment + nu)

    explained = total(mean * (inputs.moment - nu + tau * mean))
    penalty = total(mean * mean / slab)
    freedom = torch.clamp_max(torch.clamp_min(total(1 - tau * variance), 0), inputs.n)
    squares = 2 * prior.noise_scale + torch.clamp_min(inputs.total - explained, 0) + penalty
    noise = noise_factor * squares / (2 * prior.noise_shape + inputs.n - freedom / 2)

    precision, shift = torch.clamp_min(1 / variance - tau, 0.01), mean / variance - nu
    variance_in = 1 / (precision + 1 / slab)
    mean_in, sd_in = shift * variance_in, torch.sqrt(variance_in * noise)
    z = mean_in / sd_in
    log_bayes_factor = (z * z + torch.log(variance_in / slab)) / 2
    overall, cavity = (cov, mean, variance, noise, freedom), (precision, shift)
    included = mean_in, variance_in, sd_in, z, torch.tanh(2 * z), log_bayes_factor
    return Beliefs._make(overall + cavity + included)


def competition(e: Beliefs, off_diagonal: Tensor) -> Tensor:
    """How much two effects compete (+) or need each other (-): (B, d, d) in (-1, 1).

    It is their covariance with both sites replaced by the slab, to first order, oriented by their
    signs so that flipping a column does not change it. It carries no gradient.
    """
    weight = (e.sign * e.variance_in.sqrt() / e.variance).detach().to(off_diagonal)
    coupling = e.cov.to(off_diagonal) * weight[:, :, None]
    coupling *= -weight[:, None]
    coupling *= off_diagonal
    coupling /= abs(coupling) + 1
    return coupling
