"""A task's validation: fixed batches from the prior, solved once and answered every epoch."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import torch
from torch import nn

from pfnkit.batches import PANEL_SEED, PANEL_STREAM, draw
from pfnkit.criteria.report import Outcome, Report
from pfnkit.errors import require
from pfnkit.plugin import Loss, Prior
from pfnkit.tasks.kinds import require_well_formed


@dataclass(frozen=True, eq=False)
class Solved:
    """A batch, with each dataset's negative log-likelihood (B,) under two yardsticks."""

    batch: Any
    context_rows: int
    exact: np.ndarray  # NaN without an exact posterior
    baseline: np.ndarray  # which ignores x, or the data


@dataclass(frozen=True)
class PanelValidation(ABC):
    kind: ClassVar[type]
    batches: int = 200  # in the panel

    def __post_init__(self) -> None:
        require(self.batches >= 1, "batches must be at least 1")

    def evaluator(self, prior: Prior, loss: Loss) -> Callable[[nn.Module], Outcome]:
        """It solves the panel now, so that a faulty prior costs no epoch."""
        batches = (draw(prior, PANEL_SEED, i, PANEL_STREAM) for i in range(self.batches))
        panel = self.solve(prior, [require_well_formed(batch, self.kind) for batch in batches])
        return torch.no_grad()(lambda network: self.outcome(network, panel))

    def judge(self, network: nn.Module, prior: Prior, loss: Loss) -> Report:
        return self.evaluator(prior, loss)(network).report()

    @abstractmethod
    def solve(self, prior: Any, batches: list[Any]) -> list[Solved]: ...

    @abstractmethod
    def outcome(self, network: nn.Module, panel: list[Solved]) -> Outcome: ...


def losses(panel: list[Solved], network: list[np.ndarray]) -> np.ndarray:
    """For `criteria.likelihood.Losses`, from the network's (B,) on each batch."""
    return np.vstack(
        [
            np.column_stack(
                [np.full(len(own), solved.context_rows), own, solved.exact, solved.baseline]
            )
            for solved, own in zip(panel, network, strict=True)
        ]
    )


def exact_values(values: Any, shape: tuple[int, ...], call: str) -> np.ndarray:
    """What a prior's exact posterior gave, if it can be right."""
    values = np.asarray(values, dtype=float)
    is_valid = values.shape == shape and np.isfinite(values).all()
    require(is_valid, f"the prior's {call} must be finite, of shape {shape}")
    return values
