"""How the effect network's tokens hear from the data and from each other.

Every feature and message is free of signs and of column order, so the network's answer follows any
flip or reordering of the predictors.
"""

import math
from functools import lru_cache
from types import ModuleType
from typing import NamedTuple

import numpy as np

from linear_pfn.engines.networks.inputs import Array, Inputs
from linear_pfn.engines.networks.layout import Maps
from linear_pfn.engines.networks.propagation import Beliefs, Sites, rivalry
from linear_pfn.model.prior import ModelPrior
from linear_pfn.model.terms import Terms


class Kinship(NamedTuple):
    """Which pairs belong to which main effects."""

    xp: ModuleType
    p: int
    first: Array  # (pairs,)
    second: Array  # (pairs,)
    of_first: Array  # (p, pairs) one-hot; a product with it sums over children, on any device
    of_second: Array  # (p, pairs)
    is_pair: Array  # (d,)
    off_diagonal: Array  # (d, d)

    @classmethod
    def of(cls, xp: ModuleType, p: int, like: Array) -> "Kinship":
        return cls(xp, p, *(xp.like(array, like) for array in _kinship(p)))

    def parents_of(self, values: Array) -> tuple[Array, Array]:
        """Per-effect values (B, d, ...) at each pair's two parents, (B, pairs, ...) each."""
        return self.xp.take(values, self.first), self.xp.take(values, self.second)

    def support(self, e: Beliefs, pip: Array) -> Array:
        """Roughly the log Bayes factor that a main effect gains through its children, (B, p)."""
        gain = self.xp.softplus(e.log_bayes_factor[:, self.p :] - 2) - math.log1p(math.exp(-2))
        first, second = (self.xp.like(gain * side, self.of_first) for side in self.parents_of(pip))
        return second @ self.of_first.T + first @ self.of_second.T


@lru_cache(maxsize=64)
def _kinship(p: int) -> tuple[np.ndarray, ...]:
    (first, second), own = np.array(Terms.every(p).parents, order="C"), np.arange(p)[:, None]
    d = p + len(first)
    return first, second, own == first, own == second, np.arange(d) >= p, ~np.eye(d, dtype=bool)


def features(
    xp: ModuleType,
    inputs: Inputs,
    kin: Kinship,
    sites: Sites,
    e: Beliefs,
    pip: Array,
    support: Array,
) -> Array:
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
        e.sign * inputs.moment / xp.sqrt(size * ((inputs.total + 1) / inputs.n)),
        xp.concat([support, xp.log(first * second + 1e-4)], 1),
    ]
    bounded = [
        xp.tanh(e.log_bayes_factor / 3),
        xp.tanh(e.log_bayes_factor / 12),
        sites.tau * e.variance,
        pip,
        xp.broadcast(kin.is_pair, pip.shape),
    ]
    ratio, large, small = (xp.like(xp.stack(g), kin.is_pair) for g in (ratios, unbounded, bounded))
    return xp.channels_last(xp.concat([xp.log(ratio) / 3, xp.asinh(large) / 2, small], 0))


def global_features(
    xp: ModuleType, prior: ModelPrior, inputs: Inputs, sites: Sites, e: Beliefs, pip: Array
) -> Array:
    """What all tokens are told about the dataset, (B, GLOBAL_FEATURES)."""
    p = inputs.p
    mains, pairs = xp.total(pip[:, :p]), xp.total(pip[:, p:])
    ratios = [
        inputs.n / 200,
        0 * inputs.n + p / 8,
        (mains + 1) / 4,
        pairs + 1,
        (pairs + 0.5) / (mains * mains / 8 + 1),
        sites.slab[:, :1] / prior.slab_median,
        slab_update(xp, prior, sites, e, pip) / sites.slab[:, :1],
    ]
    shares = [mains / p, e.freedom / inputs.n, xp.tanh(prior.noise_scale / (inputs.n * e.noise))]
    return xp.concat([xp.log(xp.concat(ratios, 1)) / 2, *shares], 1)


def slab_update(xp: ModuleType, prior: ModelPrior, sites: Sites, e: Beliefs, pip: Array) -> Array:
    """An EM step for c, (B, 1): the included effects' mean square, shrunk to the prior's median."""
    prior_count = 2 / prior.slab_log_sd**2  # one effect carries information 1/2 about log c
    squares = pip * (e.mean_in * e.mean_in / e.noise + e.variance_in) / sites.slab
    total = sites.slab[:, :1] * xp.total(squares) + prior_count * prior.slab_median
    return total / (xp.total(pip) + prior_count)


def mlp(xp: ModuleType, maps: Maps, x: Array) -> Array:
    return maps["2"](xp.silu(maps["0"](x)))


def exchange(
    xp: ModuleType, maps: Maps, tokens: Array, kin: Kinship, e: Beliefs, pip: Array, overall: Array
) -> tuple[Array, Array]:
    """Messages between rivals, between parents and children, and to and from the whole dataset.

    Gives the update to the tokens (B, d, width), and a summary of the dataset (B, width).
    """
    p, weight = kin.p, xp.like(pip, tokens)[..., None] + 0.02
    sent = maps["send"](tokens)
    plain, signed, direct, joint, pooled = xp.split(sent, sent.shape[-1] // 5)

    coupling = rivalry(xp, e, kin.off_diagonal)
    from_rivals = [(coupling * coupling) @ plain, coupling @ (signed * weight)]

    (direct_a, direct_b), (joint_a, joint_b) = map(kin.parents_of, (direct, joint))
    child, own = weight[:, p:], direct[:, p:]
    from_children = kin.of_first @ (child * xp.concat([own, joint_b], -1))
    from_children += kin.of_second @ (child * xp.concat([own, joint_a], -1))
    from_parents = xp.concat([joint_a * joint_b, direct_a + direct_b], -1)
    messages = xp.concat([*from_rivals, xp.concat([from_children, from_parents], 1)], -1)

    means = [
        (weight[:, s].mT @ pooled[:, s])[:, 0] / (xp.total(weight[:, s, 0]) + 1)
        for s in (slice(p), slice(p, None))
    ]
    summary = mlp(xp, maps["pool"], xp.concat([*means, overall], 1))
    # Sums over hundreds of effects can be large; this squashing keeps their order.
    return maps["receive"](messages / xp.sqrt(1 + abs(messages))) + summary[:, None], summary
