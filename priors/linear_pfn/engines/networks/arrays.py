"""The effect network's operations in NumPy. `training/networks/tensors.py` has them in torch.

A forward pass on one table is some 1,500 operations on tiny arrays, so its time is their overhead,
and NumPy's is a fraction of torch's. So the network is written once, and takes either module as
`xp`. The array API standard would not do: it lacks half of these, and its wrappers are slower.
"""

from functools import partial

import numpy as np
from scipy.linalg.lapack import dpotrf, dpotri, dpotrs
from scipy.special import expit, log_expit

LIFTS = 1 + 1e-14, 1 + 1e-12

log, exp, sqrt, tanh = np.log, np.exp, np.sqrt, np.tanh
sigmoid, log_sigmoid, softplus = expit, log_expit, partial(np.logaddexp, 0)
at_least, at_most = np.maximum, np.minimum
concat, stack, detach = np.concatenate, np.array, np.asarray
total = partial(np.add.reduce, axis=1, keepdims=True)


@np.errstate(over="ignore")  # which gives the right limit
def silu(x: np.ndarray) -> np.ndarray:
    result = np.negative(x)
    np.exp(result, out=result)
    result += 1
    return np.divide(x, result, out=result)


def asinh(x: np.ndarray) -> np.ndarray:
    """NumPy's own is not vectorized on most processors."""
    size = np.abs(x)
    return np.copysign(np.log(size + np.sqrt(size * size + 1)), x)


def normalize(x: np.ndarray) -> np.ndarray:
    """Over the last axis."""
    width = x.shape[-1]
    x = x - np.einsum("...w->...", x)[..., None] / width
    x *= ((np.einsum("...w,...w->...", x, x) / width + 1e-5) ** -0.5)[..., None]
    return x


def broadcast(x: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    return np.full(shape, x)


def take(x: np.ndarray, index: np.ndarray) -> np.ndarray:
    return x.take(index, 1)


def channels_last(x: np.ndarray) -> np.ndarray:
    """(channels, B, d) to (B, d, channels)."""
    return x.transpose(1, 2, 0)


def channels_first(x: np.ndarray) -> np.ndarray:
    """(B, d, channels) to one (B, d) for each channel."""
    return x.transpose(2, 0, 1)


def split(x: np.ndarray, size: int) -> list[np.ndarray]:
    """The last axis, into pieces of this size."""
    return [x[..., start : start + size] for start in range(0, x.shape[-1], size)]


def like(x: np.ndarray, other: np.ndarray) -> np.ndarray:
    """Floats in the precision of `other`, and indices as they are."""
    return x if x.dtype.kind == "i" else x.astype(other.dtype, copy=False)


def solve(gram: np.ndarray, tau: np.ndarray, shift: np.ndarray) -> tuple[np.ndarray, ...]:
    """The mean (B, d), variances and covariance (B, d, d) for the precision gram + diag(tau).

    Rounding can make a system with dependent columns indefinite. Only its diagonal is then lifted.
    """
    mean, work = np.empty_like(shift), gram.copy()
    diagonal = work.reshape(len(work), -1)[:, :: work.shape[1] + 1]
    diagonal += tau
    for b, own in enumerate(work.mT):  # LAPACK works in place on a transpose, which has its order
        for lift in LIFTS:
            if not dpotrf(own, lower=True, overwrite_a=True)[1]:
                break
            work[b] = gram[b]
            diagonal[b] = lift * (diagonal[b] + tau[b])
        else:
            dpotrf(own, lower=True, overwrite_a=True)
        mean[b] = dpotrs(own, shift[b], lower=True)[0]
        dpotri(own, lower=True, overwrite_c=True)
    variance = diagonal.copy()
    diagonal /= 2
    return mean, variance, work + work.mT


class Linear:
    """It works in the precision of its matrix, whatever its input's."""

    def __init__(self, weight: np.ndarray, bias: np.ndarray, dtype: type) -> None:
        self._matrix: np.ndarray = weight.T.astype(dtype, order="C")
        self._bias: np.ndarray = bias.astype(dtype)

    def __call__(self, x: np.ndarray) -> np.ndarray:
        matrix = self._matrix
        result = x.reshape(-1, len(matrix)).astype(matrix.dtype, copy=False) @ matrix
        result += self._bias
        return result.reshape(*x.shape[:-1], matrix.shape[1])
