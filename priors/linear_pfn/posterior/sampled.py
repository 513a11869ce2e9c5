"""The posterior from Markov chains, which run until they converge or their budget ends.

The budget counts arithmetic and not time, so that a seed gives one answer on any load.
"""

import math
import sys
from collections.abc import Sequence
from functools import cached_property

import numpy as np
from tqdm import tqdm

from linear_pfn.effects import Candidates, Floats, Mask
from linear_pfn.posterior.convergence import diagnose
from linear_pfn.posterior.joint import JointPosterior
from linear_pfn.posterior.mixture import Mixture, evenly
from linear_pfn.posterior.statistics import Statistics
from linear_pfn.prior.model import LinearModel

CHAINS = 8
_WORK_PER_BUDGET = 2.5e9  # up to about a second of one core
_FIRST_CHECK = 400  # sweeps: any sooner, and all chains may still share a passing state
_FEWEST_SWEEPS = 100  # for a verdict of convergence when the budget ends before that check
_MIXTURE_CELLS = 2**23


class SampledPosterior(JointPosterior):
    is_exact = False

    def __init__(
        self,
        model: LinearModel,
        stats: Statistics,
        starts: Sequence[Mask],
        rng: np.random.Generator,
        tolerance: float,
        budget: float,
    ) -> None:
        # Late, so that a fit by the network never waits for numba.
        from linear_pfn.sampler.chain import Chain
        from linear_pfn.sampler.state import State
        from linear_pfn.sampler.target import Target

        self.model, self.stats, self.tolerance = model, stats, tolerance
        d, allowance = len(stats.candidates), budget * _WORK_PER_BUDGET
        target = Target.of(model, stats)
        scratch = State.empty(target)
        capacity = int(np.clip(3 / tolerance**2, 2**14, 2**28 / d)) // len(starts)
        chains = [
            Chain(start, model.draw_slab_scale(rng), int(rng.integers(2**63)), capacity)
            for start in starts
        ]

        work, sweeps, check, coef_sums = 0, 8, _FIRST_CHECK, {0: np.zeros(d)}
        form = "Sampling: {percentage:3.0f}% of the budget|{bar}| {elapsed}{postfix}"
        pause = 0.2 if sys.stderr.isatty() else 5  # seconds; a log keeps every update
        with tqdm(total=allowance, bar_format=form, delay=2, mininterval=pause, leave=False) as bar:
            while True:
                for chain in chains:
                    while chain.sweeps < sweeps:
                        work += chain.advance(target, scratch, sweeps - chain.sweeps)
                        bar.update(min(work, allowance) - bar.n)
                coef_sums[sweeps] = np.mean([chain.coef_sum for chain in chains], axis=0)
                affordable = int(sweeps * allowance / work)
                spent = affordable <= 1.02 * sweeps
                if spent or sweeps == check:
                    longest = min(0.3 * sweeps, 100 + 0.1 * sweeps)
                    warm_up = max(end for end in coef_sums if end <= longest)
                    draws = np.stack([chain.draws_after(warm_up) for chain in chains])
                    self.diagnostics = diagnose(draws, d)
                    unsettled = self.diagnostics.unsettled(tolerance).sum()
                    if spent or not unsettled:
                        break
                    bar.set_postfix_str(f"{unsettled} effects unsettled", refresh=False)
                    shortfall = (self.diagnostics.mcse.max() / tolerance) ** 2
                    check = int(sweeps * np.clip(1.05 * shortfall, 1.1, 3))
                sweeps = min(sweeps + sweeps // 3, check, affordable)  # each may end the warm-up

        self.chains, self.sweeps = len(chains), sweeps
        self.converged = bool(not unsettled and sweeps >= _FEWEST_SWEEPS)
        self.coef = (coef_sums[sweeps] - coef_sums[warm_up]) / (sweeps - warm_up)
        rows = np.ascontiguousarray(draws).view(f"V{draws.shape[2]}").ravel()
        distinct, counts = np.unique(rows, return_counts=True)
        self.models = np.unpackbits(distinct[:, None].view(np.uint8), axis=1, count=d).view(bool)
        self.probabilities = counts / counts.sum()
        self.pip = np.einsum("m,md->d", counts, self.models) / counts.sum()

    @cached_property
    def mixture(self) -> Mixture:
        """Of all models visited or, if they would fill the memory, of evenly spaced draws."""
        sizes = self.models.sum(axis=1)
        room = math.ceil(_MIXTURE_CELLS / (self.probabilities @ (sizes + 20) ** 2))
        if len(sizes) <= room:
            return Mixture(self.model, self.stats, self.models, self.probabilities)
        picked, counts = np.unique(evenly(self.probabilities, room), return_counts=True)
        return Mixture(self.model, self.stats, self.models[picked], counts / room)


def mixed_starts(
    model: LinearModel, candidates: Candidates, pip: Floats, rng: np.random.Generator
) -> list[Mask]:
    """Half drawn from a guess at the PIPs (d,), and half from the prior."""
    guessed, p = (rng.random((CHAINS // 2, len(pip))) < pip) | candidates.forced, candidates.p
    guessed[:, p:] &= candidates.eligible(guessed[:, :p])
    return [*guessed, *(model.active.draw(rng, candidates) for _ in guessed)]
