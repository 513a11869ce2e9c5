"""The one LightningModule: any plugin's network, trained by its loss on draws from its prior."""

from collections import defaultdict
from typing import Any

import lightning
import torch
from lightning.pytorch.utilities.types import OptimizerLRSchedulerConfig
from torch import Tensor
from torch.optim.lr_scheduler import LambdaLR
from torch.utils.data import DataLoader

from pfnkit.checkpoints import stamp
from pfnkit.config import Config
from pfnkit.errors import TrainingError
from pfnkit.optim import MuonAdamW, rate_factor
from pfnkit.stream import Batches, NextEpoch, batch_loader


class PFNModule(lightning.LightningModule):
    def __init__(self, config: Config) -> None:
        super().__init__()
        self.config = config
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(config.seed)
            self.network = config.network.build(config.prior)
        self._recent: dict[str, list[Tensor]] = defaultdict(list)

    def train_dataloader(self) -> DataLoader[Any]:
        per_step = self.trainer.accumulate_grad_batches
        sampler = NextEpoch(
            lambda: self.global_step * per_step, self.config.steps_per_epoch * per_step
        )
        batches = Batches(self.config.prior, self.config.seed)
        return batch_loader(batches, sampler, self.config.workers)

    def configure_optimizers(self) -> OptimizerLRSchedulerConfig:
        optimizer = MuonAdamW(self.network, self.config.optimizer)
        total = int(self.trainer.estimated_stepping_batches)
        schedule = LambdaLR(optimizer, lambda step: rate_factor(step, total, self.config.optimizer))
        return {"optimizer": optimizer, "lr_scheduler": {"scheduler": schedule, "interval": "step"}}

    def training_step(self, batch: Any, batch_idx: int) -> Tensor:
        terms = self.config.loss(self.network, batch)
        for name, value in terms.items():
            self._record(name, value)
        return terms["loss"]

    def on_before_optimizer_step(self, optimizer: torch.optim.Optimizer) -> None:
        grads = [p.grad for p in self.parameters() if p.grad is not None]
        self._record("grad_norm", torch.nn.utils.get_total_norm(grads))
        for group in optimizer.param_groups:
            self._recent[f"lr_{group['method']}"] = [torch.tensor(group["lr"])]
        if (self.global_step + 1) % self.config.trainer.get("log_every_n_steps", 50) == 0:
            self._log_means(self.global_step + 1)

    def on_train_epoch_end(self) -> None:
        self._log_means(self.global_step)

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        stamp(checkpoint, self.config)

    def _record(self, name: str, value: Tensor) -> None:
        if not value.isfinite():
            raise TrainingError(f"training stopped: {name} is {value} at step {self.global_step}")
        self._recent[name].append(value.detach())

    def _log_means(self, step: int) -> None:
        """Batches differ widely in difficulty, so one batch's loss says little."""
        means = {name: float(torch.stack(values).mean()) for name, values in self._recent.items()}
        self._recent.clear()
        for logger in self.loggers:
            logger.log_metrics({f"train/{name}": mean for name, mean in means.items()}, step)
        if means:
            self.trainer.progress_bar_metrics["loss"] = means["loss"]
