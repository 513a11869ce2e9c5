"""What only whole models can say, in the user's names and units. `LinearPFN` documents each."""

from collections.abc import Iterable
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from linear_pfn.analysis.result import Result
from linear_pfn.engines.sampler.engine import SampledPosterior
from linear_pfn.model.names import find_name
from linear_pfn.model.posteriors.posterior import JointPosterior
from linear_pfn.model.types import Floats
from pfnkit.errors import InputError, require

_MAX_DRAWN_CELLS = 2**27


class Draws(NamedTuple):
    """One row per draw. Coefficients are in the data's units, for centred predictors."""

    active: pd.DataFrame
    coef: pd.DataFrame
    intercept: Floats
    noise_sd: Floats


def require_joint(result: Result, what: str) -> JointPosterior:
    """Under `auto`, what the network does not give comes from another engine when asked for."""
    posterior = (result.reference if result.settings.method == "auto" else result).posterior
    if isinstance(posterior, JointPosterior):
        return posterior
    methods = "'mcmc'" if result.engines.exact.objection(result.problem) else "'exact' or 'mcmc'"
    raise InputError(f"the network gives no {what}; fit with the method {methods}")


def intervals(result: Result, level: float = 0.95, given_inclusion: bool = False) -> pd.DataFrame:
    posterior = result.posterior
    if not posterior.has_intervals:
        posterior = require_joint(result, "intervals with these weights")
    _require_share("level", level)
    pip = posterior.pip[result.terms.owner]
    columns = posterior.coefficients.summarize(level, np.ones_like(pip) if given_inclusion else pip)
    if not given_inclusion:
        columns[0] = posterior.coef
    mean, sd, lower, upper = columns * result.units
    return result.by_effect(mean=mean, sd=sd, lower=lower, upper=upper)


def ratios(result: Result, level: float = 0.95, given_inclusion: bool = True) -> pd.DataFrame:
    require(result.family.ratio, "ratios need a binary, count, ordinal or survival family")
    table = intervals(result, level, given_inclusion)
    with np.errstate(over="ignore"):  # as for a predictor in tiny units
        ratio, lower, upper = np.exp(table[["mean", "lower", "upper"]].to_numpy().T)
    return result.by_effect(ratio=ratio, lower=lower, upper=upper)


def top_models(result: Result, count: int = 10) -> pd.DataFrame:
    joint, names = require_joint(result, "top models"), np.array(result.terms.names, dtype=object)
    _require_count(count)
    best = np.argsort(-joint.probabilities, kind="stable")[:count]
    effects, mass = [tuple(names[model]) for model in joint.models[best]], joint.probabilities[best]
    remaining = (1 - mass.cumsum()).clip(0)
    return pd.DataFrame({"effects": effects, "probability": mass, "remaining": remaining})


def probability_any(result: Result, effects: str | Iterable[str]) -> float:
    joint, terms = require_joint(result, "joint probabilities"), result.terms
    meanings = {name: {j} for j, name in enumerate(terms.names)}
    for effect, parts, j in zip(terms.effects, terms.effect_parts, terms.owner, strict=True):
        columns = tuple(result.scaling.sources[k] for k in effect)
        for names in [parts] if terms.is_curve[j] else [parts, columns]:
            for order in (names, names[::-1]):
                meanings.setdefault(":".join(order), set()).add(j)
    wanted = [effects] if isinstance(effects, str) else effects
    found = [meanings[find_name(str(name), list(meanings), "effect")] for name in wanted]
    return joint.probability_any([term for group in found for term in group])


def credible_sets(result: Result, level: float = 0.95, purity: float = 0.5) -> pd.DataFrame:
    joint, names = require_joint(result, "credible sets"), result.terms.names
    _require_share("level", level)
    require(isinstance(purity, Real) and 0 <= purity <= 1, "purity must be between 0 and 1")
    sets = joint.credible_sets(level, purity)
    rows = [(tuple(names[j] for j in members), *rest) for members, *rest in sets]
    return pd.DataFrame(rows, columns=["effects", "probability", "purity"])


def draws(result: Result, count: int, seed: int | None = None) -> Draws:
    joint, likelihood = require_joint(result, "draws"), result.likelihood
    names = result.terms.effect_names
    _require_count(count, most=_MAX_DRAWN_CELLS // len(names))
    rng = np.random.default_rng(result.engines.sampler.seed if seed is None else seed)
    active, coef, intercept, noise_sd, _ = joint.draw(rng, count)
    return Draws(
        pd.DataFrame(active, columns=names),
        pd.DataFrame(coef * result.units, columns=names),
        likelihood.shift + likelihood.factor * intercept,
        likelihood.factor * noise_sd,
    )


def chains(result: Result) -> list[SampledPosterior]:
    """The sampler's runs, if it answered: one, or one for each imputation."""
    return [own for own in result.posterior.answers if isinstance(own, SampledPosterior)]


def diagnostics(result: Result) -> pd.DataFrame:
    result = result.reference if result.settings.method == "auto" else result
    if not (runs := chains(result)):
        raise InputError(
            f"the method {result.engine.name!r} runs no chains; 'mcmc' has diagnostics"
        )
    r_hat, ess, mcse = np.stack([run.diagnostics for run in runs], axis=1)[..., result.terms.owner]
    error = np.linalg.norm(mcse, axis=0) / len(runs)
    return result.by_effect(r_hat=r_hat.max(axis=0), ess=ess.sum(axis=0), mcse=error)


def _require_share(name: str, value: Any) -> None:
    require(isinstance(value, Real) and 0 < float(value) < 1, f"{name} must be between 0 and 1")


def _require_count(count: Any, most: int = 10**6) -> None:
    valid = isinstance(count, Integral) and 1 <= int(count) <= most
    require(valid, f"count must be a whole number from 1 to {most}")
