"""Saving checkpoints atomically, and resuming from them."""

import io
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import lightning
import torch
from lightning.pytorch.callbacks import Checkpoint, WeightAveraging
from lightning.pytorch.plugins import TorchCheckpointIO

from pfnkit.checkpoint_format import FILE_NAME, read_checkpoint
from pfnkit.config import Config
from pfnkit.errors import require
from pfnkit.files import write_atomically
from pfnkit.schema import leaves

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
_FREE = "network.checkpointing", "optimizer.muon.float32"  # they change only memory and rounding


class AtomicIO(TorchCheckpointIO):
    def save_checkpoint(
        self, checkpoint: dict[str, Any], path: str | Path, storage_options: Any = None
    ) -> None:
        buffer = io.BytesIO()
        torch.save(checkpoint, buffer)
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        write_atomically(Path(path), buffer.getvalue())


class SaveEveryEpoch(Checkpoint):
    def on_train_epoch_end(self, trainer: lightning.Trainer, _: lightning.LightningModule) -> None:
        save_checkpoint(trainer)


def save_checkpoint(trainer: lightning.Trainer) -> None:
    """All ranks call this, and rank 0 writes."""
    trainer.save_checkpoint(Path(trainer.default_root_dir) / FILE_NAME, weights_only=False)


def restore_position(checkpoint: dict[str, Any], trainer: lightning.Trainer, epoch: int) -> None:
    """Take the position from the step alone. Lightning's counts hold for one number of ranks."""
    checkpoint.pop("loops", None)
    checkpoint.get("callbacks", {}).pop("Timer", None)  # each start gets all of trainer.max_time
    loop: Any = trainer.fit_loop
    steps = loop.epoch_loop.automatic_optimization.optim_progress.optimizer.step
    steps.total.completed = checkpoint["global_step"]
    loop.epoch_loop.on_load_checkpoint({"_batches_that_stepped": steps.total.completed})  # for logs
    loop.epoch_progress.current.processed = loop.epoch_progress.current.completed = epoch


def restore_unaveraged(checkpoint: dict[str, Any], trainer: lightning.Trainer) -> None:
    """If the callback that averaged the checkpoint's weights is gone, nothing else would."""
    callbacks = vars(trainer)["callbacks"]
    if not any(isinstance(callback, WeightAveraging) for callback in callbacks):
        checkpoint["state_dict"] = checkpoint.get("current_model_state", checkpoint["state_dict"])


def resumable_step(path: Path, config: Config) -> int:
    """The checkpoint's step. Refuses one that is damaged, or that `config` would not have made."""
    checkpoint = read_checkpoint(path)
    require_same_run(checkpoint["pfnkit"]["config"], config)
    require("optimizer_states" in checkpoint, f"cannot resume: {path} holds only weights")
    return int(checkpoint["global_step"])


def require_same_run(started: Mapping[str, Any], config: Config) -> None:
    stored, names = dict(leaves(started)), dict(leaves(config.to_dict()))
    for key in (
        "prior.name",
        "network.name",
        "loss.name",
    ):  # first, so that nothing else is imported
        was, now = stored.get(key), names.get(key)
        require(was == now, f"cannot resume: {key} was {was} and is now {now}")
    old, new = (
        {"trainer.accumulate_grad_batches": 1, **dict(leaves(c.to_dict()))}
        for c in (Config.from_dict(started), config)
    )
    for key in {**old, **new}:
        require(
            key in _FREE or not key.startswith(_FIXED) or old.get(key) == new.get(key),
            f"cannot resume: {key} was {old.get(key)} and is now {new.get(key)}",
        )
