"""Batches of any plugin's type: drawing one from a seed, and looking inside it."""

import dataclasses
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import torch
from lightning_utilities.core.apply_func import apply_to_collection
from torch import Tensor

from pfnkit.plugin import Prior

# Whatever the seeds, draws from different streams are unrelated.
TRAINING_STREAM, PANEL_STREAM, SCALE_STREAM = 0, 1, 2
PANEL_SEED = 777


def draw(prior: Prior, seed: int, index: int, stream: int = TRAINING_STREAM) -> Any:
    """Batch `index` of a stream, with its NumPy arrays as tensors."""
    rng = np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(stream, index)))
    return apply_to_collection(prior.sample(rng), (np.ndarray, Tensor), _as_data, allow_frozen=True)


def tensors(value: Any, name: str = "") -> Iterator[tuple[str, Tensor]]:
    """The tensors in nested tuples, lists, dicts and dataclasses, each with its dotted name."""
    if isinstance(value, Tensor):
        yield name or "batch", value
        return
    if dataclasses.is_dataclass(value):
        value = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    elif isinstance(value, tuple | list):
        value = dict(zip(getattr(value, "_fields", range(len(value))), value, strict=True))
    if isinstance(value, Mapping):
        for key, item in value.items():
            yield from tensors(item, f"{name}.{key}".lstrip("."))


def non_finite(value: Any) -> str | None:
    """The name of the first tensor with a NaN or an infinity."""
    return next((name for name, tensor in tensors(value) if not tensor.isfinite().all()), None)


def fingerprint(value: Any) -> int:
    """Within one process, equal for equal numbers and almost surely not otherwise."""
    return hash(tuple(t.detach().double().numpy().tobytes() for _, t in tensors(value)))


def _as_data(array: np.ndarray | Tensor) -> Tensor:
    return array.detach() if isinstance(array, Tensor) else torch.from_numpy(array.copy())
