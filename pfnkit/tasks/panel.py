"""A task's validation: fixed batches from the prior, solved once and answered every epoch."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np
import torch
from torch import nn

from pfnkit.batches import PANEL_SEED, PANEL_STREAM, draw
from pfnkit.criteria.likelihood import headroom
from pfnkit.criteria.report import Criterion, Diagram, Report
from pfnkit.errors import require
from pfnkit.plugin import Loss, Prior
from pfnkit.tasks.kinds import require_well_formed


class Panel(NamedTuple):
    """Batches, with each dataset's negative log-likelihood under two yardsticks, (datasets,).

    The methods take the network's as `nll`.
    """

    batches: list[Any]
    context_rows: np.ndarray
    baseline: np.ndarray  # which ignores x, or the data
    exact: np.ndarray | None  # if the prior has an exact posterior

    def headroom(self, nll: np.ndarray, least: float) -> Criterion:
        if self.exact is None:
            return Criterion.not_applicable("headroom", "the prior has no exact() method")
        return headroom({"all": (nll.mean(), self.exact.mean(), self.baseline.mean())}, least)

    def gain(self, nll: np.ndarray, over: str, least: float = 0) -> Criterion:
        """Nats by which the network beats the baseline."""
        value, rule = float((self.baseline - nll).mean()), f"> {least} nats over {over}"
        return Criterion(
            name="gain", value=value, passed=value > least, rule=rule, parts={"all": value}
        )

    def report(self, nll: np.ndarray, criteria: list[Criterion], **figures: Diagram) -> Report:
        """With curves of the NLL, over all datasets and by powers of two of the context rows."""
        powers, curves = np.log2(self.context_rows).astype(int), {"nll/all": nll.mean()}
        for k in np.unique(powers).tolist():
            curves[f"nll/context_{2**k}-{2 ** (k + 1) - 1}"] = nll[powers == k].mean()
        panel = f"a panel of {len(nll)} datasets"
        return Report(criteria=criteria, panel=panel, curves=curves, figures=figures)


@dataclass(frozen=True)
class PanelValidation(ABC):
    kind: ClassVar[type]
    batches: int = 200  # in the panel

    def __post_init__(self) -> None:
        require(self.batches >= 1, "batches must be at least 1")

    def judge(self, network: nn.Module, prior: Prior, loss: Loss) -> Report:
        return self.evaluator(prior)(network)

    def evaluator(self, prior: Prior) -> Callable[[nn.Module], Report]:
        """It solves the panel now, so that a faulty prior costs no epoch."""
        batches = (draw(prior, PANEL_SEED, i, PANEL_STREAM) for i in range(self.batches))
        panel = self.solve(prior, [require_well_formed(batch, self.kind) for batch in batches])
        return torch.no_grad()(lambda network: self.report(network, panel))

    def solve(self, prior: Any, batches: list[Any]) -> Panel:
        exact = None
        if hasattr(prior, "exact"):
            exact = np.concatenate([self.exact_nll(prior, batch) for batch in batches])
        # Every kind of batch starts with its data, (B, n, p) or (B, p) for one row.
        rows = [data.shape[1] if data.ndim == 3 else 1 for data, *_ in batches for _ in data]
        return Panel(batches, np.array(rows), self.baseline_nll(batches), exact)

    @abstractmethod
    def exact_nll(self, prior: Any, batch: Any) -> np.ndarray:
        """(B,)"""

    @abstractmethod
    def baseline_nll(self, batches: list[Any]) -> np.ndarray:
        """(datasets,)"""

    @abstractmethod
    def report(self, network: nn.Module, panel: Panel) -> Report: ...


def exact_values(values: Any, shape: tuple[int, ...], call: str) -> np.ndarray:
    """What a prior's exact posterior gave, if it can be right."""
    values = np.asarray(values, dtype=float)
    is_valid = values.shape == shape and np.isfinite(values).all()
    require(is_valid, f"the prior's {call} must be finite, of shape {shape}")
    return values
