"""One training run, from a config to a run folder."""

import logging
import os
import warnings
from pathlib import Path

import torch
import yaml
from threadpoolctl import threadpool_limits

from pfnkit import checkpoints, weights
from pfnkit.config import Config
from pfnkit.errors import InputError, require
from pfnkit.files import write_atomically
from pfnkit.layers import merge_layers
from pfnkit.module import PFNModule
from pfnkit.trainer import build_trainer

CONFIG_FILE = "config.yaml"
_NOT_ACTIONABLE = (
    ".*does not have many workers",
    ".*LeafSpec",
    ".*smaller than the logging interval",
)


def fit(config: Config, resume: bool = False) -> Path:
    """Train, and return the exported weights. Nothing is written until all checks have passed."""
    logging.getLogger("lightning.pytorch").setLevel(logging.WARNING)
    for message in _NOT_ACTIONABLE:
        warnings.filterwarnings("ignore", message)

    run_dir = Path(config.run_dir).expanduser()
    trainer = build_trainer(config)
    module = PFNModule(config)
    try:
        checkpoint = _resume_point(run_dir, config) if resume else None
        if not resume:
            _require_empty(run_dir)
        run_dir.mkdir(parents=True, exist_ok=True)
        resolved = yaml.safe_dump(config.to_dict(), sort_keys=False)
        write_atomically(run_dir / CONFIG_FILE, resolved.encode())
    except OSError as error:
        raise InputError(f"cannot use run folder {run_dir}: {error.strerror}") from error

    # Small networks gain little from more threads, and lose much to a shortage of cores.
    torch.set_num_threads(config.threads or min(4, max(1, _cores() - config.workers)))
    size = sum(p.numel() for p in module.parameters())
    print(
        f"Training {config.prior_name} ({config.network_name} network, {size:,} parameters) on "
        f"{trainer.strategy.root_device}. To watch: tensorboard --logdir {run_dir}",
        flush=True,
    )
    with threadpool_limits({"libscipy_openblas": 1, "libopenblas": 1}):  # NumPy's, not torch's
        trainer.fit(module, ckpt_path=checkpoint, weights_only=True)
    weights.save_weights(run_dir / weights.FILE_NAME, module.network, config)
    return run_dir / weights.FILE_NAME


def _require_empty(run_dir: Path) -> None:
    require(
        not run_dir.exists() or not any(run_dir.iterdir()),
        f"run folder {run_dir} is not empty; continue it with --resume, or set another run_dir=...",
    )


def _resume_point(run_dir: Path, config: Config) -> Path | None:
    """The last checkpoint, or None for a run that stopped before writing one."""
    checkpoint = run_dir / checkpoints.FILE_NAME
    if checkpoint.is_file():
        checkpoints.check_resumable(checkpoint, config)
        return checkpoint
    unfinished = (run_dir / CONFIG_FILE).is_file() and not (run_dir / weights.FILE_NAME).exists()
    require(unfinished, f"cannot resume: {run_dir} holds no checkpoint")
    checkpoints.require_same_run(Config.from_dict(merge_layers([run_dir / CONFIG_FILE])), config)
    return None


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
