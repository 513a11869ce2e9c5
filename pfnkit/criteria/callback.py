"""Judges the network after every epoch, and logs the verdict."""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import Protocol

import lightning
from lightning.pytorch.loggers import TensorBoardLogger
from matplotlib.figure import Figure
from torch import nn

from pfnkit.files import write_atomically
from pfnkit.report import Report

FILE_NAME = "criteria.json"


class Outcome(Protocol):
    def report(self) -> Report: ...

    def figures(self) -> dict[str, Figure]: ...


class CriteriaCallback(lightning.Callback):
    def __init__(self, evaluate: Callable[[nn.Module], Outcome]) -> None:
        self.evaluate = evaluate

    def on_train_epoch_end(
        self, trainer: lightning.Trainer, pl_module: lightning.LightningModule
    ) -> None:
        is_last = trainer.global_step == trainer.max_steps or trainer.should_stop
        is_due = (
            is_last or (trainer.current_epoch + 1) % (trainer.check_val_every_n_epoch or 1) == 0
        )
        # The ranks hold the same weights, so one verdict serves.
        if not (trainer.is_global_zero and is_due and trainer.limit_val_batches):
            return
        network = pl_module.get_submodule("network")
        outcome = self.evaluate(network.eval())
        network.train()

        report, step = outcome.report(), trainer.global_step
        pl_module.print(f"Epoch {trainer.current_epoch}, step {step}. {report}")
        sys.stdout.flush()
        write_atomically(Path(trainer.default_root_dir) / FILE_NAME, report.to_json().encode())
        if isinstance(logger := trainer.logger, TensorBoardLogger):
            for c in report.criteria:
                if c.passed is not None:
                    values = {f"criteria/{c.name}": c.value, f"passed/{c.name}": float(c.passed)}
                    logger.log_metrics(values, step)
            for name, figure in outcome.figures().items():
                logger.experiment.add_figure(f"figures/{name}", figure, step, close=False)
