"""Checkpoints: written atomically, and read without running pickled code."""

import io
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import lightning
import torch
from lightning.pytorch.callbacks import Checkpoint
from lightning.pytorch.plugins import TorchCheckpointIO

from pfnkit.config import Config
from pfnkit.errors import InputError, require
from pfnkit.files import write_atomically
from pfnkit.schema import leaves

FORMAT_VERSION = 1
FILE_NAME = "last.ckpt"
# What decides the weights. Anything else, such as the length or the ranks, may change on resuming.
_FIXED = (
    "seed",
    "prior.",
    "network.",
    "loss.",
    "optimizer.",
    "trainer.accumulate_grad_batches",
    "trainer.gradient_clip_",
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
        save_checkpoint(trainer)


def save_checkpoint(trainer: lightning.Trainer) -> None:
    """All ranks call this, and rank 0 writes."""
    trainer.save_checkpoint(Path(trainer.default_root_dir) / FILE_NAME, weights_only=False)


def stamp(checkpoint: dict[str, Any], config: Config) -> None:
    checkpoint["pfnkit"] = {"format_version": FORMAT_VERSION, "config": config.to_dict()}


def restore_position(checkpoint: dict[str, Any], trainer: lightning.Trainer, epoch: int) -> None:
    """Take the position from the step alone. Lightning's counts hold for one number of ranks."""
    checkpoint.pop("loops", None)
    checkpoint.get("callbacks", {}).pop("Timer", None)  # each start gets all of trainer.max_time
    loop: Any = trainer.fit_loop
    steps = loop.epoch_loop.automatic_optimization.optim_progress.optimizer.step
    steps.total.completed = checkpoint["global_step"]
    loop.epoch_progress.current.processed = loop.epoch_progress.current.completed = epoch


def resumable_step(path: Path, config: Config) -> int:
    """The checkpoint's step. Refuses one that is damaged, or that `config` would not have made."""
    try:
        with zipfile.ZipFile(path) as archive:  # torch.load does not verify the checksums
            intact = archive.testzip() is None
        checkpoint = torch.load(path, map_location="cpu", weights_only=True)
        saved = checkpoint["pfnkit"]
    except Exception as error:  # a damaged pickle can raise nearly anything
        raise InputError(f"checkpoint {path} is damaged or not from pfnkit") from error
    require(intact, f"checkpoint {path} is damaged: a checksum does not match")
    version = saved["format_version"]
    require(version == FORMAT_VERSION, f"checkpoint {path} (format {version}) needs a newer pfnkit")
    require_same_run(saved["config"], config)
    return int(checkpoint["global_step"])


def require_same_run(started: Mapping[str, Any], config: Config) -> None:
    name = dict(leaves(started)).get("prior.name")  # first, so that no other prior is imported
    require(
        name == config.prior_name,
        f"cannot resume: prior.name was {name} and is now {config.prior_name}",
    )
    old, new = (
        {"trainer.accumulate_grad_batches": 1, **dict(leaves(c.to_dict()))}
        for c in (Config.from_dict(started), config)
    )
    for key in {**old, **new}:
        require(
            not key.startswith(_FIXED) or old.get(key) == new.get(key),
            f"cannot resume: {key} was {old.get(key)} and is now {new.get(key)}",
        )
