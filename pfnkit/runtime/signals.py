"""SIGTERM, SIGUSR1 and Ctrl-C: finish the step, save, and exit with a status that says so.

The handler only sets a flag. Anything more could interrupt a collective, and leave ranks waiting.
"""

import os
import signal
import threading
from collections.abc import Callable
from typing import Any

import lightning
from lightning.pytorch.plugins.environments import TorchElasticEnvironment

from pfnkit.errors import TrainingError
from pfnkit.runtime.ranks import gather

STOP_SIGNALS = [
    getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGUSR1") if hasattr(signal, name)
]


class StopOnSignal(lightning.Callback):
    """With `ends_epochs`, a stop after an epoch's last step waits for that epoch's hooks."""

    def __init__(self, save: Callable[[lightning.Trainer], None] | None, ends_epochs: bool) -> None:
        self.save, self.ends_epochs, self.received = save, ends_epochs, 0
        self._torchrun = _torchrun()

    def on_train_start(self, *_: Any) -> None:
        """Late enough to replace Lightning's handler, which exits with status 0."""
        if threading.current_thread() is not threading.main_thread():
            return
        for number in STOP_SIGNALS:  # Lightning puts the original handlers back after the run
            signal.signal(number, self._note)

    def on_train_batch_end(
        self, trainer: lightning.Trainer, _: Any, outputs: Any, batch: Any, batch_idx: int
    ) -> None:
        mid_step = (batch_idx + 1) % trainer.accumulate_grad_batches != 0
        steps_per_epoch = trainer.num_training_batches // trainer.accumulate_grad_batches
        waits = self.ends_epochs and trainer.global_step % steps_per_epoch == 0
        if not (mid_step or waits or trainer.global_step == trainer.max_steps):
            self._stop_if_asked(trainer)

    def on_train_epoch_start(self, trainer: lightning.Trainer, _: Any) -> None:
        if trainer.global_step:
            self._stop_if_asked(trainer)

    def _stop_if_asked(self, trainer: lightning.Trainer) -> None:
        # By default SIGUSR1 ends torchrun, which neither hands it on nor stops its workers.
        is_orphan = self._torchrun not in (None, os.getppid())
        received, orphans = zip(*gather((self.received, is_orphan)), strict=True)
        if number := max(received) or any(orphans) * signal.SIGTERM:
            cause = signal.Signals(number).name if max(received) else "the end of torchrun"
            message = f"stopped by {cause} after step {trainer.global_step}"
            if self.save:
                self.save(trainer)
                message += "; to continue, repeat the command with --resume"
            raise TrainingError(message, status=128 + number)

    def _note(self, number: int, _frame: Any) -> None:
        self.received = number


def _torchrun() -> int | None:
    """Its process id, if it started this one."""
    return os.getppid() if TorchElasticEnvironment.detect() else None
