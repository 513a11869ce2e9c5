"""Training labels averaged over sweeps of the sampler's kernel."""

import math

import numpy as np

from linear_pfn.effects import Floats, Mask
from linear_pfn.posterior.statistics import Statistics
from linear_pfn.prior.model import LinearModel
from linear_pfn.sampler.moves import redraw, refresh
from linear_pfn.sampler.state import State
from linear_pfn.sampler.target import Target, compiled, is_eligible


def sweep_averages(
    model: LinearModel,
    stats: Statistics,
    active: Mask,
    slab_scale: float,
    sweeps: int,
    rng: np.random.Generator,
) -> tuple[Floats, Floats]:
    """Estimates of the PIPs and the coefficient means, (d,) each, from a chain with no burn-in.

    They are unbiased if the start is a posterior draw, as the parameters that generated y are.
    """
    state, (pip, coef) = State.empty(len(active)), np.zeros((2, len(active)))
    state.active[:], state.now["log_c"] = active, math.log(slab_scale)
    _accumulate(Target.of(model, stats), state, sweeps, rng, pip, coef)
    return pip / sweeps, coef / sweeps


@compiled
def _accumulate(
    t: Target, s: State, sweeps: int, rng: np.random.Generator, pip: Floats, coef: Floats
) -> None:
    for _ in range(sweeps):
        refresh(t, s, rng)
        for j in range(len(pip)):
            if is_eligible(t, s.active, j):
                probability, weight = redraw(t, s, j, rng)
                pip[j] += probability
                coef[j] += probability * weight.mean
