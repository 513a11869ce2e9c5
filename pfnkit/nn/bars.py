"""The bar distribution: a histogram with K equal bins on [low, high] and two half-normal tails.

A softmax over K + 2 logits gives the masses of the left tail, the bins and the right tail. So a
network states a density of any shape by solving a classification problem.
"""

import math
from dataclasses import dataclass

import torch
from torch import Tensor


@dataclass(frozen=True)
class BarDistribution:
    """One law for each entry of `logits[..., 0]`. Arguments broadcast to that shape."""

    logits: Tensor  # (..., K + 2)
    low: float
    high: float
    tail_scale: float

    @property
    def mean(self) -> Tensor:
        centres = self.low + self._width * (self.logits.new_ones(self._bins + 2).cumsum(0) - 1.5)
        reach = self.tail_scale * math.sqrt(2 / math.pi)
        centres[0], centres[-1] = self.low - reach, self.high + reach
        return (self.logits.softmax(-1) * centres).sum(-1)

    def log_prob(self, y: Tensor | float) -> Tensor:
        part, _, depth = self._locate(y)
        in_tail = math.log(2 / math.pi) / 2 - math.log(self.tail_scale) - depth.square() / 2
        shape = torch.where(depth <= 0, -math.log(self._width), in_tail)
        return _pick(self.logits.log_softmax(-1), part) + shape

    def cdf(self, y: Tensor | float) -> Tensor:
        part, position, depth = self._locate(y)
        beyond = torch.erfc(depth / math.sqrt(2))
        share = torch.where(
            depth <= 0, position - part + 1, torch.where(part == 0, beyond, 1 - beyond)
        )
        mass = self.logits.softmax(-1)
        return (_pick(mass.cumsum(-1) - mass, part) + _pick(mass, part) * share).clamp(0, 1)

    def icdf(self, q: Tensor | float) -> Tensor:
        q, mass = self._expand(q), self.logits.softmax(-1)
        part = (mass.cumsum(-1)[..., :-1] < q[..., None]).sum(-1)
        own = _pick(mass, part)
        share = (q - _pick(mass.cumsum(-1) - mass, part)) / own
        y = self.low + self._width * (part - 1 + share)
        left = self.low + self.tail_scale * torch.special.ndtri(q / own / 2)
        right = self.high - self.tail_scale * torch.special.ndtri((1 - q) / own / 2)
        return torch.where(part == 0, left, torch.where(part > self._bins, right, y))

    @property
    def _bins(self) -> int:
        return self.logits.shape[-1] - 2

    @property
    def _width(self) -> float:
        return (self.high - self.low) / self._bins

    def _expand(self, value: Tensor | float) -> Tensor:
        like = self.logits
        return torch.as_tensor(value, dtype=like.dtype, device=like.device).expand(like.shape[:-1])

    def _locate(self, y: Tensor | float) -> tuple[Tensor, Tensor, Tensor]:
        """The index of y's logit, y in bin widths from `low`, and its depth in a tail, if > 0."""
        y = self._expand(y)
        position = (y - self.low) / self._width
        inside = position.nan_to_num().clamp(0, self._bins - 1).long() + 1
        part = torch.where(y < self.low, 0, torch.where(y > self.high, self._bins + 1, inside))
        return part, position, torch.maximum(self.low - y, y - self.high) / self.tail_scale


def _pick(values: Tensor, index: Tensor) -> Tensor:
    return values.gather(-1, index[..., None])[..., 0]
