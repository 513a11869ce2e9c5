"""Each coefficient's posterior: zero, or with probability PIP a mixture of Student-t laws."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from linear_pfn.model.posteriors.predictive import ListedMixture
from linear_pfn.model.types import Floats, Ints


class Components(NamedTuple):
    """Of M models with k effects each, and K components for each of those."""

    effects: Ints  # (M, k)
    mass: Floats  # (M, K)
    loc: Floats  # (M, k, K)
    scale: Floats  # (M, k, K)

    def of_effect(self, j: int) -> Floats:
        m, slot = np.nonzero(self.effects == j)
        return np.reshape([self.mass[m], self.loc[m, slot], self.scale[m, slot]], (3, -1))


@dataclass(frozen=True)
class CoefficientLaws:
    """The mixtures, with K equally likely components each. NaN for an effect in no model."""

    df: float
    loc: Floats  # (d, K)
    scale: Floats  # (d, K)

    @classmethod
    def thinned(cls, df: float, d: int, blocks: Sequence[Components]) -> "CoefficientLaws":
        """Each of the d effects' components are cut down to evenly spaced ones."""
        size = int(np.clip(2**18 // d, 256, 2048))
        loc, scale = np.full((2, d, size), np.nan)
        for j in range(d):
            mass, locs, scales = np.hstack([block.of_effect(j) for block in blocks])
            if mass.any():
                order = locs.argsort()
                picks = order[evenly(mass[order], size)]
                loc[j], scale[j] = locs[picks], scales[picks]
        return cls(df, loc, scale)

    def summarize(self, level: float, pip: Floats) -> Floats:
        """Mean, sd and the central interval's ends, (4, d). A `pip` of 1 means given inclusion."""
        seen = ~np.isnan(self.loc[:, 0])
        result = np.tile(np.where(pip < 1, 0, np.nan), (4, 1))
        loc, scale, pip = self.loc[seen], self.scale[seen], pip[seen]
        variance = loc.var(axis=1) + (scale**2).mean(axis=1) * self.df / (self.df - 2)
        mean, law = loc.mean(axis=1), ListedMixture(np.full((len(loc), 1), self.df), loc, scale)

        tail = np.array([[(1 - level) / 2], [(1 + level) / 2]])
        negative = pip * law.cdf(0)
        is_zero = (negative < tail) & (tail <= negative + 1 - pip)
        inner = np.where(tail <= negative, tail, tail - 1 + pip) / np.maximum(pip, 1e-300)
        ends = np.where(is_zero, 0, law.ppf(np.where(is_zero, np.nan, inner)))
        result[:, seen] = pip * mean, np.sqrt(pip * (variance + (1 - pip) * mean**2)), *ends
        return result


def evenly(mass: Floats, count: int) -> Ints:
    """Indices at equal steps of the cumulated mass: a sample with little noise and no seed."""
    cumulated = mass.cumsum()
    return cumulated.searchsorted((np.arange(count) + 0.5) / count * cumulated[-1])
