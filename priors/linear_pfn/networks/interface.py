"""What a network reads and what it answers. Axes: B datasets, d effects, m query rows."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.distributions import StudentT

from linear_pfn.effects import Floats
from linear_pfn.posterior.statistics import Statistics


class Tables(NamedTuple):
    """A batch of `Statistics` with one p, and their query rows, all in float64."""

    gram: Tensor  # (B, d, d)
    moment: Tensor  # (B, d)
    total: Tensor  # (B, 1)
    n: Tensor  # (B, 1)
    intercept_precision: Tensor  # (B, 1)
    y_bar: Tensor  # (B, 1)
    queries: Tensor  # (B, m, d) centred effects

    @classmethod
    def stack(cls, stats: Sequence[Statistics], x_query: Sequence[Floats]) -> "Tables":
        arrays = [np.stack([np.atleast_1d(getattr(s, k)) for s in stats]) for k in cls._fields[:-1]]
        arrays.append(np.stack([s.centred_design(x) for s, x in zip(stats, x_query, strict=True)]))
        return cls(*(torch.as_tensor(array, dtype=torch.float64) for array in arrays))

    @property
    def p(self) -> int:
        return math.isqrt(2 * self.moment.shape[1])

    def like(self, tensor: Tensor) -> "Tables":
        """On the device and in the precision of `tensor`."""
        return Tables(*(field.to(tensor) for field in self))


class Estimate(NamedTuple):
    log_pip: Tensor  # (B, d), strictly negative
    coef: Tensor  # (B, d)


class Answer(NamedTuple):
    estimates: list[Estimate]  # the last is the answer, and any before it are drafts
    predictive: StudentT  # (B, m)


class Inference(NamedTuple):
    pip: Floats  # (B, d)
    coef: Floats  # (B, d)
    predictive: Floats  # (3, B * m) the query rows' degrees of freedom, locations and scales


@torch.no_grad()
def infer(network: nn.Module, tables: Tables) -> Inference:
    """One forward pass, as arrays."""
    estimates, law = network(tables)
    pip, coef = estimates[-1].log_pip.exp(), estimates[-1].coef
    predictive = torch.stack([law.df, law.loc, law.scale]).flatten(1)
    return Inference(*(tensor.cpu().double().numpy() for tensor in (pip, coef, predictive)))
