"""The plugin contract.

Each part is a dataclass whose fields are the keys of its section in a config. The batch type is
the plugin's own: tensors or arrays, in any tuple, dict or dataclass that its parts agree on.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

from pfnkit.errors import InputError

if TYPE_CHECKING:
    from numpy.random import Generator
    from torch import Tensor, nn

    from pfnkit.criteria.report import Report


class Prior(Protocol):
    def sample(self, rng: Generator) -> Any:
        """Draw one batch of datasets, taking all randomness from `rng` or torch's global generator.

        If it also has an argument `device`, it may draw there. Its optional attributes are
        `drop_failed`, `has_gaps` and `parameter_bounds`. An optional method `held_out()` yields
        batches that `sample` never draws, which are then the panel.
        """


class Network(Protocol):
    def build(self, prior: Any) -> nn.Module:
        """A fresh network. Muon trains what its optional `hidden_matrices()` method returns."""


class Loss(Protocol):
    def __call__(self, network: nn.Module, batch: Any) -> Mapping[str, Tensor]:
        """Named scalars, all logged. The one named "loss" is minimized."""


class Validation(Protocol):
    """Its defaults are the full panel, which `validate` uses. A config may shrink it for epochs.

    `judge` runs after every epoch, unless an optional method `callbacks(prior, loss)` returns
    Lightning callbacks to run in its place.
    """

    def judge(self, network: nn.Module, prior: Any, loss: Any) -> Report:
        """The verdict on a trained network."""


@dataclass(frozen=True)
class NoValidation:
    def judge(self, network: nn.Module, prior: Any, loss: Any) -> Report:
        raise InputError("this plugin has no validation, so there is nothing to judge it by")


@dataclass(frozen=True, kw_only=True)
class Plugin:
    """Without a loss, the prior's batch type brings one, with its networks and validation."""

    prior: type[Prior]
    # By `network.name`. The first is the default.
    networks: Mapping[str, type[Network]] = field(default_factory=dict)
    loss: type[Loss] | None = None
    validation: type[Validation] | None = None
    description: str = ""
    weights: Path | None = None  # that it ships, which its registered name then stands for
