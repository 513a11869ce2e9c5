"""Criteria for a regression prior: gain and coverage, and headroom if it has an exact posterior."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from scipy import stats
from torch import nn

from pfnkit.batches import as_array, for_network
from pfnkit.tasks.kinds import RegressionBatch
from pfnkit.tasks.panel import PanelValidation, Solved, exact_values, losses

if TYPE_CHECKING:
    from pfnkit.criteria.predictive import Predictions

_MOST_LABELS = 10


@dataclass(frozen=True)
class RegressionValidation(PanelValidation):
    kind: ClassVar[type] = RegressionBatch

    def solve(self, prior: Any, batches: list[Any]) -> list[Solved]:
        return [_solve(prior, batch) for batch in batches]

    def outcome(self, network: nn.Module, panel: list[Solved]) -> Predictions:
        from pfnkit.criteria.likelihood import Losses
        from pfnkit.criteria.predictive import Predictions

        nll, ranks = [], []
        for solved in panel:
            *inputs, y_query = for_network(solved.batch, network)
            law = network(*inputs)
            nll.append(as_array(-law.log_prob(y_query).mean(1)))
            ranks.append(as_array(law.cdf(y_query)).ravel())
        is_discrete = has_labels([solved.batch for solved in panel])
        return Predictions(Losses(losses(panel, nll)), np.concatenate(ranks), is_discrete)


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


def _solve(prior: Any, batch: RegressionBatch) -> Solved:
    x, y, x_query, y_query = map(as_array, batch)
    typical_variance = np.median(np.hstack([y, y_query]).var(axis=1, ddof=1))
    marginal = marginal_law(y, typical_variance or 1).logpdf(y_query)
    exact = np.full_like(marginal, np.nan)
    if hasattr(prior, "exact"):
        found = prior.exact(x, y, x_query).logpdf(y_query)
        exact = exact_values(found, y_query.shape, "exact(...).logpdf(y_query)")
    return Solved(batch, y.shape[1], -exact.mean(axis=1), -marginal.mean(axis=1))
