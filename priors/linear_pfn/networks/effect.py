"""The effect network: expectation propagation with a learned update, one token per effect.

The posterior depends on a table only through Z'Z, Z'y, y'y and n, so the network reads nothing
else and its cost does not grow with the rows. Each layer

1. solves the Gaussian system for the present sites, which gives each effect its evidence;
2. lets the tokens read that evidence and exchange messages;
3. corrects the closed-form PIP and coefficient, and from them fits the next layer's sites.

All corrections start at zero, so training starts from a crude but sane algorithm.
"""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from linear_pfn.effects import Candidates
from linear_pfn.networks import messages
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
    inference_dtype = torch.float64  # float32 solves fail at large n

    def __init__(self, config: EffectConfig, model: LinearModel) -> None:
        super().__init__()
        self.model, self.width = model, config.width
        self.layers = nn.ModuleList(Layer(config.width) for _ in range(config.layers))
        self.refits = nn.ModuleList(Refit(config.width) for _ in range(config.layers - 1))
        self.predictive = PredictiveHead(config.width)

    def forward(self, tables: Tables) -> Answer:
        tables = tables.statistics_like(next(self.parameters()))
        with torch.autocast(tables.gram.device.type, enabled=False):  # too coarse for the solves
            return self._propagate(tables)

    def _propagate(self, tables: Tables) -> Answer:
        model, p, like = self.model, tables.p, tables.moment
        family = Family.of(p, like)
        effects = Candidates.every(p)
        pip = like.new_tensor(inclusion(model.active, effects)).clamp_min(1e-3).expand_as(like)
        slab = like.new_tensor(model.slab_median * model.slab_ratios(effects)).expand_as(like)
        sites = Sites(1 / (pip * slab), torch.zeros_like(like), slab, torch.ones_like(tables.n))
        tokens, estimates = like.new_zeros(*like.shape, self.width), []

        for depth, layer in enumerate(self.layers):
            evidence = weigh_evidence(model, tables, sites)
            support = family.support(evidence, pip)
            own = messages.features(tables, family, sites, evidence, pip, support)
            overall = messages.global_features(model, tables, sites, evidence, pip)
            tokens, state, summary, fixes = layer(tokens, own, overall, family, evidence, pip)
            estimates.append(_estimate(fixes, family, evidence, support))
            pip = estimates[-1].log_pip.exp()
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
        self.read = nn.Linear(messages.FEATURES, width)
        self.before = _mlp(width, width)
        self.exchange = Exchange(width)
        self.after = _mlp(width, 2 * width)
        self.out = _zero_linear(width, 4)

    def forward(
        self,
        tokens: Tensor,
        own: Tensor,
        overall: Tensor,
        family: Family,
        evidence: Evidence,
        pip: Tensor,
    ) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """The tokens (B, d, width), their normalized state, the summary, and the corrections."""
        tokens = tokens + self.read(own)
        tokens = tokens + self.before(_normalize(tokens))
        heard, summary = self.exchange(_normalize(tokens), family, evidence, pip, overall)
        tokens = tokens + heard
        tokens = tokens + self.after(_normalize(tokens))
        state = _normalize(tokens)
        return tokens, state, summary, self.out(state)


def _estimate(corrections: Tensor, family: Family, e: Evidence, support: Tensor) -> Estimate:
    """The selection and coefficient heads, from a layer's four outputs (B, d, 4)."""
    p = family.p
    slope, offset, heredity, nudge = corrections.unbind(-1)
    logit = _temper(e.log_bayes_factor) * (1 + slope / 2) + 3 * offset - 1
    mains = F.logsigmoid(logit[:, :p] + _temper(support) * (0.5 + heredity[:, :p]))
    # Both parents are in with a probability between their product and the smaller of the two, so
    # no interaction's PIP can exceed a parent's.
    first, second = family.parents_of(mains)
    both = first.minimum(second) + heredity[:, p:].sigmoid() * first.maximum(second)
    log_pip = torch.cat([mains, both + F.logsigmoid(logit[:, p:] - 1)], 1).clamp_max(-1e-6)
    return Estimate(log_pip, log_pip.exp() * (e.mean_in + nudge * e.sign * e.sd_in))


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
        pip: Tensor,
        coef: Tensor,
        state: Tensor,
        summary: Tensor,
    ) -> Sites:
        spread, tau_damping, mean_step = (2 * self.per_effect(state)).sigmoid().unbind(-1)
        c_change, noise_change = self.per_dataset(_normalize(summary)).tanh().split(1, 1)

        variance = pip * (e.variance_in + (1 - pip) * e.mean_in.square() / e.noise)
        tau = 1 / (variance * (4 * spread - 2).exp() + 1e-9) - e.cavity_precision
        # Matching can ask for a negative precision, or for one that swamps the cavity in float32.
        tau = tau.clamp(0.5 / sites.slab, 100 * (tables.gram.diagonal(dim1=1, dim2=2) + 10))
        tau = 1 / (1 / tau).lerp(1 / sites.tau, tau_damping.square())
        mean = e.mean.lerp(coef, 1.4 * mean_step)
        nu = mean * (e.cavity_precision + tau) - e.cavity_shift

        c = (messages.slab_update(model, sites, e, pip) * c_change.exp()).clamp(*model.slab_range)
        slab = sites.slab * (c / sites.slab[:, :1])
        return Sites(tau, nu, slab, (noise_change * tables.n.rsqrt()).exp())


class PredictiveHead(nn.Module):
    """A Student-t per query row: the conjugate one of the last solve, with learned corrections."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.read = nn.Linear(2 + messages.GLOBAL_FEATURES, width)
        self.out = _zero_linear(width, 2)

    def forward(
        self, model: LinearModel, tables: Tables, e: Evidence, coef: Tensor, overall: Tensor
    ) -> StudentT:
        z = tables.queries
        leverage = ((z @ e.cov) * z).sum(-1).clamp_min(0) + 1 / tables.intercept_precision  # (B, m)
        rows = torch.stack([leverage.log() / 3, leverage.tanh()], -1)
        inputs = torch.cat([rows, overall[:, None].expand(-1, z.shape[1], -1)], -1)
        stretch, tail = self.out(F.silu(self.read(inputs))).unbind(-1)

        # The corrections vanish with the uncertainty about the coefficients, as they should.
        room = (leverage / (1 + leverage)).sqrt()
        scale = (e.noise * (1 + leverage)).sqrt() * (room * stretch).exp()
        df = 2 + 1 / (1 / (2 * model.noise_shape + tables.n) + room**4 * F.softplus(tail - 2))
        loc = tables.y_bar + (z @ coef[..., None])[..., 0]
        return StudentT(df, loc, scale)


def _temper(log_odds: Tensor) -> Tensor:
    """Keeps moderate log odds as they are, and stops huge ones from drowning the corrections."""
    return 12 * (log_odds / 12).asinh()


def _normalize(tokens: Tensor) -> Tensor:
    return F.layer_norm(tokens, tokens.shape[-1:])


def _mlp(width: int, hidden: int) -> nn.Sequential:
    return nn.Sequential(nn.Linear(width, hidden), nn.SiLU(), nn.Linear(hidden, width))


def _zero_linear(inputs: int, outputs: int) -> nn.Linear:
    layer = nn.Linear(inputs, outputs)
    nn.init.zeros_(layer.weight)
    nn.init.zeros_(layer.bias)
    return layer
