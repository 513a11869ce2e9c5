"""What the three engines have in common."""

from abc import ABC, abstractmethod
from typing import ClassVar

from linear_pfn.model.posteriors.posterior import Posterior
from linear_pfn.model.problem import Problem


class Engine(ABC):
    name: ClassVar[str]  # as `method` spells it
    title: ClassVar[str]  # as a sentence does

    def objection(self, problem: Problem) -> str | None:
        """Why it cannot answer, if it cannot."""
        return None

    @abstractmethod
    def solve(self, problem: Problem) -> Posterior:
        """For a problem that it has no objection to."""

    def for_part(self, number: int, count: int) -> "Engine":
        """For one of so many problems, whose posteriors will be averaged."""
        return self
