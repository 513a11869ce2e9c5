"""A task's validation: fixed batches from the prior, solved once and answered every epoch."""

import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any, ClassVar, NamedTuple

import numpy as np
import torch
from torch import nn

from pfnkit.batches import (
    PANEL_SEED,
    PANEL_STREAM,
    datasets_in,
    draw,
    draw_and_count,
    is_stored,
    without_failed,
)
from pfnkit.criteria.likelihood import headroom
from pfnkit.criteria.report import Criterion, Diagram, Report
from pfnkit.errors import require
from pfnkit.plugin import Loss, Prior
from pfnkit.tasks.kinds import require_well_formed
from pfnkit.tasks.repeats import repeats

_TRAINED_BATCHES = 20  # in which the panel's datasets are looked for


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
        bits, curves = np.frexp(self.context_rows)[1], {"nll/all": nll.mean()}
        for k in np.unique(bits).tolist():
            curves[f"nll/context_{2**k // 2}-{2**k - 1}"] = nll[bits == k].mean()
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
        batches, failed = self.draw_panel(prior)
        trained = [draw(prior, 0, i) for i in range(min(self.batches, _TRAINED_BATCHES))]
        faults = []
        if leak := repeats(batches, trained):
            warnings.warn(f"The criteria will flatter the network: {leak}.", stacklevel=2)
            faults.append(Criterion(name="unseen", value=0, passed=False, rule=leak))
        panel, dropped = self.solve(prior, batches), f", after dropping {failed} that failed"

        @torch.no_grad()
        def evaluate(network: nn.Module) -> Report:
            report = self.report(network, panel)
            words = report.panel + (dropped if failed else "")
            return replace(report, criteria=[*report.criteria, *faults], panel=words)

        return evaluate

    def draw_panel(self, prior: Any) -> tuple[list[Any], int]:
        """Its batches, and the number of failed datasets that were dropped from them."""
        if is_stored(prior):
            drawn = [without_failed(prior, own) for own in islice(prior.held_out(), self.batches)]
        else:
            drawn = [
                draw_and_count(prior, PANEL_SEED, i, PANEL_STREAM) for i in range(self.batches)
            ]
        kept = [batch for batch, failed in drawn if not failed or datasets_in(batch)]
        batches = [require_well_formed(batch, self.kind) for batch in kept]
        require(batches, "the prior's held_out() gave no dataset to judge on")
        return batches, sum(failed for _, failed in drawn)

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
