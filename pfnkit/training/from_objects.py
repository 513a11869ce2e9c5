"""A run that is configured by Python objects."""

import dataclasses
import itertools
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import lightning
from lightning.pytorch.loggers import Logger
from torch import nn

from pfnkit.config.layering import merge_layers
from pfnkit.config.run import Config, plain
from pfnkit.config.schema import checked, leaves
from pfnkit.errors import require
from pfnkit.formats.network import load_weights
from pfnkit.registry import name_of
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

    `prior` is a prior object, its class or its name. `config` names files to start from, and each
    other argument is a config key, as in `trainer={"max_epochs": 3}`. `network` and `loss` may be
    objects too, as may the trainer's callbacks and loggers. `resume` is True, False or "auto".
    Without a `run_dir`, each call takes a new folder in runs/.
    """
    require(resume in (True, False, "auto"), "resume must be True, False or 'auto'")
    parts = {"prior": prior} | {
        key: overrides.pop(key) for key in ("network", "loss") if key in overrides
    }
    values = dict(leaves({key: _section(part) for key, part in parts.items()})) | dict(
        leaves(overrides)
    )
    objects = Objects(
        _take(values, "trainer.callbacks", lightning.Callback),
        _take(values, "trainer.logger", Logger),
    )
    merged = merge_layers(
        [config] if isinstance(config, str | Path) else config, values=plain(values)
    )
    require("run_dir" in merged or not resume, "to resume, name the run_dir")
    folders = (f"runs/pfn-{number}" for number in itertools.count(1))
    merged.setdefault("run_dir", next(own for own in folders if not Path(own).exists()))
    fit_config(Config.from_dict(merged), resume, objects)
    return load_weights(merged["run_dir"])[0]


def _section(part: Any) -> Any:
    if isinstance(part, str):
        return {"name": part}
    if isinstance(part, type):
        return {"name": name_of(part)}
    if isinstance(part, dict):
        return part
    require(dataclasses.is_dataclass(part), f"{type(part).__name__} must be a @dataclass")
    keys = {field.name for field in dataclasses.fields(part) if field.init}
    values = {key: value for key, value in dataclasses.asdict(part).items() if key in keys}
    _require_same(part, checked(type(part), plain(values)), type(part).__name__)
    return values | {"name": name_of(type(part))}


def _require_same(given: Any, rebuilt: Any, name: str) -> None:
    """A run knows its parts only by their fields, so that its config can repeat it."""
    advice = "a run keeps only the annotated fields, each of its annotated type"
    require(type(given) is type(rebuilt), f"{name} is a {type(given).__name__}, but {advice}")
    fields = {field.name for field in dataclasses.fields(given)}
    for key, value in getattr(given, "__dict__", {}).items():
        other = getattr(rebuilt, key, None)
        if key in fields and dataclasses.is_dataclass(value):
            _require_same(value, other, f"{name}.{key}")
        elif key not in fields and isinstance(value, int | float | str):
            require(value == other, f"{name}.{key} was set to {value!r}, but {advice}")


def _take(values: dict[str, Any], key: str, kind: type) -> list[Any]:
    """Moves the objects of this kind out of the values."""
    given = values.get(key)
    listed = list(given) if isinstance(given, list | tuple) else [given]
    found = [entry for entry in listed if isinstance(entry, kind)]
    if found:
        values[key] = [entry for entry in listed if not isinstance(entry, kind)]
    return found
