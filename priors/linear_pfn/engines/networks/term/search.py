"""The search for a shortlist of the likeliest models. It draws no random numbers.

1. Climb, by the best flip each time, from the empty model and from that of all main terms.
2. Kick the best model: force one term in or out, and climb again. That finds stand-ins for it, and
   pairs whose parents do nothing alone.
3. List the likeliest neighbour of any listed model, until the room is used.
"""

import heapq
import math

import numpy as np

from linear_pfn.engines.networks.term.fits import Fits, empty_fits, weigh
from linear_pfn.engines.networks.term.kernels import inline, kernel, lean
from linear_pfn.engines.networks.term.shortlist import (
    ABSENT,
    BEST,
    SIZE,
    Shortlist,
    empty_shortlist,
    flip,
    fullness,
    start_at,
)
from linear_pfn.engines.networks.term.skipping import eligible_in, over
from linear_pfn.engines.networks.term.structure import MAIN, Structure, Sums
from linear_pfn.engines.networks.term.vectors import best_among
from linear_pfn.model.types import Floats, Mask

_FEWEST, _MOST, _PER_MAIN = 160, 800, 24  # models
_MOST_CELLS = 1_500_000  # models times effects
_ALL_MAINS_UP_TO = 60
_KICKING = 0.6  # the share of the room
_HOPELESS = 5.0  # in log odds, for a kick of a child
_NEGLIGIBLE = 7.0  # in log weight, under the best model's
_TIE = 1e-7


@kernel
def search(s: Structure, sums: Sums) -> tuple[Fits, Shortlist]:
    p, (middle, sd, _, high) = len(s.allowed), s.log_c
    count = max(min(_PER_MAIN * p, _MOST, _MOST_CELLS // len(s.scale)), _FEWEST)
    fits, short = empty_fits(s, sums, count), empty_shortlist(s, count)

    model = s.forced.copy()
    _climb(s, fits, short, start_at(s, fits, short, model, math.exp(middle)), len(model))
    if p <= _ALL_MAINS_UP_TO and fullness(fits, short) < _KICKING:
        # Under a large c, since only then do two near copies show what their difference explains.
        for j in range(p):
            model[j] = True
        start = start_at(s, fits, short, model, math.exp(min(middle + 4 * sd, high)))
        _climb(s, fits, short, start, len(model))

    kicked = ABSENT
    while kicked != short.state[BEST]:
        kicked = short.state[BEST]
        urge, is_due = _urges(s, fits, short, kicked)
        while fullness(fits, short) < _KICKING:
            j = best_among(urge, is_due)
            if not is_due[j]:
                break
            is_due[j] = False
            _kick(s, fits, short, j)
    _widen(s, fits, short)
    return fits, short


@kernel
def weigh_all(s: Structure, fits: Fits, short: Shortlist, m: int) -> Floats:
    """Each term's log Bayes factor in model m, even with its parents out. Fills in the means."""
    evidence, c = np.empty(len(s.kind)), math.exp(short.log_c[m])
    for j in range(len(evidence)):
        first, end, is_in = s.starts[j], s.starts[j + 1], short.models[m, j]
        evidence[j] = weigh(fits, m, first, end, is_in, c, short.mean[m], short.variance[m])
    return evidence


@kernel
def _urges(s: Structure, fits: Fits, short: Shortlist, m: int) -> tuple[Floats, Mask]:
    """Which terms to kick first, and which at all: (T,) each."""
    urge, model, change = weigh_all(s, fits, short, m), short.models[m], short.change[m]
    is_due = np.zeros(len(urge), np.bool_)
    for j in range(len(urge)):
        a, b = s.parents[0, j], s.parents[1, j]
        if model[j] or s.kind[j] == MAIN:
            # A term that others leave little of is the likeliest to be or to have a stand-in.
            urge[j] = math.log(short.variance[m, s.starts[j]]) + (0.0 if model[j] else change[j])
            is_due[j] = not s.forced[j]
        elif not (model[a] and model[b]):
            urge[j] += (0.0 if model[a] else change[a]) + (0.0 if model[b] or a == b else change[b])
            is_due[j] = urge[j] > -_HOPELESS
    return urge, is_due


@lean
def _kick(s: Structure, fits: Fits, short: Shortlist, j: int) -> None:
    """Flip this term of the best model, after any others that heredity requires, and climb."""
    m = short.state[BEST]
    model, a, b = short.models[m], s.parents[0, j], s.parents[1, j]
    for other in eligible_in(s, model):
        is_child, is_parent = j in (s.parents[0, other], s.parents[1, other]), other in (a, b)
        is_due = is_child and model[other] if model[j] else is_parent and not model[other]
        if is_due and other != j and m != ABSENT:
            m = flip(s, fits, short, m, other)
    if m != ABSENT:
        m = _climb(s, fits, short, flip(s, fits, short, m, j), j)
        _climb(s, fits, short, m, len(model))


@lean
def _climb(s: Structure, fits: Fits, short: Shortlist, m: int, held: int) -> int:
    """Without flipping the held term, if there is one. Gives the summit, or ABSENT if full."""
    while m != ABSENT:
        best, gain = ABSENT, _TIE
        for j in over(short.change[m], gain):
            if short.change[m, j] > gain and j != held:
                best, gain = j, short.change[m, j]
        if best == ABSENT:
            break
        other = flip(s, fits, short, m, best)  # which also corrects the change
        if other == ABSENT or short.change[m, best] > 0:
            m = other
    return m


@kernel
def _widen(s: Structure, fits: Fits, short: Shortlist) -> None:
    """The queue holds each listed model's best flip out of the list."""
    queue = [_best_exit(short, m) for m in range(short.state[SIZE])]
    heapq.heapify(queue)
    while fullness(fits, short) < 1:
        cost, m, j = queue[0]
        if not cost < _NEGLIGIBLE - short.log_weight[short.state[BEST]]:
            return
        new = flip(s, fits, short, m, j) if short.leaves[m, j] else m
        if new == ABSENT:
            return
        heapq.heapreplace(queue, _best_exit(short, m))
        if new != m:
            heapq.heappush(queue, _best_exit(short, new))


@inline
def _best_exit(short: Shortlist, m: int) -> tuple[float, int, int]:
    """Minus the log weight that it leads to, the model, and the term."""
    j = best_among(short.change[m], short.leaves[m])
    return (-short.log_weight[m] - short.change[m, j] if short.leaves[m, j] else math.inf), m, j
