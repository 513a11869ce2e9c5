"""A network's predictive laws: differentiable for the loss, and as a `Predictive` for users."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple, TypeAlias

import numpy as np
import torch
from torch import Tensor

from linear_pfn.effects import Floats, Ints
from linear_pfn.networks.arrays import Array, as_floats
from linear_pfn.posterior.predictive import Predictive, StudentTMixture
from pfnkit.nn import BarDistribution


class StudentT(NamedTuple):
    """Unlike torch's own it accepts a NaN, so that training can name the batch that caused it."""

    df: Array  # (B, m)
    loc: Array
    scale: Array

    def log_prob(self, y: Tensor) -> Tensor:
        df = self.df.nan_to_num(1.0)
        law = torch.distributions.StudentT(df, self.loc, self.scale, validate_args=False)
        return law.log_prob(y)


Law: TypeAlias = StudentT | BarDistribution


def per_row(laws: Sequence[Law]) -> Predictive:
    """All query rows of one network's `laws`, in order."""
    if bars := [law for law in laws if isinstance(law, BarDistribution)]:
        logits = torch.cat([law.logits.flatten(0, -2) for law in bars])
        return _Bars(replace(bars[0], logits=logits.cpu().double()))
    parts = [[as_floats(a).ravel() for a in law] for law in laws if isinstance(law, StudentT)]
    return StudentTMixture.single(*np.concatenate(parts, 1))


class _Bars(Predictive):
    def __init__(self, law: BarDistribution) -> None:
        super().__init__(law.mean.numpy(), cells_per_row=law.logits.shape[1])
        self._law = law

    def _logpdf(self, y: Floats, rows: Ints) -> Floats:
        return self._of(rows).log_prob(torch.tensor(y)).numpy()

    def _cdf(self, y: Floats, rows: Ints) -> Floats:
        return self._of(rows).cdf(torch.tensor(y)).numpy()

    def _ppf(self, q: Floats, rows: Ints) -> Floats:
        return self._of(rows).icdf(torch.tensor(q)).numpy()

    def _of(self, rows: Ints) -> BarDistribution:
        return replace(self._law, logits=self._law.logits[torch.tensor(rows)])
