"""The engine for the term network, which reads any problem and knows when to doubt itself."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from linear_pfn.engines.arithmetic import softplus
from linear_pfn.engines.model_space import ModelSpace
from linear_pfn.engines.networks.engine import Network, NetworkPosterior
from linear_pfn.engines.networks.term.copies import shared_among_copies
from linear_pfn.engines.networks.term.covariance import Covariance
from linear_pfn.engines.networks.term.familiar_priors import unfamiliar_constant
from linear_pfn.engines.networks.term.forward import Marginals, forward
from linear_pfn.engines.networks.term.layers import Maps
from linear_pfn.engines.networks.term.subproblem import Subproblem
from linear_pfn.model.evidence import Noise
from linear_pfn.model.posteriors.coefficients import CoefficientLaws
from linear_pfn.model.posteriors.posterior import MarginalPosterior
from linear_pfn.model.posteriors.predictive import ListedMixture, Predictive
from linear_pfn.model.problem import Problem
from linear_pfn.model.terms import MAX_PREDICTORS
from linear_pfn.model.types import Floats

TRUSTED_ERROR = 0.08  # if it expects a larger one in some PIP, it doubts itself
# An expected error at which further layers are skipped. Factors and curves gain more from them.
_GOOD_ENOUGH, _GOOD_ENOUGH_FOR_BLOCKS = 0.025, 0.008
_ROWS_AT_ONCE = 2048


@dataclass(frozen=True, eq=False)
class TermEngine(Network):
    layers: Sequence[Maps]

    def unfamiliar(self, problem: Problem) -> str | None:
        if constant := unfamiliar_constant(problem.prior):
            return f"The network was not trained for a prior with {constant}"
        # Only live terms reach its layers, so more predictors than it has seen change little.
        return self.other_size(problem, (1, MAX_PREDICTORS))

    def solve(self, problem: Problem) -> "TermPosterior":
        own, terms = Subproblem.of(problem), problem.terms
        enough = _GOOD_ENOUGH if len(terms) == len(terms.effects) else _GOOD_ENOUGH_FOR_BLOCKS
        found = forward(self.layers, ModelSpace.of(problem), own, enough)
        found = shared_among_copies(problem, found)
        # Plain and compiled passes differ in their last digits, which nobody should see.
        pip, mean = (values.astype(np.float32).astype(float) for values in found[:2])
        return TermPosterior(self, problem, own, Marginals(pip, mean, *found[2:]))


class TermPosterior(NetworkPosterior, MarginalPosterior):
    def __init__(
        self, network: Network, problem: Problem, own: Subproblem, found: Marginals
    ) -> None:
        terms, self._subproblem, self._found = problem.terms, own, found
        self._mean = terms.times_root(found.pip[terms.owner] * found.mean)
        super().__init__(network.trained, problem, found.pip, self._mean)
        self.has_intervals = "coefficients" not in self.losses_off
        self.expected_error, self.noise_variance = round(found.error, 6), found.noise
        if not found.error <= TRUSTED_ERROR:
            self.doubt = f"it expects an error of about {found.error:.2f} in some PIP"

    @cached_property
    def coefficients(self) -> CoefficientLaws:
        """One Student-t each, with the mean and variance that the network gives."""
        terms, found, df = self.problem.terms, self._found, Noise.of(self.problem).df
        variance = found.variance.copy()
        for span, root in terms.roots:
            sd = np.sqrt(found.variance[span])
            variance[span] = np.diag(
                (root * sd) @ self._covariance.correlations(span) @ (root * sd).T
            )
        df = max(df, 3.0)
        loc, scale = terms.times_root(found.mean), np.sqrt(variance * (df - 2) / df)
        return CoefficientLaws(df, loc[:, None], scale[:, None])

    def leverage(self, z: Floats) -> Floats:
        return self._covariance.along(z)

    def _predictive(self, x: Floats, spread: Floats) -> Predictive:
        problem, found = self.problem, self._found
        parts = np.array_split(x, 1 + len(x) // _ROWS_AT_ONCE)
        leverage = np.concatenate([self._covariance.leverage(part) for part in parts])
        # The corrections vanish with the uncertainty about the coefficients, as they should.
        room = np.sqrt(leverage / (1 + leverage))
        scale = np.sqrt(found.noise * (spread + leverage)) * np.exp(room * found.stretch)
        df = 2 + 1 / (1 / Noise.of(problem).df + room**4 * softplus(found.tail - 2))
        loc = problem.intercept(self._mean) + problem.terms.signal(x, self._mean)
        return ListedMixture(df[:, None], loc[:, None], scale[:, None])

    @cached_property
    def _covariance(self) -> Covariance:
        return Covariance(self.problem, self._subproblem)
