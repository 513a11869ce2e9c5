"""Criteria for a regression prior: gain and coverage, and headroom if it has an exact posterior."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np
import torch
from scipy import stats
from torch import nn

from pfnkit.batches import as_array, for_network
from pfnkit.criteria.predictive import calibration_curve, coverage
from pfnkit.criteria.report import Report
from pfnkit.tasks.inputs import extras
from pfnkit.tasks.kinds import RegressionBatch
from pfnkit.tasks.panel import Panel, PanelValidation, exact_values

_MOST_LABELS = 10


@dataclass(frozen=True)
class RegressionValidation(PanelValidation):
    kind: ClassVar[type] = RegressionBatch

    def exact_nll(self, prior: Any, batch: RegressionBatch) -> np.ndarray:
        *inputs, y_query = map(as_array, batch)
        found = prior.exact(*inputs, **extras(batch, as_array)).logpdf(y_query)
        return -exact_values(found, y_query.shape, "exact(...).logpdf(y_query)").mean(axis=1)

    def baseline_nll(self, batches: list[RegressionBatch]) -> np.ndarray:
        return np.concatenate([_marginal_nll(batch) for batch in batches])

    def report(self, network: nn.Module, panel: Panel) -> Report:
        by_batch = []
        for batch in panel.batches:
            *inputs, y_query = moved = for_network(batch, network)
            law = network(*inputs, **extras(moved))
            by_batch.append((-law.log_prob(y_query).mean(1), law.cdf(y_query).flatten()))
        nll, ranks = (as_array(torch.cat(parts)) for parts in zip(*by_batch, strict=True))

        gain = panel.gain(nll, over="a Gaussian fitted to the context y")
        if has_labels(panel.batches):
            rule = "has no meaning for labels; return a ClassificationBatch"
            gain = replace(gain, passed=False, rule=rule)
        criteria = [panel.headroom(nll, least=0.9), coverage(ranks), gain]
        return panel.report(nll, criteria, calibration=calibration_curve(ranks))


def has_labels(batches: list[RegressionBatch]) -> bool:
    """Whether y takes only a few whole values, on which any density can gain without limit."""
    values = np.unique(np.concatenate([as_array(batch.y_query).ravel() for batch in batches]))
    return len(values) <= _MOST_LABELS and not (values % 1).any()


def marginal_law(y: np.ndarray, typical_variance: float) -> Any:
    """The predictive of a Gaussian fitted to y (B, n), with two pseudo-rows for its variance.

    Without them a context of two or three rows is so bad a baseline that anything beats it.
    """
    n = y.shape[1]
    variance = (2 * typical_variance + n * y.var(axis=1, keepdims=True)) / (n + 1)
    return stats.t(n + 1, y.mean(axis=1, keepdims=True), np.sqrt(variance * (1 + 1 / n)))


def _marginal_nll(batch: RegressionBatch) -> np.ndarray:
    y, y_query = as_array(batch.y_context), as_array(batch.y_query)
    if not y.size:  # the batch's own Gaussian, which errs in the baseline's favour
        return -stats.norm(y_query.mean(), y_query.std() or 1).logpdf(y_query).mean(axis=1)
    typical_variance = np.median(np.hstack([y, y_query]).var(axis=1, ddof=1))
    return -marginal_law(y, typical_variance or 1).logpdf(y_query).mean(axis=1)
