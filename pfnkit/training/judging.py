"""The verdict on trained weights, outside any run."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from torch import nn

from pfnkit.config.layering import merge_layers
from pfnkit.config.objects import keys_of
from pfnkit.config.run import Config
from pfnkit.config.schema import leaves
from pfnkit.criteria.report import Report
from pfnkit.errors import require
from pfnkit.formats.network import load_weights
from pfnkit.runtime.threads import single_threaded_numpy


def validate(weights: str | Path | nn.Module, /, **overrides: Any) -> Report:
    """Judge weights on the full panel, as the command `validate` does.

    `weights` is what `load_network` takes, or a network. `prior` and `validation` may be objects or
    keys, as in `fit`. A network does not know its prior, and so needs that one given.
    """
    values = merge_layers([], values=keys_of(overrides))
    if not isinstance(weights, nn.Module):
        return judge_weights(weights, values)
    require("name" in values.get("prior", {}), "to judge a network, give its prior: prior=...")
    was_training = weights.training
    try:
        return _judge(weights.eval(), Config.from_dict(values))
    finally:
        weights.train(was_training)


def judge_weights(source: str | Path, overrides: Mapping[str, Any]) -> Report:
    network, config = load_weights(source)
    network.to("cuda" if torch.cuda.is_available() else "cpu")
    report = _judge(network, config.for_judging(overrides))
    shift = [f"{key}={value}" for key, value in leaves(overrides) if key.startswith("prior.")]
    return replace(report, panel=f"{report.panel}, with {' '.join(shift)}") if shift else report


def _judge(network: nn.Module, config: Config) -> Report:
    with single_threaded_numpy():
        return config.validation.judge(network, config.prior, config.loss)
