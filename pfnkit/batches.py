"""Batches of any plugin's type: drawing one from a seed, and looking inside it."""

import copy
import dataclasses
import inspect
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from pfnkit.errors import InputError

# Whatever the seeds, draws from different streams are unrelated.
TRAINING_STREAM, PANEL_STREAM, SCALE_STREAM = 0, 1, 2
PANEL_SEED = 777
_CPU = torch.device("cpu")
_TRIES = 100  # at a batch in which some simulation succeeds
_MAY_HAVE_GAPS = "x_context", "x_query", "data"


def draw(
    prior: Any, seed: int, index: int, stream: int = TRAINING_STREAM, device: torch.device = _CPU
) -> Any:
    """Batch `index` of a stream, with its NumPy arrays as tensors."""
    return draw_and_count(prior, seed, index, stream, device)[0]


def draw_and_count(
    prior: Any, seed: int, index: int, stream: int = TRAINING_STREAM, device: torch.device = _CPU
) -> tuple[Any, int]:
    """Also the number of failed datasets that were dropped from it."""
    sequence = np.random.SeedSequence(seed, spawn_key=(stream, index))
    extra = {"device": device} if "device" in inspect.signature(prior.sample).parameters else {}
    torch_seed = int(sequence.generate_state(5, np.uint64)[-1])  # beyond the four of `rng`
    rng, failed = np.random.default_rng(sequence), 0
    with seeded(torch_seed, device if extra else _CPU):
        for _ in range(_TRIES):
            batch, count = without_failed(prior, prior.sample(rng, **extra))
            failed += count
            if not count or datasets_in(batch):
                return batch, failed
    raise InputError(f"all {failed} simulations of {_TRIES} batches in a row failed")


def without_failed(prior: Any, batch: Any) -> tuple[Any, int]:
    """As tensors. If the prior asks, datasets that are not finite are dropped and counted."""
    batch = mapped(batch, _as_data)
    if not getattr(prior, "drop_failed", False):
        return batch, 0
    size = datasets_in(batch)
    faults = [own for _, own in _faults(batch, has_gaps(prior)) if own.shape[:1] == (size,)]
    failed = torch.stack([own.reshape(size, -1).any(1).cpu() for own in faults]).any(0)
    return mapped(batch, lambda t: t[~failed] if t.shape[:1] == (size,) else t), int(failed.sum())


def has_gaps(prior: Any) -> bool:
    """Whether a NaN in its data is a missing cell, and no fault."""
    return bool(getattr(prior, "has_gaps", False))


def is_stored(prior: Any) -> bool:
    """Whether it is a fixed set of datasets, some of which it keeps out of training."""
    return callable(getattr(prior, "held_out", None))


@contextmanager
def seeded(seed: int, device: torch.device) -> Iterator[None]:
    """Seeds torch's global generators, and then puts them back."""
    gpus = [device] if device.type == "cuda" else []
    with torch.random.fork_rng(devices=gpus):
        for generator in [torch.default_generator, *map(_cuda_generator, gpus)]:
            generator.manual_seed(seed)
        yield


def for_network(batch: Any, network: nn.Module, loss: object = None) -> Any:
    """On the network's device, with floats in its dtype unless it or the loss needs float64."""
    like = next((p for p in network.parameters() if p.is_floating_point()), None)
    if like is None:
        return batch
    dtype = None if needs_float64(network, loss) else like.dtype

    def moved(tensor: Tensor) -> Tensor:
        return tensor.to(like.device, dtype if tensor.is_floating_point() else None)

    return mapped(batch, moved)


def needs_float64(*parts: object) -> bool:
    return any(getattr(part, "needs_float64", False) for part in parts)


def mapped(value: Any, function: Callable[[Any], Tensor]) -> Any:
    """With the function applied to each array and tensor, also inside frozen dataclasses."""
    if isinstance(value, np.ndarray | Tensor):
        return function(value)
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        own = copy.copy(value)
        for field in dataclasses.fields(value):
            object.__setattr__(own, field.name, mapped(getattr(value, field.name), function))
        return own
    kind: Any = type(value)
    if isinstance(value, Mapping):
        items = {key: mapped(item, function) for key, item in value.items()}
        return copy.copy(value) | items if isinstance(value, dict) else kind(items)
    if isinstance(value, tuple | list):
        own = getattr(kind, "_make", kind)(mapped(item, function) for item in value)
        for key, item in getattr(value, "__dict__", {}).items():  # such as a batch's `known`
            setattr(own, key, mapped(item, function))
        return own
    return value


def tensors(value: Any, name: str = "") -> Iterator[tuple[str, Tensor]]:
    """The tensors in nested tuples, lists, dicts and dataclasses, each with its dotted name."""
    if isinstance(value, Tensor):
        yield name or "batch", value
        return
    if dataclasses.is_dataclass(value):
        value = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    elif isinstance(value, tuple | list):
        names = getattr(value, "_fields", range(len(value)))
        value = dict(zip(names, value, strict=True)) | getattr(value, "__dict__", {})
    if isinstance(value, Mapping):
        for key, item in value.items():
            yield from tensors(item, f"{name}.{key}".lstrip("."))


def datasets_in(batch: Any) -> int:
    """By the first axis of its first tensor."""
    return next((len(torch.atleast_1d(tensor)) for _, tensor in tensors(batch)), 1)


def non_finite(value: Any, gaps: bool = False) -> str | None:
    """The name of the first tensor with an infinity, or with a NaN that is no gap in the data."""
    return next((name for name, fault in _faults(value, gaps) if fault.any()), None)


def _faults(value: Any, gaps: bool) -> Iterator[tuple[str, Tensor]]:
    for name, tensor in tensors(value):
        is_data = name.rpartition(".")[2] in _MAY_HAVE_GAPS
        yield name, tensor.isinf() if gaps and is_data else ~tensor.isfinite()


def fingerprint(value: Any) -> int:
    """Within one process, equal for equal numbers and almost surely not otherwise."""
    return hash(tuple(t.detach().cpu().double().numpy().tobytes() for _, t in tensors(value)))


def _as_data(array: np.ndarray | Tensor) -> Tensor:
    return array.detach() if isinstance(array, Tensor) else torch.from_numpy(array.copy())


def _cuda_generator(device: torch.device) -> torch.Generator:
    return torch.cuda.default_generators[device.index or 0]


def as_array(tensor: Tensor) -> np.ndarray:
    """In float64, from any device."""
    return tensor.detach().cpu().double().numpy()
