"""Criteria for a classification prior: gain, accuracy, calibration, and headroom if it can."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from torch import nn

from pfnkit.batches import as_array, for_network
from pfnkit.errors import require
from pfnkit.tasks.kinds import ClassificationBatch
from pfnkit.tasks.panel import PanelValidation, Solved, exact_values, losses

if TYPE_CHECKING:
    from pfnkit.criteria.labels import Labels


@dataclass(frozen=True)
class ClassificationValidation(PanelValidation):
    kind: ClassVar[type] = ClassificationBatch

    def solve(self, prior: Any, batches: list[Any]) -> list[Solved]:
        return [_solve(prior, batch) for batch in batches]

    def outcome(self, network: nn.Module, panel: list[Solved]) -> Labels:
        from pfnkit.criteria.labels import Labels
        from pfnkit.criteria.likelihood import Losses

        nll, rows = [], []
        for solved in panel:
            *inputs, _, classes = for_network(solved.batch, network)
            probabilities, y = (
                as_array(network(*inputs, classes).probs),
                as_array(solved.batch.y_query),
            )
            nll.append(_log_loss(probabilities, y))
            commonest = _frequencies(solved.batch).argmax(-1)
            by_row = probabilities.max(-1), probabilities.argmax(-1) == y, commonest == y
            rows.append([values.ravel() for values in by_row])
        return Labels(Losses(losses(panel, nll)), *np.concatenate(rows, axis=1))


def _frequencies(batch: ClassificationBatch) -> np.ndarray:
    """Of the classes in each context, with one pseudo-row for each: (B, 1, classes)."""
    counts = 1 + (as_array(batch.y_context)[..., None] == np.arange(batch.classes)).sum(axis=1)
    return (counts / counts.sum(axis=1, keepdims=True))[:, None]


def _log_loss(probabilities: np.ndarray, y: np.ndarray) -> np.ndarray:
    own = np.take_along_axis(probabilities, y.astype(int)[..., None], -1)[..., 0]
    return -np.log(np.maximum(own, 1e-30)).mean(axis=1)


def _solve(prior: Any, batch: ClassificationBatch) -> Solved:
    x, y, x_query, y_query = map(as_array, batch[:4])
    exact = np.full(len(y), np.nan)
    if hasattr(prior, "exact"):
        shape = *y_query.shape, batch.classes
        found = exact_values(prior.exact(x, y.astype(int), x_query), shape, "exact(...)")
        is_law = np.allclose(found.sum(-1), 1, atol=1e-4) and found.min() >= 0
        require(is_law, "the prior's exact(...) must give probabilities that sum to 1")
        exact = _log_loss(found, y_query)
    return Solved(batch, y.shape[1], exact, _log_loss(_frequencies(batch), y_query))
