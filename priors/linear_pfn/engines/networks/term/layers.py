"""The learned layers: their sizes, and what they do to one dataset's tokens.

`training/networks/term_network.py` has the same for a batch in torch, and a test holds them equal.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from linear_pfn.engines.networks.term.heads import LARGEST, OUTPUTS, OVERALL_OUTPUTS
from linear_pfn.engines.networks.term.kernels import kernel
from linear_pfn.engines.networks.term.reading import FEATURES, OVERALL, Reading
from linear_pfn.engines.networks.term.rivals import EDGE_FEATURES, RIVALS
from linear_pfn.engines.networks.term.sketch import Sketch
from linear_pfn.engines.networks.term.vectors import add, gated, linear, normalized, send, soften
from linear_pfn.model.types import Floats

IDLE = 0.03  # the weight of a token with a PIP of 0, in messages and means
LOUDEST = 8.0  # message; sums over hundreds of terms are squashed to that
# A token sends these, each as wide as a third of it.
TO_RIVAL, AS_LISTENER, TO_PARENT, TO_PARTNER, TO_CHILD, TO_ALL = range(6)


class Maps(NamedTuple):
    """Each linear map of every layer, (layers, inputs + 1, outputs). The last row is the bias."""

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

    @classmethod
    def of(cls, state: Mapping[str, np.ndarray], width: int, layers: int) -> "Maps":
        """From a state dict. One of other sizes raises a ValueError or a KeyError."""

        def matrix(name: str, depth: int) -> Floats:
            weight, bias = (state[f"layers.{depth}.{name}.{part}"] for part in ("weight", "bias"))
            if weight.shape[::-1] != sizes(width)[name]:
                raise ValueError(f"{name} has another shape")
            return np.vstack([weight.T, bias])

        stacks = ([matrix(name, depth) for depth in range(layers)] for name in cls._fields)
        return _as_maps(*stacks)

    def __reduce__(self) -> tuple:
        """They were trained in float32, so a pickle need hold no more."""
        return _as_maps, tuple(stack.astype(np.float32) for stack in self)


def _as_maps(*stacks: ArrayLike) -> Maps:
    return Maps._make(np.array(stack, float, order="C") for stack in stacks)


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


@kernel
def layer(
    maps: Maps,
    depth: int,
    tokens: Floats,
    summary: Floats,
    own: Sketch,
    given: Reading,
    pip: Floats,
) -> tuple[Floats, Floats]:
    """Update the tokens (K, width) and the summary (1, any) in place. Gives their outputs."""
    add(tokens, linear(given.features, maps.read[depth]))
    state = normalized(tokens)
    edges = linear(given.rivals.edges.reshape(-1, EDGE_FEATURES), maps.edge[depth])
    heard, gathered = _exchange(linear(state, maps.send[depth]), edges, own, given, pip, state)

    add(summary, linear(gathered, maps.gather[depth]))
    inner = gated(linear(normalized(summary), maps.summary_hidden[depth]))
    add(summary, linear(inner, maps.summary_change[depth]))
    overall = normalized(summary)

    hidden = linear(heard, maps.hidden[depth])
    add(hidden, linear(overall, maps.tell[depth]))
    add(tokens, linear(gated(hidden), maps.change[depth]))
    out = linear(normalized(tokens), maps.out[depth])
    summary_out = linear(overall, maps.summary_out[depth])
    soften(out, LARGEST)
    soften(summary_out, LARGEST)
    return out, summary_out[0]


@kernel
def _exchange(
    sent: Floats, edges: Floats, own: Sketch, given: Reading, pip: Floats, state: Floats
) -> tuple[Floats, Floats]:
    """For each token, its state and what it hears from its rivals, its children and its parents.
    For the summary, its features and what it hears from main terms and from children.
    """
    (terms, width), channels = state.shape, edges.shape[1]
    parts, rivals = sent.reshape(terms, 6, channels), given.rivals
    heard, gathered = np.zeros((terms, width + 3 * channels)), np.zeros((1, OVERALL + 2 * channels))
    second, third, masses = width + channels, width + 2 * channels, np.ones(2)
    for i in range(terms):
        masses[int(own.parents[0, i] != i)] += pip[own.live[i]] + IDLE
    for i in range(terms):
        a, b, weight = own.parents[0, i], own.parents[1, i], pip[own.live[i]] + IDLE
        own_edges = edges[i * RIVALS : (i + 1) * RIVALS]
        add(own_edges, parts[i, AS_LISTENER : AS_LISTENER + 1])
        for r in range(RIVALS):
            rival = parts[rivals.who[i, r], TO_RIVAL]
            send(heard[i, width:second], rivals.weight[i, r], own_edges[r], rival)
        is_child = int(a != i)
        if is_child:
            send(heard[a, second:third], weight, parts[i, TO_PARENT], parts[b, TO_PARTNER])
            send(heard[b, second:third], weight, parts[i, TO_PARENT], parts[a, TO_PARTNER])
            send(heard[i, third:], 1.0, parts[a, TO_CHILD], parts[b, TO_CHILD])
        inbox = gathered[0, OVERALL + is_child * channels :][:channels]
        send(inbox, weight / masses[is_child], parts[i, TO_ALL], parts[i, TO_ALL])
    soften(heard, LOUDEST)
    add(heard, state)
    add(gathered, given.overall.reshape(1, OVERALL))
    return heard, gathered
