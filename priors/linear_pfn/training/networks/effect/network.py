"""The effect network: expectation propagation with a learned update, one token per effect.

The posterior depends on a table only through Z'Z, Z'y, y'y and n, so the network reads nothing
else and its cost does not grow with the rows. Each layer

1. solves the Gaussian system for the present sites, which gives each effect its evidence;
2. lets the tokens read that evidence and exchange messages;
3. corrects the closed-form PIP and coefficient, and from them fits the next layer's sites.

All corrections start at zero, so training starts from a crude but sane algorithm.
"""

from dataclasses import dataclass
from itertools import zip_longest
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.distributions import StudentT

from linear_pfn.engines.networks.inputs import Answer, Estimate, Inputs
from linear_pfn.model.inclusion import inclusion
from linear_pfn.model.prior import ModelPrior
from linear_pfn.model.ranges import check_within
from linear_pfn.model.terms import Terms
from linear_pfn.training.networks.base import PaperNetwork
from linear_pfn.training.networks.effect.messages import (
    FEATURES,
    GLOBAL_FEATURES,
    Exchange,
    Kinship,
    features,
    global_features,
    mlp,
    slab_update,
)
from linear_pfn.training.networks.effect.propagation import Beliefs, Sites, propagate
from linear_pfn.training.simulate.batches import LinearPrior


@dataclass(frozen=True)
class EffectConfig:
    width: int = 48
    layers: int = 6

    def __post_init__(self) -> None:
        check_within(self, "width", "layers", low=1)

    def build(self, prior: LinearPrior) -> "EffectNetwork":
        prior.require_batches_for("effect")
        return EffectNetwork(self, prior.model)


class EffectNetwork(PaperNetwork):
    """The algebra is in float64, without which solves fail at large n."""

    reads_rows, needs_float64 = False, True

    def __init__(self, config: EffectConfig, prior: ModelPrior) -> None:
        super().__init__()
        self.prior, width = prior, config.width
        # Stored weights and optimizers fix these names and their order.
        self.layers: Any = nn.ModuleList(
            nn.ModuleDict(
                {
                    "read": nn.Linear(FEATURES, width),
                    "before": mlp(width, width, width),
                    "exchange": Exchange(width),
                    "after": mlp(width, 2 * width, width),
                    "out": _zeroed(width, 4),
                }
            )
            for _ in range(config.layers)
        )
        self.refits: Any = nn.ModuleList(
            nn.ModuleDict({"per_effect": _zeroed(width, 3), "per_dataset": _zeroed(width, 2)})
            for _ in range(config.layers - 1)
        )
        self.predictive = nn.ModuleDict(
            {"read": nn.Linear(2 + GLOBAL_FEATURES, width), "out": _zeroed(width, 2)}
        )

    def forward(self, inputs: Inputs) -> Answer:
        like = next(self.parameters())
        sums = (torch.as_tensor(x, dtype=torch.float64, device=like.device) for x in inputs[:-1])
        with torch.autocast(like.device.type, enabled=False):
            return self._propagate(Inputs._make([*sums, None]), Kinship.of(inputs.p, like))

    def hidden_matrices(self) -> list[Tensor]:
        """For Muon: the layers' maps between hidden states, without their inputs and outputs."""
        return [
            parameter
            for name, parameter in self.layers.named_parameters()
            if parameter.ndim == 2 and not name.endswith(("read.weight", "out.weight"))
        ]

    def _propagate(self, inputs: Inputs, kin: Kinship) -> Answer:
        prior, terms, zero = self.prior, Terms.every(inputs.p), torch.zeros_like(inputs.moment)
        pip = zero + zero.new_tensor(inclusion(prior.active, terms).clip(1e-3))
        slab = zero + zero.new_tensor(prior.slab_median * prior.slab_ratios(terms))
        sites = Sites(1 / (pip * slab), zero, slab, zero.new_ones(()))
        tokens, estimates = kin.is_pair.new_zeros(()), []

        for layer, refit in zip_longest(self.layers, self.refits):
            e = propagate(prior, inputs, sites)
            support, overall = kin.support(e, pip), global_features(prior, inputs, sites, e, pip)

            tokens = tokens + layer.read(features(inputs, kin, sites, e, pip, support))
            tokens = tokens + layer.before(_normalized(tokens))
            heard, summary = layer.exchange(_normalized(tokens), kin, e, pip, overall)
            tokens = tokens + heard
            tokens = tokens + layer.after(_normalized(tokens))
            state = _normalized(tokens)  # (B, d, width)

            estimates.append(_estimate(layer.out(state), kin, e, support))
            pip, coef = estimates[-1].log_pip.exp(), estimates[-1].coef
            if refit:
                steps = refit.per_effect(state), refit.per_dataset(_normalized(summary))
                sites = _next_sites(steps, prior, inputs, sites, e, pip, coef)
        return Answer(estimates, self._student_t(inputs, e, coef, overall.to(tokens)))

    def _student_t(self, inputs: Inputs, e: Beliefs, coef: Tensor, overall: Tensor) -> StudentT:
        """The query rows' law, (B, m): the last solve's, with learned changes."""
        z, maps = inputs.queries, self.predictive
        leverage = ((z @ e.cov) * z).sum(-1).clamp_min(0) + 1 / inputs.intercept_precision
        rows = torch.stack([leverage.log() / 3, leverage.tanh()], -1).to(overall)  # (B, m, 2)
        shared = overall[:, None].expand(-1, z.shape[1], -1)
        stretch, tail = maps["out"](F.silu(maps["read"](torch.cat([rows, shared], -1)))).unbind(-1)

        # The corrections vanish with the uncertainty about the coefficients, as they should.
        room = torch.sqrt(leverage / (1 + leverage))
        scale = torch.sqrt(e.noise * (1 + leverage)) * torch.exp(room * stretch)
        df = 2 + 1 / (1 / (2 * self.prior.noise_shape + inputs.n) + room**4 * F.softplus(tail - 2))
        loc = inputs.y_bar + (z @ coef[..., None])[..., 0]
        # A NaN must get through, so that training can name the batch that caused it.
        return StudentT(df.nan_to_num(1.0), loc, scale, validate_args=False)


