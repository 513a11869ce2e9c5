"""The mean, variances and covariance for the precision gram + diag(tau) and a shift.

Rounding can make a system with dependent columns indefinite. Only its diagonal is then lifted.
"""

from typing import Any

import numpy as np
import torch
from scipy.linalg.lapack import dpotrf, dpotri, dpotrs
from torch import Tensor

from linear_pfn.networks.arrays import Array

_LIFTS = 1 + 1e-14, 1 + 1e-12


def gaussian_solve(gram: Array, tau: Array, shift: Array) -> tuple[Array, Array, Array]:
    """(B, d, d), (B, d) and (B, d) in float64, to (B, d), (B, d) and (B, d, d)."""
    if isinstance(gram, Tensor):
        return GaussianSolve.apply(gram, tau, shift)
    mean, cov, work = np.empty_like(shift), np.empty_like(gram), np.empty(gram.shape[1:])
    diagonal = work.reshape(-1)[:: len(work) + 1]
    for b in range(len(gram)):  # LAPACK works in place on the transpose, which has its order
        for lift in (1, *_LIFTS):
            work[:] = gram[b]
            diagonal += tau[b]
            diagonal *= lift
            if not dpotrf(work.T, lower=True, overwrite_a=True)[1]:
                break
        mean[b] = dpotrs(work.T, shift[b], lower=True)[0]
        dpotri(work.T, lower=True, overwrite_c=True)
        diagonal /= 2
        np.add(work, work.T, out=cov[b])
    return mean, cov.diagonal(0, 1, 2).copy(), cov


class GaussianSolve(torch.autograd.Function):
    """Only tau and the shift need gradients, which makes the backward pass O(d^2) and not O(d^3):

    d mean = cov (d shift - mean * d tau), and d variance = -(cov * cov) d tau.
    """

    @staticmethod
    def forward(
        ctx: Any, gram: Tensor, tau: Tensor, shift: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        if gram.is_cpu:  # twice as fast as torch's own
            solved = gaussian_solve(*(tensor.detach().numpy() for tensor in (gram, tau, shift)))
            mean, _, cov = map(torch.from_numpy, solved)
        else:
            mean, cov = batched_solve(gram, tau, shift)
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


def batched_solve(gram: Tensor, tau: Tensor, shift: Tensor) -> tuple[Tensor, Tensor]:
    """The mean and the covariance, on any device."""
    precision = gram.clone()
    diagonal = precision.diagonal(dim1=1, dim2=2).add_(tau)
    factor, failed = torch.linalg.cholesky_ex(precision)
    for lift in _LIFTS:
        if failed.any():
            diagonal[failed > 0] *= lift
            factor, failed = torch.linalg.cholesky_ex(precision)
    return torch.cholesky_solve(shift[..., None], factor)[..., 0], torch.cholesky_inverse(factor).mT
