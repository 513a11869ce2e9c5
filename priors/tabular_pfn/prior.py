"""Tables from random causal networks.

Independent causes pass through a few sparse layers, each node with its own noise and nonlinearity.
The table's columns are some of the nodes. The label is either an effect, read off other nodes, or
one of the causes, as a species is of a flower's measurements.

Axes: B datasets, r rows, and nodes or columns.
"""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from pfnkit import ClassificationBatch, InputError

_ACTIVATIONS = (
    lambda v: v,
    np.tanh,
    lambda v: np.maximum(v, 0),
    np.abs,
    lambda v: np.sin(1.5 * v),
    lambda v: np.exp(-v * v),
)
_ACTIVATION_SHARES = 0.35, 0.25, 0.2, 0.08, 0.06, 0.06


@dataclass(frozen=True)
class CausalPrior:
    rows: tuple[int, int] = (16, 200)  # context rows; each batch draws these three log-uniformly
    features: tuple[int, int] = (2, 40)
    classes: tuple[int, int] = (2, 6)
    layers: tuple[int, int] = (1, 3)
    query_rows: int = 48
    batch_size: int = 16

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if np.min(value) < (2 if name in ("classes", "rows") else 1):
                raise InputError(f"{name} is too small")
            if isinstance(value, tuple) and value[0] > value[1]:
                raise InputError(f"{name} must be [low, high], in that order")

    def sample(self, rng: Generator) -> ClassificationBatch:
        n, p, k = (
            _log_uniform_count(rng, *own) for own in (self.rows, self.features, self.classes)
        )
        shape, width = (self.batch_size, n + self.query_rows), p + 4
        as_cause = _labels(rng, shape, k)
        label_causes = rng.random((self.batch_size, 1)) < 0.4

        causes = _causes(rng, as_cause, k, width, label_causes)
        nodes = [causes]
        for _ in range(rng.integers(*self.layers, endpoint=True)):
            nodes.append(_layer(rng, nodes[-1]))
        x = _pick(rng, np.concatenate(nodes, axis=2), p)
        y = np.where(label_causes, as_cause, _label_as_effect(rng, x, nodes[-1], k))

        noisy = rng.random(shape) < _log_uniform(rng, 1e-3, 0.1, (self.batch_size, 1))
        y = np.where(noisy, rng.integers(k, size=shape), y)
        x = _measured(rng, x)
        x = _standardized(x, by=x[:, :n])
        return ClassificationBatch(x[:, :n], y[:, :n], x[:, n:], y[:, n:], k)


def _labels(rng: Generator, shape: tuple[int, int], k: int) -> np.ndarray:
    """With unequal shares, (B, r)."""
    borders = rng.dirichlet(np.full(k, 4), shape[0]).cumsum(axis=1)[:, None, :-1]
    return (rng.random((*shape, 1)) > borders).sum(axis=2)


def _causes(
    rng: Generator, labels: np.ndarray, k: int, width: int, is_shifted: np.ndarray
) -> np.ndarray:
    """Normal or uniform, (B, r, width). A few are strong, and others hardly matter."""
    size, shape = len(labels), (*labels.shape, width)
    is_uniform = rng.random((size, 1, width)) < rng.random((size, 1, 1)) ** 2
    causes = np.where(
        is_uniform, 12**0.5 * (rng.random(shape, np.float32) - 0.5), _normal(rng, shape)
    )
    shifts = _normal(rng, (size, k, width)) * _log_uniform(rng, 0.3, 4, (size, 1, 1))
    shifts *= is_shifted[..., None] * (
        rng.random((size, 1, width)) < rng.uniform(0.2, 1, (size, 1, 1))
    )
    spreads = np.exp(0.3 * is_shifted[..., None] * _normal(rng, (size, k, width)))
    own = np.arange(size)[:, None], labels
    strengths = np.arange(1, width + 1) ** -rng.uniform(0, 2, (size, 1, 1))
    return (_standardized(causes * spreads[own] + shifts[own]) * strengths).astype(np.float32)


