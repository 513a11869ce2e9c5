"""A predictive PFN for any regression prior: the cell transformer with a bar distribution."""

from dataclasses import dataclass
from typing import Any, Literal

import torch
from torch import Tensor, nn

from pfnkit.nn import BarDistribution, mlp
from pfnkit.plugin import Prior
from pfnkit.tasks.kinds import RegressionBatch, require_well_formed
from pfnkit.tasks.tables import Sizes, TableNetwork, is_far, scale_batches, span


@dataclass(frozen=True)
class RegressionConfig(Sizes):
    bins: int = 128
    borders: Literal["equal", "quantiles"] = "equal"  # of the prior's y, which suits a skewed one
    checkpointing: bool = False

    def build(self, prior: Prior) -> "RegressionNetwork":
        return RegressionNetwork(self, scale_batches(prior, RegressionBatch))


class RegressionNetwork(TableNetwork):
    y_span: Tensor  # (2,)
    borders: Tensor | None  # (bins + 1,)

    def __init__(self, config: RegressionConfig, batches: list[RegressionBatch]) -> None:
        super().__init__(config, batches, config.checkpointing)
        y = torch.cat([torch.cat([b.y_context, b.y_query], 1).flatten() for b in batches])
        self.register_buffer("y_span", torch.tensor(span([y], "y")))
        is_equal = config.borders == "equal"
        self.register_buffer(
            "borders", None if is_equal else BarDistribution.quantile_borders(y, config.bins)
        )
        self.head = mlp(config.width, 2 * config.mlp_width, config.bins + 2)

    @property
    def needs_float64(self) -> bool:
        return is_far(self.x_spans) or is_far(self.y_span)

    def forward(self, x_context: Any, y_context: Any, x_query: Any) -> BarDistribution:
        """The laws (B, m) of y, from arrays or tensors (B, n, p), (B, n) and (B, m, p)."""
        x_context, y_context, x_query = self.as_inputs(x_context, y_context, x_query)
        tokens = self.query_tokens(x_context, self.scaled(y_context, self.y_span), x_query)
        logits = self.head(tokens).to(self.y_span.dtype)  # y may lie far from zero
        low, high = (self.y_span if self.borders is None else self.borders[[0, -1]]).tolist()
        return BarDistribution(logits, low, high, (high - low) / 8, self.borders)


@dataclass(frozen=True)
class PredictiveLoss:
    def __call__(self, network: nn.Module, batch: RegressionBatch) -> dict[str, Tensor]:
        *inputs, y_query = require_well_formed(batch, RegressionBatch)
        return {"loss": -network(*inputs).log_prob(y_query).mean()}
