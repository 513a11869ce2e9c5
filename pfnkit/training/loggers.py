"""What a run logs: numbers for every logger and monitor, and figures for TensorBoard."""

from collections.abc import Mapping
from typing import Any

import lightning
import torch
from lightning.pytorch.loggers import TensorBoardLogger
from lightning.pytorch.utilities import rank_zero_only
from matplotlib.figure import Figure
from torch.utils.tensorboard.summary import hparams

from pfnkit.config.schema import leaves
from pfnkit.criteria.report import Diagram

_COMPARED = "criteria/", "nll/all"  # beside the hyperparameters, in TensorBoard's table of runs


def publish(trainer: lightning.Trainer, values: Mapping[str, float], step: int) -> None:
    """Every rank calls this with the same values, and the loggers write on rank 0."""
    trainer.callback_metrics.update({name: torch.tensor(float(v)) for name, v in values.items()})
    for logger in trainer.loggers if values else ():
        logger.log_metrics(dict(values), step)
        logger.save()


def log_config(trainer: lightning.Trainer, config: Mapping[str, Any]) -> None:
    flat = {key: v if isinstance(v, int | float | str) else str(v) for key, v in leaves(config)}
    for logger in trainer.loggers:
        logger.log_hyperparams(flat)


def log_figures(trainer: lightning.Trainer, diagrams: Mapping[str, Diagram], step: int) -> None:
    for board in (own for own in trainer.loggers if isinstance(own, TensorBoardLogger)):
        for name, diagram in diagrams.items():
            board.experiment.add_figure(f"figures/{name}", _drawn(diagram), step, close=False)


def _drawn(diagram: Diagram) -> Figure:
    figure = Figure(figsize=(4.5, 4.5))  # no pyplot, so no display is needed
    # Fixed margins, since a layout engine would draw it all twice.
    axes = figure.add_axes((0.17, 0.12, 0.8, 0.83), xlabel=diagram.x_label, ylabel=diagram.y_label)
    axes.axline((0, 0), slope=1, color="0.6", linewidth=0.8, zorder=0)
    for label, (x, y) in diagram.series.items():
        axes.plot(x, y, diagram.style, label=label, markersize=4, alpha=0.7)
    axes.legend(loc="upper left")
    return figure


class RunLogger(TensorBoardLogger):
    """The default: events in the run folder itself."""

    def __init__(self, run_dir: Any) -> None:
        super().__init__(run_dir, "", "", default_hp_metric=False)
        self._unlisted: Any = None  # hyperparameters that await the criteria's names

    @rank_zero_only
    def log_hyperparams(self, params: Any, *_: Any, **__: Any) -> None:
        """Lightning's would add a made-up first point to each compared curve."""
        self._unlisted = params
        for summary in hparams(params, {})[1:]:
            self.experiment.file_writer.add_summary(summary)

    @rank_zero_only
    def log_metrics(self, metrics: Mapping[str, float], step: int | None = None) -> None:
        """The table's columns are declared once, with the first verdict. It shows last values."""
        super().log_metrics(metrics, step)
        if self._unlisted and any(name.startswith("criteria/") for name in metrics):
            names = [*sorted(name for name in metrics if name.startswith(_COMPARED)), "train/loss"]
            columns = hparams(self._unlisted, dict.fromkeys(names, 0))[0]
            self.experiment.file_writer.add_summary(columns)
            self._unlisted = None

    def save(self) -> None:
        """Lightning would write an hparams.yaml beside our config.yaml."""
