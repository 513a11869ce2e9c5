"""One training run, from a config to a run folder. Every rank runs this, and only rank 0 writes."""

import logging
import signal
import warnings
from pathlib import Path

import lightning
import torch
import yaml
from lightning.pytorch.plugins.environments import LightningEnvironment
from lightning.pytorch.utilities.exceptions import SIGTERMException

from pfnkit import checkpoints, weights
from pfnkit.config import Config
from pfnkit.errors import InputError, TrainingError, require
from pfnkit.files import is_partial, write_atomically
from pfnkit.layers import merge_layers
from pfnkit.module import PFNModule
from pfnkit.schedule import Schedule
from pfnkit.threads import default_threads, single_threaded_numpy
from pfnkit.trainer import build_trainer

CONFIG_FILE = "config.yaml"
_NOT_ACTIONABLE = (
    ".*does not have many workers",
    ".*LeafSpec",
    ".*smaller than the logging interval",
)


def fit(config: Config, resume: bool = False) -> None:
    """Train and export the weights. Nothing is written until all checks have passed."""
    for name in ("lightning.pytorch", "lightning.fabric"):
        logging.getLogger(name).setLevel(logging.WARNING)
    for message in _NOT_ACTIONABLE:
        warnings.filterwarnings("ignore", message)

    trainer = build_trainer(config)
    torch.set_num_threads(config.threads or default_threads(trainer.num_devices, config.workers))
    module, run_dir = PFNModule(config), Path(trainer.default_root_dir)
    if trainer.is_global_zero:
        step = _open_run_folder(run_dir, config, resume)
        print(_introduction(module, trainer, step), flush=True)

    checkpoint = run_dir / checkpoints.FILE_NAME
    start = checkpoint if resume and checkpoint.is_file() else None
    try:
        with single_threaded_numpy():
            trainer.fit(module, ckpt_path=start, weights_only=True)
    except SIGTERMException:  # from Lightning's handler, just before ours replaces it
        raise TrainingError("stopped by SIGTERM at the start", 128 + signal.SIGTERM) from None
    except TrainingError as error:
        if trainer.is_global_zero:
            raise
        # Lightning's own launcher kills rank 0, message and all, when another rank fails.
        environment = getattr(trainer.strategy, "cluster_environment", None)
        raise SystemExit(
            0 if isinstance(environment, LightningEnvironment) else error.status
        ) from None
    if trainer.is_global_zero:
        weights.save_weights(run_dir / weights.FILE_NAME, module.network, config)
        if (step := trainer.global_step) < (total := module.schedule.total_steps):
            print(f"Stopped early, after step {step} of {total}. --resume continues the run.")
        print(f"Weights: {run_dir / weights.FILE_NAME}")


def _open_run_folder(run_dir: Path, config: Config, resume: bool) -> int:
    """Write the resolved config, and return the step that training starts after."""
    try:
        is_empty = not run_dir.exists() or all(map(is_partial, run_dir.iterdir()))
        require(
            resume or is_empty,
            f"run folder {run_dir} is not empty; continue it with --resume, or set another run_dir",
        )
        # A folder that is there but empty is that of a run killed at its very start.
        step = (
            _resume_point(run_dir, config) if resume and not (is_empty and run_dir.exists()) else 0
        )
        run_dir.mkdir(parents=True, exist_ok=True)
        resolved = yaml.safe_dump(config.to_dict(), sort_keys=False)
        write_atomically(run_dir / CONFIG_FILE, resolved.encode())
    except OSError as error:
        raise InputError(f"cannot use run folder {run_dir}: {error.strerror}") from error
    return step


def _resume_point(run_dir: Path, config: Config) -> int:
    if (checkpoint := run_dir / checkpoints.FILE_NAME).is_file():
        step, total = (
            checkpoints.resumable_step(checkpoint, config),
            Schedule.of(config).total_steps,
        )
        require(step <= total, f"cannot resume: the run is at step {step}, past its end at {total}")
        return step
    unfinished = (run_dir / CONFIG_FILE).is_file() and not (run_dir / weights.FILE_NAME).exists()
    require(unfinished, f"cannot resume: {run_dir} holds no checkpoint")
    checkpoints.require_same_run(merge_layers([run_dir / CONFIG_FILE]), config)
    return 0


def _introduction(module: PFNModule, trainer: lightning.Trainer, step: int) -> str:
    config, ranks, size = module.config, trainer.world_size, module.schedule.batches_per_step
    lines = [
        f"Training {config.prior_name} ({config.network_name} network, "
        f"{sum(p.numel() for p in module.parameters()):,} parameters) on {ranks} x "
        f"{trainer.strategy.root_device.type}, from step {step} to {module.schedule.total_steps}.",
        f"To watch: tensorboard --logdir {trainer.default_root_dir}",
    ]
    if size % ranks:
        lines.append(
            f"Some ranks will idle: trainer.accumulate_grad_batches is {size}, "
            f"which is not a multiple of {ranks}."
        )
    return "\n".join(lines)
