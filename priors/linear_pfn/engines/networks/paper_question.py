"""The engine for the torch networks, which know only the paper's question."""

from dataclasses import dataclass

import numpy as np

from linear_pfn.engines.networks.engine import Network, NetworkPosterior
from linear_pfn.engines.networks.inputs import Inputs, Runner
from linear_pfn.model.posteriors.posterior import Posterior
from linear_pfn.model.posteriors.predictive import Predictive
from linear_pfn.model.prior import ModelPrior
from linear_pfn.model.problem import Problem
from linear_pfn.model.types import Floats

MAX_ATTENDED_ROWS = 5000  # attention down a column takes time in the square of this
_QUERY_ROWS_AT_ONCE = 2048
# Draws from the prior pass each of these all but about twice in 100.
_HEAVY_PRODUCT = 10  # its variance, which is 1 for independent predictors
_SETTLED = 0.1


@dataclass(frozen=True, eq=False)
class PaperQuestionEngine(Network):
    only_the_paper = True

    runner: Runner

    def keeps_rows(self, n: float) -> bool:
        return self.runner.reads_rows and n <= max(MAX_ATTENDED_ROWS, self.trained.rows[1])

    def objection(self, problem: Problem) -> str | None:
        if untrained := beyond_the_paper(problem, self.trained.prior):
            return f"the network was not trained for {untrained}"
        if objection := super().objection(problem):
            return objection
        if self.runner.reads_rows and problem.rows is None:
            return f"{problem.n} rows are over the network's limit of {MAX_ATTENDED_ROWS}"
        return None

    def unfamiliar(self, problem: Problem) -> str | None:
        if untrained := beyond_the_paper(problem, self.trained.prior):
            return f"The network was not trained for {untrained}"
        return self.other_size(problem, self.trained.predictors)

    def solve(self, problem: Problem) -> Posterior:
        estimates = self.runner.infer(Inputs.stack([problem])).estimates
        pip, draft = np.exp(estimates[-1].log_pip[0]), np.exp(estimates[-2:][0].log_pip[0])
        return _Posterior(self, problem, pip, estimates[-1].coef[0], np.abs(pip - draft).max())


def beyond_the_paper(problem: Problem, prior: ModelPrior) -> str | None:
    """How the problem differs from the paper's question under this prior."""
    terms = problem.terms
    if terms.forced.any():
        return "predictors that are always in"
    if problem.noise_variance is not None:
        return "a known noise variance, which this family implies"
    if terms.is_curve.any() or len(terms) < len(terms.effects):
        return "whole factors, curves or robust noise"
    if problem.weight is not None:
        return "robust noise, clusters or survey weights"
    if not terms.is_complete:
        return "limited interactions, which a factor with three or more levels also implies"
    return None if problem.prior is prior or problem.prior == prior else "other prior constants"


class _Posterior(NetworkPosterior):
    def __init__(
        self,
        network: PaperQuestionEngine,
        problem: Problem,
        pip: Floats,
        coef: Floats,
        drift: float,
    ) -> None:
        """`drift` is the largest change in a PIP from the last draft."""
        super().__init__(network.trained, problem, pip, coef)
        self._network = network
        # Signs that it may be far from the posterior. Their absence proves nothing.
        if problem.gram.diagonal().max() > _HEAVY_PRODUCT * problem.n:
            self.doubt = "a few rows dominate a product of two predictors, as with skewed columns"
        elif drift > _SETTLED:
            self.doubt = "its last two layers disagree"

    def _predictive(self, x: Floats, spread: Floats) -> Predictive:
        runner, chunks = self._network.runner, np.array_split(x, 1 + len(x) // _QUERY_ROWS_AT_ONCE)
        return runner.joined([runner.infer(Inputs.stack([self.problem], [c])).law for c in chunks])
