"""The moves of a chain. Each keeps the posterior of g and c invariant.

Flipping one effect at a time is enough in theory. In practice it stalls where effects can stand in
for each other, and where heredity locks a parent in, so three moves change several at once.
"""

import math

from linear_pfn.sampler.state import (
    State,
    Weight,
    flip,
    log_likelihood,
    log_prior,
    rebuild,
    uniform,
    weigh,
)
from linear_pfn.sampler.target import Target, count, inlined

_LOG_C_STEP = 0.7
_RELUCTANCE = 0.15  # 1 is Gibbs' rule; 0 is Metropolis', which at even odds would only alternate


@inlined
def refresh(t: Target, s: State) -> None:
    """Offer to exchange correlated predictors, offer a new c, and rebuild the state."""
    now = s.now
    current = log_likelihood(t, s, s.active, now.log_c)
    for a in range(len(t.effect_of)):
        for b in range(a):
            similarity = t.gram[a, b] ** 2 / (t.gram[a, a] * t.gram[b, b] + 1e-300)
            if uniform(s) < similarity**2 / 2 and _exchange(t, s, a, b):
                proposed = log_likelihood(t, s, s.other, now.log_c)
                change = log_prior(t, s, *count(t, s.other)) - log_prior(t, s, *count(t, s.active))
                if uniform(s) < math.exp(proposed - current + change):
                    current = proposed
                    for j in range(len(s.active)):
                        s.active[j] = s.other[j]

    mean, sd, low, high = t.log_c_prior
    new = now.log_c + _LOG_C_STEP * (4 * uniform(s) - 2)
    if low < new < high:
        change = ((now.log_c - mean) ** 2 - (new - mean) ** 2) / (2 * sd**2)
        proposed = log_likelihood(t, s, s.active, new)
        if uniform(s) < math.exp(proposed - current + change):
            now.log_c = new
    rebuild(t, s)


@inlined
def redraw(t: Target, s: State, j: int) -> tuple[float, Weight]:
    """Offer to flip one eligible effect. Gives the probability that it is in, given the others."""
    weight = weigh(t, s, j)
    odds, is_likely = math.exp(-abs(weight.log_odds)), weight.log_odds > 0
    if uniform(s) * (1 + _RELUCTANCE * odds) < (odds if s.active[j] == is_likely else 1.0):
        flip(t, s, j, weight)
    return (1.0 if is_likely else odds) / (1 + odds), weight


@inlined
def replace_rival(t: Target, s: State, j: int, weight: Weight) -> int:
    """Offer to add the absent effect just weighed, in place of a member that it can stand in for.

    The member is picked by its correlation with j in the model that holds both. Gives the effect
    that is left out.
    """
    now, total = s.now, 0.0
    for i in range(now.size):
        shared = s.regression[i] ** 2
        s.vector[i] = total = total + (shared / (shared + s.inverse[i, i] * weight.precision)) ** 2
    pick = uniform(s) * max(total, 1.0)
    if pick >= total or weight.log_odds == -math.inf:
        return j
    slot = 0
    while s.vector[slot] <= pick:
        slot += 1
    rival = s.members[slot]

    flip(t, s, j, weight)
    back, row = -1.0, s.inverse[slot]
    for i in range(now.size):
        back += (row[i] ** 2 / (row[slot] * s.inverse[i, i])) ** 2
    other = weigh(t, s, rival)
    ratio = math.exp(weight.log_odds - other.log_odds) * max(total, 1.0) / max(back, 1.0)
    left_out = rival if uniform(s) < ratio else j
    flip(t, s, left_out, other)
    return left_out


@inlined
def flip_family(t: Target, s: State, j: int) -> None:
    """Offer to add or remove a main effect together with its interactions.

    Going in, each child is drawn in turn given those before it. The acceptance ratio is then the
    parent's odds times (1 + odds) of each child. Going out replays that path to get the ratio.
    """
    was_in, p = s.active[j], len(t.effect_of)
    for other in range(p):
        s.other[other] = t.effect_of[j, other] >= p and s.active[t.effect_of[j, other]]
    if was_in:
        _remove_family(t, s, j)
    weight = weigh(t, s, j)
    log_ratio = weight.log_odds
    flip(t, s, j, weight)
    for other in range(p):
        child = t.effect_of[j, other]
        if child >= p and s.active[other]:
            weight = weigh(t, s, child)
            log_total = max(weight.log_odds, 0.0) + math.log1p(math.exp(-abs(weight.log_odds)))
            log_ratio += log_total
            if s.other[other] if was_in else uniform(s) < math.exp(weight.log_odds - log_total):
                flip(t, s, child, weight)
    if (uniform(s) < math.exp(-log_ratio if was_in else log_ratio)) == was_in:
        _remove_family(t, s, j)


@inlined
def _remove_family(t: Target, s: State, j: int) -> None:
    unused = Weight(0.0, 0.0, 0.0)
    for child in t.effect_of[j]:
        if child >= len(t.effect_of) and s.active[child]:
            flip(t, s, child, unused)
    flip(t, s, j, unused)


@inlined
def _exchange(t: Target, s: State, a: int, b: int) -> bool:
    """Write to `other` the model with two predictors exchanged. Say if it is new and valid."""
    active, changed = s.active, False
    for j in range(len(active)):
        s.other[j] = active[j]
    for other in range(len(t.effect_of)):
        if other == b:
            continue
        i, j = t.effect_of[a, other], t.effect_of[b, b if other == a else other]
        if (i >= 0 and active[i]) != (j >= 0 and active[j]):
            if i < 0 or j < 0 or t.forced[i] or t.forced[j]:
                return False
            s.other[i], s.other[j], changed = active[j], active[i], True
    return changed
