"""A posterior, by the chain rule: each discrete parameter in turn, and then all continuous ones.

    p(d, c | data) = p(d_1 | s) p(d_2 | s, d_1) ... p(c | s, d)

The summary s of the data takes in each discrete value as it is chosen.
"""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import torch
from torch import Tensor, distributions, nn

from pfnkit.batches import seeded
from pfnkit.nn import mlp
from pfnkit.tasks.parameters.scores import FromScores, bounded, unbounded

_MOMENT_DRAWS = 4096
_UNCHECKED: dict[str, Any] = {"validate_args": False}  # the trainer reports a NaN itself


class Choice(nn.Module):
    """The parameter in this column, a whole number from `low` to `high`."""

    def __init__(self, width: int, column: int, low: int, high: int) -> None:
        super().__init__()
        self.column, self.low, self.high = column, low, high
        self.logits = mlp(width, width, high - low + 1)
        self.chosen = nn.Embedding(high - low + 1, width)
        nn.init.normal_(self.chosen.weight, std=0.3)

    def law(self, summary: Tensor) -> distributions.Categorical:
        return distributions.Categorical(logits=self.logits(summary).to(summary), **_UNCHECKED)


class Posterior(distributions.Distribution):
    """Its `log_prob` takes arrays too. `mean` and `variance` come from a fixed set of draws."""

    def __init__(
        self,
        summary: Tensor,  # (B, width)
        choices: Sequence[Choice],
        of_scores: Callable[[Tensor], distributions.Distribution],  # from a summary
        knots: Tensor,  # (continuous, knots)
        bounds: Tensor | None,  # (continuous, 2)
    ) -> None:
        self._summary, self._choices, self._of_scores = summary, choices, of_scores
        self._knots, self._bounds = knots, bounds
        k, discrete = len(knots) + len(choices), {choice.column for choice in choices}
        self._continuous = [j for j in range(k) if j not in discrete]
        super().__init__(summary.shape[:-1], torch.Size([k]), **_UNCHECKED)

    def __repr__(self) -> str:
        return f"Posterior(batch_shape={self.batch_shape}, event_shape={self.event_shape})"

    @property
    def mean(self) -> Tensor:
        return self._draws.mean(0)

    @property
    def variance(self) -> Tensor:
        return self._draws.var(0)

    @torch.no_grad()
    def sample(self, sample_shape: Any = ()) -> Tensor:
        shape, summary = torch.Size(sample_shape), self._summary
        draws = self._knots.new_empty(shape + self.batch_shape + self.event_shape)
        for choice in self._choices:
            place = choice.law(summary).sample(shape)
            draws[..., choice.column] = place + choice.low
            summary, shape = summary + choice.chosen(place), torch.Size()
        if self._continuous:
            values = FromScores(self._knots)(self._of_scores(summary).sample(shape).to(draws))
            values = values if self._bounds is None else bounded(values, self._bounds)
            draws[..., self._continuous] = values
        return draws

    def log_prob(self, value: Any) -> Tensor:
        value = torch.as_tensor(value, dtype=self._knots.dtype, device=self._knots.device)
        summary, total = self._summary, value.new_zeros(())
        for choice in self._choices:
            own = value[..., choice.column]
            place = own.clamp(choice.low, choice.high).long() - choice.low
            mass = choice.law(summary).log_prob(place)
            total = total + mass.where(own == place + choice.low, -torch.inf)
            summary = summary + choice.chosen(place)
        if not self._continuous:
            return total
        values = value[..., self._continuous] if self._choices else value
        if self._bounds is not None:
            is_outside = (values < self._bounds[:, 0]) | (values > self._bounds[:, 1])
            values, slopes = unbounded(values, self._bounds)
            total = total + slopes.masked_fill(is_outside, -torch.inf).sum(-1)
        scores, slope = FromScores(self._knots).scores(values)
        return total + self._of_scores(summary).log_prob(scores) - slope

    @cached_property
    def _draws(self) -> Tensor:
        """The same at each call, and leaving the user's random stream alone."""
        with seeded(0, self._summary.device):
            return torch.cat([self.sample((_MOMENT_DRAWS // 16,)) for _ in range(16)])


def mixture(outputs: Tensor, k: int) -> distributions.Distribution:
    """Of Gaussians with full covariances, from outputs (..., components * (1 + k + k^2))."""
    weights, means, entries = outputs.unflatten(-1, (-1, 1 + k + k * k)).split([1, k, k * k], -1)
    entries = entries.unflatten(-1, (k, k))
    scales = entries.diagonal(dim1=-2, dim2=-1).clamp(-12, 3).exp()
    root = scales[..., None] * (entries.tril(-1) + torch.eye(k, device=outputs.device))
    return distributions.MixtureSameFamily(
        distributions.Categorical(logits=weights[..., 0], **_UNCHECKED),
        distributions.MultivariateNormal(means, scale_tril=root, **_UNCHECKED),
        **_UNCHECKED,
    )
