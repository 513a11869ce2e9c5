"""The posterior as a trained network gives it."""

import hashlib
from dataclasses import dataclass
from functools import cache, lru_cache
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
from pfnkit.weights_format import read_weights, weights_file

SHIPPED = Path(__file__).parents[1] / "weights" / "linearpfn.safetensors"
MAX_ATTENDED_ROWS = 5000  # attention down a column takes time in the square of this
_QUERY_ROWS_AT_ONCE = 2048
# Draws from the prior pass each of these all but about twice in 100.
_HEAVY_PRODUCT = 10  # its variance, which is 1 for independent predictors
_SETTLED = 0.1


@dataclass(frozen=True, eq=False)
class TrainedNetwork:
    network: SelectionNetwork
    prior: LinearPrior
    losses_off: frozenset[str]
    sha256: str  # of the file

    @classmethod
    def load(cls, weights: str | Path | None) -> "TrainedNetwork":
        if weights is None:
            return _shipped()
        path = weights_file(weights)
        try:
            sha256 = hashlib.sha256(path.read_bytes()).hexdigest()
        except OSError:
            sha256 = ""  # loading names the cause
        return _load(path, sha256)

    def covers(self, n: int, p: int) -> bool:
        rows, predictors = self.prior.context_rows(), self.prior.predictors
        return rows[0] <= n <= rows[1] and predictors[0] <= p <= predictors[1]

    def reads(self, n: int) -> bool:
        """Whether the network needs the rows themselves, and can take this many."""
        return self.network.reads_rows and n <= max(MAX_ATTENDED_ROWS, self.prior.rows[1])

    def trained_range(self) -> str:
        bounds = *self.prior.context_rows(), *self.prior.predictors
        return "{:,} to {:,} rows and {} to {} predictors".format(*bounds)


@lru_cache(maxsize=4)
def _load(path: Path, sha256: str) -> TrainedNetwork:
    """Building a network takes longer than a fit, so a loop over datasets does it once."""
    named = read_weights(path, "numpy")[1]["prior"]["name"]
    require(named == "linear_pfn", f"weights {path} are for the prior {named}, not for linear_pfn")
    network, config = load_weights(path)
    return TrainedNetwork(
        cast(SelectionNetwork, network).for_inference(),
        cast(LinearPrior, config.prior),
        cast(ThreeTermLoss, config.loss).switched_off(),
        sha256,
    )


@cache
def _shipped() -> TrainedNetwork:
    return TrainedNetwork.load(SHIPPED)


def doubt(stats: Statistics, drift: float) -> str | None:
    """A sign that the network may be far from the posterior. Its absence proves nothing."""
    if stats.gram.diagonal().max() > _HEAVY_PRODUCT * stats.n:
        return "a few rows dominate a product of two predictors, as with skewed columns"
    return "its last two layers disagree" if drift > _SETTLED else None


class AmortizedPosterior:
    converged = True

    def __init__(
        self, trained: TrainedNetwork, stats: Statistics, rows: tuple[Floats, Floats] | None
    ) -> None:
        self.network, self.stats, self.losses_off = trained.network, stats, trained.losses_off
        require(
            "selection" not in self.losses_off,
            "these weights were trained with loss.selection=0, so they give no PIPs",
        )
        require(
            not self.network.reads_rows or rows is not None,
            f"{stats.n} rows are over the cell transformer's limit of {MAX_ATTENDED_ROWS}; "
            "the shipped weights take any number",
        )
        self._context = rows
        answer = self._infer(np.empty((0, stats.p)))
        self.pip, self.coef = answer.pip[0], answer.coef[0]  # (d,)
        self.doubt = doubt(stats, answer.drift[0])

    def predictive(self, x: Floats, quick: bool = False) -> Predictive:
        """For new rows (m, p), on the scale of the fitted ones. This one is always quick."""
        require(
            "predictive" not in self.losses_off,
            "these weights were trained with loss.predictive=0, so they give no predictive law",
        )
        chunks = np.array_split(x, 1 + len(x) // _QUERY_ROWS_AT_ONCE)
        return per_row([self._infer(chunk).predictive for chunk in chunks])

    def _infer(self, x_query: Floats) -> Inference:
        rows = self._context and Rows.stack([self._context[0]], [self._context[1]], [x_query])
        return self.network.infer(Tables.stack([self.stats], [x_query], rows))
