"""Judges the network after every epoch, and logs the verdict."""

from collections.abc import Callable
from pathlib import Path
from typing import Protocol

import lightning
from lightning.pytorch.loggers import TensorBoardLogger
from matplotlib.figure import Figure
from torch import nn

from pfnkit import Report
from pfnkit.files import write_atomically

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
        outcome = self.evaluate(pl_module.get_submodule("network"))
        report, step = outcome.report(), trainer.global_step
        pl_module.print(f"Epoch {trainer.current_epoch}, step {step}. {report}")
        write_atomically(Path(trainer.default_root_dir) / FILE_NAME, report.to_json().encode())
        if isinstance(logger := trainer.logger, TensorBoardLogger):
            logger.log_metrics({f"criteria/{c.name}": c.value for c in report.criteria}, step)
            logger.log_metrics({f"passed/{c.name}": float(c.passed) for c in report.criteria}, step)
            for name, figure in outcome.figures().items():
                logger.experiment.add_figure(f"figures/{name}", figure, step, close=False)
