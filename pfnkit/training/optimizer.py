"""Muon for hidden matrices and AdamW for the rest, as the one optimizer that Lightning wants.

Muon replaces a matrix's Nesterov momentum M = U S V' by about U V', and steps along that, scaled
by sqrt(max(1, rows / columns)). `torch.optim.Muon` always does so in bfloat16, which is very slow
on CPUs without instructions for it. Here a CPU uses float32, and a GPU on request, on all
matrices of a shape at once.
"""

import math
from collections import defaultdict
from collections.abc import Callable
from dataclasses import asdict
from typing import Any

import torch
from torch import Tensor, nn
from torch.optim.adamw import adamw

from pfnkit.config.run import OptimizerConfig

_QUINTIC = (3.4445, -4.7750, 2.0315)  # Muon's standard Newton-Schulz coefficients


class MuonAdamW(torch.optim.Optimizer):
    def __init__(self, network: nn.Module, config: OptimizerConfig) -> None:
        hidden = muon_parameters(network, config)
        trained = [p for p in network.parameters() if p.requires_grad]
        rest = [p for p in trained if p not in hidden]
        adam = {"method": "adamw", **asdict(config.adamw)}
        groups = [
            {
                "params": [p for p in trained if p in hidden],
                "method": "muon",
                **asdict(config.muon),
            },
            {"params": [p for p in rest if p.ndim >= 2], **adam},
            {"params": [p for p in rest if p.ndim < 2], **adam, "weight_decay": 0.0},
        ]
        self._float32 = config.muon.float32
        super().__init__([group for group in groups if group["params"]], defaults={})

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        with torch.enable_grad():
            loss = closure() if closure else None
        with torch.no_grad():
            for group in self.param_groups:
                update = self._muon if group["method"] == "muon" else self._adamw
                grads = {p: p.grad for p in group["params"] if p.grad is not None}
                update(grads, group)
        return loss

    def _muon(self, grads: dict[Tensor, Tensor], group: dict[str, Any]) -> None:
        by_shape: dict[torch.Size, dict[Tensor, Tensor]] = defaultdict(dict)
        for p, grad in grads.items():
            if not self.state[p]:
                self.state[p]["momentum"] = torch.zeros_like(p)
            momentum = self.state[p]["momentum"].lerp_(grad, 1 - group["momentum"])
            by_shape[p.shape][p] = grad.lerp(momentum, group["momentum"])
        for (rows, columns), nesterov in by_shape.items():
            matrices = torch.stack([*nesterov.values()])
            is_rough = matrices.is_cuda and not self._float32
            with torch.autocast(matrices.device.type, enabled=False):
                matrices = matrices.bfloat16() if is_rough else matrices
                updates = orthogonalize(matrices, group["newton_schulz_steps"])
            rate = group["lr"] * math.sqrt(max(1, rows / columns))
            for p, update in zip(nesterov, updates, strict=True):
                p.mul_(1 - group["lr"] * group["weight_decay"]).sub_(update, alpha=rate)

    def _adamw(self, grads: dict[Tensor, Tensor], group: dict[str, Any]) -> None:
        for p in grads:
            if not self.state[p]:
                moments = {key: torch.zeros_like(p) for key in ("exp_avg", "exp_avg_sq")}
                self.state[p].update(moments, step=torch.tensor(0.0))
        states = [self.state[p] for p in grads]
        adamw(
            params=list(grads),
            grads=list(grads.values()),
            exp_avgs=[state["exp_avg"] for state in states],
            exp_avg_sqs=[state["exp_avg_sq"] for state in states],
            max_exp_avg_sqs=[],
            state_steps=[state["step"] for state in states],
            foreach=True,
            amsgrad=False,
            beta1=group["betas"][0],
            beta2=group["betas"][1],
            lr=group["lr"],
            weight_decay=group["weight_decay"],
            eps=1e-8,
            maximize=False,
        )


def muon_parameters(network: nn.Module, config: OptimizerConfig) -> set[Tensor]:
    declared: Callable[[], list[Tensor]] = getattr(network, "hidden_matrices", list)
    return {p for p in declared() if p.requires_grad} if config.muon.enabled else set()


def orthogonalize(matrices: Tensor, steps: int) -> Tensor:
    """Push all singular values of `matrices` (batch, rows, columns) towards 1."""
    if matrices.shape[1] > matrices.shape[2]:
        return orthogonalize(matrices.mT, steps).mT
    a, b, c = _QUINTIC
    x = matrices / matrices.norm(dim=(1, 2), keepdim=True).clamp_min(1e-7)
    for _ in range(steps):
        gram = x @ x.mT
        x = torch.baddbmm(x, torch.baddbmm(gram, gram, gram, beta=b, alpha=c), x, beta=a)
    return x


def rate_factor(step: int, total: int, config: OptimizerConfig) -> float:
    """The share of the peak learning rate at `step`: warm-up, plateau, then decay to zero."""
    if step < config.warmup_steps:
        return (step + 1) / config.warmup_steps
    decay_steps = max(1.0, config.decay_share * (total - config.warmup_steps))
    left = min(1.0, max(0, total - step) / decay_steps)
    return left if config.decay == "linear" else (1 - math.cos(math.pi * left)) / 2
