"""A PFN for any classification prior: the cell transformer with a softmax."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from torch.distributions import Categorical

from pfnkit.errors import require
from pfnkit.nn import mlp
from pfnkit.nn.cells import Memory
from pfnkit.plugin import Prior
from pfnkit.tasks.inputs import extras
from pfnkit.tasks.kinds import ClassificationBatch, require_labels, require_well_formed
from pfnkit.tasks.tables import Sizes, TableNetwork, layout_of, scale_batches


@dataclass(frozen=True)
class ClassificationConfig(Sizes):
    max_classes: int = 10
    checkpointing: bool = False

    def build(self, prior: Prior) -> "ClassificationNetwork":
        batches = scale_batches(prior, ClassificationBatch)
        require_room(max(batch.classes for batch in batches), self.max_classes)
        network = self.blank(**layout_of(prior, batches))
        network.take_units(batches)
        return network

    def blank(self, **layout: Any) -> "ClassificationNetwork":
        return ClassificationNetwork(self, layout)


class ClassificationNetwork(TableNetwork):
    def __init__(self, config: ClassificationConfig, layout: dict[str, Any]) -> None:
        super().__init__(config, config.checkpointing, layout)
        self.labels = nn.Embedding(config.max_classes, config.width)
        self.unknown = nn.Embedding(
            config.max_classes + 1, config.width
        )  # by the number of classes
        self.head = mlp(config.width, 2 * config.mlp_width, config.max_classes)

    def forward(
        self,
        x_context: Any,
        y_context: Any,
        x_query: Any,
        classes: int,
        known: Any = None,
        memory: Memory | None = None,
    ) -> Categorical:
        """The laws (B, m) of the labels, from arrays or tensors (B, n, p), (B, n) and (B, m, p)."""
        x_context, y_context, x_query = self.as_inputs(x_context, y_context, x_query)
        if not torch.compiler.is_exporting():  # which cannot look at values
            require_labels(y_context, classes)
        require_room(classes, self.labels.num_embeddings)
        given = self.labels(y_context.long())
        unknown = self.unknown.weight[classes].expand(*x_query.shape[:2], -1)
        labels = unknown if memory else torch.cat([given, unknown], 1)
        y = torch.zeros_like(given[..., 0])
        tokens = self.query_tokens(x_context, y, x_query, labels, known, memory)
        return categorical(self.head(tokens)[..., :classes])


@dataclass(frozen=True)
class LabelLoss:
    def __call__(self, network: nn.Module, batch: ClassificationBatch) -> dict[str, Tensor]:
        *inputs, y_query, classes = require_well_formed(batch, ClassificationBatch)
        law = network(*inputs, classes, **extras(batch))
        accuracy = (law.logits.argmax(-1) == y_query).float().mean()
        return {"loss": -law.log_prob(y_query.long()).mean(), "accuracy": accuracy}


def categorical(logits: Tensor) -> Categorical:
    """In full precision under autocast. A NaN is left for the trainer to report."""
    return Categorical(
        logits=logits.to(torch.promote_types(logits.dtype, torch.float32)), validate_args=False
    )


def require_room(classes: int, most: int) -> None:
    require(classes <= most, f"{classes} classes are over the network's max_classes of {most}")
