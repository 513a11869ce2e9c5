"""A predictive PFN for any regression prior: the cell transformer with a bar distribution."""

from dataclasses import dataclass
from typing import Any, Literal

import torch
from torch import Tensor, nn

from pfnkit.nn import BarDistribution, mlp
from pfnkit.nn.cells import Memory
from pfnkit.plugin import Prior
from pfnkit.tasks.inputs import extras
from pfnkit.tasks.kinds import RegressionBatch, require_well_formed
from pfnkit.tasks.tables import Sizes, TableNetwork, is_far, layout_of, scale_batches, span


@dataclass(frozen=True)
class RegressionConfig(Sizes):
    bins: int = 128
    borders: Literal["equal", "quantiles"] = "equal"  # of the prior's y, which suits a skewed one
    checkpointing: bool = False

    def build(self, prior: Prior) -> "RegressionNetwork":
        batches = scale_batches(prior, RegressionBatch)
        network = self.blank(**layout_of(prior, batches))
        network.take_units(batches)
        return network

    def blank(self, **layout: Any) -> "RegressionNetwork":
        return RegressionNetwork(self, layout)


class RegressionNetwork(TableNetwork):
    y_span: Tensor  # (2,)
    borders: Tensor | None  # (bins + 1,)

    def __init__(self, config: RegressionConfig, layout: dict[str, Any]) -> None:
        super().__init__(config, config.checkpointing, layout)
        self.register_buffer("y_span", torch.zeros(2).double())
        is_equal = config.borders == "equal"
        self.register_buffer("borders", None if is_equal else torch.zeros(config.bins + 1).double())
        self.head = mlp(config.width, 2 * config.mlp_width, config.bins + 2)
        self.register_load_state_dict_post_hook(RegressionNetwork._note_ends)

    def take_units(self, batches: list[RegressionBatch]) -> None:
        super().take_units(batches)
        y = torch.cat([torch.cat([b.y_context, b.y_query], 1).flatten() for b in batches])
        self.y_span.copy_(torch.tensor(span([y], "y")))
        if self.borders is not None:
            self.borders.copy_(BarDistribution.quantile_borders(y, len(self.borders) - 1))
        self._note_ends()

    def _note_ends(self, *_: Any) -> None:
        """As plain numbers, since torch.export cannot read them off a tensor."""
        self._ends = (self.y_span if self.borders is None else self.borders[[0, -1]]).tolist()

    @property
    def needs_float64(self) -> bool:
        return is_far(self.x_spans) or is_far(self.y_span)

    def forward(
        self,
        x_context: Any,
        y_context: Any,
        x_query: Any,
        known: Any = None,
        memory: Memory | None = None,
    ) -> BarDistribution:
        """The laws (B, m) of y, from arrays or tensors (B, n, p), (B, n) and (B, m, p)."""
        x_context, y_context, x_query = self.as_inputs(x_context, y_context, x_query)
        y = self.scaled(y_context, self.y_span)
        tokens = self.query_tokens(x_context, y, x_query, None, known, memory)
        logits = self.head(tokens).to(self.y_span.dtype)  # y may lie far from zero
        low, high = self._ends
        return BarDistribution(logits, low, high, (high - low) / 8, self.borders)


@dataclass(frozen=True)
class PredictiveLoss:
    def __call__(self, network: nn.Module, batch: RegressionBatch) -> dict[str, Tensor]:
        *inputs, y_query = require_well_formed(batch, RegressionBatch)
        return {"loss": -network(*inputs, **extras(batch)).log_prob(y_query).mean()}
