"""What can be asked of a fit beyond its PIPs and means, in the user's names and units."""

import warnings
from collections.abc import Iterable, Mapping
from dataclasses import replace
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_is_fitted

from linear_pfn.effects import Floats
from linear_pfn.posterior.amortized import AmortizedPosterior
from linear_pfn.posterior.joint import JointPosterior
from linear_pfn.posterior.sampled import SampledPosterior
from linear_pfn.prior.variations import variations
from linear_pfn.question import changed_prior
from linear_pfn.solver import Solver
from linear_pfn.tables.coding import Scaling
from linear_pfn.tables.names import find_name, listing
from pfnkit.errors import InputError, require

_MAX_DRAWN_CELLS = 2**27


class Draws(NamedTuple):
    """One row per draw. Coefficients are in the data's units, for centred predictors."""

    active: pd.DataFrame
    coef: pd.DataFrame
    intercept: Floats
    noise_sd: Floats


class JointResults:
    """The methods of `LinearPFN` that need whole models."""

    effect_names_: np.ndarray
    method_: str
    _posterior: AmortizedPosterior | JointPosterior
    _scaling: Scaling
    _solver: Solver
    _y_sd: float  # on the model's scale

    def intervals(self, level: float = 0.95, given_inclusion: bool = False) -> pd.DataFrame:
        """Each coefficient's posterior `mean`, `sd` and central interval, `lower` to `upper`.

        By default a model without the effect counts as 0. With `given_inclusion` such models are
        left out, and an effect that no likely model holds gets NaN.
        """
        joint = self._joint("intervals")
        _require_share("level", level)
        weight = np.ones_like(joint.pip) if given_inclusion else joint.pip
        columns = joint.mixture.coefficients.summarize(level, weight)
        if not given_inclusion:
            columns[0] = joint.coef
        mean, sd, lower, upper = columns * self._scaling.units(self._solver.effects)
        return self._by_effect(mean=mean, sd=sd, lower=lower, upper=upper)

    def top_models(self, count: int = 10) -> pd.DataFrame:
        """The most probable models' `effects` and `probability`, and the mass `remaining` after."""
        joint = self._joint("top models")
        _require_count(count)
        best = np.argsort(-joint.probabilities, kind="stable")[:count]
        effects = [tuple(self.effect_names_[model]) for model in joint.models[best]]
        mass = joint.probabilities[best]
        remaining = (1 - mass.cumsum()).clip(0)
        return pd.DataFrame({"effects": effects, "probability": mass, "remaining": remaining})

    def probability_any(self, effects: str | Iterable[str]) -> float:
        """That at least one of these effects is active. A factor stands for all its levels."""
        joint, names = self._joint("joint probabilities"), self.effect_names_.tolist()
        columns = np.array([coding.column for coding in self._scaling.codings], dtype=object)
        by_column = self._solver.effects.names(columns[self._scaling.owners].tolist())
        groups: dict[str, set[int]] = {}
        for j, (first, second) in enumerate(self._solver.effects.sides.T):
            reverse = [f"{n[second]}:{n[first]}" for n in (names, by_column) if first != second]
            for name in (names[j], by_column[j], *reverse):
                groups.setdefault(name, set()).add(j)
        wanted = [effects] if isinstance(effects, str) else effects
        found = [groups[find_name(str(name), list(groups), "effect")] for name in wanted]
        return joint.probability_any([j for group in found for j in group])

    def credible_sets(self, level: float = 0.95, purity: float = 0.5) -> pd.DataFrame:
        """Groups of `effects` with a `probability` of `level` or more that one is active.

        All members correlate at least `purity` in absolute value. A clear effect stands alone.
        """
        joint = self._joint("credible sets")
        _require_share("level", level)
        require(isinstance(purity, Real) and 0 <= purity <= 1, "purity must be between 0 and 1")
        sets = joint.credible_sets(level, purity)
        rows = [(tuple(self.effect_names_[members]), *rest) for members, *rest in sets]
        return pd.DataFrame(rows, columns=["effects", "probability", "purity"])

    def draws(self, count: int = 4000, random_state: int | None = None) -> Draws:
        """Joint draws of the model, coefficients and noise. The seed is the fit's unless given."""
        joint, names, scaling = self._joint("draws"), self.effect_names_, self._scaling
        _require_count(count, most=_MAX_DRAWN_CELLS // len(names))
        rng = np.random.default_rng(self._solver.seed if random_state is None else random_state)
        active, coef, intercept, noise_sd = joint.mixture.draw(rng, count)
        return Draws(
            pd.DataFrame(active, columns=names),
            pd.DataFrame(coef * scaling.units(self._solver.effects), columns=names),
            scaling.y_shift + scaling.y_factor * intercept,
            scaling.y_factor * noise_sd,
        )

    def diagnostics(self) -> pd.DataFrame:
        """The sampler's split `r_hat`, effective sample size `ess` and `mcse` of each PIP."""
        check_is_fitted(self)
        if not isinstance(self._posterior, SampledPosterior):
            raise InputError(f"the method {self.method_!r} runs no chains; 'mcmc' has diagnostics")
        return self._by_effect(**self._posterior.diagnostics._asdict())

    def check_network(self) -> pd.DataFrame:
        """The network beside the sampler, or beside the exact posterior where there is one.

        The effects are sorted by how much the two PIPs differ.
        """
        check_is_fitted(self)
        network, reference = self._solver.network(), self._reference()
        no_coef = np.nan if "coefficients" in network.losses_off else 1
        table = self._by_effect(
            pip_network=network.pip,
            pip_reference=reference.pip,
            difference=network.pip - reference.pip,
            coef_std_network=network.coef / self._y_sd * no_coef,
            coef_std_reference=reference.coef / self._y_sd,
        )
        return table.sort_values("difference", key=abs, ascending=False, ignore_index=True)

    def sensitivity(self, priors: Mapping[str, Mapping[str, Any]] | None = None) -> pd.DataFrame:
        """PIPs under the `fitted` prior and under others, by the exact posterior or the sampler.

        `priors` maps a label to changed constants, as the `prior` argument takes them. By default
        they expect `smaller`, `larger`, `fewer` and `more` effects.
        """
        check_is_fitted(self)
        model = self._solver.model
        if priors is None:
            models = variations(model)
        else:
            valid = isinstance(priors, Mapping) and not {"name", "fitted"} & {*priors}
            require(valid, "priors must map labels, other than 'name' and 'fitted', to constants")
            models = {str(label): changed_prior(model, values) for label, values in priors.items()}
        pips = {"fitted": self._reference().pip}
        for label, other in models.items():
            posterior = replace(self._solver, model=other).joint(self._reference_method)
            self._warn_if_unconverged(posterior, f"Under the prior {label!r}, the sampler")
            pips[label] = posterior.pip
        return self._by_effect(**pips)

    @property
    def _reference_method(self) -> str:
        return self._solver.joint_method if self.method_ == "pfn" else self.method_

    def _reference(self) -> JointPosterior:
        own = self._posterior
        posterior = own if isinstance(own, JointPosterior) else self._solver.reference
        self._warn_if_unconverged(posterior)
        return posterior

    def _joint(self, what: str) -> JointPosterior:
        check_is_fitted(self)
        if isinstance(self._posterior, JointPosterior):
            return self._posterior
        methods = "'exact' or 'mcmc'" if self._solver.joint_method == "exact" else "'mcmc'"
        raise InputError(f"the network gives no {what}; fit with the method {methods}")

    def _by_effect(self, /, **columns: Any) -> pd.DataFrame:
        return pd.DataFrame({"name": self.effect_names_, **columns})

    def _warn_if_unconverged(self, posterior: object, subject: str = "The sampler") -> list[str]:
        if not isinstance(posterior, SampledPosterior) or posterior.converged:
            return []
        r_hat, _, mcse = posterior.diagnostics
        unsettled = posterior.diagnostics.unsettled(posterior.tolerance)
        worst = [j for j in np.argsort(-mcse) if unsettled[j]]
        detail = f" Unsettled: {listing(self.effect_names_[worst].tolist(), 5)}." if worst else ""
        note = (
            f"{subject} has not converged in {posterior.sweeps} sweeps a chain, so its answers may "
            f"be wrong: R-hat up to {r_hat.max():.2f}, Monte Carlo error up to {mcse.max():.3f}."
            f"{detail} Raise the budget, or drop predictors that nearly copy others."
        )
        warnings.warn(note, ConvergenceWarning, stacklevel=4)
        return [note]


def _require_share(name: str, value: Any) -> None:
    require(isinstance(value, Real) and 0 < float(value) < 1, f"{name} must be between 0 and 1")


def _require_count(count: Any, most: int = 10**6) -> None:
    valid = isinstance(count, Integral) and 1 <= int(count) <= most
    require(valid, f"count must be a whole number from 1 to {most}")
