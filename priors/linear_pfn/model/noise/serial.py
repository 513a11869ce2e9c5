"""Noise that follows its own last value, which Prais and Winsten's transformation undoes."""

import math

import numpy as np

from linear_pfn.model.noise.passes import Passes
from linear_pfn.model.noise.residuals import Residuals
from linear_pfn.model.observed import Observed
from linear_pfn.model.problem import Blocks, design_blocks
from linear_pfn.model.terms import Terms
from linear_pfn.model.types import Floats, Ints

_LARGEST, _ROUNDS = 0.99, 3


class Whitened(Passes):
    """Each row less `rho` times its group's last one, scaled to keep the noise's variance."""

    def __init__(self, terms: Terms, data: Observed, rho: float) -> None:
        self.rho, self._previous = rho, data.previous(data.groups)
        self._own = np.where(self._previous < 0, 1, 1 / math.sqrt(1 - rho**2))
        self._last = rho * self._own * (self._previous >= 0)
        super().__init__(terms, data)

    def whiten(self, values: Floats) -> Floats:
        return (self._own * values.T - self._last * values[self._previous].T).T

    def signal(self, coef: Floats) -> Floats:
        return self.whiten(super().signal(coef))

    def _formed(self, y: Floats) -> Blocks:
        for rows, a in super()._formed(y):
            ((_, before),) = design_blocks(
                self.terms, [self.data.x[self._previous[rows]]], y[None, rows]
            )
            a[:-1] = self._own[rows] * a[:-1] - self._last[rows] * before[:-1]
            yield rows, a


def whitened(passes: Passes, y: Floats) -> Whitened:
    """The autocorrelation and the pilot are fitted in turn, from the outcome's own."""
    data, errors = passes.data, y
    previous = data.previous(data.groups)
    for _ in range(_ROUNDS):
        rho = autocorrelation(errors, previous, data.groups)
        rho += (1 + 4 * rho) / len(y)  # by which it falls short
        own = Whitened(passes.terms, passes.data, float(np.clip(rho, -_LARGEST, _LARGEST)))
        errors = y - passes.signal(Residuals(own, own.whiten(y), np.ones(len(y))).pilot.coef)
    return own


def autocorrelation(errors: Floats, previous: Ints, groups: Ints | None = None) -> float:
    """Around the mean, or around each group's with Nickell's (1981) correction for that."""
    own = np.zeros(len(errors), int) if groups is None else groups
    errors = errors - (np.bincount(own, errors) / np.bincount(own).clip(1))[own]
    now, before = errors[previous >= 0], errors[previous[previous >= 0]]
    rho = float(2 * now @ before / (now @ now + before @ before + 1e-300))
    return rho + (1 + rho) * int(own.max()) / max(len(now), 1)
