"""Calling a plugin's loss, and saying what is wrong with its answer."""

from collections.abc import Mapping
from numbers import Real
from typing import Any

import torch
from torch import Tensor, nn

from pfnkit.errors import require
from pfnkit.plugin import Loss


def loss_terms(
    loss: Loss, network: nn.Module, batch: Any, needs_gradient: bool
) -> dict[str, Tensor]:
    terms = loss(network, batch)
    require(
        isinstance(terms, Mapping) and "loss" in terms,
        'the loss must return a dict with the key "loss", as in {"loss": value}',
    )
    for name, value in terms.items():
        is_scalar = isinstance(value, Real) or (isinstance(value, Tensor) and value.numel() == 1)
        require(is_scalar, f"the loss's {name!r} must be one number; take its mean")
    terms = {name: torch.as_tensor(value) for name, value in terms.items()}
    require(
        terms["loss"].requires_grad or not needs_gradient,
        "the loss has no gradient, so nothing would train; is it detached, or taken with .item()?",
    )
    return terms
