"""Saving checkpoints atomically, and resuming from them."""

import io
from pathlib import Path
from typing import Any

import lightning
import torch
from lightning.pytorch.callbacks import Checkpoint, WeightAveraging
from lightning.pytorch.plugins import TorchCheckpointIO

from pfnkit.formats.checkpoint import CHECKPOINT_FILE
from pfnkit.formats.files import write_atomically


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
    trainer.save_checkpoint(Path(trainer.default_root_dir) / CHECKPOINT_FILE, weights_only=False)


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
