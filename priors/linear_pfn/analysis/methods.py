"""Which engine answers a problem."""

from typing import NamedTuple

from linear_pfn.engines.engine import Engine
from linear_pfn.engines.exact import Exact
from linear_pfn.engines.network.engine import Network
from linear_pfn.engines.sampler.engine import Sampler
from linear_pfn.model.notes import Note
from linear_pfn.model.problem import Problem
from pfnkit.errors import InputError


class Engines(NamedTuple):
    network: Network
    exact: Exact
    sampler: Sampler

    def best_joint(self, problem: Problem) -> Engine:
        """Of the two that give whole models."""
        return self.exact if self.exact.is_quick(problem) else self.sampler

    def choose(self, method: str, problem: Problem) -> tuple[Engine, list[Note]]:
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

    def require_able(self, engine: Engine, problem: Problem) -> None:
        if objection := engine.objection(problem):
            other = self.best_joint(problem).name
            raise InputError(f"{objection}; only the method {other!r} answers this question")
