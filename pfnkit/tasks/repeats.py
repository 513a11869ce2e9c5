"""Datasets that are both trained on and judged on, as when a prior draws from a saved array."""

from typing import Any

import numpy as np

from pfnkit.batches import as_array, datasets_in, tensors


def repeats(panel: list[Any], trained: list[Any]) -> str | None:
    """In words, if any of the panel's datasets is among the trained ones."""
    judged, seen = _datasets(panel), set(_datasets(trained))
    count = sum(dataset in seen for dataset in judged)
    if not count:
        return None
    # Discrete datasets repeat by chance. Continuous ones each bring values that no other has.
    distinct = set(judged)
    values = np.unique(np.frombuffer(b"".join(distinct)))
    if np.count_nonzero(values[np.isfinite(values)] % 1) < 0.9 * len(distinct):
        return None
    return (
        f"{count} of the panel's {len(judged)} datasets are also in {len(trained)} batches of "
        "training; for saved simulations, use prior.name=stored or a held_out() method"
    )


def _datasets(batches: list[Any]) -> list[bytes]:
    found = []
    for batch in batches:
        size = datasets_in(batch)
        fields = [
            as_array(t).reshape(size, -1) for _, t in tensors(batch) if t.shape[:1] == (size,)
        ]
        found += [row.tobytes() for row in np.hstack(fields)]
    return found
