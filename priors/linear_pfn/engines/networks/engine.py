"""What the engines and the posteriors of all networks have in common."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, ClassVar, NamedTuple

import numpy as np

from linear_pfn.engines.engine import Engine
from linear_pfn.model.notes import Note
from linear_pfn.model.posteriors.posterior import GaussianPosterior
from linear_pfn.model.posteriors.predictive import Predictive
from linear_pfn.model.prior import ModelPrior
from linear_pfn.model.problem import Problem
from linear_pfn.model.types import Floats
from pfnkit.errors import require

LOSSES = "coefficients", "predictive", "selection"
_LACKING = {"coefficients": "none", "predictive": "no intervals"}


class Trained(NamedTuple):
    """What a weights file says of its training."""

    prior: ModelPrior
    rows: tuple[int, int] = (0, 0)  # the fewest and the most that it has seen
    predictors: tuple[int, int] = (0, 0)
    losses_off: tuple[str, ...] = ()  # what they would have trained is not to be used
    sha256: str = ""  # of the file


@dataclass(frozen=True, eq=False)
class Network(Engine):
    name, title = "pfn", "the network"
    only_the_paper: ClassVar[bool] = False  # whether it knows no other model

    trained: Trained
    # Every installation has the shipped weights, so a pickle holds only the way to load them.
    reload: Callable[[], "Network"] | None = field(default=None, kw_only=True)

    def keeps_rows(self, n: float) -> bool:
        """Whether it needs a problem's rows, and can take this many."""
        return False

    def objection(self, problem: Problem) -> str | None:
        if "selection" in self.trained.losses_off:
            return "these weights were trained with loss.selection=0, so they give no PIPs"
        return None

    @abstractmethod
    def unfamiliar(self, problem: Problem) -> str | None:
        """How the problem differs from all that it was trained on, as a sentence's first half."""

    def other_size(self, problem: Problem, widths: tuple[int, int]) -> str | None:
        n, p, rows = problem.n, problem.terms.mains, self.trained.rows
        if rows[0] <= n <= rows[1] and widths[0] <= p <= widths[1]:
            return None
        trained = "{:,} to {:,} rows and {} to {:,} predictors".format(*rows, *widths)
        return f"This {n:.0f} by {p} table is outside the network's trained range of {trained}"

    def __reduce_ex__(self, protocol: Any) -> Any:
        return (self.reload, ()) if self.reload else super().__reduce_ex__(protocol)


class NetworkPosterior(GaussianPosterior):
    def __init__(self, trained: Trained, problem: Problem, pip: Floats, coef: Floats) -> None:
        self.losses_off, self.problem, self.pip = trained.losses_off, problem, pip
        self.coef = coef * np.nan if "coefficients" in self.losses_off else coef
        lack = "These weights were trained with loss.{}=0, so they give {}."
        lacks = [lack.format(loss, _LACKING[loss]) for loss in self.losses_off if loss in _LACKING]
        self.notes = [Note.warning("untrained_output", text) for text in lacks]

    @property
    def is_finite(self) -> bool:
        if "coefficients" in self.losses_off:
            return bool(np.isfinite(self.pip).all())
        return super().is_finite

    def predictive(
        self, x: Floats, components: int | None = None, spread: Floats | None = None
    ) -> Predictive:
        require(
            "predictive" not in self.losses_off,
            "these weights were trained with loss.predictive=0, so they give no predictive law",
        )
        return self._predictive(x, np.ones(len(x)) if spread is None else spread)

    @abstractmethod
    def _predictive(self, x: Floats, spread: Floats) -> Predictive: ...
