"""A posterior over whole models, whether enumerated or sampled, and what follows from it."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from linear_pfn.effects import Floats, Mask
from linear_pfn.posterior.mixture import Mixture
from linear_pfn.posterior.predictive import StudentTMixture
from linear_pfn.posterior.statistics import Statistics
from linear_pfn.prior.model import LinearModel

_COMPONENTS = 1024  # of a thinned predictive law, whose quantiles cost time for each


class CredibleSet(NamedTuple):
    members: list[int]
    probability: float  # that at least one is active
    purity: float  # the least absolute correlation between two of them


class JointPosterior(ABC):
    model: LinearModel
    stats: Statistics
    models: Mask  # (M, d), all different
    probabilities: Floats  # (M,)
    pip: Floats  # (d,)
    coef: Floats  # (d,)
    converged: bool = True
    is_exact: bool = True

    @property
    @abstractmethod
    def mixture(self) -> Mixture: ...

    def predictive(self, x: Floats, quick: bool = False) -> StudentTMixture:
        """For new rows (m, p), on the scale of the fitted ones. `quick` thins even an exact law."""
        mean = self.stats.intercept(self.coef) + self.stats.candidates.signal(x, self.coef)
        return self.mixture.predictive(
            x, mean, None if self.is_exact and not quick else _COMPONENTS
        )

    def probability_any(self, effects: Sequence[int]) -> float:
        return min(float(self.probabilities[self.models[:, effects].any(axis=1)].sum()), 1.0)

    def credible_sets(self, level: float, purity: float) -> list[CredibleSet]:
        """Disjoint sets, each grown from the most probable effect that is in none yet."""
        similarity, sets = np.abs(self.stats.correlations()), []
        free = ~self.stats.candidates.forced & (self.pip > 0)
        for seed in np.argsort(-self.pip, kind="stable"):
            if free[seed] and (members := self._grow(seed, similarity >= purity, free, level)):
                free[members] = False
                least = float(similarity[np.ix_(members, members)].min())
                sets.append(CredibleSet(members, self.probability_any(members), least))
        return sets

    def _grow(self, seed: int, similar: Mask, free: Mask, level: float) -> list[int]:
        """Add what covers the most mass that is still missed. Empty if that never suffices."""
        members, options = [seed], np.flatnonzero(free & similar[seed])
        while self.probability_any(members) < level:
            options = options[similar[members[-1], options] & (options != members[-1])]
            if self.pip[members].sum() + self.pip[options].sum() < level:
                return []
            missed = np.flatnonzero(~self.models[:, members].any(axis=1))
            gains = np.einsum(
                "m,mj", self.probabilities[missed], self.models[np.ix_(missed, options)]
            )
            if not gains.any():
                return []
            members.append(options[gains.argmax()])
        for member in sorted(members, key=self.pip.__getitem__):  # later ones may make it idle
            if self.probability_any(rest := [j for j in members if j != member]) >= level:
                members = rest
        return sorted(map(int, members), key=lambda j: -self.pip[j])
