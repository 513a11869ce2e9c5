"""The search for a shortlist of the likeliest models. It draws no random numbers.

1. Climb, by the best flip each time, from the empty model and from a broad one.
2. Kick the best model: force one term in or out, and climb again. That finds stand-ins for it, and
   pairs whose parents do nothing alone.
3. List the likeliest neighbour of any listed model, until the room is used.
"""

import math

import numpy as np

from linear_pfn.engines.arithmetic import copy
from linear_pfn.engines.jit.loops import each, entry, helper, inlined
from linear_pfn.engines.model_space import MAIN, ModelSpace, Sums, broad_model
from linear_pfn.engines.search.averaging import ModelAverage, average
from linear_pfn.engines.search.fits import Fits
from linear_pfn.engines.search.shortlist import (
    ABSENT,
    BEST,
    SIZE,
    Shortlist,
    flip,
    fullness,
    start_at,
    weigh_all,
)
from linear_pfn.model.types import Floats, Mask

_FEWEST, _MOST, _PER_MAIN = 160, 800, 24  # models
_MOST_CELLS = 1_500_000  # models times effects
_KICKING = 0.6  # the share of the room
_HOPELESS = 5.0  # in log odds, for a kick of a child
_NEGLIGIBLE = 7.0  # in log weight, under the best model's
_TIE = 1e-7
_CLOSED = 1e300


def search(space: ModelSpace, sums: Sums, compiled: bool = False) -> ModelAverage:
    """`compiled` waits for the compiler if it must."""
    room = max(min(_PER_MAIN * len(space.allowed), _MOST, _MOST_CELLS // len(space.scale)), _FEWEST)
    run = _search.compiled if compiled else _search
    fits, short = Fits.empty(space, sums, room), Shortlist.empty(space, room)
    return run(space, fits, short, broad_model(space, sums))


@entry(plain_seconds=lambda space, *_: 0.06 + len(space.kind) / 400)
def _search(space: ModelSpace, fits: Fits, short: Shortlist, broad: Mask) -> ModelAverage:
    middle, sd, _, high = space.log_c
    model = space.forced.copy()
    _climb(space, fits, short, start_at(space, fits, short, model, math.exp(middle)), ABSENT)
    if fullness(fits, short) < _KICKING:
        # Under a large c, since only then do two near copies show what their difference explains.
        start = start_at(space, fits, short, broad, math.exp(min(middle + 4 * sd, high)))
        _climb(space, fits, short, start, ABSENT)

    kicked = ABSENT
    while kicked != short.state[BEST]:
        kicked = short.state[BEST]
        priority, is_due = _kick_order(space, fits, short, kicked)
        while fullness(fits, short) < _KICKING:
            j = _best_among(short, priority, is_due)
            if not is_due[j]:
                break
            is_due[j] = False
            _kick(space, fits, short, j)
    _widen(space, fits, short)
    return average(space, fits, short)


@inlined
def _kick_order(space: ModelSpace, fits: Fits, short: Shortlist, m: int) -> tuple[Floats, Mask]:
    """Which terms to kick first, and which at all: (T,) each."""
    priority, model, change = weigh_all(space, fits, short, m), short.models[m], short.change[m]
    is_due = np.zeros(len(priority), np.bool_)
    for j in range(len(priority)):
        a, b = space.parents[0, j], space.parents[1, j]
        if model[j] or space.kind[j] == MAIN:
            # A term that others leave little of is the likeliest to be or to have a stand-in.
            priority[j] = math.log(short.variance[m, space.starts[j]]) + (
                0.0 if model[j] else change[j]
            )
            is_due[j] = not space.forced[j]
        elif not (model[a] and model[b]):
            priority[j] += (0.0 if model[a] else change[a]) + (
                0.0 if model[b] or a == b else change[b]
            )
            is_due[j] = priority[j] > -_HOPELESS
    return priority, is_due


@inlined
def _kick(space: ModelSpace, fits: Fits, short: Shortlist, j: int) -> None:
    """Flip this term of the best model, after any others that heredity requires, and climb."""
    m = short.state[BEST]
    model, parents = short.models[m], space.parents
    for other in range(len(model) if model[j] else len(space.allowed)):
        if model[j]:
            is_due = model[other] and (parents[0, other] == j or parents[1, other] == j)
        else:
            is_due = not model[other] and (parents[0, j] == other or parents[1, j] == other)
        if is_due and other != j and m != ABSENT:
            m = flip(space, fits, short, m, other)
    if m != ABSENT:
        m = _climb(space, fits, short, flip(space, fits, short, m, j), j)
        _climb(space, fits, short, m, ABSENT)


@helper
def _climb(space: ModelSpace, fits: Fits, short: Shortlist, m: int, held: int) -> int:
    """Without flipping the held term, if there is one. Gives the summit, or ABSENT if full."""
    while m != ABSENT:
        copy(short.scores, short.change[m])
        if held != ABSENT:
            short.scores[held] = -math.inf
        best = int(short.scores.argmax())
        if not short.scores[best] > _TIE:
            break
        other = flip(space, fits, short, m, best)  # which also corrects the change
        if other == ABSENT or short.change[m, best] > 0:
            m = other
    return m


@inlined
def _widen(space: ModelSpace, fits: Fits, short: Shortlist) -> None:
    """Each listed model bids with its best flip out of the list, and the highest bid is taken."""
    bids, flips = np.empty(len(short.keys)), np.empty(len(short.keys), np.int64)
    for m in range(short.state[SIZE]):
        bids[m], flips[m] = _bid(short, m)
    while fullness(fits, short) < 1:
        m = int(bids[: short.state[SIZE]].argmax())
        if not bids[m] > short.log_weight[short.state[BEST]] - _NEGLIGIBLE:
            return
        new = flip(space, fits, short, m, flips[m]) if short.leaves[m, flips[m]] else m
        if new == ABSENT:
            return
        bids[m], flips[m] = _bid(short, m)
        bids[new], flips[new] = _bid(short, new)


@helper
def _bid(short: Shortlist, m: int) -> tuple[float, int]:
    """The log weight that the flip leads to, and its term."""
    j = _best_among(short, short.change[m], short.leaves[m])
    return (short.log_weight[m] + short.change[m, j] if short.leaves[m, j] else -math.inf), j


@helper
def _best_among(short: Shortlist, values: Floats, is_open: Mask) -> int:
    """The term with the largest open value, or any if none is open."""
    scores = short.scores
    for j in each(scores):
        scores[j] = values[j] - _CLOSED * (1 - is_open[j])
    return int(scores.argmax())
