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
from linear_pfn.networks.arrays import Array, as_floats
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
        cls, stats: Sequence[Statistics], x_query: Sequence[Floats] = (), rows: Rows | None = None
    ) -> "Tables":
        fields = [np.array([getattr(s, key) for s in stats], float) for key in cls._fields[:-2]]
        fields[2:] = [scalars[:, None] for scalars in fields[2:]]
        queries = np.empty((len(stats), 0, fields[1].shape[1]))
        if x_query and len(x_query[0]):
            queries = np.array([s.centred_design(x) for s, x in zip(stats, x_query, strict=True)])
        return cls._make([*map(torch.from_numpy, [*fields, queries]), rows])

    @property
    def p(self) -> int:
        return math.isqrt(2 * self.moment.shape[1])

    def statistics_on(self, device: torch.device) -> "Tables":
        """Without the rows."""
        return Tables._make([*(field.to(device, torch.float64) for field in self[:-1]), None])

    def as_arrays(self) -> "Tables":
        return Tables._make([*(field.numpy(force=True) for field in self[:-1]), None])


class Estimate(NamedTuple):
    log_pip: Array  # (B, d), strictly negative
    coef: Array  # (B, d)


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

    def for_inference(self, dtype: torch.dtype | None = None) -> Self:
        """Call it after the last change to the weights, and before `infer`."""
        return self.to(dtype or self.inference_dtype).eval()

    def infer(self, tables: Tables) -> Inference:
        estimates, law = self._answer(tables)
        (log_pip, coef), (draft, _) = estimates[-1], estimates[-2:][0]
        pip = np.exp(as_floats(log_pip))
        return Inference(pip, as_floats(coef), law, np.abs(pip - np.exp(as_floats(draft))).max(1))

    @torch.no_grad()
    def _answer(self, tables: Tables) -> Answer:
        return Answer(*self(tables))
