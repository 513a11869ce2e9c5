"""The checkpoint file: Lightning's, with a config and a format version. Reading runs no code."""

import zipfile
from pathlib import Path
from typing import Any

import torch

from pfnkit.errors import InputError, require

FORMAT_VERSION = 2  # which added `inference`
CHECKPOINT_FILE = "last.ckpt"


def stamp(checkpoint: dict[str, Any], config: dict[str, Any], inference: dict[str, Any]) -> None:
    checkpoint["pfnkit"] = {
        "format_version": FORMAT_VERSION,
        "config": config,
        "inference": inference,
    }


def read_checkpoint(path: Path) -> dict[str, Any]:
    try:
        with zipfile.ZipFile(path) as archive:  # torch.load does not verify the checksums
            intact = archive.testzip() is None
        checkpoint = torch.load(path, map_location="cpu", weights_only=True)
        version = checkpoint["pfnkit"]["format_version"]
    except Exception as error:  # a damaged pickle can raise nearly anything
        raise InputError(f"checkpoint {path} is damaged or not from pfnkit") from error
    require(intact, f"checkpoint {path} is damaged: a checksum does not match")
    require(
        version in (1, FORMAT_VERSION), f"checkpoint {path} (format {version}) needs a newer pfnkit"
    )
    return dict(checkpoint)


def network_state(path: Path) -> tuple[dict[str, torch.Tensor], dict[str, Any]]:
    """The state dict and the config's values. Under weight averaging, it is the average."""
    checkpoint = read_checkpoint(path)
    state = {key.removeprefix("network."): own for key, own in checkpoint["state_dict"].items()}
    own = checkpoint["pfnkit"]
    return state, own["config"] | {"inference": own.get("inference", {})}
