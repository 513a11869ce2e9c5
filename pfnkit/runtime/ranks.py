"""How the processes of a distributed run come to one decision."""

from typing import Any, TypeVar

from torch import distributed

T = TypeVar("T")


def gather(value: T) -> list[T]:
    """Every rank's value, on every rank. All ranks must call this at the same point."""
    if not (distributed.is_available() and distributed.is_initialized()):
        return [value]
    values: list[Any] = [None] * distributed.get_world_size()
    distributed.all_gather_object(values, value)
    return values
