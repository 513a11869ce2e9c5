"""One question on one table, and the three methods that can answer it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from linear_pfn.effects import Candidates, Floats
from linear_pfn.posterior.amortized import AmortizedPosterior, TrainedNetwork
from linear_pfn.posterior.exact import ExactPosterior, is_enumerable
from linear_pfn.posterior.joint import JointPosterior
from linear_pfn.posterior.sampled import SampledPosterior, mixed_starts
from linear_pfn.posterior.statistics import Statistics
from linear_pfn.prior.model import LinearModel
from pfnkit.errors import require

METHOD_NAMES = {"pfn": "the network", "exact": "the exact posterior", "mcmc": "the sampler"}


@dataclass(frozen=True)
class Solver:
    trained: TrainedNetwork
    model: LinearModel
    effects: Candidates
    table: Statistics  # of all effects, under the prior of the weights
    rows: tuple[Floats, Floats] | None  # x and y, if the network reads them and can
    seed: int
    tolerance: float
    budget: float

    @property
    def joint_method(self) -> str:
        return "exact" if is_enumerable(self.effects) else "mcmc"

    @property
    def untrained(self) -> str | None:
        """What the network was not trained for in this question, if anything."""
        if self.effects.always:
            return "predictors that are always in"
        if self.effects.restricted:
            return "limited interactions, which a factor with three or more levels also implies"
        return None if self.model == self.trained.prior.model else "other prior constants"

    @property
    def has_network(self) -> bool:
        """Whether the network can answer this question at all."""
        fed = self.rows is not None or not self.trained.network.reads_rows
        return fed and not self.untrained and "selection" not in self.trained.losses_off

    def choose(self, asked: str) -> tuple[str, list[str]]:
        """The method to use, and a note if it needs one."""
        n, p = self.table.n, self.table.p
        if asked in ("exact", "mcmc") or (self.trained.covers(n, p) and not self.untrained):
            return "pfn" if asked == "auto" else asked, []
        reason = f"This {n} by {p} table is outside the network's trained range of "
        reason += self.trained.trained_range()
        if self.untrained:
            reason = f"The network was not trained for {self.untrained}"
        if asked == "pfn":
            return "pfn", [f"{reason}, so its answer may be inaccurate."]
        other = self.joint_method
        return other, [f"{reason}, so {METHOD_NAMES[other]} was used (method {other!r})."]

    def solve(self, method: str) -> AmortizedPosterior | JointPosterior:
        return self.network() if method == "pfn" else self.joint(method)

    def network(self) -> AmortizedPosterior:
        require(
            not self.untrained,
            f"the network was not trained for {self.untrained}; "
            f"only the method {self.joint_method!r} answers this question",
        )
        return AmortizedPosterior(self.trained, self.table, self.rows)

    def joint(self, method: str) -> JointPosterior:
        stats = self.table.restricted_to(self.effects).under(self.model)
        if method == "exact":
            return ExactPosterior(self.model, stats)
        shipped, rng = TrainedNetwork.load(None), np.random.default_rng(self.seed)
        guess = AmortizedPosterior(shipped, self.table.under(shipped.prior.model), None).pip
        starts = mixed_starts(self.model, self.effects, guess[self.effects.positions], rng)
        return SampledPosterior(self.model, stats, starts, rng, self.tolerance, self.budget)

    @cached_property
    def reference(self) -> JointPosterior:
        """What to compare the network with."""
        return self.joint(self.joint_method)
