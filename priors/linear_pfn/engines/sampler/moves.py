"""The moves of a chain. Each keeps the posterior of the model and c invariant.

Flipping one term at a time is enough in theory. In practice it stalls where terms can stand in
for each other, and where heredity locks a parent in, so three moves change several at once.
"""

import math

from linear_pfn.engines.arithmetic import copy
from linear_pfn.engines.jit.loops import helper, inlined
from linear_pfn.engines.model_space import ModelSpace, count, log_prior
from linear_pfn.engines.sampler.state import (
    Odds,
    State,
    flip,
    log_likelihood,
    rebuild,
    uniform,
    weigh,
)

_LOG_C_STEP = 0.7
_RELUCTANCE = 0.15  # 1 is Gibbs' rule; 0 is Metropolis', which at even odds would only alternate


@helper
def refresh(space: ModelSpace, s: State) -> None:
    """Offer to exchange correlated main terms, offer a new c, and rebuild the state."""
    now = s.now
    current = log_likelihood(space, s, s.active, now.log_c)
    for row in range(len(s.similar)):
        a, b = s.similar[row, 0], s.similar[row, 1]
        is_offered = (s.active[a] or s.active[b]) and uniform(s) < s.exchange_rates[row]
        if is_offered and _exchange(space, s, a, b):
            proposed = log_likelihood(space, s, s.other, now.log_c)
            change = log_prior(space, count(space, s.other))
            change -= log_prior(space, count(space, s.active))
            if uniform(s) < math.exp(proposed - current + change):
                current = proposed
                copy(s.active, s.other)

    mean, sd, low, high = space.log_c
    # Under a vague prior, log c is known only through the effects, each with information 1/2.
    step = _LOG_C_STEP if sd < 1 else 2 / math.sqrt(_effects(space, s) / 2 + 1 / sd**2)
    new = now.log_c + step * (4 * uniform(s) - 2)
    if low < new < high:
        change = ((now.log_c - mean) ** 2 - (new - mean) ** 2) / (2 * sd**2)
        proposed = log_likelihood(space, s, s.active, new)
        if uniform(s) < math.exp(proposed - current + change):
            now.log_c = new
    rebuild(space, s)


@helper
def redraw(space: ModelSpace, s: State, j: int) -> tuple[float, Odds]:
    """Offer to flip one eligible term. Gives the probability that it is in, given the others."""
    odds = weigh(space, s, j)
    ratio, is_likely = math.exp(-abs(odds.log_odds)), odds.log_odds > 0
    if uniform(s) * (1 + _RELUCTANCE * ratio) < (ratio if s.active[j] == is_likely else 1.0):
        flip(space, s, j, odds)
    return (1.0 if is_likely else ratio) / (1 + ratio), odds


@inlined
def swap(space: ModelSpace, s: State, j: int, odds: Odds) -> int:
    """Offer to add the absent term just weighed, in place of a member that it can stand in for.

    Both have one effect. The member is picked by its correlation with j in the model that holds
    both. Gives the term that is left out.
    """
    now, total = s.now, 0.0
    for i in range(now.size):
        if not space.is_wide[space.owner[s.members[i]]]:
            shared = s.regression[i] ** 2
            total += (shared / (shared + s.inverse[i, i] * odds.precision)) ** 2
        s.vector[i] = total
    pick = uniform(s) * max(total, 1.0)
    if pick >= total:
        return j
    slot = 0
    while s.vector[slot] <= pick:
        slot += 1
    member = space.owner[s.members[slot]]

    flip(space, s, j, odds)
    back, row = -1.0, s.inverse[slot]
    for i in range(now.size):
        if not space.is_wide[space.owner[s.members[i]]]:
            back += (row[i] ** 2 / (row[slot] * s.inverse[i, i])) ** 2
    other = weigh(space, s, member)
    ratio = math.exp(odds.log_odds - other.log_odds) * max(total, 1.0) / max(back, 1.0)
    left_out = member if uniform(s) < ratio else j
    flip(space, s, left_out, other)
    return left_out


@inlined
def flip_with_children(space: ModelSpace, s: State, j: int) -> None:
    """Offer to add or remove a main term together with its children.

    Going in, each child is drawn in turn given those before it. The acceptance ratio is then the
    parent's odds times (1 + odds) of each child. Going out replays that path to get the ratio.
    """
    was_in, rows = s.active[j], range(space.kin_starts[j], space.kin_starts[j + 1])
    for row in rows:
        s.other[space.kin[row, 0]] = space.kin[row, 1] >= 0 and s.active[space.kin[row, 1]]
    if was_in:
        _remove_with_children(space, s, j)
    odds = weigh(space, s, j)
    log_ratio = odds.log_odds
    flip(space, s, j, odds)
    for row in rows:
        other, child = space.kin[row, 0], space.kin[row, 1]
        if child >= 0 and s.active[other]:
            odds = weigh(space, s, child)
            log_total = max(odds.log_odds, 0.0) + math.log1p(math.exp(-abs(odds.log_odds)))
            log_ratio += log_total
            if s.other[other] if was_in else uniform(s) < math.exp(odds.log_odds - log_total):
                flip(space, s, child, odds)
    if (uniform(s) < math.exp(-log_ratio if was_in else log_ratio)) == was_in:
        _remove_with_children(space, s, j)


@inlined
def _effects(space: ModelSpace, s: State) -> int:
    size = 0
    for term in space.owner:
        size += s.active[term]
    return size


@helper
def _remove_with_children(space: ModelSpace, s: State, j: int) -> None:
    unused = Odds(0.0, 0.0, 0.0)
    for row in range(space.kin_starts[j], space.kin_starts[j + 1]):
        child = space.kin[row, 1]
        if child >= 0 and s.active[child]:
            flip(space, s, child, unused)
    flip(space, s, j, unused)


@inlined
def _exchange(space: ModelSpace, s: State, a: int, b: int) -> bool:
    """Write to `other` the model with two main terms exchanged. Say if it is new and valid."""
    active, changed = s.active, False
    copy(s.other, active)
    for other in range(len(space.child_of)):
        i, j = space.child_of[a, other], space.child_of[b, b if other == a else other]
        if other == b:  # their own pair stays, so this turn is the two themselves'
            i, j = a, b
        if (i >= 0 and active[i]) != (j >= 0 and active[j]):
            if i < 0 or j < 0 or space.forced[i] or space.forced[j]:
                return False
            s.other[i], s.other[j], changed = active[j], active[i], True
    return changed
