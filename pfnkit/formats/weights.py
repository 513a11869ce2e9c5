"""The weights file: safetensors with a config, a format version and a checksum. Needs no torch."""

import hashlib
import json
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

import numpy as np
from safetensors import SafetensorError, safe_open

from pfnkit.errors import InputError, require
from pfnkit.registry import load_plugin, plugin_names

FORMAT_VERSION = 2  # which added `inference` to the config's values
WEIGHTS_FILE = "model.safetensors"
OUTDATED = ".outdated"  # marks a run folder whose training has gone on since its export


def weights_file(source: str | Path) -> Path:
    """From a file, a run folder, or the name of a plugin that ships weights."""
    path = Path(source).expanduser()
    if not path.exists() and str(source) in plugin_names():
        shipped = load_plugin(str(source)).weights
        require(shipped, f"the plugin {source} ships no weights")
        return Path(str(shipped))
    if path.is_dir() and not (path / WEIGHTS_FILE).exists() and (path / "last.ckpt").exists():
        raise InputError(
            f"the run in {path} has not ended; for its weights so far, name {path}/last.ckpt"
        )
    if (path / OUTDATED).exists():
        text = f"the run in {path} has gone on since it exported its weights; last.ckpt is newer"
        warnings.warn(text, stacklevel=2)
    return path / WEIGHTS_FILE if path.is_dir() else path


def read_weights(
    path: Path, framework: Literal["pt", "numpy"]
) -> tuple[dict[str, Any], dict[str, Any]]:
    """The state dict, as tensors or as arrays, and the config's values. Also of a checkpoint."""
    require(path.is_file(), f"weights {path} not found")
    if path.suffix == ".ckpt":
        from pfnkit.formats.checkpoint import network_state  # which loads torch

        state, config = network_state(path)
        return state if framework == "pt" else {k: v.numpy() for k, v in state.items()}, config
    try:
        with safe_open(path, framework) as file:
            metadata = file.metadata() or {}
            tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
    except (SafetensorError, OSError, TypeError) as error:  # NumPy lacks some of torch's types
        raise InputError(f"weights {path} are damaged or not safetensors: {error}") from error

    require(
        {"format_version", "config", "sha256"} <= metadata.keys(),
        f"weights {path} are damaged or not from pfnkit: their version or config is missing",
    )
    version = metadata["format_version"]
    require(
        version in ("1", str(FORMAT_VERSION)),
        f"weights {path} (format {version}) need a newer pfnkit",
    )
    intact = metadata["sha256"] == metadata_for(tensors, metadata["config"])["sha256"]
    require(intact, f"weights {path} are damaged: their checksum does not match")
    return tensors, json.loads(metadata["config"])


def metadata_for(tensors: Mapping[str, Any], config: str) -> dict[str, str]:
    digest = hashlib.sha256(config.encode())
    for name, tensor in sorted(tensors.items()):
        dtype = str(tensor.dtype).removeprefix("torch.")
        digest.update(f"{name} torch.{dtype} {list(tensor.shape)}".encode())
        digest.update(_as_bytes(tensor))
    return {"format_version": str(FORMAT_VERSION), "config": config, "sha256": digest.hexdigest()}


def _as_bytes(tensor: Any) -> bytes:
    if not isinstance(tensor, np.ndarray):
        uint8 = tensor.new_empty(0).byte().dtype  # without importing torch
        tensor = tensor.reshape(-1).view(uint8).numpy()
    return bytes(tensor.tobytes())
