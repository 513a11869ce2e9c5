"""Which engine answers a problem."""

from typing import NamedTuple

from linear_pfn.engines.engine import Engine
from linear_pfn.engines.exact import Exact
from linear_pfn.engines.networks.engine import Network
from linear_pfn.engines.sampler.engine import Sampler
from linear_pfn.model.notes import Note
from linear_pfn.model.posteriors.posterior import Posterior
from linear_pfn.model.problem import Problem
from pfnkit.errors import InputError

# Their problem, the only kind with a known noise variance, is a stand-in to find models with.
NEEDS_MODELS = "binary and count outcomes need whole models, which the network does not give"


class Engines(NamedTuple):
    network: Network
    exact: Exact
    sampler: Sampler

    def best_joint(self, problem: Problem) -> Engine:
        """Of the two that give whole models."""
        return self.exact if self.exact.is_quick(problem) else self.sampler

    def choose(self, method: str, problem: Problem) -> tuple[Engine, list[Note]]:
        if method == "auto" and problem.noise_variance is not None:
            return self.best_joint(problem), []
        unfamiliar = self.network.unfamiliar(problem)
        if method == "auto" and unfamiliar:
            other = self.best_joint(problem)
            text = f"{unfamiliar}, so {other.title} was used (method {other.name!r})."
            return other, [Note.routine("method", text)]

        engine = next((own for own in self if own.name == method), self.network)
        self.require_able(engine, problem)
        if engine is self.network and unfamiliar:
            text = f"{unfamiliar}, so its answer may be inaccurate."
            return engine, [Note.warning("outside_range", text)]
        return engine, []

    def instead(self, problem: Problem, answer: Posterior) -> tuple[Engine, Note] | None:
        """Where `auto` goes on to, if the network expects this answer to be far off."""
        if answer.expected_error is None or not answer.doubt:
            return None
        other = self.best_joint(problem)
        text = (
            f"The network might have been far off here: {answer.doubt}. So {other.title} was used "
            f"(method {other.name!r})."
        )
        return other, Note.routine("method", text)

    def objection_to_network(self, problem: Problem) -> str | None:
        return self.network.objection(problem) if problem.noise_variance is None else NEEDS_MODELS

    def require_able(self, engine: Engine, problem: Problem) -> None:
        is_network = engine is self.network
        if objection := (self.objection_to_network if is_network else engine.objection)(problem):
            other = self.best_joint(problem).name
            raise InputError(f"{objection}; only the method {other!r} answers this question")
