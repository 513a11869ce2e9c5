"""Training labels averaged over sweeps of the sampler's kernel."""

import math

import numpy as np

from linear_pfn.engines.sampler.chain import full_sweeps
from linear_pfn.engines.sampler.moves import redraw, refresh
from linear_pfn.engines.sampler.state import State
from linear_pfn.engines.sampler.target import Target, compiled, is_eligible
from linear_pfn.model.problem import Problem
from linear_pfn.model.types import Floats, Mask

_WARM_UP = 32  # full sweeps


def sweep_averages(
    problem: Problem,
    start: tuple[Mask, float] | None,
    sweeps: int,
    rng: np.random.Generator,
    jumps: int = 0,
) -> tuple[Floats, Floats]:
    """Estimates of the PIPs and coefficient means of `Terms.every`, from sweeps of single flips.

    They are unbiased if the start, an active set and c, is a posterior draw, as the parameters that
    generated y are. Without one the chain warms up first. `jumps` sweeps of all the sampler's moves
    are spread among the plain ones, which alone would stay in one mode.
    """
    d, target = len(problem.terms), Target.of(problem)
    state, (pip, coef, unused) = State.empty(target), np.zeros((3, d))
    active, c = start or (np.arange(d) < problem.terms.mains, problem.prior.slab_median)
    state.active[:], state.now["log_c"] = active, math.log(c)
    state.now["seed"] = rng.integers(2**63)
    visited = np.empty((1, d), dtype=bool)
    for _ in range(0 if start else _WARM_UP):
        full_sweeps(target, state, visited, unused)
    for turn in range(jumps + 1):
        if turn:
            full_sweeps(target, state, visited, unused)
        _accumulate(target, state, (sweeps + turn) // (jumps + 1), pip, coef)
    return pip / sweeps, coef / sweeps


@compiled
def _accumulate(t: Target, s: State, sweeps: int, pip: Floats, coef: Floats) -> None:
    for _ in range(sweeps):
        refresh(t, s)
        for j in range(len(pip)):
            if is_eligible(t, s.active, j):
                probability, weight = redraw(t, s, j)
                pip[j] += probability
                coef[j] += probability * weight.mean
