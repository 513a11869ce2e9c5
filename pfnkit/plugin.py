"""The plugin contract.

Each part is a dataclass whose fields are the keys of its section in a config. The batch type is
the plugin's own: tensors or arrays, in any tuple, dict or dataclass that its parts agree on.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Protocol

if TYPE_CHECKING:
    from lightning import Callback
    from numpy.random import Generator
    from torch import Tensor, nn

    from pfnkit.report import Report


class Prior(Protocol):
    def sample(self, rng: Generator) -> Any:
        """Draw one batch of datasets, taking all randomness from `rng`."""


class Network(Protocol):
    def build(self, prior: Any) -> nn.Module:
        """A fresh network. Muon trains what its optional `hidden_matrices()` method returns."""


class Loss(Protocol):
    def __call__(self, network: nn.Module, batch: Any) -> Mapping[str, Tensor]:
        """Named scalars, all logged. The one named "loss" is minimized."""


class Validation(Protocol):
    """Its defaults are the full panel, which `validate` uses. A config may shrink it for epochs."""

    def callbacks(self, prior: Any, loss: Any) -> list[Callback]:
        """What watches the network while it trains."""

    def judge(self, network: nn.Module, prior: Any, loss: Any) -> Report:
        """The verdict on a trained network."""


@dataclass(frozen=True, kw_only=True)
class Plugin:
    prior: type[Prior]
    networks: Mapping[str, type[Network]]  # by `network.name`; the first is the default
    loss: type[Loss]
    validation: type[Validation]
    description: str = ""
