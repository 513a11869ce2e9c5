"""A posterior over any simulator's parameters: the row transformer with a Gaussian mixture.

The mixture has full covariances, and lies over the parameters' normal scores.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor, distributions, nn

from pfnkit.batches import as_array
from pfnkit.errors import require
from pfnkit.nn import RowTransformer, mlp
from pfnkit.plugin import Prior
from pfnkit.tasks.kinds import ParameterBatch, require_well_formed
from pfnkit.tasks.parameters.scores import FromScores, quantile_knots
from pfnkit.tasks.tables import Sizes, is_far, scale_batches

_SCALE_BATCHES = 128


@dataclass(frozen=True)
class ParameterConfig(Sizes):
    width: int = 64
    mlp_width: int = 128
    blocks: int = 2
    components: int = 6

    def build(self, prior: Prior) -> "ParameterNetwork":
        batches = scale_batches(prior, ParameterBatch, _SCALE_BATCHES)
        widths = {(b.data.ndim, b.data.shape[-1], b.parameters.shape[1]) for b in batches}
        require(
            len(widths) == 1, "p, k and the number of axes must be the same in every ParameterBatch"
        )
        rows = np.vstack(
            [as_array(batch.data).reshape(-1, batch.data.shape[-1]) for batch in batches]
        )
        require(np.isfinite(rows).all(), "the prior drew data that are not finite")
        knots = quantile_knots(np.vstack([as_array(batch.parameters) for batch in batches]))
        return ParameterNetwork(self, rows, knots, has_rows=batches[0].data.ndim == 3)


class Posterior(distributions.TransformedDistribution):
    def log_prob(self, value: Any) -> Tensor:
        """Also of an array."""
        like = self.base_dist.mean
        return super().log_prob(torch.as_tensor(value, dtype=like.dtype, device=like.device))


class ParameterNetwork(nn.Module):
    knots: Tensor  # (k, knots)
    centre: Tensor  # (p,) of the data's columns
    spread: Tensor

    def __init__(
        self, config: ParameterConfig, rows: np.ndarray, knots: Tensor, has_rows: bool
    ) -> None:
        super().__init__()
        self.has_rows = has_rows
        low, centre, high = np.quantile(rows, [0.16, 0.5, 0.84], axis=0)
        spread = np.where(high > low, (high - low) / 2, rows.std(axis=0))
        self.register_buffer("knots", knots)
        self.register_buffer("centre", torch.tensor(centre))
        self.register_buffer("spread", torch.tensor(np.where(spread > 0, spread, 1)))

        p, k, width = rows.shape[1], len(knots), config.width
        self.embed = mlp(2 * p, config.mlp_width, width)
        self.backbone = RowTransformer(width, config.heads, config.mlp_width, config.blocks)
        self.summarize = mlp(width + 2 * p + 2, 2 * config.mlp_width, config.mlp_width)
        self.head = mlp(config.mlp_width, config.mlp_width, config.components * (1 + k + k * k))

    @property
    def needs_float64(self) -> bool:
        return is_far(self.knots) or is_far(
            torch.stack([self.centre, self.centre + self.spread], 1)
        )

    def hidden_matrices(self) -> list[Tensor]:
        inner = [*self.summarize.parameters(), *self.head[0].parameters()]
        return [*self.backbone.hidden_matrices(), *(p for p in inner if p.ndim == 2)]

    def forward(self, data: Any) -> distributions.Distribution:
        """The posteriors (B,) over (k,), from an array or tensor shaped as the prior's data."""
        data = torch.as_tensor(data, dtype=self.centre.dtype, device=self.centre.device)
        p = len(self.centre)
        fits = data.ndim == 2 + self.has_rows and data.shape[-1] == p and data.numel()
        shape = f"(B, n, {p})" if self.has_rows else f"(B, {p})"
        require(fits, f"data must have the shape {shape}, not {tuple(data.shape)}")
        z = ((data.reshape(len(data), -1, p) - self.centre) / self.spread).to(self.head[0].weight)
        # Far values are compressed, since simulators often have heavy tails.
        z, n = 3 * torch.asinh(z / 3), z.shape[1]
        sd, mean = torch.std_mean(z, 1, correction=0, keepdim=True)
        sd = sd + 1e-3
        # Each row also comes in its dataset's own units, where a narrow dataset still has a shape.
        tokens = self.backbone(self.embed(torch.cat([z, (z - mean) / sd], 2)), n)
        size = z.new_tensor([math.log(n) / 2 - 1, n**-0.5]).expand(len(z), 2)
        summary = self.summarize(torch.cat([tokens.mean(1), mean[:, 0], sd[:, 0].log(), size], 1))
        return self._posterior(self.head(summary).to(self.knots.dtype))

    def _posterior(self, outputs: Tensor) -> distributions.Distribution:
        k = len(self.knots)
        weights, means, entries = outputs.unflatten(1, (-1, 1 + k + k * k)).split([1, k, k * k], 2)
        entries = entries.unflatten(2, (k, k))
        scales = entries.diagonal(dim1=2, dim2=3).clamp(-12, 3).exp()
        root = scales[..., None] * (entries.tril(-1) + torch.eye(k, device=outputs.device))
        unchecked: dict[str, Any] = {"validate_args": False}  # the trainer reports a NaN itself
        mixture = distributions.MixtureSameFamily(
            distributions.Categorical(logits=weights[..., 0], **unchecked),
            distributions.MultivariateNormal(means, scale_tril=root, **unchecked),
            **unchecked,
        )
        return Posterior(mixture, FromScores(self.knots), **unchecked)


@dataclass(frozen=True)
class PosteriorLoss:
    def __call__(self, network: nn.Module, batch: ParameterBatch) -> dict[str, Tensor]:
        data, parameters = require_well_formed(batch, ParameterBatch)
        return {"loss": -network(data).log_prob(parameters).mean()}
