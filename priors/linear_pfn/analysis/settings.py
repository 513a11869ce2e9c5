"""All that a user chooses about a fit. `LinearPFN` documents each field."""

import math
import os
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from numbers import Integral, Real
from typing import Any, TypeAlias

import numpy as np

from linear_pfn.model.families.families import FAMILIES, Family
from linear_pfn.model.names import listing
from linear_pfn.model.prior import ModelPrior
from pfnkit.config.schema import checked, leaves
from pfnkit.errors import InputError, require

ColumnChoice: TypeAlias = str | int | Sequence[str | int] | None
_METHODS = "auto", "pfn", "exact", "mcmc"
PARTS = "prior", "factors", "curves", "noise"  # of the robust model
_CHOICES = {  # the paper's, and what `robust` turns on
    "factors": ("levels", "whole"),
    "noise": ("gaussian", "robust"),
    "prior": ("paper", "wide"),
}
_WORDS = {
    "family": ("gaussian", *FAMILIES),
    "weight_type": ("frequency", "survey"),
    "missing": ("drop", "impute"),
    "unseen_levels": ("error", "average"),
}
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
    prior: str | Mapping[str, Any] | None = None
    tolerance: float = 0.01
    budget: float = 60
    robust: bool = False
    factors: str | None = None
    curves: bool | ColumnChoice = None
    noise: str | None = None
    family: str = "gaussian"
    exposure: str | int | None = None
    weight_type: str = "frequency"
    missing: str = "drop"
    imputations: int | None = None
    unseen_levels: str = "error"

    def __post_init__(self) -> None:
        method, tolerance, budget = self.method, self.tolerance, self.budget
        require(method in _METHODS, f"method {method!r} is not one of {', '.join(_METHODS)}")
        valid = isinstance(tolerance, Real) and 0.001 <= tolerance <= 0.1
        require(valid, "tolerance must be between 0.001 and 0.1")
        require(isinstance(budget, Real) and 0 < budget < math.inf, "budget must be positive")
        for key in ("scale_y", "robust"):
            require(isinstance(getattr(self, key), bool | np.bool_), f"{key} must be True or False")
        for key, (plain, robust) in _CHOICES.items():
            value = self._choice(key)
            if not (value is None or (isinstance(value, str) and value in (plain, robust))):
                also = ", or a dict such as {'slab_median': 0.3}" if key == "prior" else ""
                raise InputError(f"{key} must be {plain!r} or {robust!r}{also}, not {value!r}")
        for key, words in _WORDS.items():
            value = getattr(self, key)
            if not (isinstance(value, str) and value in words):
                raise InputError(f"{key} must be one of {listing(words)}, not {value!r}")
        counts = self.family in ("poisson", "negative_binomial")
        require(
            self.exposure is None or counts,
            "an exposure needs the family 'poisson' or 'negative_binomial'",
        )
        valid = isinstance(self.imputations, Integral) and 2 <= self.imputations <= 200
        require(
            valid or self.imputations is None, "imputations must be a whole number from 2 to 200"
        )
        require(isinstance(self.weights, str | os.PathLike | None), "weights must be a path")
        seed = self.random_state
        valid = isinstance(seed, _Generator) or (isinstance(seed, Integral) and int(seed) >= 0)
        require(valid, f"the seed must be a whole number from 0 up, not {seed!r}")

    def has(self, key: str) -> bool:
        """Whether one of the `PARTS` is on."""
        value = self._choice(key)
        if value is None:
            return bool(self.robust)
        if key == "curves":
            return bool(value) if isinstance(value, bool | np.bool_) else np.size(value) > 0
        return bool(value == _CHOICES[key][1])

    @property
    def constants(self) -> dict[str, Any]:
        """The changes to the named prior."""
        changes = self.prior if isinstance(self.prior, Mapping) else {}
        return {key: value for key, value in changes.items() if key != "name"}

    @property
    def law(self) -> Family | None:
        """The outcome's family, unless that is the Gaussian."""
        return FAMILIES.get(self.family)

    def named_prior(self, paper: ModelPrior) -> ModelPrior:
        prior = paper.widened() if self.has("prior") else paper
        return self.law.prior(prior) if self.law else prior

    def prior_from(self, paper: ModelPrior) -> ModelPrior:
        return changed_prior(self.named_prior(paper), self.constants or None)

    def _choice(self, key: str) -> Any:
        value = getattr(self, key)
        return value.get("name") if key == "prior" and isinstance(value, Mapping) else value

    def next_seed(self) -> int:
        if isinstance(self.random_state, np.random.RandomState):
            return int(self.random_state.randint(2**32, dtype=np.int64))
        if isinstance(self.random_state, np.random.Generator | None):
            return int(np.random.default_rng(self.random_state).integers(2**32))
        return int(self.random_state)


def changed_prior(prior: ModelPrior, changes: Mapping[str, Any] | None) -> ModelPrior:
    """The keys are those of a config's `prior.model`, nested or dotted."""
    if changes is None:
        return prior
    require(isinstance(changes, Mapping), "prior must be a dict, as in {'slab_median': 0.3}")
    plain = {key: np.asarray(value).tolist() for key, value in leaves(changes)}
    return checked(ModelPrior, dict(leaves(asdict(prior))) | plain, "prior.")
