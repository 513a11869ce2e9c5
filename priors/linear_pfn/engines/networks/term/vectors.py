"""Operations on rows of numbers, each once for NumPy and once as loops for numba."""

import math

import numpy as np

from linear_pfn.engines.networks.term.kernels import compiled_as, inline, kernel, lean
from linear_pfn.model.types import Floats, Ints, Mask


@inline
def _copy(target: Floats, source: Floats) -> None:
    for i in range(len(target)):
        target[i] = source[i]


@compiled_as(_copy)
def copy(target: np.ndarray, source: np.ndarray) -> None:
    target[:] = source


@inline
def _add_multiple(total: Floats, factor: float, more: Floats) -> None:
    for i in range(len(total)):
        total[i] += factor * more[i]


@compiled_as(_add_multiple)
def add_multiple(total: Floats, factor: float, more: Floats) -> None:
    total += factor * more


@inline
def _add_squares(total: Floats, factor: float, more: Floats) -> None:
    for i in range(len(total)):
        total[i] += factor * more[i] ** 2


@compiled_as(_add_squares)
def add_squares(total: Floats, factor: float, more: Floats) -> None:
    total += factor * more**2


@inline
def _best_among(values: Floats, is_open: Mask) -> int:
    best, largest = 0, -math.inf
    for i in range(len(values)):
        value = values[i] if is_open[i] else -math.inf
        if value > largest:
            best, largest = i, value
    return best


@compiled_as(_best_among)
def best_among(values: Floats, is_open: Mask) -> int:
    """The place of the largest open value, or 0 if none is."""
    return int(np.where(is_open, values, -np.inf).argmax())


@inline
def _subtract_outer(matrix: Floats, left: Floats, right: Floats) -> None:
    for i in range(len(left)):
        factor = left[i]
        for j in range(len(right)):
            matrix[i, j] -= factor * right[j]


@compiled_as(_subtract_outer)
def subtract_outer(matrix: Floats, left: Floats, right: Floats) -> None:
    matrix -= np.outer(left, right)


@kernel
def _scaled_square(matrix: Floats, index: Ints, scale: Floats) -> Floats:
    square = np.empty((len(index), len(index)))
    for i in range(len(index)):
        for j in range(len(index)):
            square[i, j] = matrix[index[i], index[j]] * scale[index[i]] * scale[index[j]]
    return square


@compiled_as(_scaled_square)
def scaled_square(matrix: Floats, index: Ints, scale: Floats) -> Floats:
    """These rows and columns, each times its scale."""
    return matrix[np.ix_(index, index)] * scale[index, None] * scale[index]


@kernel
def invert(matrix: Floats, ridge: Floats) -> float:
    """Replace a positive semidefinite matrix M by the inverse of A = M + diag(ridge). Gives log|A|.

    It sweeps one pivot at a time. None can be under its ridge, whatever rounding says.
    """
    size, log_det = len(ridge), 0.0
    column, scaled = np.empty(size), np.empty(size)
    for k in range(size):
        pivot = max(matrix[k, k], 0.0) + ridge[k]
        for i in range(size):
            column[i] = matrix[k, i]
            scaled[i] = column[i] / pivot
        subtract_outer(matrix, column, scaled)
        for i in range(size):
            matrix[i, k] = matrix[k, i] = scaled[i]
        matrix[k, k] = -1 / pivot
        log_det += math.log(pivot)
    matrix *= -1.0
    return log_det


@kernel
def _linear(x: Floats, matrix: Floats) -> Floats:
    result, last = x @ matrix[:-1], len(matrix) - 1
    for i in range(len(result)):
        for f in range(result.shape[1]):
            result[i, f] += matrix[last, f]
    return result


@compiled_as(_linear)
def linear(x: Floats, matrix: Floats) -> Floats:
    """The matrix's last row is the bias."""
    return x @ matrix[:-1] + matrix[-1]


@lean
def _add(total: Floats, more: Floats) -> None:
    for i in range(len(total)):
        row = min(i, len(more) - 1)
        for f in range(more.shape[1]):
            total[i, f] += more[row, f]


@compiled_as(_add)
def add(total: Floats, more: Floats) -> None:
    """To its first columns. `more` has as many rows, or one for all."""
    total[:, : more.shape[1]] += more


@inline
def _send(inbox: Floats, weight: float, first: Floats, second: Floats) -> None:
    for f in range(len(first)):
        inbox[f] += weight * max(first[f] + second[f], 0.0)


@compiled_as(_send)
def send(inbox: Floats, weight: float, first: Floats, second: Floats) -> None:
    """Add the message that two parts make together."""
    inbox += weight * np.maximum(first + second, 0.0)


@kernel
def _normalized(x: Floats) -> Floats:
    result = np.empty_like(x)
    for i in range(len(x)):
        squares = 0.0
        for f in range(x.shape[1]):
            squares += x[i, f] ** 2
        factor = 1 / math.sqrt(squares / x.shape[1] + 1e-5)
        for f in range(x.shape[1]):
            result[i, f] = x[i, f] * factor
    return result


@compiled_as(_normalized)
def normalized(x: Floats) -> Floats:
    """Each row, to a mean square of 1."""
    return x / np.sqrt(np.mean(x**2, axis=1, keepdims=True) + 1e-5)


@kernel
def _gated(x: Floats) -> Floats:
    half = x.shape[1] // 2
    result = np.empty((len(x), half))
    for i in range(len(x)):
        gates, values = x[i, :half], x[i, half:]
        for f in range(half):
            result[i, f] = max(gates[f], 0.0) * values[f]
    return result


@compiled_as(_gated)
def gated(x: Floats) -> Floats:
    """Each row's first half, where it is positive, times its second."""
    gates, values = np.hsplit(x, 2)
    return np.maximum(gates, 0.0) * values


@lean
def _soften(x: Floats, limit: float) -> None:
    for i in range(len(x)):
        for f in range(x.shape[1]):
            x[i, f] *= limit / (limit + abs(x[i, f]))


@compiled_as(_soften)
def soften(x: Floats, limit: float) -> None:
    """In place. Small values stay about as they are, and none passes the limit."""
    x *= limit / (limit + np.abs(x))
