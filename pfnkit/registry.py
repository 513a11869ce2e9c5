"""Plugins by name: registered in the entry-point group below, or given by an import path.

Either may point to a `Plugin`, or to a bare prior, which gets the parts in `pfnkit.regression`.
"""

import dataclasses
import inspect
import pkgutil
import re
from importlib.metadata import entry_points
from typing import Any

from pfnkit.errors import InputError, require
from pfnkit.plugin import Plugin

GROUP = "pfnkit.priors"
_IMPORT_PATH = re.compile(r"(?!.*__main__)[^\W\d]\w*(\.[^\W\d]\w*)*[.:][^\W\d]\w*")


def plugin_names() -> list[str]:
    return sorted(entry_points(group=GROUP).names)


def load_plugin(name: str) -> Plugin:
    """Import a plugin. Errors inside its module pass through, for its author to read."""
    names = plugin_names()
    if name in names:
        return _as_plugin(name, entry_points(group=GROUP)[name].load())
    require(
        _IMPORT_PATH.fullmatch(name) and not re.search(r"\.py(:|$)", name),
        f"unknown prior {name!r}; registered: {', '.join(names) or 'none'}. "
        "Name your own by import path, as in my_prior:MyPrior for my_prior.py in this folder",
    )
    return _as_plugin(name, _import(name))


def _import(path: str) -> Any:
    module_name, _, attribute = path.replace(":", ".").rpartition(".")
    try:
        module = pkgutil.resolve_name(f"{module_name}:")
    except ModuleNotFoundError as error:
        if not f"{module_name}.".startswith(f"{error.name}."):
            raise
        raise InputError(
            f"unknown prior {path!r}: {module_name} is neither in this folder nor on PYTHONPATH"
        ) from error
    require(hasattr(module, attribute), f"unknown prior {path!r}: {module_name} has no {attribute}")
    return getattr(module, attribute)


def _as_plugin(name: str, found: Any) -> Plugin:
    if isinstance(found, Plugin):
        return found
    require(
        isinstance(found, type) and dataclasses.is_dataclass(found) and hasattr(found, "sample"),
        f"prior {name!r} must be a pfnkit.Plugin, or a @dataclass with a sample(rng) method",
    )
    from pfnkit.regression.network import PredictiveLoss, RegressionConfig
    from pfnkit.regression.validation import RegressionValidation

    return Plugin(
        prior=found,
        networks={"cell_transformer": RegressionConfig},
        loss=PredictiveLoss,
        validation=RegressionValidation,
        description=(inspect.getdoc(found) or "").partition("\n")[0].rstrip("."),
    )
