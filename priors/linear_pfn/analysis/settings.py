"""All that a user chooses about a fit. `LinearPFN` documents each field."""

import math
import os
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from numbers import Integral, Real
from typing import Any, TypeAlias

import numpy as np

from linear_pfn.model.prior import ModelPrior
from pfnkit.errors import require
from pfnkit.schema import checked, leaves

ColumnChoice: TypeAlias = str | int | Sequence[str | int] | None
_METHODS = "auto", "pfn", "exact", "mcmc"
_Generator = np.random.RandomState | np.random.Generator | None


@dataclass(frozen=True)
class Settings:
    method: str = "auto"
    weights: Any = None
    scale_y: bool = True
    random_state: Any = 0
    predictors: ColumnChoice = None
    categorical: ColumnChoice = None
    reference: Mapping[Any, Any] | None = None
    always: ColumnChoice = None
    interactions: str | Sequence[Any] = "all"
    moderators: ColumnChoice = None
    prior: Mapping[str, Any] | None = None
    tolerance: float = 0.01
    budget: float = 60

    def __post_init__(self) -> None:
        method, tolerance, budget = self.method, self.tolerance, self.budget
        require(method in _METHODS, f"method {method!r} is not one of {', '.join(_METHODS)}")
        valid = isinstance(tolerance, Real) and 0.001 <= tolerance <= 0.1
        require(valid, "tolerance must be between 0.001 and 0.1")
        require(isinstance(budget, Real) and 0 < budget < math.inf, "budget must be positive")
        require(isinstance(self.scale_y, bool | np.bool_), "scale_y must be True or False")
        require(isinstance(self.weights, str | os.PathLike | None), "weights must be a path")
        seed = self.random_state
        valid = isinstance(seed, _Generator) or (isinstance(seed, Integral) and int(seed) >= 0)
        require(valid, f"the seed must be a whole number from 0 up, not {seed!r}")

    def next_seed(self) -> int:
        if isinstance(self.random_state, _Generator):
            return int(np.random.default_rng(self.random_state).integers(2**32))
        return int(self.random_state)


def changed_prior(prior: ModelPrior, changes: Mapping[str, Any] | None) -> ModelPrior:
    """The keys are those of a config's `prior.model`, nested or dotted."""
    if changes is None:
        return prior
    require(isinstance(changes, Mapping), "prior must be a dict, as in {'slab_median': 0.3}")
    plain = {key: np.asarray(value).tolist() for key, value in leaves(changes)}
    return checked(ModelPrior, dict(leaves(asdict(prior))) | plain, "prior.")
