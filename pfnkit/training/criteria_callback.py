"""Judges the network after every epoch, and logs the verdict."""

import math
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import lightning
from torch import nn

from pfnkit.batches import fingerprint
from pfnkit.criteria.report import CRITERIA_FILE, Report
from pfnkit.formats.files import write_atomically
from pfnkit.runtime.ranks import gather
from pfnkit.training.loggers import log_figures, publish


def is_due(trainer: lightning.Trainer) -> bool:
    """Whether the epoch that is ending is one to validate after."""
    is_last = trainer.global_step == trainer.max_steps or trainer.should_stop
    return is_last or (trainer.current_epoch + 1) % (trainer.check_val_every_n_epoch or 1) == 0


class CriteriaCallback(lightning.Callback):
    """With `keeps_best`, a run ends with the weights of its epoch of lowest held-out NLL."""

    def __init__(self, evaluate: Callable[[nn.Module], Report], keeps_best: bool = False) -> None:
        self.evaluate, self._judged, self._keeps_best = evaluate, 0, keeps_best
        self._best: dict[str, Any] = {}

    def state_dict(self) -> dict[str, Any]:
        return self._best

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self._best = state_dict

    def on_train_epoch_end(self, trainer: lightning.Trainer, pl_module: Any) -> None:
        if is_due(trainer):
            self._judge(trainer, pl_module, f"Epoch {trainer.current_epoch}")

    def on_train_end(self, trainer: lightning.Trainer, pl_module: Any) -> None:
        """The last verdict must be on the exported weights, which a callback may just have set."""
        if self._is_unjudged(trainer, pl_module):
            self._judge(trainer, pl_module, "The final weights")
        if self._best:
            pl_module.network.load_state_dict(self._best["weights"])
        if self._keeps_best and self._is_unjudged(trainer, pl_module):
            self._judge(trainer, pl_module, f"Keeping the weights of step {self._best.get('step')}")

    def _is_unjudged(self, trainer: lightning.Trainer, module: Any) -> bool:
        is_new = trainer.is_global_zero and self._judged != fingerprint(module.state_dict())
        return any(gather(is_new))

    def _judge(self, trainer: lightning.Trainer, module: Any, title: str) -> None:
        if not trainer.limit_val_batches:
            return
        values = {}
        if trainer.is_global_zero:  # the ranks hold the same weights, so one verdict serves
            report = self.evaluate(module.network.eval())
            module.network.train()
            self._judged = fingerprint(module.state_dict())
            values = _record(trainer, module, report, title)
            if self._keeps_best and values["nll/all"] < self._best.get("nll", math.inf):
                weights = {k: v.cpu().clone() for k, v in module.network.state_dict().items()}
                self._best = {
                    "nll": values["nll/all"],
                    "step": trainer.global_step,
                    "weights": weights,
                }
        publish(trainer, gather(values)[0], trainer.global_step)


def _record(
    trainer: lightning.Trainer, module: Any, report: Report, title: str
) -> dict[str, float]:
    step, values = trainer.global_step, dict(report.curves)
    module.print(f"{title}, step {step}. {report}")
    sys.stdout.flush()
    write_atomically(Path(trainer.default_root_dir) / CRITERIA_FILE, report.to_json().encode())
    for c in (c for c in report.criteria if c.passed is not None):
        values |= {f"criteria/{c.name}": c.value, f"passed/{c.name}": float(bool(c.passed))}
        values |= {f"{c.name}/{part}": value for part, value in c.parts.items() if part != "all"}
    log_figures(trainer, report.figures, step)
    return {name: float(value) for name, value in values.items()}