def _estimate(corrections: Tensor, kin: Kinship, e: Beliefs, support: Tensor) -> Estimate:
    """The selection and coefficient heads, from a layer's four outputs (B, d, 4)."""
    p = kin.p
    slope, offset, heredity, nudge = corrections.to(e.z).unbind(-1)
    logit = _temper(e.log_bayes_factor) * (1 + slope / 2) + 3 * offset - 1
    mains = F.logsigmoid(logit[:, :p] + _temper(support) * (0.5 + heredity[:, :p]))
    # Both parents are in with a probability between their product and the smaller of the two, so
    # no interaction's PIP can exceed a parent's.
    first, second = kin.parents_of(mains)
    both = torch.clamp_max(first, second) + torch.sigmoid(heredity[:, p:]) * torch.clamp_min(
        first, second
    )
    log_pip = torch.clamp_max(torch.cat([mains, both + F.logsigmoid(logit[:, p:] - 1)], 1), -1e-6)
    return Estimate(log_pip, torch.exp(log_pip) * (e.mean_in + nudge * e.sign * e.sd_in))


def _next_sites(
    steps: tuple[Tensor, Tensor],  # learned: by effect (B, d, 3), and by dataset (B, 2)
    prior: ModelPrior,
    inputs: Inputs,
    sites: Sites,
    e: Beliefs,
    pip: Tensor,
    coef: Tensor,
) -> Sites:
    """Match each effect's estimated mean and variance, with learned damping."""
    spread, tau_damping, mean_step = (steps[0].tanh().to(pip) / 2 + 0.5).unbind(-1)
    c_change, noise_change = steps[1].tanh().split(1, -1)

    variance = pip * (e.variance_in + (1 - pip) * e.mean_in * e.mean_in / e.noise)
    tau = 1 / (variance * torch.exp(4 * spread - 2) + 1e-9) - e.cavity_precision
    # Matching can ask for a negative precision, or for one that swamps the cavity.
    tau = torch.clamp_min(tau, 0.5 / sites.slab)
    tau = torch.clamp_max(tau, 100 * (inputs.gram.diagonal(0, 1, 2) + 10))
    tau = 1 / _between(1 / tau, 1 / sites.tau, tau_damping * tau_damping)
    nu = _between(e.mean, coef, 1.4 * mean_step) * (e.cavity_precision + tau) - e.cavity_shift

    c = slab_update(prior, sites, e, pip) * torch.exp(c_change)
    c = c.clamp(*prior.slab_range)
    slab = sites.slab * (c / sites.slab[:, :1])
    return Sites(tau, nu, slab, torch.exp(noise_change / torch.sqrt(inputs.n)))


def _zeroed(inputs: int, outputs: int) -> nn.Linear:
    linear = nn.Linear(inputs, outputs)
    nn.init.zeros_(linear.weight)
    nn.init.zeros_(linear.bias)
    return linear


def _normalized(x: Tensor) -> Tensor:
    return F.layer_norm(x, x.shape[-1:])


def _temper(log_odds: Tensor) -> Tensor:
    """Keeps moderate log odds as they are, and stops huge ones from drowning the corrections."""
    return 12 * torch.asinh(log_odds / 12)


def _between(start: Tensor, end: Tensor, share: Tensor) -> Tensor:
    return start + share * (end - start)
