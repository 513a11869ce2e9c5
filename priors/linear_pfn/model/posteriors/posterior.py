"""What an engine answers. The network gives marginals, and the other two whole models."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from linear_pfn.model.notes import Note
from linear_pfn.model.posteriors.coefficients import CoefficientLaws
from linear_pfn.model.posteriors.mixture import Mixture, Parameters
from linear_pfn.model.posteriors.predictive import COMPONENTS, Predictive
from linear_pfn.model.problem import Problem
from linear_pfn.model.types import Floats, Ints, Mask

_PURITIES = 1, 0.99, 0.95, 0.9, 0.8, 0.7, 0.6, 0.5, 0.4, 0.3, 0.2, 0.1


class Posterior(ABC):
    problem: Problem
    pip: Floats  # (T,)
    coef: Floats  # (d,) means, on the problem's scale
    own: Floats = np.empty(0)  # (m,) the means of the family's own parameters
    converged: bool = True
    doubt: str | None = None  # why an approximation may be far off
    expected_error: float | None = None  # the largest in a PIP, by an approximation's own estimate
    has_intervals: bool = False
    notes: Sequence[Note] = ()

    @property
    def is_finite(self) -> bool:
        return bool(np.isfinite(self.pip).all() and np.isfinite(self.coef).all())

    @property
    def intercept(self) -> float:
        return self.problem.intercept(self.coef)

    @property
    def coefficients(self) -> CoefficientLaws:
        """If it has intervals."""
        raise NotImplementedError

    @property
    def parts(self) -> Sequence["Posterior"]:
        """One for each imputed table, if it is their average."""
        return [self]

    @property
    def answers(self) -> Sequence["Posterior"]:
        """The engine's own, which it was made from."""
        return [self]


class GaussianPosterior(Posterior):
    """Of the problem as it stands, whose noise is Gaussian."""

    @abstractmethod
    def predictive(
        self, x: Floats, components: int | None = None, spread: Floats | None = None
    ) -> Predictive:
        """For new rows (m, p), on the problem's scale. `components` thins even an exact law.

        `spread` (m,) multiplies the noise variance, for a problem whose rows were weighted.
        """


class MarginalPosterior(GaussianPosterior):
    """It has no whole models, but one Gaussian says how its coefficients vary together."""

    noise_variance: float

    @abstractmethod
    def leverage(self, z: Floats) -> Floats:
        """The variance of z @ coef for z (m, d), in units of the noise's."""


class CredibleSet(NamedTuple):
    members: list[int]
    probability: float  # that at least one is active
    purity: float  # the least absolute correlation between two of them


class JointPosterior(Posterior):
    models: Mask  # (M, T), all different
    probabilities: Floats  # (M,)
    is_exact: bool = False  # whether those are all models, and not a sample
    has_intervals = True

    @abstractmethod
    def draw(self, rng: np.random.Generator, count: int) -> Parameters:
        """Independent draws."""

    def __getstate__(self) -> dict[str, Any]:
        """As bits and without the mixture, a pickle is some tenth of the size."""
        state = {key: value for key, value in vars(self).items() if key != "mixture"}
        return state | {"models": np.packbits(self.models, axis=1)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        models = np.unpackbits(state["models"], axis=1, count=len(state["pip"])).view(bool)
        vars(self).update(state, models=models)

    def probability_any(self, members: Sequence[int]) -> float:
        return min(float(self.probabilities[self.models[:, members].any(axis=1)].sum()), 1.0)

    def credible_sets(self, level: float, purity: float) -> list[CredibleSet]:
        """Disjoint sets, the purest first, each grown from the likeliest term not yet in one."""
        similarity, sets = self.problem.similarity(), []
        free = ~self.problem.terms.forced & (self.pip > 0)
        seeds = np.argsort(-self.pip, kind="stable")
        for least in [*(step for step in _PURITIES if step > purity), purity]:
            similar = similarity >= least
            for seed in seeds:
                if free[seed] and (members := self._grow(seed, similar, free, level)):
                    free[members] = False
                    found = float(similarity[np.ix_(members, members)].min())
                    sets.append(CredibleSet(members, self.probability_any(members), found))
        return sorted(sets, key=lambda own: (-self.pip[own.members[0]], own.members[0]))

    def _grow(self, seed: int, similar: Mask, free: Mask, level: float) -> list[int]:
        """Add what covers the most mass that is still missed. Empty if that never suffices."""
        members, options = [seed], np.flatnonzero(free & similar[seed])
        if self.pip[options].sum() < level:  # as for most, which spares a pass over the models
            return []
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


class MixturePosterior(JointPosterior, GaussianPosterior):
    """Given a model, all else follows from the problem."""

    @property
    @abstractmethod
    def mixture(self) -> Mixture: ...

    @property
    def coefficients(self) -> CoefficientLaws:
        return self.mixture.coefficients

    def draw(self, rng: np.random.Generator, count: int) -> Parameters:
        return self.mixture.draw(rng, count)

    def predictive(
        self, x: Floats, components: int | None = None, spread: Floats | None = None
    ) -> Predictive:
        mean = self.intercept + self.problem.terms.signal(x, self.coef)
        components = components or (None if self.is_exact else COMPONENTS)
        spread = np.ones(len(x)) if spread is None else spread
        return self.mixture.predictive(x, mean, components, spread)


class OneModel(MixturePosterior):
    """Given that the model (T,) is the true one."""

    is_exact = True

    def __init__(self, problem: Problem, model: Mask) -> None:
        self.problem, self.models, self.probabilities = problem, model[None], np.ones(1)
        self.pip, self.coef = model.astype(float), self.mixture.mean()

    @cached_property
    def mixture(self) -> Mixture:
        return Mixture(self.problem, self.models, self.probabilities)


def distinct_models(packed: np.ndarray, terms: int) -> tuple[Mask, Ints]:
    """Of models as packed bits (M, bytes): the different ones, and each one's place among those."""
    rows = np.ascontiguousarray(packed).view(f"V{packed.shape[1]}").ravel()
    distinct, places = np.unique(rows, return_inverse=True)
    return np.unpackbits(distinct[:, None].view(np.uint8), axis=1, count=terms).view(bool), places
