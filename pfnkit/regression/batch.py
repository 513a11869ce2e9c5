"""What a regression prior draws."""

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
    shapes = [tuple(getattr(field, "shape", ())) for field in batch]
    size, n, p = (*shapes[0], 0, 0, 0)[:3]
    m = (*shapes[2], 0, 0)[1]
    require(
        shapes == [(size, n, p), (size, n), (size, m, p), (size, m)] and size * n * m * p > 0,
        "a RegressionBatch holds arrays of shapes (B, n, p), (B, n), (B, m, p) and (B, m), none "
        f"empty, but the prior drew {', '.join(map(str, shapes))}",
    )
    return batch
