"""Callbacks and loggers from `class_path` and `init_args`, as LightningCLI writes them."""

import inspect
import pkgutil
from collections.abc import Mapping
from typing import Any

from pfnkit.errors import InputError, require

_KEYS = {"class_path", "init_args", "dict_kwargs"}


def instances(
    entries: Any, base: type, home: str, key: str, defaults: Mapping[str, Any]
) -> list[Any]:
    """From one entry or a list. A bare class name is looked up in the module `home`.

    A class gets those of the `defaults` that it takes and the entry does not set.
    """
    listed = entries if isinstance(entries, list) else [] if entries is None else [entries]
    return [_instance(entry, base, home, key, defaults) for entry in listed]


def _instance(entry: Any, base: type, home: str, key: str, defaults: Mapping[str, Any]) -> Any:
    entry = {"class_path": entry} if isinstance(entry, str) else entry
    is_entry = isinstance(entry, Mapping) and "class_path" in entry and entry.keys() <= _KEYS
    parts = [entry.get(part) or {} for part in ("init_args", "dict_kwargs")] if is_entry else [[]]
    require(
        all(isinstance(part, Mapping) for part in parts),
        f"config key {key} takes {{class_path: NAME, init_args: {{...}}}}, not {entry!r}",
    )
    path = str(entry["class_path"])
    found = _resolve(path if "." in path or ":" in path else f"{home}:{path}", key)
    require(
        isinstance(found, type) and issubclass(found, base),
        f"config {key}: {path} is no {base.__name__}",
    )

    taken = inspect.signature(found).parameters
    arguments = {name: value for name, value in defaults.items() if name in taken}
    for name, value in (dict(parts[0]) | dict(parts[1])).items():
        is_nested = isinstance(value, Mapping) and "class_path" in value
        arguments[name] = _instance(value, object, home, key, {}) if is_nested else value
    try:
        return found(**arguments)
    except (
        Exception
    ) as error:  # each class has its own way to refuse an argument or a lacking library
        raise InputError(f"config {key}: {path}: {error}") from error


def _resolve(path: str, key: str) -> Any:
    try:
        return pkgutil.resolve_name(path)
    except (ImportError, AttributeError, ValueError) as error:
        raise InputError(f"config {key}: cannot import {path}: {error}") from error
