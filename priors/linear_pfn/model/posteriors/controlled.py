"""A problem's posterior, from an engine's answer to what its controls leave."""

from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np

from linear_pfn.model.controls import Controls, has_controls
from linear_pfn.model.evidence import Noise
from linear_pfn.model.observed import slices
from linear_pfn.model.posteriors.coefficients import CoefficientLaws
from linear_pfn.model.posteriors.mixture import Mixture
from linear_pfn.model.posteriors.posterior import (
    GaussianPosterior,
    MarginalPosterior,
    MixturePosterior,
    Posterior,
)
from linear_pfn.model.posteriors.predictive import ListedMixture, Predictive
from linear_pfn.model.problem import Problem
from linear_pfn.model.types import Floats

_ROWS_AT_ONCE = 2048


def controlled(solve: Callable[[Problem], Posterior], problem: Problem) -> Posterior:
    if not has_controls(problem):
        return solve(problem)
    found = solve((controls := Controls(problem)).free)
    if isinstance(found, MixturePosterior):
        return _OfModels(found, controls)
    assert isinstance(found, MarginalPosterior)
    return _OfMarginals(found, controls)


class _Controlled(Posterior):
    def __init__(self, found: Posterior, controls: Controls) -> None:
        self._answer, self._controls, self.problem = found, controls, controls.problem
        self.pip, self.coef = found.pip, controls.coef(found.coef)
        self.converged, self.notes, self.doubt = found.converged, found.notes, found.doubt
        self.expected_error, self.has_intervals = found.expected_error, found.has_intervals

    @property
    def is_finite(self) -> bool:
        return self._answer.is_finite

    @property
    def answers(self) -> Sequence[Posterior]:
        return [self._answer]


class _OfModels(_Controlled, MixturePosterior):
    _answer: MixturePosterior

    def __init__(self, found: MixturePosterior, controls: Controls) -> None:
        super().__init__(found, controls)
        self.models, self.probabilities = found.models, found.probabilities
        self.is_exact = found.is_exact

    @cached_property
    def mixture(self) -> Mixture:
        return self._answer.mixture.with_controls(self._controls)


class _OfMarginals(_Controlled, GaussianPosterior):
    _answer: MarginalPosterior

    @cached_property
    def coefficients(self) -> CoefficientLaws:
        law, held, widening = (
            self._answer.coefficients,
            self._controls.held,
            self._controls.widening,
        )
        loc, scale = (own * np.sqrt(widening)[:, None] for own in (law.loc, law.scale))
        variance = self._answer.noise_variance * self._leverage(np.eye(len(held))[held])
        loc[held], scale[held] = self.coef[held, None], np.sqrt(variance)[:, None]
        return CoefficientLaws(law.df, loc, scale)

    def predictive(
        self, x: Floats, components: int | None = None, spread: Floats | None = None
    ) -> Predictive:
        problem, parts = self.problem, slices(len(x), _ROWS_AT_ONCE)
        leverage = np.concatenate([self._leverage(problem.centred_design(x[own])) for own in parts])
        leverage += 1 / problem.intercept_precision + (1 if spread is None else spread)
        df = np.full((len(x), 1), Noise.of(self._answer.problem).df)
        loc = self.intercept + problem.terms.signal(x, self.coef)
        scale = np.sqrt(self._answer.noise_variance * leverage)
        return ListedMixture(df, loc[:, None], scale[:, None])

    def _leverage(self, z: Floats) -> Floats:
        own = z[:, self._controls.held] @ self._controls.root
        return self._answer.leverage(z @ self._controls.lift()) + np.vecdot(own, own)
