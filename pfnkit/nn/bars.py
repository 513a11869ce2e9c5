"""The bar distribution: a histogram with K bins on [low, high] and two half-normal tails.

A softmax over K + 2 logits gives the masses of the left tail, the bins and the right tail. So a
network states a density of any shape by solving a classification problem.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from pfnkit.errors import require

_HALF_NORMAL_MEAN = math.sqrt(2 / math.pi)


@dataclass(frozen=True)
class BarDistribution:
    """One law for each entry of `logits[..., 0]`. Arguments broadcast against that shape."""

    logits: Tensor  # (..., K + 2)
    low: float
    high: float
    tail_scale: float
    borders: Tensor | None = None  # (K + 1,) from low to high; by default the bins are equal

    @classmethod
    def with_borders(cls, logits: Tensor, borders: Any, tail_scale: float) -> "BarDistribution":
        borders = torch.as_tensor(borders, dtype=logits.dtype, device=logits.device)
        fits = borders.shape == (logits.shape[-1] - 1,) and bool((borders.diff() > 0).all())
        require(fits, "K + 2 logits need K + 1 increasing borders")
        return cls(logits, borders[0].item(), borders[-1].item(), tail_scale, borders)

    @staticmethod
    def quantile_borders(values: Any, bins: int) -> Tensor:
        """Borders (bins + 1,) that give each bin about the same share of these values."""
        values = torch.as_tensor(values).detach().cpu().double().numpy()
        borders = np.quantile(values, np.linspace(0.0005, 0.9995, bins + 1))
        # Tied values would leave bins without width.
        least = 1e-6 * (np.ptp(borders) or 1) + 4 * np.spacing(np.abs(borders).max())
        return torch.from_numpy(borders + least * np.arange(bins + 1))

    @property
    def mean(self) -> Tensor:
        return (self.logits.softmax(-1) * self._centres).sum(-1)

    @property
    def variance(self) -> Tensor:
        in_tail = self.logits.new_full((1,), self.tail_scale**2 * (1 - _HALF_NORMAL_MEAN**2))
        within = torch.cat([in_tail, self._edges.diff().square() / 12, in_tail])
        between = (self._centres - self.mean[..., None]).square()
        return (self.logits.softmax(-1) * (within + between)).sum(-1)

    def sample(
        self, shape: int | Sequence[int] = (), generator: torch.Generator | None = None
    ) -> Tensor:
        """Independent draws, (*shape, ...)."""
        return self.rsample(shape, generator).detach()

    def rsample(
        self, shape: int | Sequence[int] = (), generator: torch.Generator | None = None
    ) -> Tensor:
        """The same draws, with their gradient in the logits."""
        like = self.logits
        shape = [shape] if isinstance(shape, int) else shape
        size, eps = (*shape, *like.shape[:-1]), torch.finfo(like.dtype).eps
        q = torch.rand(size, generator=generator, dtype=like.dtype, device=like.device)
        return self.icdf(q.clamp(eps, 1 - eps))

    def expected_improvement(self, best: Tensor | float, maximize: bool = True) -> Tensor:
        """The mean of max(y - best, 0), or without `maximize` of max(best - y, 0)."""
        best, edges, logits = self._broadcast(best)[..., None], self._edges, self.logits
        if not maximize:
            best, edges, logits = -best, -edges.flip(0), logits.flip(-1)
        start = best.clamp(edges[:-1], edges[1:])  # of each bin's part that improves
        bins = (edges[1:] - start) / edges.diff() * ((edges[1:] + start) / 2 - best)
        reach, depth = (best - edges[-1]) / self.tail_scale, (edges[0] - best) / self.tail_scale
        # max(a, 0) = a + max(-a, 0) turns the left tail into a right one.
        left = (depth - _HALF_NORMAL_MEAN + _half_normal_excess(depth)).where(depth > 0, 0)
        tails = self.tail_scale * left, self.tail_scale * _half_normal_excess(reach)
        return (logits.softmax(-1) * torch.cat([tails[0], bins, tails[1]], -1)).sum(-1).clamp_min(0)

    def log_prob(self, y: Tensor | float) -> Tensor:
        part, _, width, depth = self._locate(y)
        in_tail = math.log(_HALF_NORMAL_MEAN / self.tail_scale) - depth.square() / 2
        shape = torch.where(depth <= 0, -width.log(), in_tail)
        return _pick(self.logits.log_softmax(-1), part) + shape

    def cdf(self, y: Tensor | float) -> Tensor:
        part, offset, width, depth = self._locate(y)
        beyond = torch.erfc(depth / math.sqrt(2))
        share = torch.where(depth <= 0, offset / width, torch.where(part == 0, beyond, 1 - beyond))
        mass = self.logits.softmax(-1)
        return (_pick(mass.cumsum(-1) - mass, part) + _pick(mass, part) * share).clamp(0, 1)

    def icdf(self, q: Tensor | float) -> Tensor:
        q, mass, edges = self._broadcast(q), self.logits.softmax(-1), self._edges
        below = mass.cumsum(-1)
        part = _count_below(below[..., :-1], q)
        own, inside = _pick(mass, part), (part - 1).clamp(0, len(edges) - 2)
        y = edges[inside] + edges.diff()[inside] * (q - _pick(below - mass, part)) / own
        left = self.low + self.tail_scale * torch.special.ndtri((q / own / 2).clamp(max=0.5))
        right = self.high - self.tail_scale * torch.special.ndtri(
            ((1 - q) / own / 2).clamp(max=0.5)
        )
        return torch.where(part == 0, left, torch.where(part == len(edges), right, y))

    @property
    def _edges(self) -> Tensor:
        like = self.logits
        if self.borders is not None:
            return self.borders.to(like)
        count = like.shape[-1] - 1
        return torch.linspace(self.low, self.high, count, dtype=like.dtype, device=like.device)

    @property
    def _centres(self) -> Tensor:
        edges, reach = self._edges, self.tail_scale * _HALF_NORMAL_MEAN
        return torch.cat([edges[:1] - reach, (edges[:-1] + edges[1:]) / 2, edges[-1:] + reach])

    def _broadcast(self, value: Tensor | float) -> Tensor:
        like = self.logits
        value = torch.as_tensor(value, dtype=like.dtype, device=like.device)
        return torch.broadcast_tensors(value, like[..., 0])[0]

    def _locate(self, y: Tensor | float) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """The index of y's logit, y's offset in its bin, that bin's width, and y's depth in a
        tail, if that is over 0.
        """
        y, edges = self._broadcast(y), self._edges
        inside = torch.searchsorted(edges[1:-1], y.detach().contiguous(), right=True)
        part = torch.where(y < self.low, 0, torch.where(y > self.high, len(edges), inside + 1))
        depth = torch.maximum(self.low - y, y - self.high) / self.tail_scale
        return part, y - edges[inside], edges.diff()[inside], depth


def _half_normal_excess(t: Tensor) -> Tensor:
    """The mean of max(|z| - t, 0), for a standard normal z."""
    inside = t.clamp_min(0)
    beyond = torch.erfc(inside / math.sqrt(2))
    return _HALF_NORMAL_MEAN * (-inside.square() / 2).exp() - t * beyond


def _pick(values: Tensor, index: Tensor) -> Tensor:
    return values.expand(*index.shape, -1).gather(-1, index[..., None])[..., 0]


def _count_below(ascending: Tensor, values: Tensor) -> Tensor:
    """By bisection, since comparing all would take memory for every draw and bin."""
    size = ascending.shape[-1]
    count = torch.zeros_like(values, dtype=torch.long)
    for bit in reversed(range(size.bit_length())):
        more = (count + 2**bit).clamp(max=size)
        count = torch.where(_pick(ascending, more - 1) < values, more, count)
    return count
