"""Checkpoints: written atomically after every epoch, and read without running pickled code."""

import io
import zipfile
from pathlib import Path
from typing import Any

import lightning
import torch
from lightning.pytorch.callbacks import Checkpoint
from lightning.pytorch.plugins import TorchCheckpointIO

from pfnkit.config import Config, leaves
from pfnkit.errors import InputError, require
from pfnkit.files import write_atomically

FORMAT_VERSION = 1
FILE_NAME = "last.ckpt"
# What decides the weights. Anything else, such as the number of epochs, may change on resuming.
_FIXED = (
    "seed",
    "steps_per_epoch",
    "prior.",
    "network.",
    "loss.",
    "optimizer.",
    "trainer.accumulate_grad_batches",
)


class AtomicIO(TorchCheckpointIO):
    def save_checkpoint(
        self, checkpoint: dict[str, Any], path: str | Path, storage_options: Any = None
    ) -> None:
        buffer = io.BytesIO()
        torch.save(checkpoint, buffer)
        write_atomically(Path(path), buffer.getvalue())


class SaveEveryEpoch(Checkpoint):
    def on_train_epoch_end(self, trainer: lightning.Trainer, _: lightning.LightningModule) -> None:
        trainer.save_checkpoint(Path(trainer.default_root_dir) / FILE_NAME, weights_only=False)


def stamp(checkpoint: dict[str, Any], config: Config) -> None:
    checkpoint["pfnkit"] = {"format_version": FORMAT_VERSION, "config": config.to_dict()}


def check_resumable(path: Path, config: Config) -> None:
    """Refuse a checkpoint that is damaged, or that `config` would not have produced."""
    try:
        with zipfile.ZipFile(path) as archive:  # torch.load does not verify the checksums
            intact = archive.testzip() is None
        saved = torch.load(path, map_location="cpu", weights_only=True)["pfnkit"]
    except Exception as error:  # a damaged pickle can raise nearly anything
        raise InputError(f"checkpoint {path} is damaged or not from pfnkit") from error
    require(intact, f"checkpoint {path} is damaged: a checksum does not match")
    version = saved["format_version"]
    require(version == FORMAT_VERSION, f"checkpoint {path} (format {version}) needs a newer pfnkit")
    require_same_run(Config.from_dict(saved["config"]), config)


def require_same_run(started: Config, config: Config) -> None:
    old, new = (
        {"trainer.accumulate_grad_batches": 1, **dict(leaves(c.to_dict()))}
        for c in (started, config)
    )
    for key in old:
        require(
            not key.startswith(_FIXED) or old[key] == new.get(key),
            f"cannot resume: {key} was {old[key]} and is now {new.get(key)}",
        )
