"""Criteria for a classification prior: gain, accuracy, calibration, and headroom if it can."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from torch import nn

from pfnkit.batches import as_array, for_network
from pfnkit.criteria.report import Criterion, Diagram, Report
from pfnkit.errors import require
from pfnkit.tasks.inputs import extras
from pfnkit.tasks.kinds import ClassificationBatch
from pfnkit.tasks.panel import Panel, PanelValidation, exact_values

_BINS = 10
_MOST_ERROR = 0.03


@dataclass(frozen=True)
class ClassificationValidation(PanelValidation):
    kind: ClassVar[type] = ClassificationBatch

    def exact_nll(self, prior: Any, batch: ClassificationBatch) -> np.ndarray:
        x, y, x_query, y_query = map(as_array, batch[:4])
        shape = *y_query.shape, batch.classes
        found = prior.exact(x, y.astype(int), x_query, **extras(batch, as_array))
        found = exact_values(found, shape, "exact(...)")
        is_law = np.allclose(found.sum(-1), 1, atol=1e-4) and found.min() >= 0
        require(is_law, "the prior's exact(...) must give probabilities that sum to 1")
        return _log_loss(found, y_query)

    def baseline_nll(self, batches: list[ClassificationBatch]) -> np.ndarray:
        return np.concatenate([_log_loss(_frequencies(b), as_array(b.y_query)) for b in batches])

    def report(self, network: nn.Module, panel: Panel) -> Report:
        losses, rows = [], []
        for batch in panel.batches:
            *inputs, _, classes = moved = for_network(batch, network)
            law = network(*inputs, classes, **extras(moved))
            probabilities, y = as_array(law.probs), as_array(batch.y_query)
            losses.append(_log_loss(probabilities, y))
            commonest = _frequencies(batch).argmax(-1)
            by_row = probabilities.max(-1), probabilities.argmax(-1) == y, commonest == y
            rows.append([values.ravel() for values in by_row])
        nll, (confidence, is_right, is_commonest) = np.concatenate(losses), np.hstack(rows)

        shares, stated, found = _binned(confidence, is_right)
        criteria = [
            panel.headroom(nll, least=0.9),
            panel.gain(nll, over="the context's class frequencies"),
            _accuracy(float(is_right.mean()), least=float(is_commonest.mean())),
            _calibration(shares, stated - found),
        ]
        axes = "stated probability of the likeliest class", "share that is right"
        diagram = Diagram(*axes, {"network": (stated, found)}, "o-")
        return panel.report(nll, criteria, reliability=diagram)


def _accuracy(value: float, least: float) -> Criterion:
    rule = f"> {least:.4f}, that of the context's commonest class"
    return Criterion(name="accuracy", value=value, passed=value > least, rule=rule)


def _calibration(shares: np.ndarray, overconfidence: np.ndarray) -> Criterion:
    error = float(shares @ np.abs(overconfidence))
    return Criterion(
        name="calibration",
        value=error,
        passed=error <= _MOST_ERROR,
        rule=f"<= {_MOST_ERROR} between confidence and accuracy",
        parts={"overconfidence": float(shares @ overconfidence)},
    )


def _binned(confidence: np.ndarray, is_right: np.ndarray) -> np.ndarray:
    """Of bins with equally many rows: their shares, confidences and accuracies, (3, bins)."""
    rows = len(confidence)
    bins = np.array_split(confidence.argsort(), min(_BINS, rows))
    return np.array([(len(b) / rows, confidence[b].mean(), is_right[b].mean()) for b in bins]).T


def _frequencies(batch: ClassificationBatch) -> np.ndarray:
    """Of the classes in each context, with one pseudo-row for each: (B, 1, classes)."""
    counts = 1 + (as_array(batch.y_context)[..., None] == np.arange(batch.classes)).sum(axis=1)
    return (counts / counts.sum(axis=1, keepdims=True))[:, None]


def _log_loss(probabilities: np.ndarray, y: np.ndarray) -> np.ndarray:
    own = np.take_along_axis(probabilities, y.astype(int)[..., None], -1)[..., 0]
    return -np.log(np.maximum(own, 1e-30)).mean(axis=1)
