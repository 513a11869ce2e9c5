"""The effect network's operations, on torch tensors and on NumPy arrays alike.

A forward pass on one table is some 1,500 operations on tiny arrays, so its time is their overhead,
and NumPy's is a fraction of torch's. So one network trains in torch and answers in NumPy.
"""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
import torch
import torch.nn.functional as F
from scipy.special import expit, log_expit
from torch import Tensor, nn

Array: TypeAlias = Any  # a Tensor or an ndarray


def _either(for_tensors: Callable[..., Any], for_arrays: Callable[..., Any]) -> Callable[..., Any]:
    return lambda x, *rest: (for_arrays if type(x) is np.ndarray else for_tensors)(x, *rest)


def _silu(x: np.ndarray) -> np.ndarray:
    half = x * 0.5
    result = np.tanh(half)  # which is vectorized and cannot overflow
    result += 1
    result *= half
    return result


def _normalize(x: np.ndarray) -> np.ndarray:
    width = x.shape[-1]
    x = x - np.einsum("...w->...", x)[..., None] / width
    x *= ((np.einsum("...w,...w->...", x, x) / width + 1e-5) ** -0.5)[..., None]
    return x


log = _either(torch.log, np.log)
exp = _either(torch.exp, np.exp)
sqrt = _either(torch.sqrt, np.sqrt)
tanh = _either(torch.tanh, np.tanh)
asinh = _either(torch.asinh, np.asinh)
sigmoid = _either(torch.sigmoid, expit)
log_sigmoid = _either(F.logsigmoid, log_expit)
softplus = _either(F.softplus, lambda x: np.logaddexp(x, 0))
silu = _either(F.silu, _silu)
at_least = _either(torch.clamp_min, np.maximum)
at_most = _either(torch.clamp_max, np.minimum)
normalize = _either(lambda x: F.layer_norm(x, x.shape[-1:]), _normalize)  # over the last axis
detach = _either(Tensor.detach, lambda x: x)
broadcast = _either(torch.broadcast_to, lambda x, shape: np.full(shape, x))
take = _either(lambda x, index: x.index_select(1, index), lambda x, index: x.take(index, 1))
total = _either(lambda x: x.sum(1, keepdim=True), lambda x: np.add.reduce(x, 1, keepdims=True))


def concat(parts: list[Array], axis: int) -> Array:
    return np.concatenate(parts, axis) if type(parts[0]) is np.ndarray else torch.cat(parts, axis)


def stack(parts: list[Array]) -> Array:
    return np.array(parts) if type(parts[0]) is np.ndarray else torch.stack(parts)


def channels_last(x: Array) -> Array:
    """(channels, B, d) to (B, d, channels)."""
    return x.transpose(1, 2, 0) if type(x) is np.ndarray else x.permute(1, 2, 0).contiguous()


def channels_first(x: Array) -> Array:
    """(B, d, channels) to one (B, d) for each channel."""
    return x.transpose(2, 0, 1) if type(x) is np.ndarray else x.unbind(-1)


def split(x: Array, size: int) -> Array:
    """The last axis, into pieces of this size."""
    if type(x) is np.ndarray:
        return [x[..., start : start + size] for start in range(0, x.shape[-1], size)]
    return x.split(size, -1)


def like(x: Array, other: Array) -> Array:
    """In the library and precision of `other`, and on its device."""
    if type(other) is np.ndarray:
        return x.astype(other.dtype, copy=False)
    return x.to(other) if isinstance(x, Tensor) else other.new_tensor(x)


def as_floats(x: Array) -> np.ndarray:
    return np.asarray(x if type(x) is np.ndarray else x.double().numpy(force=True), dtype=float)


def indices_for(index: np.ndarray, other: Array) -> Array:
    return index if type(other) is np.ndarray else torch.tensor(index, device=other.device)


class Linear(nn.Linear):
    """It works in the precision of its weights, whatever its input's. Arrays need a `freeze`."""

    def freeze(self) -> None:
        self._matrix, self._shift = (
            self.weight.T.numpy(force=True).copy(),
            self.bias.numpy(force=True),
        )

    def forward(self, x: Array) -> Array:
        if type(x) is not np.ndarray:
            return super().forward(x.to(self.weight.dtype))
        matrix = self._matrix
        result = x.reshape(-1, len(matrix)).astype(matrix.dtype, copy=False) @ matrix
        result += self._shift
        return result.reshape(*x.shape[:-1], matrix.shape[1])


class MLP(nn.Sequential):
    def __init__(self, inputs: int, hidden: int, outputs: int) -> None:
        super().__init__(Linear(inputs, hidden), nn.SiLU(), Linear(hidden, outputs))

    def forward(self, x: Array) -> Array:
        first, _, second = self
        return second.forward(silu(first.forward(x)))
