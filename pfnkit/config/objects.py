"""Python objects as the config keys that would make them."""

import dataclasses
from collections.abc import Mapping
from typing import Any

from pfnkit.config.run import PARTS, plain
from pfnkit.config.schema import checked, leaves
from pfnkit.errors import require
from pfnkit.plugin import Plugin
from pfnkit.registry import name_of, name_of_plugin


def keys_of(arguments: Mapping[str, Any]) -> dict[str, Any]:
    """Dotted keys. A part may be a name, a class, an object or its keys."""
    sections = {key: _section(own) if key in PARTS else own for key, own in arguments.items()}
    return dict(plain(dict(leaves(sections))))


def _section(part: Any) -> Any:
    if isinstance(part, str):
        return {"name": part}
    if isinstance(part, Plugin):
        return {"name": name_of_plugin(part)}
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
