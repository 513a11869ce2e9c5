"""The start of a run, on which all ranks must agree: to refuse, to begin, or to resume."""

from contextlib import ExitStack
from pathlib import Path
from typing import Any

import lightning
from lightning.pytorch.loggers import Logger, TensorBoardLogger

from pfnkit.config.run import Config
from pfnkit.errors import InputError, TrainingError
from pfnkit.formats.files import lock_identity
from pfnkit.formats.network import copy_weights
from pfnkit.formats.weights import OUTDATED, WEIGHTS_FILE
from pfnkit.runtime.ranks import gather
from pfnkit.runtime.run_folder import Resume, starting_step, taken, write_config
from pfnkit.training.module import PFNModule
from pfnkit.training.optimizer import muon_parameters


class Start(lightning.Callback):
    """Each rank looks at the folder in `prepare`. They compare in `setup`, once connected."""

    def __init__(self, run_dir: Path, config: Config, resume: Resume) -> None:
        self._run_dir, self._config, self._resume = run_dir, config, resume
        self.step, self._refusal, self._loggers = 0, "", list[Logger]()
        self._lock: int | None = None

    def prepare(self, trainer: lightning.Trainer, module: PFNModule, stack: ExitStack) -> None:
        """Rank 0 also takes the folder, for as long as the stack lasts."""
        self._loggers, trainer.loggers = trainer.loggers, []  # or they would write to it at once
        total = module.schedule.total_steps
        try:
            self.step = starting_step(self._run_dir, self._config, self._resume, total)
            if self._config.init_from and not self.step:
                copy_weights(self._config.init_from, module.network)
            if trainer.is_global_zero:
                stack.enter_context(taken(self._run_dir))
                # Another run may have ended between the look and the lock.
                self.step = starting_step(self._run_dir, self._config, self._resume, total)
        except InputError as error:
            environment = getattr(trainer.strategy, "cluster_environment", None)
            if not (environment and environment.creates_processes_externally):
                raise
            self._refusal = str(error)  # other ranks are running, and would wait for this one

    def setup(self, trainer: lightning.Trainer, pl_module: Any, stage: str) -> None:
        refusals, steps = zip(*gather((self._refusal, self.step)), strict=True)
        for rank, (refusal, step) in enumerate(zip(refusals, steps, strict=True)):
            if rank and (refusal or step != steps[0]):
                found = refusal or f"it would start after step {step}, and rank 0 after {steps[0]}"
                refusal = f"rank {rank} disagrees: {found}. All ranks must see the same run folder"
            if refusal:
                raise TrainingError(refusal, status=2)
        trainer.loggers = self._loggers
        if trainer.is_global_zero:
            write_config(self._run_dir, self._config)
            self._lock = lock_identity(self._run_dir)
            if (self._run_dir / WEIGHTS_FILE).exists():
                (self._run_dir / OUTDATED).touch()
            print(*self._introduction(trainer, pl_module), sep="\n", flush=True)

    def on_fit_start(self, trainer: lightning.Trainer, _: Any) -> None:
        """A requeued job must not train on after EarlyStopping has ended it."""
        if self._resume == "auto" and self.step and has_stalled(trainer):
            trainer.should_stop = True

    def on_train_epoch_end(self, trainer: lightning.Trainer, _: Any) -> None:
        if any(gather(trainer.is_global_zero and lock_identity(self._run_dir) != self._lock)):
            raise TrainingError(f"cannot write in {self._run_dir}: it was removed or replaced")

    def _introduction(self, trainer: lightning.Trainer, module: PFNModule) -> list[str]:
        config, ranks, size = self._config, trainer.world_size, module.schedule.batches_per_step
        lines = [
            f"Training {config.prior_name} ({config.network_name} network, "
            f"{sum(p.numel() for p in module.parameters()):,} parameters) on {ranks} x "
            f"{trainer.strategy.root_device.type}, from step {self.step} to "
            f"{module.schedule.total_steps}."
        ]
        if config.init_from and not self.step:
            lines.append(f"The weights start as those of {config.init_from}.")
        if any(isinstance(logger, TensorBoardLogger) for logger in self._loggers):
            lines.append(f"To watch: tensorboard --logdir {self._run_dir}")
        if config.optimizer.muon.enabled and not muon_parameters(module.network, config.optimizer):
            lines.append(
                "Muon has nothing to train, since the network has no hidden_matrices(). AdamW "
                "trains everything."
            )
        if size % ranks:
            lines.append(
                f"Some ranks will idle: trainer.accumulate_grad_batches is {size}, "
                f"which is not a multiple of {ranks}."
            )
        return lines


def has_stalled(trainer: lightning.Trainer) -> bool:
    return any(own.wait_count >= max(own.patience, 1) for own in trainer.early_stopping_callbacks)
