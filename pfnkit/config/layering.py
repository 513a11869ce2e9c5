"""Config layers: YAML files and key=value overrides, merged in order into one plain dict."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, cast

import yaml
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from pfnkit.config.schema import leaves
from pfnkit.errors import InputError, require

_PACKAGE = Path(__file__).parents[1]
# A wheel carries the configs inside the package; a checkout keeps them beside it.
BUNDLED = _PACKAGE / "configs" if (_PACKAGE / "configs").is_dir() else _PACKAGE.parent / "configs"
# When a layer renames one of these, the listed sections of earlier layers no longer apply.
_OWNED_SECTIONS = {
    "prior": ("prior", "network", "loss", "validation"),
    "network": ("network",),
    "loss": ("loss",),
    "validation": ("validation",),
}


def merge_layers(
    files: Sequence[str | Path],
    overrides: Sequence[str] = (),
    values: Mapping[str, Any] | None = None,
) -> dict[str, Any]:
    """`values` come last, with nested or dotted keys."""
    merged = OmegaConf.create()
    try:
        layers, typed = [*map(_read_file, files)], set[Any]()
        for place, layer in enumerate(
            [*layers, *map(_read_override, overrides), _as_layer(values or {})]
        ):
            for section in _outdated(merged, layer, typed) & merged.keys():
                del merged[section]
            _drop_another_logger(merged, layer)
            merged.merge_with(layer)
            if place >= len(files):
                typed.update(layer)
        plain = OmegaConf.to_container(merged, resolve=True, throw_on_missing=True)
    except (OmegaConfBaseException, TypeError) as error:
        raise InputError(f"cannot merge the configs: {error}") from error
    return cast(dict[str, Any], plain)


def _outdated(merged: DictConfig, layer: DictConfig, typed: set[Any]) -> set[str]:
    """The sections that this layer's names end. Overrides have set keys in those `typed`."""
    outdated = set[str]()
    for section, owned in _OWNED_SECTIONS.items():
        old, new = (OmegaConf.select(own, f"{section}.name") for own in (merged, layer))
        # An import path also replaces a plugin's default, but not the keys just typed for it.
        replaces_default = section not in ("prior", *typed) and re.search("[.:]", str(new))
        if new and old != new and (old or replaces_default):
            outdated.update(owned)
    return outdated


def _as_layer(values: Mapping[str, Any]) -> DictConfig:
    layer = OmegaConf.create()
    for key, value in leaves(values):
        OmegaConf.update(layer, key, value)
    return layer


def _drop_another_logger(merged: DictConfig, layer: DictConfig) -> None:
    """One logger's arguments must not merge into another's, nor one logger into a list."""
    old, new = (OmegaConf.select(own, "trainer.logger") for own in (merged, layer))
    if old is None or new is None:
        return
    is_amended = isinstance(old, DictConfig) and isinstance(new, DictConfig)
    if not is_amended or new.get("class_path", old.get("class_path")) != old.get("class_path"):
        del merged.trainer["logger"]


def _find(name: str | Path) -> Path:
    folders = BUNDLED, BUNDLED / "ablations"
    bare = str(name).removeprefix("configs/")  # so that the docs' commands work anywhere
    for path in (Path(name), *(f / f"{bare}{end}" for f in folders for end in ("", ".yaml"))):
        if path.is_file():
            return path
    bundled = ", ".join(path.stem for f in folders for path in sorted(f.glob("*.yaml")))
    raise InputError(f"config {name} not found; bundled configs go by bare name: {bundled}")


def _read_file(name: str | Path) -> DictConfig:
    path = _find(name)
    try:
        layer = OmegaConf.load(path)
    except (OSError, UnicodeError, yaml.YAMLError, OmegaConfBaseException) as error:
        raise InputError(f"config {name} is not readable YAML: {error}") from error
    require(isinstance(layer, DictConfig), f"config {name} must hold keys and values, not a list")
    return cast(DictConfig, layer)


def _read_override(text: str) -> DictConfig:
    key, _, value = text.partition("=")
    require(key and value, f"override {text!r} must have the form key=value")
    try:
        return OmegaConf.from_dotlist([text])
    except (yaml.YAMLError, OmegaConfBaseException) as error:
        raise InputError(f"override {text!r} is not readable: {error}") from error
