"""A network to and from its weights file."""

import json
from functools import cached_property
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from torch import nn

from pfnkit.config.run import Config
from pfnkit.errors import InputError, require
from pfnkit.formats.files import write_atomically
from pfnkit.formats.inference import blank_network, describe
from pfnkit.formats.weights import metadata_for, read_weights, weights_file


def save_weights(
    path: Path, network: nn.Module, config: Config, inference: dict[str, Any] | None = None
) -> None:
    tensors = {name: t.cpu().contiguous().clone() for name, t in network.state_dict().items()}
    values = config.to_dict() | {"inference": inference or describe(network, config)}
    metadata = metadata_for(tensors, json.dumps(values))
    write_atomically(path, safetensors.torch.save(tensors, metadata))


def load_network(source: str | Path) -> nn.Module:
    """A trained network, on the CPU in evaluation mode.

    From a weights file, a checkpoint, a run folder, or the name of a plugin that ships weights.
    """
    return _Saved(source).network()


def load_weights(source: str | Path) -> tuple[nn.Module, Config]:
    """The config imports the prior, network and loss that it names, and no callback."""
    saved = _Saved(source)
    return saved.network(), saved.config


def load_described(source: str | Path) -> tuple[nn.Module, dict[str, Any]]:
    """With what `describe` said. Weights of format 1 lack that, so their prior is asked now."""
    saved = _Saved(source)
    network = saved.network()
    return network, saved.inference or describe(network, saved.config)


class _Saved:
    def __init__(self, source: str | Path) -> None:
        self._path = weights_file(source)
        self._tensors, self._values = read_weights(self._path, "pt")
        self.inference: dict[str, Any] = self._values.pop("inference", {})

    @cached_property
    def config(self) -> Config:
        return Config.from_dict(self._values)

    def network(self) -> nn.Module:
        """A built-in one imports nothing that the config names."""
        with torch.random.fork_rng(devices=[]):  # building draws initial values
            if "layout" in self.inference:
                network = blank_network(self._values, self.inference)
            else:
                network = self.config.network.build(self.config.prior)
        try:
            network.load_state_dict(self._tensors)
        except RuntimeError as error:
            raise InputError(
                f"weights {self._path} do not fit the network that their config names"
            ) from error
        return network.eval()


def copy_weights(source: str | Path, network: nn.Module) -> None:
    """Into a network of the same shape. It imports nothing."""
    tensors, own = read_weights(weights_file(source), "pt")[0], network.state_dict()
    for name in {**own, **tensors}:
        there, here = (
            tuple(side[name].shape) if name in side else "absent" for side in (tensors, own)
        )
        require(
            there == here,
            f"init_from {source} is another network: {name} is {there} there and {here} here",
        )
    network.load_state_dict(tensors)
