"""The effect network: expectation propagation with a learned update, one token per effect.

The posterior depends on a table only through Z'Z, Z'y, y'y and n, so the network reads nothing
else and its cost does not grow with the rows. Each layer

1. solves the Gaussian system for the present sites, which gives each effect its evidence;
2. lets the tokens read that evidence and exchange messages;
3. corrects the closed-form PIP and coefficient, and from them fits the next layer's sites.

All corrections start at zero, so training starts from a crude but sane algorithm.
"""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

import numpy as np
import torch
from torch import Tensor, nn

from linear_pfn.effects import Candidates
from linear_pfn.networks import arrays as xp
from linear_pfn.networks import messages
from linear_pfn.networks.arrays import MLP, Array, Linear
from linear_pfn.networks.interface import Answer, Estimate, SelectionNetwork, Tables
from linear_pfn.networks.laws import StudentT
from linear_pfn.networks.messages import Exchange, Family
from linear_pfn.networks.propagation import Evidence, Sites, weigh_evidence
from linear_pfn.prior.checks import check_within
from linear_pfn.prior.inclusion import inclusion
from linear_pfn.prior.model import LinearModel

if TYPE_CHECKING:
    from linear_pfn.training.batches import LinearPrior


@dataclass(frozen=True)
class EffectConfig:
    width: int = 48
    layers: int = 6

    def __post_init__(self) -> None:
        check_within(self, "width", "layers", low=1)

    def build(self, prior: "LinearPrior") -> "EffectNetwork":
        return EffectNetwork(self, prior.model)


class EffectNetwork(SelectionNetwork):
    reads_rows = False
    inference_dtype = torch.float64

    def __init__(self, config: EffectConfig, model: LinearModel) -> None:
        super().__init__()
        self.model = model
        self.layers = nn.ModuleList(Layer(config.width) for _ in range(config.layers))
        self.refits = nn.ModuleList(Refit(config.width) for _ in range(config.layers - 1))
        self.predictive = PredictiveHead(config.width)

    def forward(self, tables: Tables) -> Answer:
        """The algebra is in float64, without which solves fail at large n. Tokens need less."""
        weight = next(self.parameters())
        with torch.autocast(weight.device.type, enabled=False):
            return self._propagate(tables.statistics_on(weight.device), weight)

    def for_inference(self, dtype: torch.dtype | None = None) -> Self:
        super().for_inference(dtype)
        for module in self.modules():
            if isinstance(module, Linear):
                module.freeze()
        return self

    def _answer(self, tables: Tables) -> Answer:
        return self._propagate(tables.as_arrays(), self.predictive.out.bias.numpy(force=True))

    def _propagate(self, tables: Tables, weight: Array) -> Answer:
        model, family, zero = self.model, Family.of(tables.p, weight), 0 * tables.moment
        effects = Candidates.every(tables.p)
        pip = zero + xp.like(np.maximum(inclusion(model.active, effects), 1e-3), zero)
        slab = zero + xp.like(model.slab_median * model.slab_ratios(effects), zero)
        sites = Sites(1 / (pip * slab), zero, slab, 1.0)
        tokens, estimates = 0, []

        for depth, layer in enumerate(self.layers):
            evidence = weigh_evidence(model, tables, sites)
            support = family.support(evidence, pip)
            own = messages.features(tables, family, sites, evidence, pip, support)
            overall = messages.global_features(model, tables, sites, evidence, pip)
            tokens, state, summary, fixes = layer(tokens, own, overall, family, evidence, pip)
            estimates.append(_estimate(fixes, family, evidence, support))
            pip = xp.exp(estimates[-1].log_pip)
            if depth < len(self.refits):
                refit = self.refits[depth]
                sites = refit(
                    model, tables, sites, evidence, pip, estimates[-1].coef, state, summary
                )

        return Answer(
            estimates, self.predictive(model, tables, evidence, estimates[-1].coef, overall)
        )

    def hidden_matrices(self) -> list[Tensor]:
        """For Muon: the layers' maps between hidden states, without their inputs and outputs."""
        return [
            parameter
            for name, parameter in self.layers.named_parameters()
            if parameter.ndim == 2 and not name.endswith(("read.weight", "out.weight"))
        ]


