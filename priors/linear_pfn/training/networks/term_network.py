"""The term network in torch, for training. `engines/networks/term/forward.py` explains it.

A batch's tokens stand in one list, whatever the widths of its datasets: N tokens with E effects,
from B datasets.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from linear_pfn.engines.model_space import MAIN, PAIR, ModelSpace
from linear_pfn.engines.networks.engine import Trained
from linear_pfn.engines.networks.term import heads, layers
from linear_pfn.engines.networks.term.engine import TermEngine
from linear_pfn.engines.networks.term.features import Features
from linear_pfn.engines.networks.term.forward import steps
from linear_pfn.engines.networks.term.subproblem import Subproblem
from linear_pfn.model.prior import ModelPrior
from linear_pfn.model.ranges import check_within
from linear_pfn.model.types import Floats
from linear_pfn.training.simulate.batches import LinearPrior

Case = tuple[ModelSpace, Subproblem]


@dataclass(frozen=True)
class TermConfig:
    width: int = 48
    layers: int = 4

    def __post_init__(self) -> None:
        check_within(self, "width", "layers", low=1)

    def build(self, prior: LinearPrior) -> "TermNetwork":
        prior.require_batches_for("term")
        return TermNetwork(self)


class Draft(NamedTuple):
    """One layer's answer for the live terms."""

    log_pip: Tensor  # (N,) strictly negative
    mean: Tensor  # (E,) given inclusion, like the next
    log_variance: Tensor  # (E,) in units of s2
    log_c: Tensor  # (B,)
    log_noise: Tensor  # (B,)
    log_errors: Tensor  # (N,) of each PIP
    overall: Tensor  # (B, OVERALL_OUTPUTS)


class Index(NamedTuple):
    dataset: Tensor  # (N,)
    token: Tensor  # (E,)
    offset: Tensor  # (N,) the first token of its dataset
    parents: Tensor  # (2, N)
    children: Tensor  # (any,) tokens
    is_child: Tensor  # (N,)
    is_pair: Tensor  # (N,)
    forced: Tensor  # (N,)

    @classmethod
    def of(cls, cases: Sequence[Case], device: torch.device) -> "Index":
        counts = [len(own.live) for _, own in cases]
        dataset = np.repeat(np.arange(len(cases)), counts)
        offset = np.cumsum([0, *counts])[dataset]
        widths = np.concatenate([np.diff(own.starts) for _, own in cases])
        kind = np.concatenate([space.kind[own.live] for space, own in cases])
        fields = (
            dataset,
            np.repeat(np.arange(len(dataset)), widths),
            offset,
            np.hstack([own.parents for _, own in cases]) + offset,
            np.flatnonzero(kind != MAIN),
            kind != MAIN,
            kind == PAIR,
            np.concatenate([space.forced[own.live] for space, own in cases]),
        )
        return cls._make(torch.as_tensor(field, device=device) for field in fields)


class TermNetwork(nn.Module):
    needs_float64 = True  # for its coefficients

    def __init__(self, config: TermConfig) -> None:
        super().__init__()
        self.config = config
        self.layers = nn.ModuleList(Layer(config.width) for _ in range(config.layers))

    def forward(self, cases: Sequence[Case]) -> tuple[Index, list[Draft]]:
        like = next(self.parameters())
        index, drafts = Index.of(cases, like.device), list[Draft]()
        maps = self.engine().layers
        # No gradient passes from one layer's guess to the next's input, so NumPy works those out.
        by_layer = zip(*(steps(maps, *case, compiled=True) for case in cases), strict=True)
        pips, tokens = [own.average.pip for _, own in cases], like.new_zeros(())
        summary = tokens
        with torch.autocast(like.device.type, enabled=False):
            for layer, taken in zip(self.layers, by_layer, strict=True):
                given = _Given.of(cases, pips, [step.given for step in taken], like)
                tokens, summary, out, overall = layer(tokens, summary, given, index)
                drafts.append(_draft(given, index, out, overall))
                pips = [step.guess.pip for step in taken]
        return index, drafts

    def engine(self) -> TermEngine:
        """As the estimator runs it."""
        state = {name: tensor.numpy(force=True) for name, tensor in self.state_dict().items()}
        maps = layers.maps_of(state, self.config.width, self.config.layers)
        return TermEngine(Trained(ModelPrior()), maps)

    def hidden_matrices(self) -> list[Tensor]:
        """For Muon: all maps but those to the outputs."""
        named = self.named_parameters()
        return [p for name, p in named if p.ndim == 2 and not name.endswith("out.weight")]


