"""Range checks for the prior's config fields."""

import math

from pfnkit.errors import require


def check_positive(config: object, *names: str) -> None:
    for name in names:
        require(min(_values(config, name)) > 0, f"{name} must be positive")


def check_within(config: object, *names: str, low: float = 0, high: float = math.inf) -> None:
    bounds = f"at least {low}" if high == math.inf else f"between {low} and {high}"
    for name in names:
        require(all(low <= x <= high for x in _values(config, name)), f"{name} must be {bounds}")


def check_ordered(config: object, *names: str) -> None:
    for name in names:
        low, high = _values(config, name)
        require(low <= high, f"{name} must be [low, high], in that order")


def _values(config: object, name: str) -> tuple[float, ...]:
    value = getattr(config, name)
    return value if isinstance(value, tuple) else (value,)
