"""How the effect network's tokens hear from the data and from each other.

Every feature and message is free of signs and of column order, so the network's answer follows any
flip or reordering of the predictors.
"""

import math
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from linear_pfn.effects import parents
from linear_pfn.networks.interface import Tables
from linear_pfn.networks.propagation import Evidence, Sites, rivalry
from linear_pfn.prior.model import LinearModel

FEATURES = 17
GLOBAL_FEATURES = 10


class Family(NamedTuple):
    """Which pairs belong to which main effects."""

    p: int
    first: Tensor  # (pairs,)
    second: Tensor  # (pairs,)
    of_first: Tensor  # (p, pairs) one-hot; a product with it sums over children, on any device
    of_second: Tensor  # (p, pairs)
    is_pair: Tensor  # (d,)

    @classmethod
    def of(cls, p: int, like: Tensor) -> "Family":
        first, second = (torch.tensor(side, device=like.device) for side in parents(p))
        identity = torch.eye(p, dtype=like.dtype, device=like.device)
        is_pair = (torch.arange(p + len(first), device=like.device) >= p).to(like)
        return cls(p, first, second, identity[:, first], identity[:, second], is_pair)

    def parents_of(self, values: Tensor) -> tuple[Tensor, Tensor]:
        """Per-effect values (B, d, ...) at each pair's two parents, (B, pairs, ...) each."""
        return values.index_select(1, self.first), values.index_select(1, self.second)

    def support(self, evidence: Evidence, pip: Tensor) -> Tensor:
        """Roughly the log Bayes factor that a main effect gains through its children, (B, p)."""
        gain = F.softplus(evidence.log_bayes_factor[:, self.p :] - 2) - math.log1p(math.exp(-2))
        first, second = self.parents_of(pip)
        return (gain * second) @ self.of_first.T + (gain * first) @ self.of_second.T


def features(
    tables: Tables, family: Family, sites: Sites, e: Evidence, pip: Tensor, support: Tensor
) -> Tensor:
    """What a token is told about its own effect, (B, d, FEATURES), each of order one."""
    size = tables.gram.diagonal(dim1=1, dim2=2) + 1
    first, second = family.parents_of(pip)
    orient = e.sign / e.sd_in
    ratios = [
        e.variance_in / sites.slab,
        (e.cavity_precision + 1) / size,  # low for an effect that others can stand in for
        size / tables.n,  # high for heavy tails
        sites.tau * sites.slab,
        pip + 1e-5,
    ]
    unbounded = [
        e.log_bayes_factor,
        e.z * e.sign,
        e.mean_in.square() / (sites.slab * e.noise),
        orient * e.mean,
        orient * (e.mean - pip * e.mean_in),  # zero at a fixed point
        e.sign * tables.moment * (size * (tables.total + 1) / tables.n).rsqrt(),
        torch.cat([support, (first * second + 1e-4).log()], 1),
    ]
    bounded = [
        (e.log_bayes_factor / 3).tanh(),
        (e.log_bayes_factor / 12).tanh(),
        sites.tau * e.variance,
        pip,
        family.is_pair.expand_as(pip),
    ]
    groups = [
        torch.stack(ratios).log() / 3,
        torch.stack(unbounded).asinh() / 2,
        torch.stack(bounded),
    ]
    return torch.cat(groups).permute(1, 2, 0).contiguous()


def global_features(
    model: LinearModel, tables: Tables, sites: Sites, e: Evidence, pip: Tensor
) -> Tensor:
    """What all tokens are told about the dataset, (B, GLOBAL_FEATURES)."""
    p = tables.p
    mains, pairs = pip[:, :p].sum(1, keepdim=True), pip[:, p:].sum(1, keepdim=True)
    ratios = [
        tables.n / 200,
        torch.full_like(mains, p / 8),
        (mains + 1) / 4,
        pairs + 1,
        (pairs + 0.5) / (mains.square() / 8 + 1),
        sites.slab[:, :1] / model.slab_median,
        slab_update(model, sites, e, pip) / sites.slab[:, :1],
    ]
    shares = [mains / p, e.freedom / tables.n, (model.noise_scale / (tables.n * e.noise)).tanh()]
    return torch.cat([torch.cat(ratios, 1).log() / 2, *shares], 1)


def slab_update(model: LinearModel, sites: Sites, e: Evidence, pip: Tensor) -> Tensor:
    """An EM step for c, (B, 1): the included effects' mean square, shrunk to the prior's median."""
    prior_count = 2 / model.slab_log_sd**2  # one effect carries information 1/2 about log c
    squares = pip * (e.mean_in.square() / e.noise + e.variance_in) / sites.slab
    total = sites.slab[:, :1] * squares.sum(1, keepdim=True) + prior_count * model.slab_median
    return total / (pip.sum(1, keepdim=True) + prior_count)


class Exchange(nn.Module):
    """Messages between rivals, between parents and children, and to and from the whole dataset."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.channels = c = max(1, width // 4)
        self.send = nn.Linear(width, 5 * c)
        self.receive = nn.Linear(4 * c, width)
        self.pool = nn.Sequential(
            nn.Linear(2 * c + GLOBAL_FEATURES, width), nn.SiLU(), nn.Linear(width, width)
        )

    def forward(
        self, tokens: Tensor, family: Family, evidence: Evidence, pip: Tensor, overall: Tensor
    ) -> tuple[Tensor, Tensor]:
        """The update to the tokens (B, d, width), and a summary of the dataset (B, width)."""
        p, weight = family.p, pip[..., None] + 0.02
        plain, signed, direct, joint, pooled = self.send(tokens).split(self.channels, -1)

        coupling = rivalry(evidence)
        from_rivals = torch.cat([coupling.square() @ plain, coupling @ (signed * weight)], -1)

        (direct_a, direct_b), (joint_a, joint_b) = map(family.parents_of, (direct, joint))
        child = weight[:, p:]
        from_children = family.of_first @ (child * torch.cat([direct[:, p:], joint_b], -1))
        from_children += family.of_second @ (child * torch.cat([direct[:, p:], joint_a], -1))
        from_parents = torch.cat([joint_a * joint_b, direct_a + direct_b], -1)
        messages = torch.cat([from_rivals, torch.cat([from_children, from_parents], 1)], -1)

        pooled = pooled * weight
        means = [
            pooled[:, s].sum(1) / (weight[:, s].sum(1) + 1) for s in (slice(p), slice(p, None))
        ]
        summary = self.pool(torch.cat([*means, overall], 1))
        # Sums over hundreds of effects can be large; this squashing keeps their order.
        return self.receive(messages * (1 + messages.abs()).rsqrt()) + summary[:, None], summary
