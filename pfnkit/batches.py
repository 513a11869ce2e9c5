"""Batches of any plugin's type: drawing one from a seed, and looking inside it."""

import copy
import dataclasses
import inspect
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

# Whatever the seeds, draws from different streams are unrelated.
TRAINING_STREAM, PANEL_STREAM, SCALE_STREAM = 0, 1, 2
PANEL_SEED = 777
_CPU = torch.device("cpu")


def draw(
    prior: Any, seed: int, index: int, stream: int = TRAINING_STREAM, device: torch.device = _CPU
) -> Any:
    """Batch `index` of a stream, with its NumPy arrays as tensors.

    torch's global generators are seeded for it too, and then put back.
    """
    sequence = np.random.SeedSequence(seed, spawn_key=(stream, index))
    extra = {"device": device} if "device" in inspect.signature(prior.sample).parameters else {}
    gpus = [device] if extra and device.type == "cuda" else []
    with torch.random.fork_rng(devices=gpus):
        torch_seed = int(sequence.generate_state(5, np.uint64)[-1])  # beyond the four of `rng`
        for generator in [torch.default_generator, *map(_cuda_generator, gpus)]:
            generator.manual_seed(torch_seed)
        return mapped(prior.sample(np.random.default_rng(sequence), **extra), _as_data)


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
        return getattr(kind, "_make", kind)(mapped(item, function) for item in value)
    return value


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


def datasets_in(batch: Any) -> int:
    """By the first axis of its first tensor."""
    return next((len(torch.atleast_1d(tensor)) for _, tensor in tensors(batch)), 1)


def non_finite(value: Any) -> str | None:
    """The name of the first tensor with a NaN or an infinity."""
    return next((name for name, tensor in tensors(value) if not tensor.isfinite().all()), None)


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
