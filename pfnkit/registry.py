"""Plugins and their parts by name: registered in the entry-point group below, or by import path."""

import dataclasses
import inspect
import pkgutil
import re
import sys
from importlib.metadata import entry_points
from typing import Any

from pfnkit.errors import InputError, require
from pfnkit.plugin import Plugin

GROUP = "pfnkit.priors"
# Importing a package's __main__ would run it. The running one is imported already.
_IMPORT_PATH = re.compile(r"(?!.+__main__)[^\W\d]\w*(\.[^\W\d]\w*)*[.:][^\W\d]\w*")
_METHODS = {
    "prior": "sample(rng)",
    "network": "build(prior)",
    "loss": "__call__(network, batch)",
    "validation": "judge(network, prior, loss)",
}
_BUILT_IN = {"stored": "pfnkit.tasks.stored:StoredPrior"}
_KNOWN: dict[str, Any] = {}  # handed over as objects, and perhaps not importable


def plugin_names() -> list[str]:
    return sorted({*entry_points(group=GROUP).names, *_BUILT_IN})


def name_of(part: type) -> str:
    """An import path for a class. In this process it also finds one defined in a function."""
    name = f"{part.__module__}:{part.__name__}"
    _KNOWN[name] = part
    return name


def name_of_plugin(plugin: Plugin) -> str:
    """Its registered name, or else the import path of a variable that holds it."""
    for entry in entry_points(group=GROUP):
        if entry.module in sys.modules and entry.load() is plugin:
            return entry.name
    # A script's own variable comes last, since other processes cannot import it.
    for module in sorted(sys.modules, key=lambda name: name.endswith("main__")):
        for key, value in list(getattr(sys.modules[module], "__dict__", {}).items()):
            if value is plugin and is_import_path(f"{module}:{key}"):
                return f"{module}:{key}"
    name = f"{plugin.prior.__module__}:{plugin.prior.__name__}Plugin"
    _KNOWN[name] = plugin
    return name


def is_import_path(name: str) -> bool:
    return name in _KNOWN or bool(
        _IMPORT_PATH.fullmatch(name) and not re.search(r"\.py(:|$)", name)
    )


def load_plugin(name: str) -> Plugin:
    """A `Plugin` or a bare prior. Errors inside its module pass through, for its author to read."""
    names = plugin_names()
    require(
        name in names or is_import_path(name),
        f"unknown prior {name!r}; registered: {', '.join(names) or 'none'}. "
        "Name your own by import path, as in my_prior:MyPrior for my_prior.py in this folder",
    )
    path = _BUILT_IN.get(name, name)
    found = entry_points(group=GROUP)[path].load() if path in names else _import(path, "prior")
    if isinstance(found, Plugin):
        return found
    prior = _as_part(found, name, "prior")
    return Plugin(
        prior=prior, description=(inspect.getdoc(prior) or "").partition("\n")[0].rstrip(".")
    )


def load_part(path: str, kind: str) -> Any:
    """The dataclass of a network, a loss or a validation."""
    example = f"as in my_file:My{kind.title()} for my_file.py in this folder"
    require(is_import_path(path), f"{kind}.name {path!r} must be an import path, {example}")
    return _as_part(_import(path, kind), path, kind)


def _import(path: str, kind: str) -> Any:
    if path in _KNOWN:
        return _KNOWN[path]
    module_name, _, attribute = path.replace(":", ".").rpartition(".")
    try:
        module = pkgutil.resolve_name(f"{module_name}:")
    except ModuleNotFoundError as error:
        if not f"{module_name}.".startswith(f"{error.name}."):
            raise
        raise InputError(
            f"unknown {kind} {path!r}: {module_name} is neither in this folder nor on PYTHONPATH"
        ) from error
    lack = f"{module_name} has no {attribute}"
    if module_name == "__main__":
        lack = "it was defined in a notebook or script, and so loads only where it is defined again"
    require(hasattr(module, attribute), f"unknown {kind} {path!r}: {lack}")
    return getattr(module, attribute)


def _as_part(found: Any, name: str, kind: str) -> Any:
    method, other = _METHODS[kind], "a pfnkit.Plugin, or " if kind == "prior" else ""
    is_dataclass = isinstance(found, type) and dataclasses.is_dataclass(found)
    require(
        is_dataclass and method.partition("(")[0] in dir(found),
        f"{kind} {name!r} must be {other}a @dataclass with a {method} method",
    )
    return found
