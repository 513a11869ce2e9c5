"""The one LightningModule: any plugin's network, trained by its loss on draws from its prior."""

import time
from collections import defaultdict
from statistics import fmean
from typing import Any, NamedTuple

import lightning
import torch
from lightning.pytorch.utilities.types import OptimizerLRSchedulerConfig
from torch import Tensor
from torch.optim.lr_scheduler import LambdaLR
from torch.utils.data import DataLoader

from pfnkit.batches import datasets_in, for_network, has_gaps, non_finite
from pfnkit.config.run import Config
from pfnkit.errors import InputError, TrainingError
from pfnkit.formats.checkpoint import stamp
from pfnkit.formats.inference import describe
from pfnkit.runtime.ranks import gather
from pfnkit.training.checkpointing import restore_position, restore_unaveraged
from pfnkit.training.loggers import log_config, publish
from pfnkit.training.losses import loss_terms
from pfnkit.training.optimizer import MuonAdamW, rate_factor
from pfnkit.training.schedule import Schedule
from pfnkit.training.stream import Item, batch_loader

LOG_EVERY_N_STEPS = 50


class _Fault(NamedTuple):
    batch: int
    text: str
    status: int = 1


class PFNModule(lightning.LightningModule):
    def __init__(self, config: Config) -> None:
        super().__init__()
        self.config, self.schedule = config, Schedule.of(config)
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(config.seed)
            self.network = config.network.build(config.prior)
        self.inference = describe(self.network, config)
        self._recent: dict[str, list[float]] = defaultdict(list)
        self._faults: list[_Fault] = []
        self._datasets, self._since = 0, 0.0

    def train_dataloader(self) -> DataLoader[Item]:
        return batch_loader(self.config, self.trainer)

    def configure_optimizers(self) -> OptimizerLRSchedulerConfig:
        options, total = self.config.optimizer, self.schedule.total_steps
        optimizer = MuonAdamW(self.network, options)
        schedule = LambdaLR(optimizer, lambda step: rate_factor(step, total, options))
        return {"optimizer": optimizer, "lr_scheduler": {"scheduler": schedule, "interval": "step"}}

    def training_step(self, item: Item, batch_idx: int) -> Tensor:
        loss = None if item.number is None else self._loss(item.number, item.batch)
        if item.number is not None and getattr(self.config.prior, "drop_failed", False):
            self._recent["failed"].append(item.failed / (item.failed + datasets_in(item.batch)))
        # DDP waits for every parameter's gradient, even of an unused head or on an idle rank.
        idle = 0 * torch.stack([p.sum() for p in self.parameters()]).sum()
        # Lightning and DDP average over all turns of all ranks, idle ones included.
        turns = self.trainer.world_size * self.trainer.accumulate_grad_batches
        return idle if loss is None else idle + loss * (turns / self.schedule.batches_per_step)

    def on_before_optimizer_step(self, optimizer: torch.optim.Optimizer) -> None:
        grads = [p.grad for p in self.parameters() if p.grad is not None]
        norm = torch.nn.utils.get_total_norm(grads)
        self._stop_on_faults(finite_gradient=bool(norm.isfinite()))
        self._recent["grad_norm"].append(norm.item())
        for group in optimizer.param_groups:
            self._recent[f"lr_{group['method']}"] = [group["lr"]]
        step = self.global_step + 1
        if step % self.config.trainer.get("log_every_n_steps", LOG_EVERY_N_STEPS) == 0:
            self.log_means(step)

    def on_train_start(self) -> None:
        log_config(self.trainer, self.config.to_dict())

    def on_train_epoch_start(self) -> None:
        self._since = time.perf_counter()  # so that validation does not count as training

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        stamp(checkpoint, self.config.to_dict(), self.inference)

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        epoch = checkpoint["global_step"] // self.schedule.steps_per_epoch
        restore_position(checkpoint, self.trainer, epoch)
        restore_unaveraged(checkpoint, self.trainer)

    def _loss(self, number: int, batch: Any) -> Tensor | None:
        """None after a fault, which waits for the optimizer step, where all ranks stop at once."""
        batch = for_network(batch, self.network, self.config.loss)
        self._datasets += datasets_in(batch)
        if name := non_finite(batch, has_gaps(self.config.prior)):
            self._faults.append(_Fault(number, f"its {name} is not finite"))
            return None
        # So that dropout, like the data, is the same on any rank and after resuming.
        torch.manual_seed(hash((self.config.seed, number)) % 2**63)
        try:  # a later batch may well have nothing to learn from
            terms = loss_terms(self.config.loss, self.network, batch, needs_gradient=number == 0)
        except InputError as error:
            self._faults.append(_Fault(number, str(error), status=2))
            return None
        if name := non_finite(terms):
            self._faults.append(_Fault(number, f"its {name} is {terms[name].item()}"))
            return None
        for name, value in terms.items():
            self._recent[name].append(value.item())
        return terms["loss"]

    def _stop_on_faults(self, finite_gradient: bool) -> None:
        faults = [fault for of_rank in gather(self._faults) for fault in of_rank]
        size = self.schedule.batches_per_step
        # A scaler for float16 overflows on purpose, and skips those steps itself.
        if not (faults or finite_gradient or self.trainer.precision == "16-mixed"):
            shared = f", averaged with the next {size - 1}," if size > 1 else ""
            faults = [_Fault(self.global_step * size, f"its gradient{shared} is not finite")]
        if faults:
            number, fault, status = min(faults)
            raise TrainingError(
                f"training stopped at batch {number} of seed {self.config.seed}: {fault}. "
                "The last checkpoint, if there is one, is untouched",
                status,
            )

    def log_means(self, step: int) -> None:
        """Over ranks and recent steps: batches differ so widely that one's loss says little."""
        ranks, counts = zip(*gather((dict(self._recent), self._datasets)), strict=True)
        means = {name: fmean(x for rank in ranks for x in rank.get(name, [])) for name in ranks[0]}
        if means:
            means["datasets_per_second"] = sum(counts) / (time.perf_counter() - self._since)
            publish(self.trainer, {f"train/{name}": mean for name, mean in means.items()}, step)
            self.trainer.progress_bar_metrics["loss"] = means["loss"]
        self._recent.clear()
        self._datasets, self._since = 0, time.perf_counter()
