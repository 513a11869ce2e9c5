"""The effect network's linear maps, by name and size. Stored weights fix the names and order."""

from collections.abc import Mapping
from typing import Any, NamedTuple, TypeAlias

FEATURES, GLOBAL_FEATURES = 17, 10

Maps: TypeAlias = Mapping[str, Any]  # nested as in `layout`, with a callable for each `Shape`


class Shape(NamedTuple):
    inputs: int
    outputs: int
    starts_at_zero: bool = False


def layout(width: int, layers: int) -> dict[str, Any]:
    def mlp(inputs: int, hidden: int) -> dict[str, Shape]:
        return {"0": Shape(inputs, hidden), "2": Shape(hidden, width)}

    channels = max(1, width // 4)
    layer = {
        "read": Shape(FEATURES, width),
        "before": mlp(width, width),
        "exchange": {
            "send": Shape(width, 5 * channels),
            "receive": Shape(4 * channels, width),
            "pool": mlp(2 * channels + GLOBAL_FEATURES, width),
        },
        "after": mlp(width, 2 * width),
        "out": Shape(width, 4, starts_at_zero=True),
    }
    refit = {"per_effect": Shape(width, 3, True), "per_dataset": Shape(width, 2, True)}
    return {
        "layers": {str(depth): layer for depth in range(layers)},
        "refits": {str(depth): refit for depth in range(layers - 1)},
        "predictive": {"read": Shape(2 + GLOBAL_FEATURES, width), "out": Shape(width, 2, True)},
    }
