"""What a prior's data may have beyond full columns: gaps, and numbers known about each dataset."""

from typing import Any

import torch
from torch import Tensor

from pfnkit.errors import require


def known_width(batches: list[Any]) -> int:
    widths = {0 if batch.known is None else batch.known.shape[1] for batch in batches}
    require(len(widths) == 1, "known must have the same number of columns in every batch")
    return widths.pop()


def with_known(rows: Tensor, known: Any, width: int) -> Tensor:
    """Rows (B, n, p), behind a constant column for each known number: (B, n, width + p)."""
    if not width:
        require(known is None, "this network was trained without known")
        return rows
    shape = len(rows), width
    require(known is not None, f"this network needs known, of shape {shape}")
    known = torch.as_tensor(known, dtype=rows.dtype, device=rows.device)
    require(known.shape == shape, f"known must have the shape {shape}, not {tuple(known.shape)}")
    return torch.cat([known[:, None].expand(-1, rows.shape[1], -1), rows], 2)


def extras(batch: Any, convert: Any = lambda known: known) -> dict[str, Any]:
    """The keywords for a network or an exact posterior, which need not take what a batch lacks."""
    return {} if batch.known is None else {"known": convert(batch.known)}
