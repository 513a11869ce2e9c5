"""The learned layers: their sizes, and what they do to one dataset's tokens.

`training/networks/term_network.py` has the same for a batch in torch, and a test holds them equal.
"""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from linear_pfn.engines.arithmetic import add_multiple
from linear_pfn.engines.jit.loops import each, helper, inlined
from linear_pfn.engines.networks.term.features import FEATURES, OVERALL, Features
from linear_pfn.engines.networks.term.heads import LARGEST, OUTPUTS, OVERALL_OUTPUTS
from linear_pfn.engines.networks.term.neighbours import EDGE_FEATURES, NEIGHBOURS
from linear_pfn.engines.networks.term.subproblem import Subproblem
from linear_pfn.model.types import Floats

IDLE = 0.03  # the weight of a token with a PIP of 0, in messages and means
LOUDEST = 8.0  # message; sums over hundreds of terms are squashed to that
# A token sends these, each as wide as a third of it.
TO_NEIGHBOUR, AS_LISTENER, TO_PARENT, TO_PARTNER, TO_CHILD, TO_ALL = range(6)


class Maps(NamedTuple):
    """The linear maps of one layer, each (inputs + 1, outputs). The last row is the bias."""

    read: Floats
    send: Floats
    edge: Floats
    gather: Floats  # into the summary, which is the dataset's own token
    summary_hidden: Floats
    summary_change: Floats
    summary_out: Floats
    tell: Floats  # from the summary to all tokens
    hidden: Floats
    change: Floats
    out: Floats

    def __reduce__(self) -> tuple:
        """They were trained in float32, so a pickle need hold no more."""
        return _as_maps, ([matrix.astype(np.float32) for matrix in self],)


def maps_of(state: Mapping[str, np.ndarray], width: int, layers: int) -> list[Maps]:
    """From a state dict. One of other sizes raises a ValueError or a KeyError."""

    def matrix(name: str, depth: int) -> Floats:
        weight, bias = (state[f"layers.{depth}.{name}.{part}"] for part in ("weight", "bias"))
        if weight.shape[::-1] != sizes(width)[name]:
            raise ValueError(f"{name} has another shape")
        return np.vstack([weight.T, bias])

    return [_as_maps([matrix(name, depth) for name in Maps._fields]) for depth in range(layers)]


def _as_maps(matrices: list[np.ndarray]) -> Maps:
    return Maps._make(matrix.astype(float, order="C") for matrix in matrices)


def sizes(width: int) -> dict[str, tuple[int, int]]:
    """Inputs and outputs. Stored weights fix the names."""
    channels, summary = max(1, width // 3), 3 * width // 2
    return {
        "read": (FEATURES, width),
        "send": (width, 6 * channels),
        "edge": (EDGE_FEATURES, channels),
        "gather": (2 * channels + OVERALL, summary),
        "summary_hidden": (summary, 2 * summary),
        "summary_change": (summary, summary),
        "summary_out": (summary, OVERALL_OUTPUTS),
        "tell": (summary, 2 * width),
        "hidden": (width + 3 * channels, 2 * width),
        "change": (width, width),
        "out": (width, OUTPUTS),
    }


@inlined
def layer(
    maps: Maps, tokens: Floats, summary: Floats, own: Subproblem, given: Features, pip: Floats
) -> tuple[Floats, Floats]:
    """Update the tokens (K, width) and the summary (1, any) in place. Gives their outputs."""
    _add(tokens, _linear(given.by_term, maps.read))
    heard, gathered = _exchange(maps, _normalized(tokens), own, given, pip)

    _add(summary, _linear(gathered, maps.gather))
    inner = _gated(_linear(_normalized(summary), maps.summary_hidden))
    _add(summary, _linear(inner, maps.summary_change))
    overall = _normalized(summary)

    hidden = _linear(heard, maps.hidden)
    _add(hidden, _linear(overall, maps.tell))
    _add(tokens, _linear(_gated(hidden), maps.change))
    out = _soften(_linear(_normalized(tokens), maps.out), LARGEST)
    return out, _soften(_linear(overall, maps.summary_out), LARGEST)[0]


@inlined
def _exchange(
    maps: Maps, state: Floats, own: Subproblem, given: Features, pip: Floats
) -> tuple[Floats, Floats]:
    """For each token, its state and what it hears from its neighbours, children and parents.
    For the summary, its features and what it hears from main terms and from children.
    """
    (terms, width), channels = state.shape, maps.edge.shape[1]
    parts = _linear(state, maps.send).reshape(terms, 6, channels)
    heard, gathered = np.zeros((terms, width + 3 * channels)), np.zeros((1, OVERALL + 2 * channels))
    second, third, masses = width + channels, width + 2 * channels, np.zeros(2)
    for i in range(terms):
        masses[int(own.parents[0, i] != i)] += pip[own.live[i]] + IDLE
    edges = _linear(given.edges, maps.edge)
    for i in range(terms):
        a, b, weight = own.parents[0, i], own.parents[1, i], pip[own.live[i]] + IDLE
        for r in range(NEIGHBOURS):
            edge, other = edges[i * NEIGHBOURS + r], parts[given.who[i, r]]
            add_multiple(edge, 1.0, parts[i, AS_LISTENER])
            _send(heard[i, width:], given.weight[i, r], edge, other[TO_NEIGHBOUR])
        is_child = int(a != i)
        if is_child:
            _send(heard[a, second:], weight, parts[i, TO_PARENT], parts[b, TO_PARTNER])
            _send(heard[b, second:], weight, parts[i, TO_PARENT], parts[a, TO_PARTNER])
            _send(heard[i, third:], 1.0, parts[a, TO_CHILD], parts[b, TO_CHILD])
        inbox = gathered[0, OVERALL + is_child * channels :]
        _send(inbox, weight / (1 + masses[is_child]), parts[i, TO_ALL], parts[i, TO_ALL])
    _add(_soften(heard, LOUDEST), state)
    add_multiple(gathered[0], 1.0, given.overall)
    return heard, gathered


@helper
def _send(inbox: Floats, weight: float, first: Floats, second: Floats) -> None:
    """Add the message that two parts make together to the start of the inbox."""
    for f in each(first):
        inbox[f] += weight * np.maximum(first[f] + second[f], 0.0)


@helper
def _linear(x: Floats, matrix: Floats) -> Floats:
    result = x @ matrix[:-1]
    _add(result, matrix[-1:])
    return result


@helper
def _add(total: Floats, more: Floats) -> None:
    """To its first columns. `more` has as many rows, or one for all."""
    for i in range(len(total)):
        add_multiple(total[i], 1.0, more[min(i, len(more) - 1)])


@helper
def _normalized(x: Floats) -> Floats:
    """Each row, to a mean square of 1."""
    result = np.zeros(x.shape)
    for i in range(len(x)):
        add_multiple(result[i], 1 / math.sqrt(x[i] @ x[i] / x.shape[1] + 1e-5), x[i])
    return result


@helper
def _gated(x: Floats) -> Floats:
    """Each row's first half, where it is positive, times its second."""
    half = x.shape[1] // 2
    result = np.empty((len(x), half))
    for i in range(len(x)):
        gates, values = x[i, :half], x[i, half:]
        for f in each(gates):
            result[i, f] = np.maximum(gates[f], 0.0) * values[f]
    return result


@helper
def _soften(x: Floats, limit: float) -> Floats:
    """In place. Small values stay about as they are, and none passes the limit."""
    for i in range(len(x)):
        for f in each(x[i]):
            x[i, f] *= limit / (limit + np.abs(x[i, f]))
    return x
