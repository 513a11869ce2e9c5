"""Priors, networks, losses and callbacks as a user would write them."""

import shutil
import signal
from dataclasses import dataclass, replace
from pathlib import Path

import lightning
import numpy as np
import torch
from scipy import special
from torch import nn

from examples.logistic_prior import LogisticPrior
from examples.normal_prior import NormalPrior
from pfnkit import ClassificationBatch, Criterion, Plugin, RegressionBatch, Report
from pfnkit.nn import BarDistribution, mlp


@dataclass(frozen=True)
class Level:
    """y is a dataset's own level, plus noise."""

    noise_sd: float = 0.5

    def sample(self, rng):
        n = rng.integers(3, 12)
        x = rng.standard_normal((16, n + 4, 1))
        y = rng.normal(rng.standard_normal((16, 1)), self.noise_sd, (16, n + 4))
        return RegressionBatch(x[:, :n], y[:, :n], x[:, n:], y[:, n:])


@dataclass(frozen=True)
class Pooling:
    width: int = 16

    def build(self, prior):
        return PoolingNetwork(self.width)


class PoolingNetwork(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.head = mlp(1, width, 18)

    def forward(self, x_context, y_context, x_query):
        means = y_context.mean(1)[:, None, None].expand(-1, x_query.shape[1], 1)
        return BarDistribution(self.head(means), -4, 4, 1)


@dataclass(frozen=True)
class SquaredError:
    times: float = 1.0

    def __call__(self, network, batch):
        assert batch.y_query.dtype == next(network.parameters()).dtype
        return {"loss": self.times * (network(*batch[:3]).mean - batch.y_query).square().mean()}


@dataclass(frozen=True)
class Pairs:
    x: torch.Tensor
    y_query: np.ndarray


@dataclass(frozen=True)
class InTorch:
    def sample(self, rng, device):
        x = torch.randn(32, 1, device=device, dtype=torch.float64)
        return Pairs(x, 2 * x.cpu().numpy() + rng.normal(0, 0.1, (32, 1)))


@dataclass(frozen=True)
class Slope:
    def build(self, prior):
        return nn.Linear(1, 1)

    def __call__(self, network, batch):
        return {"loss": (network(batch.x) - batch.y_query).square().mean()}

    def judge(self, network, prior, loss):
        error = (network.weight[0, 0] - 2).abs().detach()
        criterion = Criterion(name="error", value=error, passed=error < 0.1, rule="< 0.1")
        return Report(criteria=[criterion], panel="the true slope")


UNJUDGED = Plugin(prior=InTorch, networks={"line": Slope}, loss=Slope)
JUDGED = replace(UNJUDGED, validation=Slope)


@dataclass(frozen=True)
class NamedLoss(Slope):
    name: str = "squares"


WITH_NAMED_LOSS = replace(UNJUDGED, loss=NamedLoss)


@dataclass(frozen=True)
class Coin:
    """Labels that ignore x, with a chance of their own in each dataset."""

    mistake: str = "none"

    def sample(self, rng):
        x = rng.standard_normal((8, 24, 2))
        y = 1 * (rng.random((8, 24)) < rng.beta(0.2, 0.2, (8, 1)))
        y = {"from_one": y + 1, "fractions": y / 2}.get(self.mistake, y)
        if self.mistake == "overlap":
            x[:, 4:8], y[:, 4:8] = x[:, :4], y[:, :4]
        return ClassificationBatch(x[:, :4], y[:, :4], x[:, 4:], y[:, 4:], 2)

    def exact(self, x_context, y_context, x_query):
        second = np.broadcast_to((y_context.sum(1)[:, None] + 0.2) / 4.4, x_query.shape[:2])
        both = np.stack([1 - second, second], 2)
        return special.logit(both) if self.mistake == "logits" else both


@dataclass(frozen=True)
class Simulator(NormalPrior):
    mistake: str = "none"

    def sample(self, rng):
        batch = super().sample(rng)
        if self.mistake == "copy":
            batch.data[..., 0] = 3 * batch.parameters[:, :1]
        if self.mistake == "spike":
            batch.parameters[:, 0] = batch.parameters[:, 0].clip(0)
        return (
            batch._replace(parameters=batch.parameters[:, 0]) if self.mistake == "axis" else batch
        )


@dataclass(frozen=True)
class Crowded(LogisticPrior):
    classes: int = 12


class Marks(lightning.Callback):
    def __init__(self, path):
        Path(path).touch()


class StopAfter(lightning.Callback):
    def __init__(self, step):
        self.step = step

    def on_train_batch_end(self, trainer, *_):
        if trainer.global_step == self.step:
            signal.raise_signal(signal.SIGUSR1)


def stop_after(step):
    """As an entry of trainer.callbacks."""
    return f"{{class_path: parts.StopAfter, init_args: {{step: {step}}}}}"


@dataclass(frozen=True)
class Faulty:
    mistake: str = "none"

    def __call__(self, network, batch):
        losses = -network(*batch[:3]).log_prob(batch.y_query)
        loss = {"detached": losses.mean().detach(), "vector": losses}.get(
            self.mistake, losses.mean()
        )
        return loss if self.mistake == "bare" else {"loss": loss, "rows": losses.shape[1]}


class Removes(lightning.Callback):
    def on_train_epoch_start(self, trainer, *_):
        if trainer.current_epoch:
            shutil.rmtree(trainer.default_root_dir)
