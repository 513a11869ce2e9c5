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


class Engines(NamedTuple):
    network: Network
    exact: Exact
    sampler: Sampler
    needs_models: bool  # as the likelihood says

    def best_joint(self, problem: Problem) -> Engine:
        """Of the two that give whole models."""
        return self.exact if self.exact.is_quick(problem) else self.sampler

    def choose(self, method: str, problem: Problem) -> tuple[Engine, list[Note]]:
        if method == "auto" and self._beyond_networks(problem):
            return self.best_joint(problem), []
        unfamiliar = self.network.unfamiliar(problem)
        if method == "auto" and unfamiliar:
            other = self.best_joint(problem)
            text = f"{unfamiliar}, so {other.title} was used (method {other.name!r})."
            return other, [Note.routine("method", text)]

        engine = {"exact": self.exact, "mcmc": self.sampler}.get(method, self.network)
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

    def objection(self, engine: Engine, problem: Problem) -> str | None:
        if engine is self.network and (reason := self._beyond_networks(problem)):
            return reason
        return engine.objection(problem)

    def _beyond_networks(self, problem: Problem) -> str | None:
        terms = problem.terms
        if self.needs_models:
            return "an outcome of this family needs whole models, which the network does not give"
        if (~terms.is_counted & (terms.is_pair | ~terms.forced)).any():
            return "the network was not trained for hypotheses, or for pairs as controls"
        return None

    def require_able(self, engine: Engine, problem: Problem) -> None:
        if objection := self.objection(engine, problem):
            other = self.best_joint(problem).name
            raise InputError(f"{objection}; only the method {other!r} answers this question")
