"""The posterior from Markov chains, which run until they converge or their budget ends.

The budget counts arithmetic and not time, so that a seed gives one answer on any load.
"""

import math
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from tqdm import tqdm

from linear_pfn.engines.engine import Engine
from linear_pfn.engines.model_space import ModelSpace, Sums, broad_model
from linear_pfn.engines.sampler.chain import Chain
from linear_pfn.engines.sampler.convergence import diagnose
from linear_pfn.engines.sampler.state import State
from linear_pfn.model.names import listing
from linear_pfn.model.notes import Note
from linear_pfn.model.posteriors.coefficients import evenly
from linear_pfn.model.posteriors.mixture import Mixture
from linear_pfn.model.posteriors.posterior import MixturePosterior, distinct_models
from linear_pfn.model.problem import Problem
from linear_pfn.model.types import Mask

CHAINS = 8
_WORK_PER_BUDGET = 2.5e9  # up to about a second of one core
_FIRST_CHECK = 400  # sweeps: any sooner, and all chains may still share a passing state
_FEWEST_SWEEPS = 100  # for a verdict of convergence when the budget ends before that check
_UNTHINNED, _THINNED = 60, 12  # main terms
_MIXTURE_CELLS = 2**23


@dataclass(frozen=True)
class Sampler(Engine):
    name, title = "mcmc", "the sampler"

    seed: int
    tolerance: float
    budget: float
    chains: int = CHAINS

    def solve(self, problem: Problem) -> "SampledPosterior":
        """No chain starts from a network's answer, so that it stays a check on those."""
        rng = np.random.default_rng(self.seed)
        broad = broad_model(ModelSpace.of(problem), Sums.of(problem))
        drawn = [_from_the_prior(problem, rng) for _ in range(self.chains // 2)]
        starts = [broad] * len(drawn) + drawn
        return SampledPosterior(problem, starts, rng, self.tolerance, self.budget)

    def for_part(self, number: int, count: int) -> "Sampler":
        """Averaging independent runs lowers their error, so each may be rougher."""
        if count == 1:
            return self
        tolerance = self.tolerance * math.sqrt(count)
        return Sampler(self.seed + number, tolerance, self.budget / count, CHAINS // 2)


def wander(problem: Problem, model: Mask, rng: np.random.Generator, sweeps: int) -> Mask:
    """Where one chain is after so many sweeps from this model (T,)."""
    space, scratch = ModelSpace.of(problem), State.empty(problem)
    chain = Chain(space, model, problem.prior.slab_median, int(rng.integers(2**63)), sweeps)
    while chain.sweeps < sweeps:
        chain.advance(scratch, sweeps - chain.sweeps)
    return np.unpackbits(chain.draws_after(0)[-1], count=len(model)).view(bool)


def _from_the_prior(problem: Problem, rng: np.random.Generator) -> Mask:
    """On a wide table it is thinned, since a sweep costs the square of a model's size."""
    terms = problem.terms
    model = problem.prior.active.draw(rng, terms)
    if terms.mains > _UNTHINNED:
        free = np.flatnonzero((model & ~terms.forced)[: terms.mains])
        model[rng.permutation(free)[_THINNED:]] = False
        model[terms.mains :] &= terms.eligible(model[: terms.mains])
    return model


class SampledPosterior(MixturePosterior):
    def __init__(
        self,
        problem: Problem,
        starts: Sequence[Mask],
        rng: np.random.Generator,
        tolerance: float,
        budget: float,
    ) -> None:
        self.problem, size, allowance = problem, len(problem.terms), budget * _WORK_PER_BUDGET
        space, scratch = ModelSpace.of(problem), State.empty(problem)
        capacity = int(np.clip(3 / tolerance**2, 2**14, 2**28 / size)) // len(starts)
        chains = [
            Chain(space, g, problem.prior.draw_slab_scale(rng), int(rng.integers(2**63)), capacity)
            for g in starts
        ]

        work, sweeps, check, coef_sums = 0, 8, _FIRST_CHECK, {0: np.zeros_like(problem.moment)}
        form = "Sampling: {percentage:3.0f}% of the budget|{bar}| {elapsed}{postfix}"
        pause = 0.2 if sys.stderr.isatty() else 5  # seconds; a log keeps every update
        with tqdm(total=allowance, bar_format=form, delay=2, mininterval=pause, leave=False) as bar:
            while True:
                for chain in chains:
                    while chain.sweeps < sweeps:
                        work += chain.advance(scratch, sweeps - chain.sweeps)
                        bar.update(min(work, allowance) - bar.n)
                coef_sums[sweeps] = np.mean([chain.coef_sum for chain in chains], axis=0)
                affordable = int(sweeps * allowance / work)
                spent = affordable <= 1.02 * sweeps
                if spent or sweeps == check:
                    longest = min(0.3 * sweeps, 100 + 0.1 * sweeps)
                    warm_up = max(end for end in coef_sums if end <= longest)
                    draws = np.stack([chain.draws_after(warm_up) for chain in chains])
                    self.diagnostics = diagnose(draws, size)
                    unsettled = self.diagnostics.unsettled(tolerance).sum()
                    if spent or not unsettled:
                        break
                    bar.set_postfix_str(f"{unsettled} terms unsettled", refresh=False)
                    shortfall = (self.diagnostics.mcse.max() / tolerance) ** 2
                    check = int(sweeps * np.clip(1.05 * shortfall, 1.1, 3))
                sweeps = min(sweeps + sweeps // 3, check, affordable)  # each may end the warm-up

        self.chains, self.sweeps = len(chains), sweeps
        self.converged = bool(not unsettled and sweeps >= _FEWEST_SWEEPS)
        self.coef = problem.terms.times_root(
            (coef_sums[sweeps] - coef_sums[warm_up]) / (sweeps - warm_up)
        )
        self.models, places = distinct_models(draws.reshape(-1, draws.shape[2]), size)
        counts = np.bincount(places)
        self.probabilities = counts / counts.sum()
        self.pip = np.einsum("m,md->d", counts, self.models) / counts.sum()
        self.notes = [] if self.converged else [self._unconverged(tolerance)]

    @cached_property
    def mixture(self) -> Mixture:
        """Of all models visited or, if they would fill the memory, of evenly spaced draws."""
        sizes = self.models[:, self.problem.terms.owner].sum(axis=1)
        room = math.ceil(_MIXTURE_CELLS / (self.probabilities @ (sizes + 20) ** 2))
        if len(sizes) <= room:
            return Mixture(self.problem, self.models, self.probabilities)
        picked, counts = np.unique(evenly(self.probabilities, room), return_counts=True)
        return Mixture(self.problem, self.models[picked], counts / room)

    def _unconverged(self, tolerance: float) -> Note:
        (r_hat, _, mcse), unsettled = self.diagnostics, self.diagnostics.unsettled(tolerance)
        worst = [self.problem.terms.names[j] for j in np.argsort(-mcse) if unsettled[j]]
        detail = f" Unsettled: {listing(worst, 5)}." if worst else ""
        return Note.warning(
            "not_converged",
            f"The sampler has not converged in {self.sweeps} sweeps a chain, so its answers may "
            f"be wrong: R-hat up to {r_hat.max():.2f}, Monte Carlo error up to {mcse.max():.3f}."
            f"{detail} Raise the budget, or drop predictors that nearly copy others.",
        )
