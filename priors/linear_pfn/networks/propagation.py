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

from linear_pfn.networks.interface import Tables
from linear_pfn.prior.model import LinearModel


class Sites(NamedTuple):
    tau: Tensor  # (B, d)
    nu: Tensor  # (B, d)
    slab: Tensor  # (B, d) prior variance if included, at the present guess of c
    noise_factor: Tensor  # (B, 1) a learned correction to the estimate of s2


class Evidence(NamedTuple):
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


def weigh_evidence(model: LinearModel, tables: Tables, sites: Sites) -> Evidence:
    tau, nu, slab, noise_factor = sites
    mean, variance, cov = GaussianSolve.apply(tables.gram, tau, tables.moment + nu)

    explained = (mean * (tables.moment - nu + tau * mean)).sum(1, keepdim=True)
    penalty = (mean.square() / slab).sum(1, keepdim=True)
    freedom = (1 - tau * variance).sum(1, keepdim=True).clamp_min(0).minimum(tables.n)
    squares = 2 * model.noise_scale + (tables.total - explained).clamp_min(0) + penalty
    noise = noise_factor * squares / (2 * model.noise_shape + tables.n - freedom / 2)

    precision, shift = (1 / variance - tau).clamp_min(0.01), mean / variance - nu
    variance_in = 1 / (precision + 1 / slab)
    mean_in, sd_in = shift * variance_in, (variance_in * noise).sqrt()
    z = mean_in / sd_in
    log_bayes_factor = (z.square() + (variance_in / slab).log()) / 2
    return Evidence(
        *(cov, mean, variance, noise, freedom, precision, shift),
        *(mean_in, variance_in, sd_in, z, (2 * z).tanh(), log_bayes_factor),
    )


@torch.no_grad()
def rivalry(evidence: Evidence) -> Tensor:
    """How much two effects compete (+) or need each other (-): (B, d, d) in (-1, 1).

    It is their covariance with both sites replaced by the slab, to first order, oriented by their
    signs so that flipping a column does not change it.
    """
    weight = evidence.sign * evidence.variance_in.sqrt() / evidence.variance
    coupling = (evidence.cov * weight[:, :, None]).mul_(-weight[:, None, :])
    coupling.diagonal(dim1=1, dim2=2).zero_()
    return coupling.div_(coupling.abs().add_(1))


class GaussianSolve(torch.autograd.Function):
    """The mean, variances and covariance for the precision gram + diag(tau) and a shift.

    Only tau and the shift need gradients, which makes the backward pass O(d^2) and not O(d^3):
    d mean = cov (d shift - mean * d tau), and d variance = -(cov * cov) d tau.
    """

    @staticmethod
    def forward(
        ctx: Any, gram: Tensor, tau: Tensor, shift: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        factor = _cholesky(gram, tau)
        cov = torch.cholesky_inverse(factor).mT  # LAPACK's result is in column order
        mean = torch.cholesky_solve(shift[..., None], factor)[..., 0]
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


def _cholesky(gram: Tensor, tau: Tensor) -> Tensor:
    precision = gram.clone()
    diagonal = precision.diagonal(dim1=1, dim2=2).add_(tau)
    factor, failed = torch.linalg.cholesky_ex(precision)
    # Rounding can make a system with dependent columns indefinite. Lift only those diagonals.
    for lift in (1e2, 1e4):
        if failed.any():
            diagonal *= 1 + lift * torch.finfo(gram.dtype).eps * (failed > 0).to(gram)[:, None]
            factor, failed = torch.linalg.cholesky_ex(precision)
    return factor
