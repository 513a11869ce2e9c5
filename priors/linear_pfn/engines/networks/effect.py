"""The effect network: expectation propagation with a learned update, one token per effect.

The posterior depends on a table only through Z'Z, Z'y, y'y and n, so the network reads nothing
else and its cost does not grow with the rows. Each layer

1. solves the Gaussian system for the present sites, which gives each effect its evidence;
2. lets the tokens read that evidence and exchange messages;
3. corrects the closed-form PIP and coefficient, and from them fits the next layer's sites.

All corrections start at zero, so training starts from a crude but sane algorithm.
"""

from collections.abc import Mapping, Sequence
from types import ModuleType
from typing import Any

import numpy as np

from linear_pfn.engines.networks import arrays, messages
from linear_pfn.engines.networks.inputs import Answer, Array, Estimate, Inputs
from linear_pfn.engines.networks.layout import GLOBAL_FEATURES, Maps, Shape, layout
from linear_pfn.engines.networks.messages import Kinship, exchange, mlp
from linear_pfn.engines.networks.propagation import Beliefs, Sites, propagate
from linear_pfn.model.inclusion import inclusion
from linear_pfn.model.posteriors.predictive import ListedMixture, Predictive
from linear_pfn.model.prior import ModelPrior
from linear_pfn.model.terms import Terms


class EffectRunner:
    """The network in NumPy. A state dict that does not fit the sizes raises a ValueError."""

    reads_rows = False

    def __init__(
        self, prior: ModelPrior, state: Mapping[str, np.ndarray], width: int, layers: int
    ) -> None:
        def build(node: Any, name: str, dtype: type) -> Any:
            if not isinstance(node, Shape):
                return {key: build(child, f"{name}{key}.", dtype) for key, child in node.items()}
            if np.shape(state.get(f"{name}weight", ())) != (node.outputs, node.inputs):
                raise ValueError(f"{name}weight is missing or of another shape")
            return arrays.Linear(state[f"{name}weight"], state[f"{name}bias"], dtype)

        self._arguments = prior, state, width, layers
        self._maps = {t: build(layout(width, layers), "", t) for t in (np.float32, np.float64)}

    def __reduce__(self) -> tuple[type, tuple]:
        return EffectRunner, self._arguments

    def infer(self, inputs: Inputs, rough: bool = False) -> Answer:
        """Tokens in float32 make a batch twice as fast, and keep about four digits."""
        dtype = np.float32 if rough else np.float64
        return forward(arrays, self._maps[dtype], self._arguments[0], inputs, np.empty(0, dtype))

    def predictive(self, laws: Sequence[Any]) -> Predictive:
        return ListedMixture(*np.hstack([np.reshape(law, (3, -1)) for law in laws])[..., None])


def forward(xp: ModuleType, maps: Maps, prior: ModelPrior, inputs: Inputs, like: Array) -> Answer:
    """The algebra is in float64, without which solves fail at large n. Tokens are as `like`."""
    kin, terms, zero = Kinship.of(xp, inputs.p, like), Terms.every(inputs.p), 0 * inputs.moment
    pip = zero + xp.like(np.maximum(inclusion(prior.active, terms), 1e-3), zero)
    slab = zero + xp.like(prior.slab_median * prior.slab_ratios(terms), zero)
    sites = Sites(1 / (pip * slab), zero, slab, 1.0)
    tokens, estimates = 0, []

    for depth, layer in maps["layers"].items():
        e = propagate(xp, prior, inputs, sites)
        support = kin.support(e, pip)
        overall = messages.global_features(xp, prior, inputs, sites, e, pip)

        tokens = tokens + layer["read"](messages.features(xp, inputs, kin, sites, e, pip, support))
        tokens = tokens + mlp(xp, layer["before"], xp.normalize(tokens))
        heard, summary = exchange(xp, layer["exchange"], xp.normalize(tokens), kin, e, pip, overall)
        tokens = tokens + heard
        tokens = tokens + mlp(xp, layer["after"], xp.normalize(tokens))
        state = xp.normalize(tokens)  # (B, d, width)

        estimates.append(_estimate(xp, layer["out"](state), kin, e, support))
        pip, coef = xp.exp(estimates[-1].log_pip), estimates[-1].coef
        if depth in maps["refits"]:
            refit = maps["refits"][depth]
            steps = refit["per_effect"](state), refit["per_dataset"](xp.normalize(summary))
            sites = _next_sites(xp, steps, prior, inputs, sites, e, pip, coef)

    return Answer(estimates, _student_t(xp, maps["predictive"], prior, inputs, e, coef, overall))


