"""The row transformer as a classifier, small enough to learn on a CPU.

Two things spare it most of the first TabPFN's training. Each column also enters scaled by how well
it separates the context's classes, since a row's token cannot learn that about one column. And the
answer is a vote of the context rows, so a fresh network is already a nearest-neighbour classifier.
"""

from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.distributions import Categorical

from pfnkit import InputError
from pfnkit.nn import RowTransformer, mlp
from tabular_pfn.prior import CausalPrior

_STATISTICS = 7


@dataclass(frozen=True)
class RowConfig:
    width: int = 64
    heads: int = 2
    mlp_width: int = 128
    blocks: int = 5
    max_features: int = 40
    max_classes: int = 6

    def __post_init__(self) -> None:
        if min(vars(self).values()) < 1 or self.width % self.heads:
            raise InputError("sizes must be at least 1, and width a multiple of heads")

    def build(self, prior: CausalPrior) -> "RowNetwork":
        self.require_room(prior.features[1], prior.classes[1])
        return RowNetwork(self)

    def require_room(self, features: int, classes: int) -> None:
        for what, count, most in (
            ("features", features, self.max_features),
            ("classes", classes, self.max_classes),
        ):
            if count > most:
                raise InputError(f"{count} {what} are over the network's max_{what} of {most}")


class RowNetwork(nn.Module):
    is_symmetric = True  # its prior gives the order of columns and classes no meaning

    def __init__(self, config: RowConfig) -> None:
        super().__init__()
        self.config, width = config, config.width
        self.relevance = mlp(_STATISTICS, 32, 1)
        self.embed = nn.Linear(config.max_features, width, bias=False)
        nn.init.orthogonal_(self.embed.weight, gain=width**0.5)  # distances carry over
        self.labels = nn.Linear(config.max_classes, width)
        self.backbone = RowTransformer(width, config.heads, config.mlp_width, config.blocks)
        self.query, self.key = nn.Linear(width, width), nn.Linear(width, width)
        for layer in (self.query, self.key):
            nn.init.eye_(layer.weight)
        self.head = mlp(width, width, config.max_classes)

    def hidden_matrices(self) -> list[Tensor]:
        return self.backbone.hidden_matrices()

    def forward(self, x_context: Any, y_context: Any, x_query: Any, classes: int) -> Categorical:
        """The laws (B, m) of the labels, from arrays or tensors (B, n, p), (B, n) and (B, m, p)."""
        return self.condition(x_context, y_context, classes, detached=False)(x_query)

    def condition(
        self, x_context: Any, y_context: Any, classes: int, detached: bool = True
    ) -> Callable[[Any], Categorical]:
        """The network as a function of x_query alone. It encodes the context once."""
        like = self.embed.weight
        x_context = torch.as_tensor(x_context, dtype=like.dtype, device=like.device)
        _, n, p = x_context.shape
        self.config.require_room(p, classes)
        labels = torch.as_tensor(y_context, device=like.device).long()
        votes = F.one_hot(labels, classes).to(like.dtype)  # (B, n, classes)
        known = F.pad(votes - votes.mean(1, keepdim=True), (0, self.config.max_classes - classes))
        memory: dict[nn.Module, tuple[Tensor, Tensor]] = {}

        with torch.no_grad() if detached else nullcontext():
            sd, mean = torch.std_mean(x_context, 1, correction=0, keepdim=True)
            z = _z_scores(x_context, mean, sd)
            weights = self._column_weights(z, votes)[:, None]
            context = F.linear(z * weights, like[:, :p]) + self.labels(known)
            keys = self.key(self.backbone(context, n, memory)).mT

        def answer(x_query: Any) -> Categorical:
            x = torch.as_tensor(x_query, dtype=like.dtype, device=like.device)
            rows = F.linear(_z_scores(x, mean, sd) * weights, like[:, :p]) + self.labels.bias
            tokens = self.backbone(rows, 0, memory)
            scores = self.query(tokens) @ keys / tokens.shape[2] ** 0.5
            shares = scores.to(like.dtype).softmax(2) @ votes
            logits = (shares.to(like.dtype) + 0.1 / n).log() + self.head(tokens)[..., :classes]
            return Categorical(logits=logits, validate_args=False)

        return answer

    def _column_weights(self, z: Tensor, votes: Tensor) -> Tensor:
        """Of length 1 over the columns, (B, p), from how each differs between the classes."""
        (_, n, p), counts = z.shape, votes.sum(1)[..., None].clamp_min(1)

        def explained(values: Tensor) -> Tensor:
            """The variance of centred values (B, n, p) that lies between the classes."""
            return ((votes.mT @ values).square() / counts).sum(1) / n

        squares, chance = z.square(), (votes.shape[2] - 1) / n
        in_means, in_spreads = explained(z), explained(squares - squares.mean(1, keepdim=True))
        own = [
            in_means.sqrt(),
            (in_means / chance + 0.1).log() / 2,
            (in_spreads / chance + 0.1).log() / 2,
            (1.01 - in_means).clamp_min(0.01).log() / 2,
            in_means.amax(1, keepdim=True).sqrt().expand(-1, p),
        ]
        sizes = z.new_tensor([n / 50, p / 10]).log().expand(len(z), p, 2)
        logits = self.relevance(torch.cat([torch.stack(own, 2), sizes], 2))[..., 0].to(z.dtype)
        return logits.softmax(1).clamp_min(1e-12).sqrt()


def _z_scores(x: Tensor, mean: Tensor, sd: Tensor) -> Tensor:
    """With far values drawn in."""
    return 4 * torch.tanh((x - mean) / torch.where(sd > 0, sd, torch.inf) / 4)
