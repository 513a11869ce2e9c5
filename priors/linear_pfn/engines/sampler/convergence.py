"""Whether chains of inclusion indicators agree, and how precise their means are.

Each chain is split in two. With W the mean variance within these halves and B the variance of
their means, R-hat^2 = (W + B) / W. The Monte Carlo error follows Vehtari et al. (2021), on the
means of blocks of draws: autocovariances are taken around the mean of all chains, so that any
disagreement counts, and summed while Geyer's pairs of them stay positive.
"""

from typing import NamedTuple

import numpy as np

from linear_pfn.model.types import Floats

MAX_R_HAT = 1.05
_BLOCKS = 32  # per half


class Diagnostics(NamedTuple):
    """By term, (T,). One that is constant and equal in all chains gets 1, all draws and 0."""

    r_hat: Floats
    ess: Floats
    mcse: Floats

    def unsettled(self, tolerance: float) -> np.ndarray:
        return (self.r_hat >= MAX_R_HAT) | (self.mcse >= tolerance)


def diagnose(packed: np.ndarray, terms: int) -> Diagnostics:
    """For at least four draws a chain, as packed bits (chains, draws, bytes)."""
    chains, draws, _ = packed.shape
    blocks = min(_BLOCKS, draws // 2)
    edges = np.linspace(0, draws, 2 * blocks + 1).astype(int)
    parts = np.split(packed, edges[1:-1], axis=1)
    means = np.stack([np.unpackbits(part, axis=2, count=terms).mean(1) for part in parts], axis=1)
    means = means.reshape(2 * chains, blocks, terms)

    halves = means.mean(axis=1)
    within, between = (halves * (1 - halves)).mean(axis=0), halves.var(axis=0, ddof=1)
    spectrum = np.abs(np.fft.rfft(means - halves[:, None], 2 * blocks, axis=1)) ** 2
    covariance = np.fft.irfft(spectrum.mean(axis=0), axis=0)[: blocks // 2 * 2] / blocks + between
    pairs = np.minimum.accumulate(covariance[::2] + covariance[1::2]).clip(0)
    long_run = np.maximum(2 * pairs.sum(axis=0) - covariance[0], covariance[0])
    squared_error = long_run / (2 * chains * blocks)

    with np.errstate(divide="ignore", invalid="ignore"):
        r_hat = np.where(between > 0, np.sqrt(1 + between / within), 1)
        ess = np.fmin((within + between) / squared_error, chains * draws)
    return Diagnostics(r_hat, ess, np.sqrt(squared_error))
