"""The prior of the linear model. Drawing, enumeration and sampling all read this one object.

s2 ~ InverseGamma(a0, b0)          log c ~ N(log median, sd^2), truncated
intercept ~ N(0, v0 s2)            active main effect ~ N(0, c s2)
inactive effect = 0                active interaction ~ N(0, ratio c s2)
y = intercept + Z beta + N(0, s2)
"""

import math
from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from scipy.special import log_softmax, ndtr, ndtri, roots_legendre

from linear_pfn.model.active_sets import ActiveSetPrior
from linear_pfn.model.ranges import check_positive
from linear_pfn.model.terms import Terms
from linear_pfn.model.types import Floats, Mask
from pfnkit.config.schema import checked, leaves
from pfnkit.errors import require


class Truth(NamedTuple):
    """The parameters behind one outcome."""

    active: Mask  # (d,)
    coef: Floats  # (d,)
    intercept: float
    noise_variance: float
    slab_scale: float

    def outcome(self, rng: np.random.Generator, z: Floats, copies: Floats | int = 1) -> Floats:
        """y (n,) for the effects z (n, d), or its mean over so many copies of each row."""
        noise = np.sqrt(self.noise_variance / copies) * rng.standard_normal(len(z))
        return self.intercept + z[:, self.active] @ self.coef[self.active] + noise


@dataclass(frozen=True)
class ModelPrior:
    noise_shape: float = 3.0  # a0
    noise_scale: float = 1.0  # b0
    intercept_variance: float = 0.25  # v0
    slab_median: float = 0.15
    slab_log_sd: float = 0.6
    slab_range: tuple[float, float] = (0.01, 1.5)
    interaction_ratio: float = 0.5
    active: ActiveSetPrior = ActiveSetPrior()

    def __post_init__(self) -> None:
        check_positive(self, "noise_shape", "noise_scale", "intercept_variance")
        check_positive(self, "slab_median", "slab_log_sd", "slab_range", "interaction_ratio")
        low, high = self.slab_range
        require(low < self.slab_median < high, "slab_median must lie inside slab_range")

    def draw(self, rng: np.random.Generator, p: int) -> Truth:
        """For the paper's question."""
        return self.draw_for(rng, Terms.every(p))

    def draw_for(self, rng: np.random.Generator, terms: Terms) -> Truth:
        s2 = self.noise_scale / rng.gamma(self.noise_shape)
        c = self.draw_slab_scale(rng)
        active = self.active.draw(rng, terms)[terms.owner]
        coef = terms.times_root(active * rng.normal(0, np.sqrt(c * s2 * self.slab_ratios(terms))))
        return Truth(active, coef, rng.normal(0, math.sqrt(self.intercept_variance * s2)), s2, c)

    def draw_slab_scale(self, rng: np.random.Generator) -> float:
        bounds = ndtr(np.log(np.divide(self.slab_range, self.slab_median)) / self.slab_log_sd)
        return self.slab_median * math.exp(self.slab_log_sd * ndtri(rng.uniform(*bounds)))

    def slab_ratios(self, terms: Terms) -> Floats:
        """Each effect's prior variance when active, in units of c s2: (d,)."""
        return np.where(terms.is_pair, self.interaction_ratio, 1.0)[terms.owner]

    def slab_quadrature(self, nodes: int) -> tuple[Floats, Floats]:
        """Values of c and their log prior weights: Gauss-Legendre in log c."""
        roots, weights = roots_legendre(nodes)
        log_c = np.interp(roots, (-1, 1), self._log_c_reach)
        log_density = -0.5 * ((log_c - math.log(self.slab_median)) / self.slab_log_sd) ** 2
        return np.exp(log_c), log_softmax(np.log(weights) + log_density)

    def nodes_for(self, effects: int) -> int:
        """Enough for this many effects, where log c has a posterior sd of sqrt(2 / effects)."""
        per_stretch = max(20, math.ceil(4.3 * math.sqrt(effects)))  # of 5, as the paper's range is
        return per_stretch * max(1, int(np.ptp(self._log_c_reach) / 5))

    def changed(self, constants: Mapping[str, Any] | None) -> "ModelPrior":
        """The keys are those of a config's `prior.model`, nested or dotted."""
        if constants is None:
            return self
        require(isinstance(constants, Mapping), "prior must be a dict, as in {'slab_median': 0.3}")
        plain = {key: np.asarray(value).tolist() for key, value in leaves(constants)}
        return checked(ModelPrior, dict(leaves(asdict(self))) | plain, "prior.")

    def widened(self) -> "ModelPrior":
        """Vague about the noise and the size of effects, so that any R^2 is plausible.

        Some pair among the active terms is likelier than not, however few or many they are. But a
        pair's slab is wide, so that a slight one gets no credit. The rates are low, or else a
        short table could be fitted exactly by more terms than it has rows.
        """
        main = replace(self.active.main, none_probability=0.25, mean_count=8.0, rate=(0.02, 0.3))
        pairs = replace(self.active.interactions, none_probability=0.35, rate=(0.011, 0.05))
        return replace(
            self,
            noise_shape=0.2,  # the larger, the more it favours a saturated fit of a short table
            noise_scale=1e-4,
            intercept_variance=1e6,
            slab_log_sd=1.8,
            interaction_ratio=3.0,
            active=replace(
                self.active,
                count_scheme_probability=0.98,
                main=main,
                interactions=pairs,
                cap_main_odds=True,
            ),
            slab_range=(min(0.01, self.slab_range[0]), 1e5),
        )

    @property
    def _log_c_reach(self) -> Floats:
        reach = math.log(self.slab_median) + np.array([-6, 6]) * self.slab_log_sd
        return reach.clip(*np.log(self.slab_range))
