"""Trying a prior before any training, on the first batches that training would see."""

import pickle
import random
import time
from collections import defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from torch import nn

from pfnkit.batches import (
    datasets_in,
    draw,
    draw_and_count,
    fingerprint,
    for_network,
    has_gaps,
    non_finite,
    tensors,
)
from pfnkit.checks import leaks
from pfnkit.config.run import Config
from pfnkit.errors import InputError
from pfnkit.tasks.choice import Task, task_of
from pfnkit.tasks.kinds import RegressionBatch, require_well_formed
from pfnkit.tasks.regression.validation import has_labels
from pfnkit.tasks.repeats import repeats
from pfnkit.training.losses import loss_terms

BATCHES = 20


class Finding(NamedTuple):
    name: str
    passed: bool | None  # None if it could not be tried
    detail: str

    def __str__(self) -> str:
        verdict = {True: "ok", False: "FAIL", None: "skip"}[self.passed]
        return f"{verdict:<6}{self.name}: {self.detail}"


def check(config: Config) -> Iterator[Finding]:
    """The findings, in turn. Those that need well-formed batches come only if there are such."""
    before = _global_states()
    drawn = [draw_and_count(config.prior, config.seed, i) for i in range(BATCHES)]
    batches, failed = [batch for batch, _ in drawn], sum(count for _, count in drawn)
    used = [name for name, state in _global_states().items() if state != before[name]]
    yield (shapes := _shapes(batches))
    yield (finite := _finite(batches, has_gaps(config.prior), failed))
    yield _verdict(
        "no global random state",
        used and f"sample() used that of {' and '.join(used)}; draw from `rng` alone",
        "those of Python and NumPy are untouched",
    )

    start = time.perf_counter()  # the second time, when anything compiled is ready
    again = [draw(config.prior, config.seed, i) for i in reversed(range(BATCHES))][::-1]
    seconds = time.perf_counter() - start
    yield _repeatable(batches, again)
    if not (shapes.passed and finite.passed):
        return

    if isinstance(batches[0], RegressionBatch) and has_labels(batches):
        advice = "for labels, return a pfnkit.ClassificationBatch"
        yield Finding("outcome", False, f"y takes only a few whole values; {advice}")

    try:
        network = config.network.build(config.prior).eval()
    except InputError as error:
        yield Finding("loss", False, str(error))
        return
    smallest = min(batches, key=lambda batch: sum(t.numel() for _, t in tensors(batch)))
    smallest = for_network(smallest, network, config.loss)
    yield _loss(config, network, smallest)
    if (task := task_of(smallest)) and hasattr(config.prior, "exact"):
        yield _exact(task, config, batches)
    if not leaks.labels(smallest):
        yield Finding("no leak of query labels", None, "the batch has no y_query")
    else:
        leak = leaks.in_data(batches) or leaks.in_network(config.loss, network, smallest)
        yield _verdict("no leak of query labels", leak, "none found in the data or the network")
    if task:
        yield _unseen(task, config, batches)
    datasets = sum(map(datasets_in, batches))
    yield Finding("speed", True, f"{datasets / seconds:,.0f} datasets per second in one process")


def _verdict(name: str, fault: Any, otherwise: str) -> Finding:
    return Finding(name, not fault, fault or otherwise)


def _global_states() -> dict[str, bytes]:
    return {
        "Python": pickle.dumps(random.getstate()),
        "NumPy": pickle.dumps(np.random.get_state()),  # noqa: NPY002
    }


def _shapes(batches: list[Any]) -> Finding:
    shapes = defaultdict(list)
    for batch in batches:
        if task := task_of(batches[0]):
            try:
                require_well_formed(batch, task.validation.kind)
            except InputError as error:
                return Finding("shapes", False, str(error))
        for name, tensor in tensors(batch):
            shapes[name].append(tensor.shape)
    if not shapes:
        return Finding("shapes", False, "sample() returned no array or tensor")
    ranges = []
    for name, seen in shapes.items():
        if len(set(map(len, seen))) > 1:
            return Finding("shapes", False, f"{name} changes its number of axes between batches")
        axes = [
            f"{min(a)}..{max(a)}" if min(a) < max(a) else str(a[0]) for a in zip(*seen, strict=True)
        ]
        ranges.append(f"{name} ({', '.join(axes)})")
    return Finding("shapes", True, ", ".join(ranges))


def _finite(batches: list[Any], gaps: bool, failed: int) -> Finding:
    advice = "a prior may set drop_failed, or has_gaps for missing cells"
    for i, batch in enumerate(batches):
        if name := non_finite(batch, gaps):
            return Finding("finite values", False, f"{name} of batch {i} is not finite; {advice}")
    total = failed + sum(map(datasets_in, batches))
    dropped = f", after dropping {failed} of {total} datasets that failed" if failed else ""
    return Finding("finite values", True, f"in {BATCHES} batches{dropped}")


def _repeatable(batches: list[Any], again: list[Any]) -> Finding:
    first, second = ([fingerprint(batch) for batch in run] for run in (batches, again))
    fault = None
    if first != second:
        fault = (
            "a batch changed when it was drawn again; keep no state and no generator of your own"
        )
    elif len(set(first)) == 1:
        fault = "every seed gave the same batch; draw from `rng`"
    return _verdict("same seed, same data", fault, "and other seeds give other data")


def _loss(config: Config, network: nn.Module, batch: Any) -> Finding:
    try:
        loss = loss_terms(config.loss, network, batch, needs_gradient=True)["loss"]
    except InputError as error:
        return Finding("loss", False, str(error))
    return Finding("loss", bool(loss.isfinite()), f"{loss.item():.3f} before training")


def _unseen(task: Task, config: Config, batches: list[Any]) -> Finding:
    try:
        fault = repeats(task.validation(BATCHES).draw_panel(config.prior)[0], batches)
    except InputError as error:
        fault = str(error)
    return _verdict("unseen panel", fault, "none of its datasets was found in training")


def _exact(task: Task, config: Config, batches: list[Any]) -> Finding:
    try:
        panel = task.validation().solve(config.prior, batches)
    except InputError as error:
        return Finding("exact posterior", False, str(error))
    gain = (panel.baseline - panel.exact).mean()
    return Finding("exact posterior", bool(gain > 0), f"gains {gain:.3f} nats from the data")
