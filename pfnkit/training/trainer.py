"""Lightning's Trainer, built from a config's `trainer` section."""

import difflib
import inspect
import math
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import lightning
import torch
from lightning.pytorch.callbacks import ProgressBar, TQDMProgressBar
from lightning.pytorch.loggers import Logger
from lightning.pytorch.utilities.exceptions import MisconfigurationException

from pfnkit.config.class_paths import instances
from pfnkit.config.run import Config
from pfnkit.errors import InputError, require
from pfnkit.runtime.launchers import launch_for
from pfnkit.runtime.signals import StopOnSignal
from pfnkit.training.checkpointing import AtomicIO, SaveEveryEpoch, save_checkpoint
from pfnkit.training.loggers import RunLogger
from pfnkit.training.schedule import Schedule
from pfnkit.training.validation_hooks import watchers

_ARGUMENTS = inspect.signature(lightning.Trainer).parameters
_SET_BY_PFNKIT = {"default_root_dir", "plugins", "use_distributed_sampler"}
_WITHOUT_MEANING = {"overfit_batches", "val_check_interval"}  # data never repeats; epochs validate
_FOLDED_INTO_SCHEDULE = {"accumulate_grad_batches", "limit_train_batches", "max_steps"}
_CHOICES = {
    "strategy": ("auto", "ddp", "ddp_find_unused_parameters_true"),
    "precision": ("32-true", "32", "64-true", "64", "bf16-mixed", "bf16", "16-mixed", "16"),
}


class Objects(NamedTuple):
    """Made in Python, so that no config holds them."""

    callbacks: Sequence[lightning.Callback] = ()
    loggers: Sequence[Logger] = ()


def build_trainer(config: Config, objects: Objects, first: lightning.Callback) -> lightning.Trainer:
    """Checks the section, and writes nothing."""
    _check(config.trainer)
    schedule, run_dir = Schedule.of(config), Path(config.run_dir).expanduser()
    given = {k: v for k, v in config.trainer.items() if k not in _FOLDED_INTO_SCHEDULE}
    launch = launch_for(given)
    options = {"devices": 1, "enable_model_summary": False, **given, **launch.options}
    options["max_epochs"] = math.ceil(schedule.total_steps / schedule.steps_per_epoch)
    if options.get("accelerator", "auto") == "auto":
        # Lightning would also pick Apple's MPS, which some networks cannot use.
        options["accelerator"] = "cuda" if torch.cuda.is_available() else "cpu"
    asked = options.get("logger", not objects.loggers)
    options["logger"] = [*_loggers(asked, run_dir), *objects.loggers] or False

    home, defaults = "lightning.pytorch.callbacks", {"dirpath": run_dir / "checkpoints"}
    listed = options.pop("callbacks", None)
    users = [
        *instances(listed, lightning.Callback, home, "trainer.callbacks", defaults),
        *objects.callbacks,
    ]
    saves = options.get("enable_checkpointing", True)
    # The stop comes last, so that its checkpoint has what the others made of the step.
    stop = StopOnSignal(save_checkpoint if saves else None, ends_epochs=bool(users))
    callbacks = [first, *watchers(config, users), stop]
    if saves:
        callbacks.append(SaveEveryEpoch())
    if options.get("enable_progress_bar", True) and not any(
        isinstance(c, ProgressBar) for c in users
    ):
        callbacks.append(TQDMProgressBar(refresh_rate=10 if sys.stdout.isatty() else 200))
    try:
        trainer = lightning.Trainer(
            **options,
            max_steps=schedule.total_steps,
            callbacks=callbacks,
            default_root_dir=run_dir,
            plugins=[AtomicIO(), *launch.environments],
            use_distributed_sampler=False,
        )
    except (MisconfigurationException, ImportError, RuntimeError, TypeError, ValueError) as error:
        raise InputError(f"config trainer: {error}") from error
    trainer.accumulate_grad_batches = schedule.turns(trainer.world_size)
    return trainer


def _loggers(asked: Any, run_dir: Path) -> list[Logger]:
    if isinstance(asked, bool):
        return [RunLogger(run_dir)] if asked else []
    return instances(
        asked, Logger, "lightning.pytorch.loggers", "trainer.logger", {"save_dir": str(run_dir)}
    )


def _check(options: dict[str, Any]) -> None:
    for key in options:
        close = difflib.get_close_matches(key, _ARGUMENTS, n=1)
        hint = f". Did you mean: {close[0]!r}?" if close else ""
        require(key in _ARGUMENTS, f"unknown config key trainer.{key}{hint}")
        require(key not in _SET_BY_PFNKIT, f"config key trainer.{key} is set by pfnkit")
        require(key not in _WITHOUT_MEANING, f"config key trainer.{key} does not apply in pfnkit")
    every = options.get("log_every_n_steps", 1)
    require(type(every) is int and every >= 1, "config key trainer.log_every_n_steps must be >= 1")
    # Other strategies shard or copy the weights, and half-precision weights break the solves.
    for key, allowed in _CHOICES.items():
        choice = str(options.get(key, allowed[0]))
        require(choice in allowed, f"config trainer: {key} must be one of {', '.join(allowed)}")
