"""Config layers: YAML files and key=value overrides, merged in order into one plain dict."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, cast

import yaml
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from pfnkit.errors import InputError, require

_PACKAGE = Path(__file__).parent
# A wheel carries the configs inside the package; a checkout keeps them beside it.
BUNDLED = _PACKAGE / "configs" if (_PACKAGE / "configs").is_dir() else _PACKAGE.parent / "configs"
# When a layer renames one of these, the listed sections of earlier layers no longer apply.
_OWNED_SECTIONS = {"prior": ("prior", "network", "loss", "validation"), "network": ("network",)}


def merge_layers(files: Sequence[str | Path], overrides: Sequence[str] = ()) -> dict[str, Any]:
    layers = [*map(_read_file, files), *map(_read_override, overrides)]
    merged = OmegaConf.create()
    try:
        for layer in layers:
            for section, owned in _OWNED_SECTIONS.items():
                old, new = (OmegaConf.select(c, f"{section}.name") for c in (merged, layer))
                if old and new and old != new:
                    merged = OmegaConf.masked_copy(
                        merged, [str(k) for k in merged if k not in owned]
                    )
            merged.merge_with(layer)
        plain = OmegaConf.to_container(merged, resolve=True, throw_on_missing=True)
    except (OmegaConfBaseException, TypeError) as error:
        raise InputError(f"cannot merge the configs: {error}") from error
    return cast(dict[str, Any], plain)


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
