"""Plain dicts checked against dataclasses."""

import math
from collections.abc import Iterator, Mapping
from typing import Any, TypeVar, cast

from pfnkit.errors import InputError, require

T = TypeVar("T")


def leaves(values: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """A nested dict as (dotted key, value) pairs."""
    for key, value in values.items():
        if isinstance(value, Mapping) and value:
            yield from leaves(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value


def checked(schema: type[T], values: Mapping[str, Any], prefix: str = "") -> T:
    """A dataclass from nested or dotted keys. Errors name the key, after `prefix`."""
    # Late, since a fit under the usual prior checks nothing, and this is slow to import.
    from omegaconf import OmegaConf
    from omegaconf.errors import ConfigAttributeError, ConfigKeyError, OmegaConfBaseException

    try:
        node = OmegaConf.structured(schema)
    except OmegaConfBaseException as error:
        reason = " ".join(str(error).splitlines()[:2])
        raise InputError(
            f"{schema.__name__} has a field that no config can hold: {reason}"
        ) from error
    for key, value in leaves(values):  # one at a time: OmegaConf does not always name the key
        layer = OmegaConf.create()
        try:
            OmegaConf.update(layer, key, value)
            node = OmegaConf.unsafe_merge(node, layer)  # in place, where `merge` would copy it all
        except (ConfigKeyError, ConfigAttributeError) as error:
            hint = "".join(str(error).splitlines()[0].partition(". Did you mean")[1:])
            raise InputError(f"unknown config key {prefix}{key}{hint}") from error
        except (OmegaConfBaseException, TypeError) as error:
            reason = str(error).splitlines()[0]
            reason = "wrong type" if "$VALUE" in reason else reason
            reason = "it takes a list, as in [1,2]" if "TupleConfig" in reason else reason
            raise InputError(f"config key {prefix}{key} cannot be {value!r}: {reason}") from error
    if missing := OmegaConf.missing_keys(node):
        raise InputError(f"config key {prefix}{min(missing)} needs a value")
    for key, value in leaves(cast(dict[str, Any], OmegaConf.to_container(node))):
        numbers = value if isinstance(value, list | tuple) else [value]
        finite = all(math.isfinite(x) for x in numbers if isinstance(x, float))
        require(finite, f"config key {prefix}{key} must be finite")
    try:
        return cast(T, OmegaConf.to_object(node))
    except InputError as error:
        raise InputError(f"config {prefix.rstrip('.')}".strip() + f": {error}") from error
