"""What inference needs of a prior. It is stored beside the weights, so that they need no prior."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict
from typing import Any

from torch import nn

from pfnkit.batches import SCALE_STREAM, draw
from pfnkit.config.run import Config, plain
from pfnkit.config.schema import checked
from pfnkit.errors import InputError
from pfnkit.tasks.choice import TASKS, task_of
from pfnkit.tasks.kinds import ClassificationBatch, RegressionBatch
from pfnkit.tasks.prior_summary import PriorSummary


def describe(network: nn.Module, config: Config) -> dict[str, Any]:
    """The batch's type, a built-in network's `layout`, and a `summary` of the prior's tables."""
    batch = draw(config.prior, 0, 0, SCALE_STREAM)
    if not (task := task_of(batch)):
        return {"batch": type(batch).__name__}
    kind = task.validation.kind
    found: dict[str, Any] = {"batch": kind.__name__}
    if type(config.network) in task.networks.values():
        found["layout"] = network.layout
    if kind in (RegressionBatch, ClassificationBatch):
        with suppress(InputError):  # a loss of the user's own may take other shapes
            found["summary"] = asdict(PriorSummary.of(config.prior, kind))
    return dict(plain(found))


def blank_network(values: Mapping[str, Any], inference: Mapping[str, Any]) -> nn.Module:
    """The built-in network of a config's values, ready for its state."""
    task = next(own for own in TASKS if own.validation.kind.__name__ == inference["batch"])
    (schema,) = task.networks.values()
    keys = {key: value for key, value in values["network"].items() if key != "name"}
    sizes: Any = checked(schema, keys, "network.")
    return sizes.blank(**inference["layout"])
