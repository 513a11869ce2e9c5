"""Exported weights: a safetensors file with its config, a format version and a checksum."""

import hashlib
import json
from collections.abc import Mapping
from pathlib import Path

import safetensors.torch
import torch
from safetensors import SafetensorError, safe_open
from torch import Tensor, nn

from pfnkit.config import Config
from pfnkit.errors import InputError, require
from pfnkit.files import write_atomically

FORMAT_VERSION = 1
FILE_NAME = "model.safetensors"


def save_weights(path: Path, network: nn.Module, config: Config) -> None:
    tensors = {name: t.cpu().contiguous().clone() for name, t in network.state_dict().items()}
    text = json.dumps(config.to_dict())
    metadata = {
        "format_version": str(FORMAT_VERSION),
        "config": text,
        "sha256": _checksum(tensors, text),
    }
    write_atomically(path, safetensors.torch.save(tensors, metadata))


def weights_file(source: str | Path) -> Path:
    path = Path(source).expanduser()
    return path / FILE_NAME if path.is_dir() else path


def load_weights(source: str | Path, prior: str | None = None) -> tuple[nn.Module, Config]:
    """Loading imports the prior that the weights name. With `prior`, any other is refused first."""
    path = weights_file(source)
    require(path.is_file(), f"weights {path} not found")
    try:
        with safe_open(path, framework="pt") as file:
            metadata = file.metadata() or {}
            tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
    except (SafetensorError, OSError) as error:
        raise InputError(f"weights {path} are damaged or not safetensors: {error}") from error

    require(
        {"format_version", "config", "sha256"} <= metadata.keys(),
        f"weights {path} are damaged or not from pfnkit: their version or config is missing",
    )
    version = metadata["format_version"]
    require(
        version == str(FORMAT_VERSION), f"weights {path} (format {version}) need a newer pfnkit"
    )
    intact = metadata["sha256"] == _checksum(tensors, metadata["config"])
    require(intact, f"weights {path} are damaged: their checksum does not match")

    values = json.loads(metadata["config"])
    named = values["prior"]["name"]
    require(prior in (None, named), f"weights {path} are for the prior {named}, not for {prior}")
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


def _checksum(tensors: Mapping[str, Tensor], config: str) -> str:
    digest = hashlib.sha256(config.encode())
    for name, tensor in sorted(tensors.items()):
        digest.update(f"{name} {tensor.dtype} {list(tensor.shape)}".encode())
        digest.update(tensor.reshape(-1).view(torch.uint8).numpy().tobytes())
    return digest.hexdigest()
