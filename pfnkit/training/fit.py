"""One training run, from a config to a run folder. Every rank runs this, and only rank 0 writes."""

import errno
import logging
import os
import re
import signal
import threading
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import lightning
import torch
from lightning.pytorch.plugins.environments import LightningEnvironment
from lightning.pytorch.utilities.exceptions import MisconfigurationException, SIGTERMException

from pfnkit.batches import needs_float64
from pfnkit.config.run import Config
from pfnkit.errors import InputError, TrainingError, require
from pfnkit.formats.checkpoint import CHECKPOINT_FILE
from pfnkit.formats.network import save_weights
from pfnkit.formats.weights import OUTDATED, WEIGHTS_FILE
from pfnkit.runtime.run_folder import Resume
from pfnkit.runtime.threads import default_threads, single_threaded_numpy
from pfnkit.training.module import PFNModule
from pfnkit.training.startup import Start, has_stalled
from pfnkit.training.trainer import Objects, build_trainer
from pfnkit.training.validation_hooks import require_averageable

_NOT_ACTIONABLE = (
    ".*does not have many workers",
    ".*LeafSpec",
    ".*smaller than the logging interval",
    ".*The `srun` command is available",
    ".*exists and is not empty",  # the folder of a resumed run's best checkpoints
    ".*SWA is currently only supported every epoch",  # of our schedule, which SWA then replaces
)
_NO_OBJECTS = Objects()


def fit(config: Config, resume: Resume = False, objects: Objects = _NO_OBJECTS) -> None:
    """Train and export the weights. Nothing is written until all checks have passed."""
    run_dir = Path(config.run_dir).expanduser()
    with _quiet(), ExitStack() as stack:
        _require_a_fitting_device(config)
        start = Start(run_dir, config, resume)
        trainer = build_trainer(config, objects, first=start)
        stack.callback(torch.set_num_threads, torch.get_num_threads())
        torch.set_num_threads(
            config.threads or default_threads(trainer.num_devices, config.workers)
        )
        module = PFNModule(config)
        require_averageable(trainer, module)
        if trainer.strategy.root_device.type == "mps":
            module.float()
        start.prepare(trainer, module, stack)
        checkpoint = run_dir / CHECKPOINT_FILE if start.step else None

        with _one_line(trainer, run_dir), single_threaded_numpy():
            trainer.fit(module, ckpt_path=checkpoint, weights_only=True)
            if trainer.is_global_zero:
                _export(trainer, module, run_dir / WEIGHTS_FILE)


def _export(trainer: lightning.Trainer, module: PFNModule, path: Path) -> None:
    save_weights(path, module.network, module.config, module.inference)
    path.with_name(OUTDATED).unlink(missing_ok=True)
    if (step := trainer.global_step) < (total := module.schedule.total_steps):
        cause = " EarlyStopping saw no progress." * has_stalled(trainer)
        print(f"Stopped early, after step {step} of {total}.{cause} --resume continues the run.")
    for callback in trainer.checkpoint_callbacks:
        if getattr(callback, "monitor", None) and (
            best := getattr(callback, "best_model_path", "")
        ):
            print(f"Best checkpoint: {best}")
    print(f"Weights: {path}")


def _require_a_fitting_device(config: Config) -> None:
    accelerator = config.trainer.get("accelerator")
    if accelerator == "mps" or (accelerator == "gpu" and torch.backends.mps.is_available()):
        require(
            not needs_float64(config.network.build(config.prior), config.loss),
            f"the {config.network_name} network needs float64 here, which Apple's MPS lacks; "
            "set trainer.accelerator=cpu",
        )


@contextmanager
def _one_line(trainer: lightning.Trainer, run_dir: Path) -> Iterator[None]:
    """For the failures that we expect, and from rank 0 alone."""
    try:
        yield
    except SIGTERMException:  # from Lightning's handler, just before ours replaces it
        raise TrainingError("stopped by SIGTERM at the start", 128 + signal.SIGTERM) from None
    except OSError as error:
        is_ours = error.filename and Path(os.fsdecode(error.filename)).resolve().is_relative_to(
            run_dir.resolve()
        )
        if not (is_ours or error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EROFS)):
            raise  # as from a prior that reads a file
        advice = "once that is mended, --auto-resume continues from any checkpoint"
        raise TrainingError(f"cannot write in {run_dir}: {error.strerror}; {advice}") from error
    except MisconfigurationException as error:  # as from a callback that needs a logger
        raise InputError(f"config trainer: {error}") from error
    except TrainingError as error:  # which all ranks raise together
        if trainer.is_global_zero:
            raise
        # Lightning's own launcher kills rank 0, message and all, when another rank fails.
        environment = getattr(trainer.strategy, "cluster_environment", None)
        raise SystemExit(
            0 if isinstance(environment, LightningEnvironment) else error.status
        ) from None
    except RuntimeError as error:
        if trainer.is_global_zero or not re.search("Connection (closed|reset)", str(error)):
            raise
        raise TrainingError(f"rank {trainer.global_rank} has lost another rank") from error


@contextmanager
def _quiet() -> Iterator[None]:
    def unless_a_write(failure: threading.ExceptHookArgs) -> None:
        """TensorBoard's thread also hands its error to the main one, which reports it."""
        if not issubclass(failure.exc_type, OSError):
            report(failure)

    report, threading.excepthook = threading.excepthook, unless_a_write
    with warnings.catch_warnings(), ExitStack() as stack:
        stack.callback(setattr, threading, "excepthook", report)
        for logger in map(logging.getLogger, ("lightning.pytorch", "lightning.fabric")):
            stack.callback(logger.setLevel, logger.level)
            logger.setLevel(logging.WARNING)
        for message in _NOT_ACTIONABLE:
            warnings.filterwarnings("ignore", message)
        yield
