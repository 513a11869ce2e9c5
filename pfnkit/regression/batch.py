"""What a regression prior draws."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from pfnkit.errors import InputError, require


class RegressionBatch(NamedTuple):
    """B datasets with n context rows, m query rows and p columns, as NumPy arrays or tensors."""

    x_context: Any  # (B, n, p)
    y_context: Any  # (B, n)
    x_query: Any  # (B, m, p)
    y_query: Any  # (B, m)


def require_well_formed(batch: object) -> RegressionBatch:
    if not isinstance(batch, RegressionBatch):
        kind = type(batch).__name__
        raise InputError(f"the prior's sample() must return a pfnkit.RegressionBatch, not {kind}")
    require_shapes(*(getattr(field, "shape", ()) for field in batch))
    require(batch.y_query.shape[1] > 0, "a RegressionBatch needs at least one query row")
    return batch


def require_shapes(*shapes: Sequence[int]) -> None:
    """Of a batch's fields in order, with or without the last."""
    found = [tuple(shape) for shape in shapes]
    size, n, p = (*found[0], 0, 0, 0)[:3]
    m = (*found[2], 0, 0)[1]
    require(
        found == [(size, n, p), (size, n), (size, m, p), (size, m)][: len(found)] and size * n * p,
        "x_context, y_context, x_query and y_query must be arrays of shapes (B, n, p), (B, n), "
        f"(B, m, p) and (B, m), but got {', '.join(map(str, found))}",
    )
