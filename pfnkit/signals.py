"""SIGTERM and Ctrl-C: finish the optimizer step, save, and exit with a status that says so.

The handler only sets a flag. Anything more could interrupt a collective, and leave ranks waiting.
"""

import signal
from typing import Any

import lightning

from pfnkit.checkpoints import save_checkpoint
from pfnkit.errors import TrainingError
from pfnkit.ranks import gather

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)


class StopOnSignal(lightning.Callback):
    def __init__(self, saves: bool) -> None:
        self.saves, self.received = saves, 0

    def on_train_start(self, *_: Any) -> None:
        """Late enough to replace Lightning's handler, which exits with status 0."""
        for number in STOP_SIGNALS:  # Lightning puts the original handlers back after the run
            signal.signal(number, self._note)

    def on_train_batch_end(
        self, trainer: lightning.Trainer, _: Any, outputs: Any, batch: Any, batch_idx: int
    ) -> None:
        mid_step = (batch_idx + 1) % trainer.accumulate_grad_batches != 0
        if mid_step or trainer.global_step == trainer.max_steps:
            return
        if number := max(gather(self.received)):
            message = f"stopped by {signal.Signals(number).name} after step {trainer.global_step}"
            if self.saves:
                save_checkpoint(trainer)
                message += "; to continue, repeat the command with --resume"
            raise TrainingError(message, status=128 + number)

    def _note(self, number: int, _frame: Any) -> None:
        self.received = number
