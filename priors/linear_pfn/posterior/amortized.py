"""The posterior as a trained network gives it."""

from dataclasses import dataclass
from pathlib import Path
from typing import cast

import numpy as np

from linear_pfn.effects import Floats
from linear_pfn.networks.interface import Inference, Rows, SelectionNetwork, Tables
from linear_pfn.networks.laws import per_row
from linear_pfn.posterior.predictive import Predictive
from linear_pfn.posterior.statistics import Statistics
from linear_pfn.training.batches import LinearPrior
from linear_pfn.training.loss import ThreeTermLoss
from pfnkit.errors import require
from pfnkit.weights import load_weights

SHIPPED = Path(__file__).parents[1] / "weights" / "linearpfn.safetensors"
MAX_ATTENDED_ROWS = 5000  # attention down a column takes time in the square of this
_QUERY_ROWS_AT_ONCE = 2048


@dataclass(frozen=True)
class TrainedNetwork:
    network: SelectionNetwork
    prior: LinearPrior
    losses_off: frozenset[str]

    @classmethod
    def load(cls, weights: str | Path | None) -> "TrainedNetwork":
        network, config = load_weights(SHIPPED if weights is None else weights, "linear_pfn")
        return cls(
            cast(SelectionNetwork, network).for_inference(),
            cast(LinearPrior, config.prior),
            cast(ThreeTermLoss, config.loss).switched_off(),
        )

    def covers(self, n: int, p: int) -> bool:
        rows, predictors = self.prior.context_rows(), self.prior.predictors
        return rows[0] <= n <= rows[1] and predictors[0] <= p <= predictors[1]

    def trained_range(self) -> str:
        bounds = *self.prior.context_rows(), *self.prior.predictors
        return "{} to {} rows and {} to {} predictors".format(*bounds)


class AmortizedPosterior:
    def __init__(self, trained: TrainedNetwork, stats: Statistics, x: Floats, y: Floats) -> None:
        self.network, self.stats, self.losses_off = trained.network, stats, trained.losses_off
        require(
            "selection" not in self.losses_off,
            "these weights were trained with loss.selection=0, so they give no PIPs",
        )
        require(
            not self.network.reads_rows or stats.n <= max(MAX_ATTENDED_ROWS, trained.prior.rows[1]),
            f"{stats.n} rows are over the cell transformer's limit of {MAX_ATTENDED_ROWS}; "
            "the shipped weights take any number",
        )
        self._context = (x, y) if self.network.reads_rows else None
        answer = self._infer(np.empty((0, stats.p)))
        self.pip, self.coef = answer.pip[0], answer.coef[0]  # (d,)

    def predictive(self, x: Floats) -> Predictive:
        """For new rows (m, p), on the scale of the fitted ones."""
        require(
            "predictive" not in self.losses_off,
            "these weights were trained with loss.predictive=0, so they give no predictive law",
        )
        chunks = np.array_split(x, 1 + len(x) // _QUERY_ROWS_AT_ONCE)
        return per_row([self._infer(chunk).predictive for chunk in chunks])

    def _infer(self, x_query: Floats) -> Inference:
        rows = self._context and Rows.stack([self._context[0]], [self._context[1]], [x_query])
        return self.network.infer(Tables.stack([self.stats], [x_query], rows))
