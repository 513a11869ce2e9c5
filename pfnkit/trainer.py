"""Lightning's Trainer, built from a config's `trainer` section."""

import difflib
import inspect
from typing import Any

import lightning
import torch
from lightning.pytorch.callbacks import TQDMProgressBar
from lightning.pytorch.loggers import TensorBoardLogger
from lightning.pytorch.utilities.exceptions import MisconfigurationException

from pfnkit.checkpoints import AtomicIO, SaveEveryEpoch
from pfnkit.config import Config
from pfnkit.errors import InputError, require

_ARGUMENTS = inspect.signature(lightning.Trainer).parameters
_SET_BY_PFNKIT = {"callbacks", "default_root_dir", "plugins", "use_distributed_sampler"}
_NUMBERS = ("max_epochs", "max_steps", "accumulate_grad_batches", "log_every_n_steps")


class _ProgressBar(TQDMProgressBar):
    def get_metrics(self, *args: Any, **kwargs: Any) -> dict[str, Any]:
        return {k: v for k, v in super().get_metrics(*args, **kwargs).items() if k != "v_num"}


def build_trainer(config: Config) -> lightning.Trainer:
    """Checks the section, and writes nothing."""
    options = {"devices": 1, "enable_model_summary": False, **config.trainer}
    _check(options)
    if options.get("accelerator", "auto") == "auto":
        # Lightning would also pick Apple's MPS, which has no float64.
        options["accelerator"] = "cuda" if torch.cuda.is_available() else "cpu"
    if options.pop("logger", True):
        options["logger"] = TensorBoardLogger(config.run_dir, "", "", default_hp_metric=False)

    callbacks = list(config.validation.callbacks(config.prior))
    if options.get("enable_checkpointing", True):
        callbacks.append(SaveEveryEpoch())
    if options.get("enable_progress_bar", True):
        callbacks.append(_ProgressBar(refresh_rate=10))
    try:
        trainer = lightning.Trainer(
            **{"logger": False, **options},
            callbacks=callbacks,
            default_root_dir=config.run_dir,
            plugins=[AtomicIO()],
            use_distributed_sampler=False,
        )
    except (MisconfigurationException, ImportError, RuntimeError, TypeError, ValueError) as error:
        raise InputError(f"config trainer: {error}") from error
    require(trainer.world_size == 1, "config trainer: training runs on one device only")
    return trainer


def _check(options: dict[str, Any]) -> None:
    for key in options:
        close = difflib.get_close_matches(key, _ARGUMENTS, n=1)
        hint = f". Did you mean: {close[0]!r}?" if close else ""
        require(key in _ARGUMENTS, f"unknown config key trainer.{key}{hint}")
        require(key not in _SET_BY_PFNKIT, f"config key trainer.{key} is set by pfnkit")
    for key in _NUMBERS:
        value, is_limit = options.get(key), key.startswith("max_")
        unset = key not in options or (is_limit and value in (None, -1))
        valid = isinstance(value, int) and value >= (0 if is_limit else 1)
        require(unset or valid, f"config key trainer.{key} must be a positive whole number")
    if options.get("max_steps") is None:
        options["max_steps"] = -1
    require(
        options.get("max_epochs") not in (None, -1) or options["max_steps"] != -1,
        "config trainer: set max_epochs or max_steps; the learning rate decays to the last step",
    )
