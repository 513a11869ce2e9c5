"""How the effect network's tokens hear from the data and from each other.

Every feature and message is free of signs and of column order, so the network's answer follows any
flip or reordering of the predictors.
"""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from torch import nn

from linear_pfn.effects import effect_count, parents
from linear_pfn.networks import arrays as xp
from linear_pfn.networks.arrays import MLP, Array, Linear
from linear_pfn.networks.interface import Tables
from linear_pfn.networks.propagation import Evidence, Sites, rivalry
from linear_pfn.prior.model import LinearModel

FEATURES = 17
GLOBAL_FEATURES = 10


class Family(NamedTuple):
    """Which pairs belong to which main effects."""

    p: int
    first: Array  # (pairs,)
    second: Array  # (pairs,)
    of_first: Array  # (p, pairs) one-hot; a product with it sums over children, on any device
    of_second: Array  # (p, pairs)
    is_pair: Array  # (d,)
    off_diagonal: Array  # (d, d)

    @classmethod
    def of(cls, p: int, like: Array) -> "Family":
        sides = [xp.indices_for(side, like) for side in parents(p)]
        return cls._make([p, *sides, *(xp.like(mask, like) for mask in _masks(p))])

    def parents_of(self, values: Array) -> tuple[Array, Array]:
        """Per-effect values (B, d, ...) at each pair's two parents, (B, pairs, ...) each."""
        return xp.take(values, self.first), xp.take(values, self.second)

    def support(self, evidence: Evidence, pip: Array) -> Array:
        """Roughly the log Bayes factor that a main effect gains through its children, (B, p)."""
        gain = xp.softplus(evidence.log_bayes_factor[:, self.p :] - 2) - math.log1p(math.exp(-2))
        first, second = (xp.like(gain * side, self.of_first) for side in self.parents_of(pip))
        return second @ self.of_first.T + first @ self.of_second.T


@lru_cache(maxsize=64)
def _masks(p: int) -> tuple[np.ndarray, ...]:
    d, own = effect_count(p), np.arange(p)[:, None]
    return *(own == side for side in parents(p)), np.arange(d) >= p, ~np.eye(d, dtype=bool)


def features(
    tables: Tables, family: Family, sites: Sites, e: Evidence, pip: Array, support: Array
) -> Array:
    """What a token is told about its own effect, (B, d, FEATURES), each of order one."""
    size = tables.gram.diagonal(0, 1, 2) + 1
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
        e.mean_in * e.mean_in / (sites.slab * e.noise),
        orient * e.mean,
        orient * (e.mean - pip * e.mean_in),  # zero at a fixed point
        e.sign * tables.moment / xp.sqrt(size * ((tables.total + 1) / tables.n)),
        xp.concat([support, xp.log(first * second + 1e-4)], 1),
    ]
    bounded = [
        xp.tanh(e.log_bayes_factor / 3),
        xp.tanh(e.log_bayes_factor / 12),
        sites.tau * e.variance,
        pip,
        xp.broadcast(family.is_pair, pip.shape),
    ]
    ratio, large, small = (
        xp.like(xp.stack(g), family.is_pair) for g in (ratios, unbounded, bounded)
    )
    return xp.channels_last(xp.concat([xp.log(ratio) / 3, xp.asinh(large) / 2, small], 0))


def global_features(
    model: LinearModel, tables: Tables, sites: Sites, e: Evidence, pip: Array
) -> Array:
    """What all tokens are told about the dataset, (B, GLOBAL_FEATURES)."""
    p = tables.p
    mains, pairs = xp.total(pip[:, :p]), xp.total(pip[:, p:])
    ratios = [
        tables.n / 200,
        0 * tables.n + p / 8,
        (mains + 1) / 4,
        pairs + 1,
        (pairs + 0.5) / (mains * mains / 8 + 1),
        sites.slab[:, :1] / model.slab_median,
        slab_update(model, sites, e, pip) / sites.slab[:, :1],
    ]
    shares = [mains / p, e.freedom / tables.n, xp.tanh(model.noise_scale / (tables.n * e.noise))]
    return xp.concat([xp.log(xp.concat(ratios, 1)) / 2, *shares], 1)


def slab_update(model: LinearModel, sites: Sites, e: Evidence, pip: Array) -> Array:
    """An EM step for c, (B, 1): the included effects' mean square, shrunk to the prior's median."""
    prior_count = 2 / model.slab_log_sd**2  # one effect carries information 1/2 about log c
    squares = pip * (e.mean_in * e.mean_in / e.noise + e.variance_in) / sites.slab
    total = sites.slab[:, :1] * xp.total(squares) + prior_count * model.slab_median
    return total / (xp.total(pip) + prior_count)


class Exchange(nn.Module):
    """Messages between rivals, between parents and children, and to and from the whole dataset."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.channels = c = max(1, width // 4)
        self.send = Linear(width, 5 * c)
        self.receive = Linear(4 * c, width)
        self.pool = MLP(2 * c + GLOBAL_FEATURES, width, width)

    def forward(
        self, tokens: Array, family: Family, evidence: Evidence, pip: Array, overall: Array
    ) -> tuple[Array, Array]:
        """The update to the tokens (B, d, width), and a summary of the dataset (B, width)."""
        p, weight = family.p, xp.like(pip, tokens)[..., None] + 0.02
        plain, signed, direct, joint, pooled = xp.split(self.send(tokens), self.channels)

        coupling = rivalry(evidence, family.off_diagonal)
        from_rivals = [(coupling * coupling) @ plain, coupling @ (signed * weight)]

        (direct_a, direct_b), (joint_a, joint_b) = map(family.parents_of, (direct, joint))
        child, own = weight[:, p:], direct[:, p:]
        from_children = family.of_first @ (child * xp.concat([own, joint_b], -1))
        from_children += family.of_second @ (child * xp.concat([own, joint_a], -1))
        from_parents = xp.concat([joint_a * joint_b, direct_a + direct_b], -1)
        messages = xp.concat([*from_rivals, xp.concat([from_children, from_parents], 1)], -1)

        means = [
            (weight[:, s].mT @ pooled[:, s])[:, 0] / (xp.total(weight[:, s, 0]) + 1)
            for s in (slice(p), slice(p, None))
        ]
        summary = self.pool(xp.concat([*means, overall], 1))
        # Sums over hundreds of effects can be large; this squashing keeps their order.
        return self.receive(messages / xp.sqrt(1 + abs(messages))) + summary[:, None], summary