def _estimate(
    xp: ModuleType, corrections: Array, kin: Kinship, e: Beliefs, support: Array
) -> Estimate:
    """The selection and coefficient heads, from a layer's four outputs (B, d, 4)."""
    p = kin.p
    slope, offset, heredity, nudge = xp.channels_first(xp.like(corrections, e.z))
    logit = _temper(xp, e.log_bayes_factor) * (1 + slope / 2) + 3 * offset - 1
    mains = xp.log_sigmoid(logit[:, :p] + _temper(xp, support) * (0.5 + heredity[:, :p]))
    # Both parents are in with a probability between their product and the smaller of the two, so
    # no interaction's PIP can exceed a parent's.
    first, second = kin.parents_of(mains)
    both = xp.at_most(first, second) + xp.sigmoid(heredity[:, p:]) * xp.at_least(first, second)
    log_pip = xp.at_most(xp.concat([mains, both + xp.log_sigmoid(logit[:, p:] - 1)], 1), -1e-6)
    return Estimate(log_pip, xp.exp(log_pip) * (e.mean_in + nudge * e.sign * e.sd_in))


def _next_sites(
    xp: ModuleType,
    steps: tuple[Array, Array],  # learned: by effect (B, d, 3), and by dataset (B, 2)
    prior: ModelPrior,
    inputs: Inputs,
    sites: Sites,
    e: Beliefs,
    pip: Array,
    coef: Array,
) -> Sites:
    """Match each effect's estimated mean and variance, with learned damping."""
    spread, tau_damping, mean_step = xp.channels_first(xp.like(xp.tanh(steps[0]), pip) / 2 + 0.5)
    c_change, noise_change = xp.split(xp.tanh(steps[1]), 1)

    variance = pip * (e.variance_in + (1 - pip) * e.mean_in * e.mean_in / e.noise)
    tau = 1 / (variance * xp.exp(4 * spread - 2) + 1e-9) - e.cavity_precision
    # Matching can ask for a negative precision, or for one that swamps the cavity.
    tau = xp.at_least(tau, 0.5 / sites.slab)
    tau = xp.at_most(tau, 100 * (inputs.gram.diagonal(0, 1, 2) + 10))
    tau = 1 / _between(1 / tau, 1 / sites.tau, tau_damping * tau_damping)
    nu = _between(e.mean, coef, 1.4 * mean_step) * (e.cavity_precision + tau) - e.cavity_shift

    c = messages.slab_update(xp, prior, sites, e, pip) * xp.exp(c_change)
    c = xp.at_most(xp.at_least(c, prior.slab_range[0]), prior.slab_range[1])
    slab = sites.slab * (c / sites.slab[:, :1])
    return Sites(tau, nu, slab, xp.exp(noise_change / xp.sqrt(inputs.n)))


def _student_t(
    xp: ModuleType,
    maps: Maps,
    prior: ModelPrior,
    inputs: Inputs,
    e: Beliefs,
    coef: Array,
    overall: Array,
) -> tuple[Array, Array, Array]:
    """The query rows' df, location and scale, (B, m): the last solve's, with learned changes."""
    z = inputs.queries
    if z.shape[1] == 0:
        return z[..., 0], z[..., 0], z[..., 0]
    leverage = xp.at_least(((z @ e.cov) * z).sum(-1), 0) + 1 / inputs.intercept_precision
    rows = xp.channels_last(xp.stack([xp.log(leverage) / 3, xp.tanh(leverage)]))  # (B, m, 2)
    shared = xp.broadcast(overall[:, None], (*leverage.shape, GLOBAL_FEATURES))
    hidden = xp.silu(maps["read"](xp.concat([rows, shared], -1)))
    stretch, tail = xp.channels_first(maps["out"](hidden))

    # The corrections vanish with the uncertainty about the coefficients, as they should.
    room = xp.sqrt(leverage / (1 + leverage))
    scale = xp.sqrt(e.noise * (1 + leverage)) * xp.exp(room * stretch)
    df = 2 + 1 / (1 / (2 * prior.noise_shape + inputs.n) + room**4 * xp.softplus(tail - 2))
    return df, inputs.y_bar + (z @ coef[..., None])[..., 0], scale


def _temper(xp: ModuleType, log_odds: Array) -> Array:
    """Keeps moderate log odds as they are, and stops huge ones from drowning the corrections."""
    return 12 * xp.asinh(log_odds / 12)


def _between(start: Array, end: Array, share: Array) -> Array:
    return start + share * (end - start)