def _layer(rng: Generator, parents: np.ndarray) -> np.ndarray:
    size, _, width = parents.shape
    is_edge = rng.random((size, width, width)) < _log_uniform(
        rng, min(2 / width, 1), 1, (size, 1, 1)
    )
    values = _standardized(parents @ (is_edge * _normal(rng, is_edge.shape)))
    values += 0.5 * _normal(rng, (size, 1, width))
    kinds = rng.choice(len(_ACTIVATIONS), (size,), p=_ACTIVATION_SHARES)
    for own, kind in zip(values, kinds, strict=True):
        own[:] = _ACTIVATIONS[kind](own)
    noise = _log_uniform(rng, 0.02, 0.7, (size, 1, 1)) * _log_uniform(rng, 0.5, 2, (size, 1, width))
    return _standardized(values) + noise * _normal(rng, values.shape)


def _label_as_effect(rng: Generator, x: np.ndarray, hidden: np.ndarray, k: int) -> np.ndarray:
    """The largest of k scores, or one score cut into k ranges. Its parents are seen or hidden."""
    size, p = len(x), x.shape[2]
    seen = np.concatenate([_standardized(x), np.zeros_like(hidden[..., p:])], axis=2)
    seen *= rng.random((size, 1, seen.shape[2])) < _log_uniform(rng, min(3 / p, 1), 1, (size, 1, 1))
    parents = np.where(rng.random((size, 1, 1)) < 0.6, _layer(rng, seen), hidden)
    scores = _standardized(parents @ _normal(rng, (size, parents.shape[2], k)))
    largest = (scores + 0.3 * _normal(rng, (size, 1, k))).argmax(axis=2)

    cuts = np.sort(_normal(rng, (size, 1, k - 1)), axis=2) / 2 + np.linspace(-1, 1, k + 1)[1:-1]
    ranges = (scores[..., :1] > cuts).sum(axis=2)
    names = rng.random((size, k)).argsort(axis=1)
    return np.where(rng.random((size, 1)) < 0.5, largest, np.take_along_axis(names, ranges, 1))


def _measured(rng: Generator, x: np.ndarray) -> np.ndarray:
    """As real columns are: some skewed, and some rounded to a few values."""
    x, (size, _, p) = _standardized(x), x.shape
    is_skewed, is_rounded = rng.random((2, size, 1, p)) < rng.random((2, size, 1, 1)) ** 3
    x = np.where(is_skewed, np.exp(rng.uniform(0.2, 1, (size, 1, p)).astype(np.float32) * x), x)
    return np.where(is_rounded, np.floor(x * _log_uniform(rng, 0.3, 3, (size, 1, p))), x)


def _pick(rng: Generator, nodes: np.ndarray, count: int) -> np.ndarray:
    """Columns from anywhere in the network, or mostly from its early or its late nodes."""
    size, _, total = nodes.shape
    keys = rng.random((size, 1, total)) + rng.normal(0, 2, (size, 1, 1)) * np.arange(total) / total
    return np.take_along_axis(nodes, rng.permuted(keys.argsort(axis=2)[..., :count], axis=2), 2)


def _standardized(values: np.ndarray, by: np.ndarray | None = None) -> np.ndarray:
    by = values if by is None else by
    sd = by.std(axis=1, keepdims=True)
    return (values - by.mean(axis=1, keepdims=True)) / np.where(sd > 1e-6, sd, 1)


def _normal(rng: Generator, shape: tuple[int, ...]) -> np.ndarray:
    return rng.standard_normal(shape, np.float32)


def _log_uniform(rng: Generator, low: float, high: float, shape: tuple[int, ...]) -> np.ndarray:
    return np.exp(rng.uniform(np.log(low), np.log(high), shape)).astype(np.float32)


def _log_uniform_count(rng: Generator, low: int, high: int) -> int:
    return min(int(np.exp(rng.uniform(np.log(low), np.log(high + 1)))), high)