class _Given(NamedTuple):
    """A batch's `Features`, joined."""

    features: Tensor
    edges: Tensor
    neighbour_weight: Tensor
    odds_parts: Tensor
    partner_parts: Tensor
    pip: Tensor
    overall: Tensor
    neighbours: Tensor
    mean_parts: Tensor  # these three in float64: with many rows, a sd is tiny beside its mean
    variance_parts: Tensor
    scales: Tensor  # (B, 3) log c, log s2, and the sd of the latter

    @classmethod
    def of(
        cls, cases: Sequence[Case], pips: Sequence[Floats], each: Sequence[Features], like: Tensor
    ) -> "_Given":
        rows = []
        for (_, own), pip, given in zip(cases, pips, each, strict=True):
            noise, (odds, partner, mean, variance) = own.sums.noise, given.parts
            room = 0.0 if noise.known else noise.df**-0.5
            scales = [[*np.log([own.average.c, own.average.noise]), room]]
            rough = given.by_term, given.edges, given.weight, odds, partner, pip[own.live]
            rows.append((*rough, given.overall[None], given.who, mean, variance, scales))
        joined = [torch.from_numpy(np.concatenate(own)) for own in zip(*rows, strict=True)]
        return cls(*(x.to(like) for x in joined[:7]), *(x.to(like.device) for x in joined[7:]))


class Layer(nn.ModuleDict):
    def __init__(self, width: int) -> None:
        super().__init__({name: nn.Linear(*size) for name, size in layers.sizes(width).items()})
        for name in ("out", "summary_out"):
            for parameter in self[name].parameters():
                nn.init.zeros_(parameter)

    def forward(
        self, tokens: Tensor, summary: Tensor, given: _Given, index: Index
    ) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        tokens = tokens + self["read"](given.features)
        state = _normalized(tokens)
        heard, gathered = self._exchange(state, given, index)

        summary = summary + self["gather"](torch.cat([given.overall, gathered], 1))
        inner = _gated(self["summary_hidden"](_normalized(summary)))
        summary = summary + self["summary_change"](inner)
        overall = _normalized(summary)

        told = self["tell"](overall).index_select(0, index.dataset)
        tokens = tokens + self["change"](
            _gated(self["hidden"](torch.cat([state, heard], 1)) + told)
        )
        outs = self["out"](_normalized(tokens)), self["summary_out"](overall)
        return tokens, summary, _soften(outs[0], heads.LARGEST), _soften(outs[1], heads.LARGEST)

    def _exchange(self, state: Tensor, given: _Given, index: Index) -> tuple[Tensor, Tensor]:
        parts, weight = self["send"](state).chunk(6, 1), given.pip[:, None] + layers.IDLE
        edges = self["edge"](given.edges).unflatten(
            0, (len(state), -1)
        )  # (N, NEIGHBOURS, channels)
        neighbours = parts[layers.TO_NEIGHBOUR].index_select(
            0, (given.neighbours + index.offset[:, None]).ravel()
        )
        messages = (edges + parts[layers.AS_LISTENER][:, None] + neighbours.view_as(edges)).relu()
        from_neighbours = (messages * given.neighbour_weight[..., None]).sum(1)

        child, (a, b) = index.children, index.parents[:, index.children]
        from_children = from_parents = torch.zeros_like(from_neighbours)
        upward = parts[layers.TO_PARENT].index_select(0, child)
        for parent, partner in ((a, b), (b, a)):
            message = (upward + parts[layers.TO_PARTNER].index_select(0, partner)).relu()
            from_children = from_children.index_add(0, parent, weight[child] * message)
        downward = parts[layers.TO_CHILD].index_select(0, a) + parts[layers.TO_CHILD].index_select(
            0, b
        )
        from_parents = from_parents.index_add(0, child, F.relu(downward))
        heard = _soften(
            torch.cat([from_neighbours, from_children, from_parents], 1), layers.LOUDEST
        )

        inbox, count = 2 * index.dataset + index.is_child, 2 * len(given.overall)
        masses = weight.new_ones(count, 1).index_add(0, inbox, weight)
        message = 2 * weight / masses[inbox] * parts[layers.TO_ALL].relu()
        gathered = message.new_zeros(count, message.shape[1]).index_add(0, inbox, message)
        return heard, gathered.view(len(given.overall), -1)


def _draft(given: _Given, index: Index, out: Tensor, overall: Tensor) -> Draft:
    """As `heads.next_guess`."""
    own = F.logsigmoid(_mixed(given.odds_parts, out, 0)).masked_fill(index.forced, 0)
    partner = F.logsigmoid(_mixed(given.partner_parts, out, heads.PARTNER))
    both = own[index.parents].amin(0) + partner * index.is_pair
    log_pip = (own + both * index.is_child).clamp(max=-1e-6)

    by_effect, (log_c, log_noise, room) = out.index_select(0, index.token), given.scales.T
    return Draft(
        log_pip,
        _mixed(given.mean_parts, by_effect, heads.MEAN),
        _mixed(given.variance_parts, by_effect, heads.VARIANCE),
        log_c + overall[:, heads.C] / 2,
        log_noise + overall[:, heads.NOISE] * room,
        np.log(heads.TYPICAL_ERROR) + 1.5 * out[:, heads.ERROR],
        overall,
    )


def _mixed(parts: Tensor, out: Tensor, first: int) -> Tensor:
    return parts[:, 0] + (parts[:, 1:] * out[:, first : first + parts.shape[1] - 1]).sum(1)


def _normalized(x: Tensor) -> Tensor:
    return F.rms_norm(x, x.shape[1:], eps=1e-5)


def _gated(x: Tensor) -> Tensor:
    gates, values = x.chunk(2, 1)
    return gates.relu() * values


def _soften(x: Tensor, limit: float) -> Tensor:
    return limit * F.softsign(x / limit)
