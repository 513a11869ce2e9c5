"""Training labels averaged over sweeps of the sampler's kernel."""

import math
from typing import NamedTuple

import numpy as np

from linear_pfn.engines.sampler.chain import full_sweeps
from linear_pfn.engines.sampler.moves import redraw, refresh
from linear_pfn.engines.sampler.state import State
from linear_pfn.engines.sampler.target import Target, compiled, is_eligible
from linear_pfn.model.types import Floats, Mask

WARM_UP = 32  # full sweeps, for a start that is no draw from the posterior


class Averages(NamedTuple):
    """Over sweeps. Coefficients are those of `Problem.independent`, and count as 0 while out."""

    pip: Floats  # (T,)
    share: Floats  # (d,) the PIP that goes with the next two
    coef: Floats  # (d,)
    square: Floats  # (d,)
    scales: Floats  # (2,) of log c and 1 / s2


def sweep_averages(
    target: Target,
    start: tuple[Mask, float],
    sweeps: int,
    rng: np.random.Generator,
    jumps: int = 0,
    warm_up: int = 0,
) -> Averages:
    """From sweeps of single flips.

    They are unbiased if the start, an active set and c, is a posterior draw, as the parameters that
    generated y are. `jumps` sweeps of all the sampler's moves are spread among the plain ones,
    which alone would stay in one mode.
    """
    state, terms, d = State.empty(target), len(target.forced), len(target.moment)
    sums, unused = Averages._make(map(np.zeros, (terms, d, d, d, 2))), np.zeros(d)
    state.active[:], state.now["log_c"] = start[0], math.log(start[1])
    state.now["seed"] = rng.integers(2**63)
    if warm_up:
        full_sweeps(target, state, np.empty((warm_up, terms), dtype=bool), unused)
    visited = np.empty((1, terms), dtype=bool)
    for turn in range(jumps + 1):
        if turn:
            full_sweeps(target, state, visited, unused)
        _accumulate(target, state, (sweeps + turn) // (jumps + 1), sums)
    return Averages._make(own / sweeps for own in sums)


@compiled
def _accumulate(t: Target, s: State, sweeps: int, sums: Averages) -> None:
    for _ in range(sweeps):
        refresh(t, s)
        squares = t.noise.squares + s.now.unexplained
        noise = t.noise.known if t.noise.known else squares / max(t.noise.df - 2, 1.0)
        sums.scales[0] += s.now.log_c
        sums.scales[1] += 1 / noise if t.noise.known else t.noise.df / squares
        for j in range(len(sums.pip)):
            if not is_eligible(t, s.active, j):
                continue
            share, odds = redraw(t, s, j)
            sums.pip[j] += share
            for effect in range(t.starts[j], t.starts[j + 1]):
                if not t.is_wide[j]:
                    mean, variance = odds.mean, 1 / odds.precision
                elif s.active[j]:  # its coefficients are known only while it is in
                    slot = s.slot[effect]
                    share, mean, variance = 1.0, s.mean[slot], s.inverse[slot, slot]
                else:
                    break
                sums.share[effect] += share
                sums.coef[effect] += share * mean
                sums.square[effect] += share * (mean**2 + noise * variance)
