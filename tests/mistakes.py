"""Priors and plugins with the mistakes that `pfnkit check` is there to find."""

import itertools
import random
from dataclasses import dataclass
from enum import Enum
from pathlib import Path

import numpy as np
import torch
from scipy import stats
from torch import nn

from pfnkit import Plugin, RegressionBatch

_counter = itertools.count()


@dataclass(frozen=True)
class Prior:
    mistake: str = "none"

    def sample(self, rng):
        rng = np.random.default_rng(0) if self.mistake == "fixed_seed" else rng
        x = rng.standard_normal((4, 30, 2))
        y = x[..., 0] * rng.standard_normal((4, 1)) + rng.standard_normal((4, 30))
        match self.mistake:
            case "discrete":  # repeats rows, and is no mistake
                x, y = 1.0 * (x > 0), 0.5 * (y > 0)
            case "labels":
                y = 1 * (y > 0)
            case "far":  # and nor is this
                x, y = 1e6 * x + 1e9, 1e-3 * y + 1e4
            case "nan":
                y[0, -1] = np.nan if rng.random() < 0.3 else 0
            case "axis":
                y = y[..., None]
            case "tuple":
                return x, y
            case "numpy":
                y += np.random.random()  # noqa: NPY002
            case "python":
                y += random.random()
            case "torch":  # which is seeded for it
                y += torch.rand(()).item()
            case "state":
                y += next(_counter)
            case "overlap":
                x[:, 20:], y[:, 20:] = x[:, 10:20], y[:, 10:20]
            case "column":
                x[..., 1] = 2 * y
            case "centred":
                y -= y.mean(axis=1, keepdims=True)
            case "scaled":
                y /= y.std(axis=1, keepdims=True) + 1e-5
            case "min_max":
                y = (y - y.min(axis=1, keepdims=True)) / np.ptp(y, axis=1, keepdims=True)
            case "tracked":  # as from an nn.Module, and no mistake
                x, y = torch.tensor(x, requires_grad=True), torch.tensor(y, requires_grad=True)
            case "units":  # nor this
                x[..., 1] = 1e5 * x[..., 1] - 1e6
        return RegressionBatch(x[:, :20], y[:, :20], x[:, 20:], y[:, 20:])


@dataclass(frozen=True)
class WrongExact(Prior):
    def exact(self, x_context, y_context, x_query):
        return stats.norm(np.zeros((3, 1, 1)))


@dataclass(frozen=True)
class Named(Prior):
    name: str = "mine"


class Kind(Enum):
    ONE = 1
    TWO = 2


@dataclass(frozen=True)
class RichFields(Prior):
    source: Path = Path("data.csv")
    kind: Kind = Kind.ONE


@dataclass(frozen=True)
class Peeking:
    def build(self, prior):
        return nn.Linear(1, 1).double()

    def __call__(self, network, batch):
        guess = network(batch.y_query.mean(1, keepdim=True))
        return {"loss": (guess - batch.y_query).square().mean()}


PEEKING = Plugin(prior=Prior, networks={"linear": Peeking}, loss=Peeking, validation=Peeking)
