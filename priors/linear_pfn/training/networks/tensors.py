"""The operations of `engines/networks/arrays.py`, in torch."""

from functools import partial
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from linear_pfn.engines.networks import arrays

log, exp, sqrt, tanh, asinh = torch.log, torch.exp, torch.sqrt, torch.tanh, torch.asinh
sigmoid, log_sigmoid, softplus, silu = torch.sigmoid, F.logsigmoid, F.softplus, F.silu
at_least, at_most = torch.clamp_min, torch.clamp_max
concat, stack, detach, broadcast = torch.cat, torch.stack, Tensor.detach, torch.broadcast_to
total, channels_first = partial(torch.sum, dim=1, keepdim=True), partial(torch.unbind, dim=-1)
split = partial(torch.split, dim=-1)


def normalize(x: Tensor) -> Tensor:
    return F.layer_norm(x, x.shape[-1:])


def take(x: Tensor, index: Tensor) -> Tensor:
    return x.index_select(1, index)


def channels_last(x: Tensor) -> Tensor:
    return x.permute(1, 2, 0).contiguous()


def like(x: Tensor | np.ndarray, other: Tensor) -> Tensor:
    if isinstance(x, Tensor):
        return x.to(other)
    return other.new_tensor(x, dtype=torch.long if x.dtype.kind == "i" else None)


class Linear(nn.Linear):
    def forward(self, x: Tensor) -> Tensor:
        return super().forward(x.to(self.weight.dtype))


class GaussianSolve(torch.autograd.Function):
    """Only tau and the shift need gradients, which makes the backward pass O(d^2) and not O(d^3):

    d mean = cov (d shift - mean * d tau), and d variance = -(cov * cov) d tau.
    """

    @staticmethod
    def forward(
        ctx: Any, gram: Tensor, tau: Tensor, shift: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        if gram.is_cpu:  # twice as fast as torch's own
            solved = arrays.solve(*(tensor.detach().numpy() for tensor in (gram, tau, shift)))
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


solve = GaussianSolve.apply


def batched_solve(gram: Tensor, tau: Tensor, shift: Tensor) -> tuple[Tensor, Tensor]:
    """The mean and the covariance, on any device."""
    precision = gram.clone()
    diagonal = precision.diagonal(dim1=1, dim2=2).add_(tau)
    factor, failed = torch.linalg.cholesky_ex(precision)
    for lift in arrays.LIFTS:
        if failed.any():
            diagonal[failed > 0] *= lift
            factor, failed = torch.linalg.cholesky_ex(precision)
    return torch.cholesky_solve(shift[..., None], factor)[..., 0], torch.cholesky_inverse(factor).mT
