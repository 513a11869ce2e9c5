"""The posterior as a trained network gives it."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from torch import nn

from linear_pfn.effects import Floats
from linear_pfn.networks.interface import Tables, infer
from linear_pfn.posterior.predictive import StudentTMixture
from linear_pfn.posterior.statistics import Statistics
from linear_pfn.training.batches import LinearPrior
from pfnkit.errors import InputError
from pfnkit.weights import load_weights

SHIPPED = Path(__file__).parents[1] / "weights" / "linearpfn.safetensors"
_CHUNK_CELLS = 2**23  # of the query rows' design matrix per forward pass


@dataclass(frozen=True)
class TrainedNetwork:
    network: nn.Module
    prior: LinearPrior

    @classmethod
    def load(cls, weights: str | Path | None) -> "TrainedNetwork":
        network, config = load_weights(SHIPPED if weights is None else weights)
        if not isinstance(config.prior, LinearPrior):
            raise InputError(f"weights {weights} are for {config.prior_name}, not for linear_pfn")
        return cls(network.double(), config.prior)  # float32 solves fail at large n

    def covers(self, n: int, p: int) -> bool:
        rows, predictors = self.prior.rows, self.prior.predictors
        return rows[0] <= n <= rows[1] and predictors[0] <= p <= predictors[1]

    def trained_range(self) -> str:
        return "{} to {} rows and {} to {} predictors".format(
            *self.prior.rows, *self.prior.predictors
        )


class AmortizedPosterior:
    def __init__(self, network: nn.Module, stats: Statistics) -> None:
        self.network, self.stats = network, stats
        answer = infer(network, Tables.stack([stats], [np.empty((0, stats.p))]))
        self.pip, self.coef = answer.pip[0], answer.coef[0]  # (d,)

    def predictive(self, x: Floats) -> StudentTMixture:
        """For new rows (m, p), on the scale of the fitted ones."""
        chunks = np.array_split(x, 1 + len(x) * len(self.pip) // _CHUNK_CELLS)
        laws = [infer(self.network, Tables.stack([self.stats], [c])).predictive for c in chunks]
        return StudentTMixture.single(*np.concatenate(laws, axis=1))
