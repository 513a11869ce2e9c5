"""The posterior given a table with gaps: the average of those given its imputed versions."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from linear_pfn.model.posteriors.coefficients import CoefficientLaws, Components
from linear_pfn.model.posteriors.mixture import Parameters
from linear_pfn.model.posteriors.posterior import JointPosterior, Posterior, distinct_models
from linear_pfn.model.types import Floats


class Pooled(Posterior):
    def __init__(self, parts: Sequence[Posterior]) -> None:
        self._parts, self.problem = parts, parts[0].problem
        self.pip = np.mean([part.pip for part in parts], axis=0)
        self.coef = np.mean([part.coef for part in parts], axis=0)
        self.own = np.mean([part.own for part in parts], axis=0)
        self.converged = all(part.converged for part in parts)
        self.doubt = next((part.doubt for part in parts if part.doubt), None)
        self.has_intervals = all(part.has_intervals for part in parts)
        if errors := [part.expected_error for part in parts if part.expected_error]:
            self.expected_error = float(np.mean(errors))
        self.notes = [*{note.kind: note for part in parts for note in part.notes}.values()]

    @property
    def is_finite(self) -> bool:
        return all(part.is_finite for part in self._parts)

    @property
    def intercept(self) -> float:
        return float(np.mean([part.intercept for part in self._parts]))

    @property
    def parts(self) -> Sequence[Posterior]:
        return self._parts

    @property
    def answers(self) -> Sequence[Posterior]:
        return [answer for part in self._parts for answer in part.answers]

    @property
    def pip_error(self) -> Floats:
        """The standard error of each PIP, from there being only so many imputations."""
        apart = np.array([part.pip for part in self._parts]) - self.pip
        squares, count = (apart**2).sum(axis=0), len(apart)
        # They come from one chain. The estimate of their autocorrelation is low by about 2 / count.
        memory = ((apart[1:] * apart[:-1]).sum(axis=0) / (squares + 1e-300) + 2 / count).clip(
            0, 0.9
        )
        return np.sqrt(squares / count / (count - 1) * (1 + memory) / (1 - memory))

    @cached_property
    def coefficients(self) -> CoefficientLaws:
        owner, blocks = self.problem.terms.owner, []
        for part in self._parts:  # each effect counts as a model of its own
            law, effects = part.coefficients, np.arange(len(owner))[:, None]
            mass = part.pip[owner, None] * np.isfinite(law.loc)
            blocks.append(Components(effects, mass, law.loc[:, None], law.scale[:, None]))
        return CoefficientLaws.thinned(law.df, len(owner), blocks)


class PooledJoint(Pooled, JointPosterior):
    def __init__(self, parts: Sequence[JointPosterior]) -> None:
        super().__init__(parts)
        self._joint = parts
        packed = np.vstack([np.packbits(part.models, axis=1) for part in parts])
        self.models, places = distinct_models(packed, len(self.pip))
        mass = np.concatenate([part.probabilities for part in parts])
        self.probabilities = np.bincount(places, mass) / len(parts)

    def draw(self, rng: np.random.Generator, count: int) -> Parameters:
        counts = rng.multinomial(count, np.full(len(self._joint), 1 / len(self._joint)))
        each = [part.draw(rng, int(own)) for part, own in zip(self._joint, counts, strict=True)]
        order = rng.permutation(count)
        return Parameters._make(np.concatenate(field)[order] for field in zip(*each, strict=True))


def pooled(parts: Sequence[Posterior]) -> Posterior:
    if len(parts) == 1:
        return parts[0]
    joint = [part for part in parts if isinstance(part, JointPosterior)]
    return PooledJoint(joint) if joint else Pooled(parts)
