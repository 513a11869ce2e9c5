"""The posterior as a trained network gives it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from linear_pfn.engines.engine import Engine
from linear_pfn.engines.network.inputs import Inputs
from linear_pfn.engines.network.trained import TrainedNetwork
from linear_pfn.model.notes import Note
from linear_pfn.model.posterior import GaussianPosterior, Posterior
from linear_pfn.model.predictive import Predictive
from linear_pfn.model.problem import Problem
from linear_pfn.model.types import Floats
from pfnkit.errors import require

MAX_ATTENDED_ROWS = 5000  # attention down a column takes time in the square of this
_EFFECTS_AT_ONCE = 4000  # more would overflow the processor's cache
_QUERY_ROWS_AT_ONCE = 2048
# Draws from the prior pass each of these all but about twice in 100.
_HEAVY_PRODUCT = 10  # its variance, which is 1 for independent predictors
_SETTLED = 0.1
_LACKING = {"coefficients": "none", "predictive": "no intervals"}


@dataclass(frozen=True)
class Network(Engine):
    name, title = "pfn", "the network"

    trained: TrainedNetwork

    def keeps_rows(self, n: float) -> bool:
        """Whether it needs a problem's rows, and can take this many."""
        return self.trained.runner.reads_rows and n <= max(MAX_ATTENDED_ROWS, self.trained.rows[1])

    def objection(self, problem: Problem) -> str | None:
        if untrained := self._untrained(problem):
            return f"the network was not trained for {untrained}"
        if "selection" in self.trained.losses_off:
            return "these weights were trained with loss.selection=0, so they give no PIPs"
        if self.trained.runner.reads_rows and problem.rows is None:
            return f"{problem.n} rows are over the cell transformer's limit of {MAX_ATTENDED_ROWS}"
        return None

    def unfamiliar(self, problem: Problem) -> str | None:
        """How the problem differs from all that it was trained on, as a sentence's first half."""
        if untrained := self._untrained(problem):
            return f"The network was not trained for {untrained}"
        n, p, rows, widths = (
            problem.n,
            problem.terms.mains,
            self.trained.rows,
            self.trained.predictors,
        )
        if rows[0] <= n <= rows[1] and widths[0] <= p <= widths[1]:
            return None
        trained = "{:,} to {:,} rows and {} to {} predictors".format(*rows, *widths)
        return f"This {n:.0f} by {p} table is outside the network's trained range of {trained}"

    def solve(self, problem: Problem) -> Posterior:
        return self.solve_together([problem], rough=False)[0]

    def solve_together(self, problems: Sequence[Problem], rough: bool) -> list[Posterior]:
        """For problems of one width, in batches. If `rough`, expect about four equal digits."""
        size, posteriors = max(1, _EFFECTS_AT_ONCE // len(problems[0].terms)), list[Posterior]()
        for batch in (problems[start : start + size] for start in range(0, len(problems), size)):
            estimates = self.trained.runner.infer(Inputs.stack(batch), rough).estimates
            pips, coefs = np.exp(estimates[-1].log_pip), estimates[-1].coef
            drifts = np.abs(pips - np.exp(estimates[-2:][0].log_pip)).max(axis=1)
            for answer in zip(batch, pips, coefs, drifts, strict=True):
                posteriors.append(NetworkPosterior(self.trained, *answer))
        return posteriors

    def _untrained(self, problem: Problem) -> str | None:
        if problem.terms.forced.any():
            return "predictors that are always in"
        terms = problem.terms
        if problem.noise_variance is not None:
            return "a known noise variance, which binary and count outcomes imply"
        if terms.is_curve.any() or len(terms) < len(terms.effects):
            return "whole factors, curves or robust noise"
        if problem.weight is not None:
            return "robust noise, clusters or survey weights"
        if not problem.terms.is_complete:
            return "limited interactions, which a factor with three or more levels also implies"
        is_same = problem.prior is self.trained.prior or problem.prior == self.trained.prior
        return None if is_same else "other prior constants"


class NetworkPosterior(GaussianPosterior):
    def __init__(
        self, trained: TrainedNetwork, problem: Problem, pip: Floats, coef: Floats, drift: float
    ) -> None:
        """`drift` is the largest change in a PIP from the last draft."""
        self._trained, self.problem, self.pip = trained, problem, pip
        self.coef = coef * np.nan if "coefficients" in trained.losses_off else coef
        lack = "These weights were trained with loss.{}=0, so they give {}."
        lacks = [lack.format(loss, _LACKING[loss]) for loss in trained.losses_off]
        self.notes = [Note.warning("untrained_output", text) for text in lacks]
        # Signs that it may be far from the posterior. Their absence proves nothing.
        if problem.gram.diagonal().max() > _HEAVY_PRODUCT * problem.n:
            self.doubt = "a few rows dominate a product of two predictors, as with skewed columns"
        elif drift > _SETTLED:
            self.doubt = "its last two layers disagree"

    @property
    def is_finite(self) -> bool:
        if "coefficients" in self._trained.losses_off:
            return bool(np.isfinite(self.pip).all())
        return super().is_finite

    def predictive(
        self, x: Floats, components: int | None = None, spread: Floats | None = None
    ) -> Predictive:
        require(
            "predictive" not in self._trained.losses_off,
            "these weights were trained with loss.predictive=0, so they give no predictive law",
        )
        runner, chunks = self._trained.runner, np.array_split(x, 1 + len(x) // _QUERY_ROWS_AT_ONCE)
        return runner.predictive(
            [runner.infer(Inputs.stack([self.problem], [c])).law for c in chunks]
        )
