"""Criteria for a regression prior: gain and coverage, and headroom if it has an exact posterior."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import torch
from scipy import stats
from torch import nn

from pfnkit.batches import PANEL_SEED, PANEL_STREAM, draw
from pfnkit.errors import require
from pfnkit.plugin import Loss, Prior
from pfnkit.regression.batch import RegressionBatch, require_well_formed
from pfnkit.report import Report

if TYPE_CHECKING:  # loading weights reads this section too, and must not load Lightning
    from lightning import Callback

    from pfnkit.criteria.predictive import Predictions


class _Solved(NamedTuple):
    batch: RegressionBatch
    exact_nll: np.ndarray  # (B,) means over the query rows; NaN without an exact posterior
    marginal_nll: np.ndarray  # (B,)


@dataclass(frozen=True)
class RegressionValidation:
    batches: int = 200  # in the panel

    def __post_init__(self) -> None:
        require(self.batches >= 1, "batches must be at least 1")

    def callbacks(self, prior: Prior, loss: Loss) -> list[Callback]:
        from pfnkit.criteria.callback import CriteriaCallback

        panel = self._panel(prior)  # now, so that a faulty prior costs no epoch
        return [CriteriaCallback(lambda network: _predict(network, prior, panel))]

    def judge(self, network: nn.Module, prior: Prior, loss: Loss) -> Report:
        return _predict(network, prior, self._panel(prior)).report()

    def _panel(self, prior: Prior) -> list[_Solved]:
        return [solve(prior, draw(prior, PANEL_SEED, i, PANEL_STREAM)) for i in range(self.batches)]


def marginal_law(y: np.ndarray, typical_variance: float) -> Any:
    """The predictive of a Gaussian fitted to y (B, n), with two pseudo-rows for its variance.

    Without them a context of two or three rows is so bad a baseline that anything beats it.
    """
    n = y.shape[1]
    variance = (2 * typical_variance + n * y.var(axis=1, keepdims=True)) / (n + 1)
    return stats.t(n + 1, y.mean(axis=1, keepdims=True), np.sqrt(variance * (1 + 1 / n)))


def solve(prior: Any, batch: RegressionBatch) -> _Solved:
    x, y, x_query, y_query = (field.double().numpy() for field in require_well_formed(batch))
    typical_variance = np.median(np.hstack([y, y_query]).var(axis=1, ddof=1))
    marginal = marginal_law(y, typical_variance or 1).logpdf(y_query)
    exact = np.full_like(marginal, np.nan)
    if hasattr(prior, "exact"):
        exact = np.asarray(prior.exact(x, y, x_query).logpdf(y_query))
        require(
            exact.shape == y_query.shape and np.isfinite(exact).all(),
            f"the prior's exact(...).logpdf(y_query) must be finite, of shape {y_query.shape}",
        )
    return _Solved(batch, -exact.mean(axis=1), -marginal.mean(axis=1))


@torch.no_grad()
def _predict(network: nn.Module, prior: Prior, panel: list[_Solved]) -> Predictions:
    from pfnkit.criteria.predictive import Predictions

    nll, ranks = [], []
    for (*inputs, y_query), exact, marginal in panel:
        law = network(*inputs)
        nll.append(np.column_stack([-law.log_prob(y_query).mean(1).cpu().numpy(), exact, marginal]))
        ranks.append(law.cdf(y_query).flatten().cpu().numpy())
    table = np.vstack(nll)
    return Predictions(
        panel=f"a panel of {len(table)} datasets",
        nll={"all": tuple(table.mean(axis=0))},
        ranks=np.concatenate(ranks),
        has_exact=hasattr(prior, "exact"),
    )
