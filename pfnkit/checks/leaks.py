"""Ways in which labels reach a network, which then looks better than any posterior.

Each function returns a description of the leak, or None. They find the common mistakes, and cannot
prove that there is no other.
"""

import copy
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from pfnkit.batches import as_array, fingerprint, tensors
from pfnkit.errors import InputError
from pfnkit.plugin import Loss
from pfnkit.tasks.kinds import (
    ClassificationBatch,
    ParameterBatch,
    RegressionBatch,
    SelectionBatch,
    TableBatch,
)

# The fields that a network must not see. A batch of any other type has only `y_query`.
_LABELS = {ParameterBatch: ["parameters"], SelectionBatch: ["y_query", "selected", "values"]}


def labels(batch: Any) -> dict[str, Tensor]:
    names = next((own for kind, own in _LABELS.items() if isinstance(batch, kind)), ["y_query"])
    return {name: t for name, t in tensors(batch) if name.rpartition(".")[2] in names}


def in_network(loss: Loss, network: nn.Module, batch: Any) -> str | None:
    """Whether anything that a layer of the network computes depends on the labels."""
    usual = _activations(loss, network, batch)
    for name in labels(batch):
        changed = copy.deepcopy(batch)
        y = labels(changed)[name]
        is_bounded = isinstance(batch, ClassificationBatch) or name == "selected"
        y.copy_(y.flatten().roll(1).view_as(y) + (y.is_floating_point() and not is_bounded))
        if _activations(loss, network, changed) != usual:
            return f"the network's activations change with {name}"
    return None


@torch.no_grad()
def _activations(loss: Loss, network: nn.Module, batch: Any) -> list[int]:
    outputs: list[int] = []
    ends: list[int | None] = [None]

    def record(layer: nn.Module, _inputs: Any, output: Any) -> None:
        outputs.append(fingerprint(output))
        if layer is network and isinstance(output, torch.distributions.Distribution):
            ends.append(len(outputs))  # a law such as a flow has layers that read what it scores

    with ExitStack() as hooks, torch.random.fork_rng(devices=[]):
        for layer in network.modules():
            hooks.enter_context(layer.register_forward_hook(record))
        with suppress(InputError):  # the changed labels may be out of bounds
            loss(network, batch)
    return outputs[: ends[-1]]


def in_data(batches: list[Any]) -> str | None:
    """What the prior itself gives away."""
    if isinstance(batches[0], ParameterBatch):
        return _parameter_in_data(batches)
    if not isinstance(batches[0], TableBatch):
        return None
    datasets = [
        RegressionBatch(*(as_array(field[i]) for field in batch[:4]))
        for batch in batches
        for i in range(min(len(batch.y_query), 16))
    ]
    if np.mean([_repeats_context(d) for d in datasets]) > 0.5:
        return "query rows, with their labels, are also context rows"
    if _normalized_together(datasets):
        return "y is centred or scaled over context and query rows together; use the context alone"
    y = np.concatenate([d.y_query for d in datasets])
    narrowest = min(d.x_query.shape[1] for d in datasets)
    for j in range(-narrowest, narrowest):
        if _is_copy(np.concatenate([d.x_query[:, j] for d in datasets]), y):
            return "a column of x_query is y_query, up to scale"
    return _selection_in_data(batches) if isinstance(batches[0], SelectionBatch) else None


def _selection_in_data(batches: list[SelectionBatch]) -> str | None:
    """Whether a column, seen without y, tells its own label or value."""
    tables = [as_array(batch.x_context) for batch in batches]
    traits = {
        "first row": [x[:, 0] for x in tables],
        "last row": [x[:, -1] for x in tables],
        "mean": [x.mean(1) for x in tables],
        "sd": [x.std(1) for x in tables],
        "being constant": [np.ptp(x, axis=1) == 0 for x in tables],
    }
    for name in ("selected", "values"):
        own = [as_array(getattr(b, name))[:, : b.x_context.shape[2]] for b in batches]
        truth = np.concatenate(own, axis=None)
        for trait, parts in traits.items():
            if any(_is_copy(np.concatenate(parts, axis=None), t) for t in (truth, abs(truth))):
                return f"a column's {trait} gives away its entry in {name}"
    return None


def _parameter_in_data(batches: list[ParameterBatch]) -> str | None:
    rows = np.vstack(
        [as_array(b.data).reshape(len(b.data), -1, b.data.shape[-1])[:, 0] for b in batches]
    )
    knowns = [] if batches[0].known is None else [np.vstack([as_array(b.known) for b in batches])]
    for j, values in enumerate(np.vstack([as_array(b.parameters) for b in batches]).T):
        if any(_is_copy(column, values) for column in rows.T):
            return f"a column of the data is parameter {j}, up to scale"
        if any(_is_copy(column, values) for known in knowns for column in known.T):
            return f"a column of known is parameter {j}, up to scale"
    return None


def _is_copy(a: np.ndarray, b: np.ndarray) -> bool:
    return bool(a.std() * b.std() > 0 and abs(np.corrcoef(a, b)[0, 1]) > 1 - 1e-9)


def _repeats_context(d: RegressionBatch) -> bool:
    context, query = ([row.tobytes() for row in np.column_stack(part)] for part in (d[:2], d[2:]))
    # Discrete values repeat by chance, but then they repeat within the context too.
    distinct = any(
        len(set(own)) == len(own) and (own % 1).any() for own in (d.y_context, *d.x_context.T)
    )
    return distinct and not set(context).isdisjoint(query)


def _normalized_together(datasets: list[RegressionBatch]) -> bool:
    """Whether a statistic of y is fixed over all rows, though it varies over the context rows."""
    usable = [d for d in datasets if len(d.y_context) > 1]
    whole = [np.concatenate([d.y_context, d.y_query]) for d in usable]
    statistics: list[Callable[..., Any]] = [np.mean, np.std, partial(np.std, ddof=1)]
    if all(len(set(y)) == len(y) for y in whole):  # discrete or clipped values share extremes
        statistics += [np.median, np.ptp, lambda y: np.abs(y).max()]
    return bool(usable) and any(
        np.ptp([of(y) for y in whole]) < 1e-3 * np.ptp([of(d.y_context) for d in usable])
        for of in statistics
    )
