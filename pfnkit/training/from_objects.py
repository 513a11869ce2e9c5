"""A run that is configured by Python objects."""

import itertools
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import lightning
from lightning.pytorch.loggers import Logger
from torch import nn

from pfnkit.config.layering import merge_layers
from pfnkit.config.objects import keys_of
from pfnkit.config.run import Config
from pfnkit.errors import require
from pfnkit.formats.network import load_network
from pfnkit.runtime.run_folder import Resume
from pfnkit.training.fit import fit as fit_config
from pfnkit.training.trainer import Objects


def fit(
    prior: Any,
    /,
    config: str | Path | Sequence[str | Path] = (),
    resume: Resume = False,
    **overrides: Any,
) -> nn.Module:
    """Train a network on a prior, and return it as `load_network` would.

    `prior` is a prior object, its class, its name or a `Plugin`. `config` names files to start
    from, and each other argument is a config key, as in `trainer={"max_epochs": 3}`. `network`,
    `loss` and `validation` may be objects too, as may the trainer's callbacks and loggers. `resume`
    is True, False or "auto".
    Without a `run_dir`, each call takes a new folder in runs/.
    """
    require(resume in (True, False, "auto"), "resume must be True, False or 'auto'")
    values = keys_of({"prior": prior}) | keys_of(overrides)
    objects = Objects(
        _take(values, "trainer.callbacks", lightning.Callback),
        _take(values, "trainer.logger", Logger),
    )
    merged = merge_layers([config] if isinstance(config, str | Path) else config, values=values)
    require("run_dir" in merged or not resume, "to resume, name the run_dir")
    folders = (f"runs/pfn-{number}" for number in itertools.count(1))
    merged.setdefault("run_dir", next(own for own in folders if not Path(own).exists()))
    fit_config(Config.from_dict(merged), resume, objects)
    return load_network(merged["run_dir"])


def _take(values: dict[str, Any], key: str, kind: type) -> list[Any]:
    """Moves the objects of this kind out of the values."""
    given = values.get(key)
    listed = list(given) if isinstance(given, list | tuple) else [given]
    found = [entry for entry in listed if isinstance(entry, kind)]
    if found:
        values[key] = [entry for entry in listed if not isinstance(entry, kind)]
    return found
