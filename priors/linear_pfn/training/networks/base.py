"""What any torch network for the paper's question needs to serve as an engine."""

import copy
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import groupby
from typing import Any, Self

import numpy as np
import torch
from lightning_utilities.core.apply_func import apply_to_collection
from torch import Tensor, nn

from linear_pfn.engines.networks.inputs import Answer, Estimate, Inputs, Rows
from linear_pfn.model.posteriors.predictive import ListedMixture, Predictive
from linear_pfn.model.types import Floats, Ints
from pfnkit.nn import BarDistribution

_CELLS_AT_ONCE = 2**18  # bounds the memory of inference, and holds any batch of the paper's


class PaperNetwork(nn.Module):
    """Its `forward` takes `Inputs` and gives an `Answer`, whose law is bars or a Student-t."""

    reads_rows = True  # or else only their sums
    needs_float64 = False

    def runner(self) -> Self:
        """A copy for inference."""
        dtype = torch.float64 if self.needs_float64 else torch.float32
        return copy.deepcopy(self).to(dtype).eval()

    @torch.no_grad()
    def infer(self, inputs: Inputs) -> Answer:
        """From arrays, and with the estimates as arrays."""
        as_tensor = partial(torch.as_tensor, device=next(self.parameters()).device)
        estimates, law = self(apply_to_collection(inputs, np.ndarray, as_tensor))
        arrays = ([part.double().numpy(force=True) for part in own] for own in estimates)
        return Answer([*map(Estimate._make, arrays)], law)

    def joined(self, laws: Sequence[Any]) -> Predictive:
        if isinstance(laws[0], BarDistribution):
            logits = torch.cat([law.logits.flatten(0, -2) for law in laws])
            return _Bars(replace(laws[0], logits=logits.cpu().double()))
        parts = [torch.stack([law.df, law.loc, law.scale]).flatten(1) for law in laws]
        return ListedMixture(*torch.cat(parts, 1).double().numpy(force=True)[..., None])


def unpadded(inputs: Inputs, like: Tensor, width: int) -> Iterator[Rows]:
    """Runs of datasets with equally many context rows. A row takes the memory of `width` cells."""
    assert inputs.rows is not None
    x, y, x_query = (
        torch.as_tensor(field, dtype=like.dtype, device=like.device) for field in inputs.rows
    )
    for n, group in groupby(
        enumerate(map(int, inputs.n[:, 0].tolist())), key=lambda entry: entry[1]
    ):
        members = [index for index, _ in group]
        step = max(1, _CELLS_AT_ONCE // ((n + x_query.shape[1]) * (width + 1)))
        for start in members[::step]:
            run = slice(start, min(start + step, members[-1] + 1))
            yield Rows(x[run, :n], y[run, :n], x_query[run])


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
