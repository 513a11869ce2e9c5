"""pfnkit's pair network on the paper's question, whose effects are its columns and pairs."""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.distributions import StudentT

from linear_pfn.engines.networks.inputs import Answer, Estimate, Inputs
from linear_pfn.model.ranges import check_within
from linear_pfn.training.networks.base import PaperNetwork, unpadded
from linear_pfn.training.simulate.batches import LinearPrior
from pfnkit.nn import PairNetwork


@dataclass(frozen=True)
class PairConfig:
    width: int = 48
    fits: int = 6
    blocks: int = 8

    def __post_init__(self) -> None:
        check_within(self, "width", "fits", "blocks", low=1)

    def build(self, prior: LinearPrior) -> "LinearPairNetwork":
        prior.require_batches_for("pair", reads_rows=True)
        return LinearPairNetwork(self)


class LinearPairNetwork(PaperNetwork):
    def __init__(self, config: PairConfig) -> None:
        super().__init__()
        self.pairs = PairNetwork(config.width, config.fits, config.blocks, symmetric=True)

    def forward(self, inputs: Inputs) -> Answer:
        pieces = unpadded(inputs, next(self.parameters()), width=inputs.moment.shape[1] // 16)
        logits, values, laws = zip(*(self.pairs(*rows) for rows in pieces), strict=True)
        log_pips = F.logsigmoid(torch.cat(logits, 1)).clamp_max(-1e-12)
        parts = zip(*((law.df, law.loc, law.scale) for law in laws), strict=True)
        df, loc, scale = map(torch.cat, parts)
        estimates = [*map(Estimate, log_pips, torch.cat(values, 1))]
        return Answer(estimates, StudentT(df, loc, scale, validate_args=False))

    def hidden_matrices(self) -> list[Tensor]:
        return self.pairs.hidden_matrices()
