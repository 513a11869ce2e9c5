"""What a network reads and what it answers.

Axes: B datasets, n context rows, m query rows, p predictors, d effects.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor, nn

from linear_pfn.effects import Floats
from linear_pfn.networks.laws import Law
from linear_pfn.posterior.statistics import Statistics


class Rows(NamedTuple):
    """The tables themselves, in float32. Shorter ones are padded with zeros."""

    x: Tensor  # (B, n, p)
    y: Tensor  # (B, n)
    x_query: Tensor  # (B, m, p)

    @classmethod
    def stack(cls, x: Sequence[Floats], y: Sequence[Floats], x_query: Sequence[Floats]) -> "Rows":
        parts = (
            [torch.from_numpy(a.astype(np.float32)) for a in arrays] for arrays in (x, y, x_query)
        )
        return cls(*(nn.utils.rnn.pad_sequence(part, batch_first=True) for part in parts))


class Tables(NamedTuple):
    """A batch of `Statistics` with one p, and their query rows, all in float64."""

    gram: Tensor  # (B, d, d)
    moment: Tensor  # (B, d)
    total: Tensor  # (B, 1)
    n: Tensor  # (B, 1)
    intercept_precision: Tensor  # (B, 1)
    y_bar: Tensor  # (B, 1)
    queries: Tensor  # (B, m, d) centred effects
    rows: Rows | None = None  # for a network that `reads_rows`

    @classmethod
    def stack(
        cls, stats: Sequence[Statistics], x_query: Sequence[Floats], rows: Rows | None = None
    ) -> "Tables":
        arrays = [np.stack([np.atleast_1d(getattr(s, k)) for s in stats]) for k in cls._fields[:-2]]
        arrays.append(np.stack([s.centred_design(x) for s, x in zip(stats, x_query, strict=True)]))
        return cls._make([*(torch.as_tensor(array, dtype=torch.float64) for array in arrays), rows])

    @property
    def p(self) -> int:
        return math.isqrt(2 * self.moment.shape[1])

    def statistics_like(self, tensor: Tensor) -> "Tables":
        """Without the rows, on the device and in the precision of `tensor`."""
        return Tables._make([*(field.to(tensor) for field in self[:-1]), None])


class Estimate(NamedTuple):
    log_pip: Tensor  # (B, d), strictly negative
    coef: Tensor  # (B, d)


class Answer(NamedTuple):
    estimates: list[Estimate]  # the last is the answer, and any before it are drafts
    predictive: Law  # (B, m)


class Inference(NamedTuple):
    pip: Floats  # (B, d)
    coef: Floats  # (B, d)
    predictive: Law  # (B, m)
    drift: Floats  # (B,) the largest change in a PIP from the last draft, or 0 without drafts


class SelectionNetwork(nn.Module):
    """Either network of this plugin. Its `forward` maps `Tables` to an `Answer`."""

    reads_rows: bool
    inference_dtype: torch.dtype

    def for_inference(self) -> Self:
        return self.to(self.inference_dtype).eval()

    @torch.no_grad()
    def infer(self, tables: Tables) -> Inference:
        estimates, law = self(tables)
        log_pip, coef = (tensor.cpu().double() for tensor in estimates[-1])
        pip, draft = log_pip.exp(), estimates[-2:][0].log_pip.cpu().double().exp()
        return Inference(pip.numpy(), coef.numpy(), law, (pip - draft).abs().amax(1).numpy())
