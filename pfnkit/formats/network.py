"""A network to and from its weights file."""

import json
from pathlib import Path

import safetensors.torch
import torch
from torch import nn

from pfnkit.config.run import Config
from pfnkit.errors import InputError, require
from pfnkit.formats.files import write_atomically
from pfnkit.formats.weights import metadata_for, read_weights, weights_file


def save_weights(path: Path, network: nn.Module, config: Config) -> None:
    tensors = {name: t.cpu().contiguous().clone() for name, t in network.state_dict().items()}
    metadata = metadata_for(tensors, json.dumps(config.to_dict()))
    write_atomically(path, safetensors.torch.save(tensors, metadata))


def load_network(source: str | Path) -> nn.Module:
    """A trained network, on the CPU in evaluation mode.

    From a weights file, a checkpoint, a run folder, or the name of a plugin that ships weights.
    """
    return load_weights(source)[0]


def load_weights(source: str | Path) -> tuple[nn.Module, Config]:
    """Loading imports the prior, network and loss that the weights name, and no callback."""
    path = weights_file(source)
    tensors, values = read_weights(path, "pt")
    config = Config.from_dict(values)
    with torch.random.fork_rng(devices=[]):  # building draws initial values
        network = config.network.build(config.prior)
    try:
        network.load_state_dict(tensors)
    except RuntimeError as error:
        raise InputError(
            f"weights {path} do not fit the network that their config names"
        ) from error
    return network.eval(), config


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
