"""How the effect network's tokens hear from the data and from each other.

Every feature and message is free of signs and of column order, so the network's answer follows any
flip or reordering of the predictors.
"""

import math
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from linear_pfn.engines.networks.inputs import Inputs
from linear_pfn.model.prior import ModelPrior
from linear_pfn.training.networks.effect.propagation import Beliefs, Sites, competition, total

FEATURES, GLOBAL_FEATURES = 17, 10


class Kinship(NamedTuple):
    """Which pairs belong to which main effects."""

    p: int
    parents: Tensor  # (2, pairs)
    of_first: Tensor  # (p, pairs) one-hot; a product with it sums over children, on any device
    of_second: Tensor  # (p, pairs)
    is_pair: Tensor  # (d,)
    off_diagonal: Tensor  # (d, d)

    @classmethod
    def of(cls, p: int, like: Tensor) -> "Kinship":
        parents = torch.triu_indices(p, p, 1, device=like.device)
        effect = torch.arange(p + parents.shape[1], device=like.device)
        masks = *(effect[:p, None] == parents[:, None]), effect >= p, effect[:, None] != effect
        return cls(p, parents, *(mask.to(like) for mask in masks))

    def parents_of(self, values: Tensor) -> tuple[Tensor, Tensor]:
        """Per-effect values (B, d, ...) at each pair's two parents, (B, pairs, ...) each."""
        return values.index_select(1, self.parents[0]), values.index_select(1, self.parents[1])

    def support(self, e: Beliefs, pip: Tensor) -> Tensor:
        """Roughly the log Bayes factor that a main effect gains through its children, (B, p)."""
        gain = F.softplus(e.log_bayes_factor[:, self.p :] - 2) - math.log1p(math.exp(-2))
        first, second = ((gain * side).to(self.of_first) for side in self.parents_of(pip))
        return second @ self.of_first.T + first @ self.of_second.T


def features(
    inputs: Inputs, kin: Kinship, sites: Sites, e: Beliefs, pip: Tensor, support: Tensor
) -> Tensor:
    """What a token is told about its own effect, (B, d, FEATURES), each of order one."""
    size = inputs.gram.diagonal(0, 1, 2) + 1
    first, second = kin.parents_of(pip)
    orient = e.sign / e.sd_in
    ratios = [
        e.variance_in / sites.slab,
        (e.cavity_precision + 1) / size,  # low for an effect that others can stand in for
        size / inputs.n,  # high for heavy tails
        sites.tau * sites.slab,
        pip + 1e-5,
    ]
    unbounded = [
        e.log_bayes_factor,
        e.z * e.sign,
        e.mean_in * e.mean_in / (sites.slab * e.noise),
        orient * e.mean,
        orient * (e.mean - pip * e.mean_in),  # zero at a fixed point
        e.sign * inputs.moment / torch.sqrt(size * ((inputs.total + 1) / inputs.n)),
        torch.cat([support, torch.log(first * second + 1e-4)], 1),
    ]
    bounded = [
        torch.tanh(e.log_bayes_factor / 3),
        torch.tanh(e.log_bayes_factor / 12),
        sites.tau * e.variance,
        pip,
        torch.broadcast_to(kin.is_pair, pip.shape),
    ]
    ratio, large, small = (
        torch.stack(own, -1).to(kin.is_pair) for own in (ratios, unbounded, bounded)
    )
    return torch.cat([ratio.log() / 3, large.asinh() / 2, small], -1)


def global_features(
    prior: ModelPrior, inputs: Inputs, sites: Sites, e: Beliefs, pip: Tensor
) -> Tensor:
    """What all tokens are told about the dataset, (B, GLOBAL_FEATURES)."""
    p = inputs.p
    mains, pairs = total(pip[:, :p]), total(pip[:, p:])
    ratios = [
        inputs.n / 200,
        0 * inputs.n + p / 8,
        (mains + 1) / 4,
        pairs + 1,
        (pairs + 0.5) / (mains * mains / 8 + 1),
        sites.slab[:, :1] / prior.slab_median,
        slab_update(prior, sites, e, pip) / sites.slab[:, :1],
    ]
    shares = [mains / p, e.freedom / inputs.n, torch.tanh(prior.noise_scale / (inputs.n * e.noise))]
    return torch.cat([torch.log(torch.cat(ratios, 1)) / 2, *shares], 1)


def slab_update(prior: ModelPrior, sites: Sites, e: Beliefs, pip: Tensor) -> Tensor:
    """An EM step for c, (B, 1): the included effects' mean square, shrunk to the prior's median."""
    prior_count = 2 / prior.slab_log_sd**2  # one effect carries information 1/2 about log c
    squares = pip * (e.mean_in * e.mean_in / e.noise + e.variance_in) / sites.slab
    pooled = sites.slab[:, :1] * total(squares) + prior_count * prior.slab_median
    return pooled / (total(pip) + prior_count)


def mlp(inputs: int, hidden: int, outputs: int) -> nn.Module:
    return nn.Sequential(nn.Linear(inputs, hidden), nn.SiLU(), nn.Linear(hidden, outputs))


class Exchange(nn.Module):
    """Messages between competitors, between parents and children, and with the whole dataset."""

    def __init__(self, width: int) -> None:
        super().__init__()
        channels = max(1, width // 4)
        self.send, self.receive = nn.Linear(width, 5 * channels), nn.Linear(4 * channels, width)
        self.pool = mlp(2 * channels + GLOBAL_FEATURES, width, width)

    def forward(
        self, tokens: Tensor, kin: Kinship, e: Beliefs, pip: Tensor, overall: Tensor
    ) -> tuple[Tensor, Tensor]:
        """The update to the tokens (B, d, width), and a summary of the dataset (B, width)."""
        p, weight = kin.p, pip.to(tokens)[..., None] + 0.02
        plain, signed, direct, joint, pooled = self.send(tokens).chunk(5, -1)

        coupling = competition(e, kin.off_diagonal)
        from_others = [(coupling * coupling) @ plain, coupling @ (signed * weight)]

        (direct_a, direct_b), (joint_a, joint_b) = map(kin.parents_of, (direct, joint))
        child, own = weight[:, p:], direct[:, p:]
        from_children = kin.of_first @ (child * torch.cat([own, joint_b], -1))
        from_children += kin.of_second @ (child * torch.cat([own, joint_a], -1))
        from_parents = torch.cat([joint_a * joint_b, direct_a + direct_b], -1)
        messages = torch.cat([*from_others, torch.cat([from_children, from_parents], 1)], -1)

        means = [
            (weight[:, s].mT @ pooled[:, s])[:, 0] / (total(weight[:, s, 0]) + 1)
            for s in (slice(p), slice(p, None))
        ]
        summary = self.pool(torch.cat([*means, overall.to(tokens)], 1))
        # Sums over hundreds of effects can be large; this squashing keeps their order.
        return self.receive(messages / torch.sqrt(1 + abs(messages))) + summary[:, None], summary
