"""Tables and outcomes on which an approximate posterior tends to fail, with no sign of it.

Each takes a z-scored table (n, p), and gives another, a signal (n,), and the sd of the noise.
"""

from typing import NamedTuple

import numpy as np

from linear_pfn.model.terms import z_score
from linear_pfn.model.types import Floats


class Trap(NamedTuple):
    x: Floats
    signal: Floats
    noise_sd: float

    def outcome(self, rng: np.random.Generator, x: Floats, copies: int) -> Floats:
        """As `stray_outcome`."""
        y = self.signal + self.noise_sd * rng.standard_normal((copies, len(x)))
        return (y - y.mean()) / (y.std() + 1e-9)


def draw_trap(rng: np.random.Generator, x: Floats) -> Trap:
    kinds = [omitted_square, little_noise, stray_cells, *[near_copies] * 2 * (x.shape[1] > 1)]
    return kinds[rng.integers(len(kinds))](rng, x)


def near_copies(rng: np.random.Generator, x: Floats) -> Trap:
    """The outcome follows the small difference between two predictors."""
    x, (a, b), gap = x.copy(), rng.permutation(x.shape[1])[:2], rng.standard_normal(len(x))
    x[:, b] = x[:, a] + 10 ** rng.uniform(-2.6, -0.5) * gap
    others = rng.integers(2) * sparse_signal(rng, x)
    return Trap(z_score(x), gap + others, 10 ** rng.uniform(-0.7, 0.6))


def omitted_square(rng: np.random.Generator, x: Floats) -> Trap:
    square = x[:, rng.integers(x.shape[1])] ** 2
    return Trap(x, sparse_signal(rng, x) + 10 ** rng.uniform(-1.7, -0.5) * square, 1.0)


def little_noise(rng: np.random.Generator, x: Floats) -> Trap:
    return Trap(x, sparse_signal(rng, x), 10 ** rng.uniform(-2.5, -0.5))


def stray_cells(rng: np.random.Generator, x: Floats) -> Trap:
    """A few cells hold a code for a gap, such as -99."""
    signal, x, count = sparse_signal(rng, x), x.copy(), rng.integers(1, 5)
    rows = rng.integers(len(x), size=1 if rng.random() < 0.3 else count)
    x[rows, rng.integers(x.shape[1], size=count)] = -(10 ** rng.uniform(1, 2.5))
    return Trap(z_score(x), signal, 10 ** rng.uniform(-0.5, 0.3))


def few_effects(rng: np.random.Generator, x: Floats) -> Trap:
    """No trap by itself, but what a wide table needs: its prior also draws hundreds."""
    return Trap(x, sparse_signal(rng, x[:, :12]), 10 ** rng.uniform(-0.5, 0.5))


def sparse_signal(rng: np.random.Generator, x: Floats) -> Floats:
    """A few main effects, and perhaps products, whose parents need have no effect."""
    p = x.shape[1]
    chosen = x[:, rng.permutation(p)[: rng.geometric(0.3)]]
    signal = chosen @ rng.normal(0, 0.5, chosen.shape[1])
    for _ in range(rng.geometric(0.55) - 1 if p > 1 else 0):
        source = chosen if chosen.shape[1] > 1 and rng.random() < 0.6 else x
        signal += rng.normal(0, 0.4) * source[:, rng.permutation(source.shape[1])[:2]].prod(axis=1)
    return signal
