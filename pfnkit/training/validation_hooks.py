"""What watches a run, in the order in which an epoch's end needs it.

Criteria are computed at the end of a training epoch, and not in a validation loop. So that the
user's callbacks need not know, they get the validation hooks around that. Weight averaging then
swaps its average in, and early stopping looks at the metrics only when those are new.
"""

from collections.abc import Sequence
from typing import Any

import lightning
from lightning.pytorch.callbacks import (
    BatchSizeFinder,
    EarlyStopping,
    GradientAccumulationScheduler,
    LearningRateFinder,
    ModelCheckpoint,
    ProgressBar,
    StochasticWeightAveraging,
    WeightAveraging,
)

from pfnkit.batches import is_stored
from pfnkit.config.run import Config
from pfnkit.errors import TrainingError, require
from pfnkit.plugin import NoValidation
from pfnkit.tasks.panel import PanelValidation
from pfnkit.training.checkpointing import save_checkpoint
from pfnkit.training.criteria_callback import CriteriaCallback, is_due


def watchers(config: Config, users: Sequence[lightning.Callback]) -> list[lightning.Callback]:
    for callback in users:
        resizes = isinstance(
            callback, BatchSizeFinder | GradientAccumulationScheduler | LearningRateFinder
        )
        require(
            not resizes, f"{type(callback).__name__} does not apply: the config fixes every step"
        )
    hooked = [callback for callback in users if not isinstance(callback, ProgressBar)]
    return [*users, _Before(hooked), *_judges(config), _After(hooked)]


def _judges(config: Config) -> list[lightning.Callback]:
    validation: Any = config.validation
    if hasattr(validation, "callbacks") and (
        own := validation.callbacks(config.prior, config.loss)
    ):
        return list(own)
    if isinstance(validation, NoValidation):
        return []
    if isinstance(validation, PanelValidation):
        return [CriteriaCallback(validation.evaluator(config.prior), is_stored(config.prior))]
    return [CriteriaCallback(lambda network: validation.judge(network, config.prior, config.loss))]


class _Before(lightning.Callback):
    def __init__(self, users: Sequence[lightning.Callback]) -> None:
        self.users = users

    def on_train_epoch_end(self, trainer: lightning.Trainer, pl_module: Any) -> None:
        pl_module.log_means(trainer.global_step)
        if is_due(trainer):
            _call(self.users, trainer, "on_validation_start", "on_validation_epoch_start")


class _After(lightning.Callback):
    def __init__(self, users: Sequence[lightning.Callback]) -> None:
        self.users, self._has_trained = users, False

    def on_train_start(self, *_: Any) -> None:
        self._has_trained = True

    def on_train_epoch_end(self, trainer: lightning.Trainer, pl_module: Any) -> None:
        if not is_due(trainer):
            return
        monitors = [own for own in self.users if isinstance(own, EarlyStopping | ModelCheckpoint)]
        _call(self.users, trainer, "on_validation_epoch_end")
        _call([own for own in self.users if own not in monitors], trainer, "on_validation_end")
        for monitor in monitors:
            _require_metric(trainer, monitor)
        _call(monitors, trainer, "on_validation_end")

    def on_fit_end(self, trainer: lightning.Trainer, pl_module: Any) -> None:
        """A resumed run that has no step left must still export its averaged weights."""
        if trainer.global_step and not self._has_trained:
            kinds = WeightAveraging, StochasticWeightAveraging, CriteriaCallback
            every: list[lightning.Callback] = vars(trainer)["callbacks"]
            _call([own for own in every if isinstance(own, kinds)], trainer, "on_train_end")


def _call(callbacks: Sequence[lightning.Callback], trainer: lightning.Trainer, *hooks: str) -> None:
    for hook in hooks:
        for callback in callbacks:
            getattr(callback, hook)(trainer, trainer.lightning_module)


def _require_metric(trainer: lightning.Trainer, callback: EarlyStopping | ModelCheckpoint) -> None:
    known = [*trainer.callback_metrics, "step", "epoch"]
    if (
        callback.monitor is None
        or callback.monitor in known
        or not getattr(callback, "strict", True)
    ):
        return
    if trainer.checkpoint_callbacks:
        save_checkpoint(trainer)
    usual = ", ".join(
        name for name in known if name.startswith(("criteria/", "train/loss", "nll/all"))
    )
    raise TrainingError(
        f"{type(callback).__name__} monitors {callback.monitor!r}, which is not logged; choose "
        f"from {usual}, and continue with --resume"
    )


def require_averageable(trainer: lightning.Trainer, module: lightning.LightningModule) -> None:
    """SWA would add an epoch to refresh batch norms, which a run of fixed steps never reaches."""
    has_swa = any(isinstance(own, StochasticWeightAveraging) for own in vars(trainer)["callbacks"])
    require(
        not (has_swa and StochasticWeightAveraging.pl_module_contains_batch_norm(module)),
        "StochasticWeightAveraging cannot refresh batch norms here; use EMAWeightAveraging",
    )
