"""The paper's network: pfnkit's cell transformer with three heads.

With e_j the final tokens of column j, and <.> a mean over the context rows,

    a query row's y token                                    gives its bar distribution,
    h_j = <e_j>                                              gives a main effect's answers, and
    h_j + h_k,  h_j * h_k,  <e_j * e_k>,  <e_j * e_k * e_y>  give a pair's.

The defaults are the paper's sizes, with 31,541,766 parameters.
"""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from linear_pfn.engines.networks.inputs import Answer, Estimate, Inputs
from linear_pfn.model.ranges import check_positive, check_within
from linear_pfn.training.networks.base import PaperNetwork, unpadded
from linear_pfn.training.simulate.batches import LinearPrior
from pfnkit.errors import require
from pfnkit.nn import BarDistribution, CellTransformer, mlp


@dataclass(frozen=True)
class CellConfig:
    width: int = 512
    heads: int = 16
    mlp_width: int = 1024
    blocks: int = 8
    head_width: int = 1024
    bins: int = 512
    y_limit: float = 8.0  # the bins cover [-y_limit, y_limit]
    tail_scale: float = 1.0
    row_products: bool = True  # the last two parts of a pair's summary
    checkpointing: bool = False  # recompute each block's activations, to save memory

    def __post_init__(self) -> None:
        check_within(self, "width", "heads", "mlp_width", "blocks", "head_width", "bins", low=1)
        check_positive(self, "y_limit", "tail_scale")
        require(self.width % self.heads == 0, "width must be a multiple of heads")

    def build(self, prior: LinearPrior) -> "CellNetwork":
        prior.require_batches_for("cell_transformer", reads_rows=True)
        return CellNetwork(self)


class CellNetwork(PaperNetwork):
    def __init__(self, config: CellConfig) -> None:
        super().__init__()
        self.config = config
        self.backbone = CellTransformer(
            config.width, config.heads, config.mlp_width, config.blocks, config.checkpointing
        )
        self.predictive = mlp(config.width, config.head_width, config.bins + 2)
        self.selection, self.coefficients = EffectHead(config), EffectHead(config)

    def forward(self, inputs: Inputs) -> Answer:
        pieces = [
            self._heads(*rows) for rows in unpadded(inputs, next(self.parameters()), inputs.p)
        ]
        logits, inclusion, coef = (
            _full_precision(torch.cat(part)) for part in zip(*pieces, strict=True)
        )
        limit = self.config.y_limit
        return Answer(
            [Estimate(F.logsigmoid(inclusion).clamp_max(-1e-12), coef)],
            BarDistribution(logits, -limit, limit, self.config.tail_scale),
        )

    def hidden_matrices(self) -> list[Tensor]:
        return self.backbone.hidden_matrices()

    def _heads(self, x: Tensor, y: Tensor, x_query: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The bars' logits (B, m, bins + 2), then inclusion logits and coefficients, (B, d)."""
        sd, mean = torch.std_mean(x, 1, keepdim=True)
        scaled = ((torch.cat([x, x_query], 1) - mean) / sd.clamp_min(1e-6)).clamp(-100, 100)
        context, queries = self.backbone(scaled, y).split([x.shape[1], x_query.shape[1]], 1)
        summaries = summarize_columns(context, self.config.row_products)
        logits = self.predictive(queries[:, :, -1])
        return logits, self.selection(*summaries), self.coefficients(*summaries)


class EffectHead(nn.Module):
    def __init__(self, config: CellConfig) -> None:
        super().__init__()
        self.mains = mlp(config.width, config.head_width, 1)
        self.pairs = mlp((4 if config.row_products else 2) * config.width, config.head_width, 1)

    def forward(self, mains: Tensor, pairs: Tensor) -> Tensor:
        return torch.cat([self.mains(mains), self.pairs(pairs)], 1)[..., 0]


def summarize_columns(context: Tensor, row_products: bool) -> tuple[Tensor, Tensor]:
    """Tokens (B, n, p + 1, width) to main effects' (B, p, width) and pairs' (B, pairs, ...)."""
    e, e_y = context[:, :, :-1], context[:, :, -1:]
    j, k = torch.triu_indices(e.shape[2], e.shape[2], 1, device=e.device)
    h = e.mean(1)
    parts = [h[:, j] + h[:, k], h[:, j] * h[:, k]]
    if row_products:  # as matrix products, which never hold a token per row and pair
        shares = e / e.shape[1]  # before the sum, which would overflow in float16
        parts += [torch.einsum("bnjw,bnkw->bjkw", shares, other)[:, j, k] for other in (e, e * e_y)]
    return h, torch.cat(parts, -1)


def _full_precision(tensor: Tensor) -> Tensor:
    """Losses stay in float32 under autocast."""
    return tensor.to(torch.promote_types(tensor.dtype, torch.float32))
