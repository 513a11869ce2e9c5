"""Training labels averaged over sweeps of the sampler's moves."""

import math
from typing import NamedTuple

import numpy as np

from linear_pfn.engines.jit.loops import entry
from linear_pfn.engines.model_space import ModelSpace, is_eligible
from linear_pfn.engines.sampler.chain import sampler_sweeps
from linear_pfn.engines.sampler.moves import redraw, refresh
from linear_pfn.engines.sampler.state import State
from linear_pfn.model.problem import Problem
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
    problem: Problem,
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
    space, state = ModelSpace.of(problem), State.empty(problem)
    terms, d = len(problem.terms), len(problem.moment)
    totals, unused = Averages._make(map(np.zeros, (terms, d, d, d, 2))), np.zeros(d)
    state.active[:], state.now["log_c"] = start[0], math.log(start[1])
    state.now["seed"] = rng.integers(2**63)
    if warm_up:
        sampler_sweeps(space, state, np.empty((warm_up, terms), dtype=bool), unused)
    visited = np.empty((1, terms), dtype=bool)
    for turn in range(jumps + 1):
        if turn:
            sampler_sweeps(space, state, visited, unused)
        _label_sweeps(space, state, (sweeps + turn) // (jumps + 1), totals)
    return Averages._make(own / sweeps for own in totals)


@entry(plain_seconds=lambda *_: math.inf)
def _label_sweeps(space: ModelSpace, s: State, sweeps: int, totals: Averages) -> None:
    for _ in range(sweeps):
        refresh(space, s)
        squares = s.sums.noise.squares + s.now.unexplained
        noise = (
            s.sums.noise.known if s.sums.noise.known else squares / max(s.sums.noise.df - 2, 1.0)
        )
        totals.scales[0] += s.now.log_c
        totals.scales[1] += 1 / noise if s.sums.noise.known else s.sums.noise.df / squares
        for j in range(len(totals.pip)):
            if not is_eligible(space, s.active, j):
                continue
            share, odds = redraw(space, s, j)
            totals.pip[j] += share
            for effect in range(space.starts[j], space.starts[j + 1]):
                if not space.is_wide[j]:
                    mean, variance = odds.mean, 1 / odds.precision
                elif s.active[j]:  # its coefficients are known only while it is in
                    slot = s.slot[effect]
                    share, mean, variance = 1.0, s.mean[slot], s.inverse[slot, slot]
                else:
                    break
                totals.share[effect] += share
                totals.coef[effect] += share * mean
                totals.square[effect] += share * (mean**2 + noise * variance)
