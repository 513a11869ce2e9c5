"""One training run, from a config to a run folder. Every rank runs this, and only rank 0 writes."""

import logging
import signal
import warnings
from pathlib import Path

import lightning
import torch
from lightning.pytorch.plugins.environments import LightningEnvironment
from lightning.pytorch.utilities.exceptions import SIGTERMException

from pfnkit import checkpoints, weights, weights_format
from pfnkit.config import Config
from pfnkit.errors import TrainingError
from pfnkit.module import PFNModule
from pfnkit.run_folder import open_run_folder
from pfnkit.threads import default_threads, single_threaded_numpy
from pfnkit.trainer import build_trainer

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
        step = open_run_folder(run_dir, config, resume)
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
        status = 0 if isinstance(environment, LightningEnvironment) else error.status
        raise SystemExit(status) from None
    if trainer.is_global_zero:
        weights.save_weights(run_dir / weights_format.FILE_NAME, module.network, config)
        if (step := trainer.global_step) < (total := module.schedule.total_steps):
            print(f"Stopped early, after step {step} of {total}. --resume continues the run.")
        print(f"Weights: {run_dir / weights_format.FILE_NAME}")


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