class Layer(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.read = Linear(messages.FEATURES, width)
        self.before = MLP(width, width, width)
        self.exchange = Exchange(width)
        self.after = MLP(width, 2 * width, width)
        self.out = _zero_linear(width, 4)

    def forward(
        self,
        tokens: Array,
        own: Array,
        overall: Array,
        family: Family,
        evidence: Evidence,
        pip: Array,
    ) -> tuple[Array, Array, Array, Array]:
        """The tokens (B, d, width), their normalized state, the summary, and the corrections."""
        tokens = tokens + self.read(own)
        tokens = tokens + self.before(xp.normalize(tokens))
        heard, summary = self.exchange(xp.normalize(tokens), family, evidence, pip, overall)
        tokens = tokens + heard
        tokens = tokens + self.after(xp.normalize(tokens))
        state = xp.normalize(tokens)
        return tokens, state, summary, self.out(state)


def _estimate(corrections: Array, family: Family, e: Evidence, support: Array) -> Estimate:
    """The selection and coefficient heads, from a layer's four outputs (B, d, 4)."""
    p = family.p
    slope, offset, heredity, nudge = xp.channels_first(xp.like(corrections, e.z))
    logit = _temper(e.log_bayes_factor) * (1 + slope / 2) + 3 * offset - 1
    mains = xp.log_sigmoid(logit[:, :p] + _temper(support) * (0.5 + heredity[:, :p]))
    # Both parents are in with a probability between their product and the smaller of the two, so
    # no interaction's PIP can exceed a parent's.
    first, second = family.parents_of(mains)
    both = xp.at_most(first, second) + xp.sigmoid(heredity[:, p:]) * xp.at_least(first, second)
    log_pip = xp.at_most(xp.concat([mains, both + xp.log_sigmoid(logit[:, p:] - 1)], 1), -1e-6)
    return Estimate(log_pip, xp.exp(log_pip) * (e.mean_in + nudge * e.sign * e.sd_in))


class Refit(nn.Module):
    """The next sites: match each effect's estimated mean and variance, with learned damping."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.per_effect = _zero_linear(width, 3)
        self.per_dataset = _zero_linear(width, 2)

    def forward(
        self,
        model: LinearModel,
        tables: Tables,
        sites: Sites,
        e: Evidence,
        pip: Array,
        coef: Array,
        state: Array,
        summary: Array,
    ) -> Sites:
        steps = xp.like(xp.tanh(self.per_effect(state)), pip) / 2 + 0.5
        spread, tau_damping, mean_step = xp.channels_first(steps)
        c_change, noise_change = xp.split(xp.tanh(self.per_dataset(xp.normalize(summary))), 1)

        variance = pip * (e.variance_in + (1 - pip) * e.mean_in * e.mean_in / e.noise)
        tau = 1 / (variance * xp.exp(4 * spread - 2) + 1e-9) - e.cavity_precision
        # Matching can ask for a negative precision, or for one that swamps the cavity.
        tau = xp.at_least(tau, 0.5 / sites.slab)
        tau = xp.at_most(tau, 100 * (tables.gram.diagonal(0, 1, 2) + 10))
        tau = 1 / _between(1 / tau, 1 / sites.tau, tau_damping * tau_damping)
        nu = _between(e.mean, coef, 1.4 * mean_step) * (e.cavity_precision + tau) - e.cavity_shift

        c = messages.slab_update(model, sites, e, pip) * xp.exp(c_change)
        c = xp.at_most(xp.at_least(c, model.slab_range[0]), model.slab_range[1])
        slab = sites.slab * (c / sites.slab[:, :1])
        return Sites(tau, nu, slab, xp.exp(noise_change / xp.sqrt(tables.n)))


class PredictiveHead(nn.Module):
    """A Student-t per query row: the conjugate one of the last solve, with learned corrections."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.read = Linear(2 + messages.GLOBAL_FEATURES, width)
        self.out = _zero_linear(width, 2)

    def forward(
        self, model: LinearModel, tables: Tables, e: Evidence, coef: Array, overall: Array
    ) -> StudentT:
        z = tables.queries
        if z.shape[1] == 0:
            return StudentT(*[z[..., 0]] * 3)
        leverage = xp.at_least(((z @ e.cov) * z).sum(-1), 0) + 1 / tables.intercept_precision
        rows = xp.channels_last(xp.stack([xp.log(leverage) / 3, xp.tanh(leverage)]))  # (B, m, 2)
        shared = xp.broadcast(overall[:, None], (*leverage.shape, messages.GLOBAL_FEATURES))
        stretch, tail = xp.channels_first(
            self.out(xp.silu(self.read(xp.concat([rows, shared], -1))))
        )

        # The corrections vanish with the uncertainty about the coefficients, as they should.
        room = xp.sqrt(leverage / (1 + leverage))
        scale = xp.sqrt(e.noise * (1 + leverage)) * xp.exp(room * stretch)
        df = 2 + 1 / (1 / (2 * model.noise_shape + tables.n) + room**4 * xp.softplus(tail - 2))
        loc = tables.y_bar + (z @ coef[..., None])[..., 0]
        return StudentT(df, loc, scale)


def _temper(log_odds: Array) -> Array:
    """Keeps moderate log odds as they are, and stops huge ones from drowning the corrections."""
    return 12 * xp.asinh(log_odds / 12)


def _between(start: Array, end: Array, share: Array) -> Array:
    return start + share * (end - start)


def _zero_linear(inputs: int, outputs: int) -> Linear:
    layer = Linear(inputs, outputs)
    nn.init.zeros_(layer.weight)
    nn.init.zeros_(layer.bias)
    return layer
