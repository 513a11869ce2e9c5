"""A table to predict, as a likelihood takes it."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from linear_pfn.data.tables.coding import REMEDY, Scaling, ZScores
from linear_pfn.model.likelihoods.likelihood import Likelihood, NewRows
from linear_pfn.model.missing.completion import completed
from linear_pfn.model.observed import slices
from linear_pfn.model.posteriors.posterior import Posterior
from linear_pfn.model.types import Floats


def new_rows(
    frame: pd.DataFrame,
    scaling: Scaling,
    fit: tuple[Likelihood, Posterior],
    companions: dict[str, Floats],
    unseen: str,
    fill: bool,
) -> Iterator[NewRows]:
    """In parts. A group mean is never known, so it counts as a gap that is always filled."""
    (likelihood, posterior), given, count = fit, scaling.given, len(frame)
    x, terms = ZScores(given, given.read(frame, unseen), np.arange(count)), posterior.problem.terms
    means = [(0, 0), (0, len(scaling.predictors) - len(given.predictors))]
    offset, trials = (
        np.log(companions.get("exposure", np.ones(count))),
        companions.get("trials", np.ones(count)),
    )
    effects, level_doubt = _fixed_effects(frame, scaling, *fit, unseen)
    for own in slices(count):
        part, doubt = np.pad(known := x[own], means, constant_values=np.nan), level_doubt[own]
        if (fill or part.shape != known.shape) and np.isnan(part).any():
            part, hidden = completed(part, likelihood.plain, terms, posterior.coef)
            doubt = doubt + hidden
        part[np.isnan(part if fill else known).any(axis=1)] = np.nan
        if likelihood.fixed:  # an offset then stands for all of a row's effects
            linear = effects[own] + terms.signal(part, posterior.coef)
            part, offset[own] = 0 * linear[:, None] * part, offset[own] + likelihood.factor * linear
        yield NewRows(part, offset[own], doubt, trials[own])


def _fixed_effects(
    frame: pd.DataFrame, scaling: Scaling, likelihood: Likelihood, posterior: Posterior, unseen: str
) -> tuple[Floats, Floats]:
    """Each row's sum of them, and its variance. The slopes add theirs as for an average row."""
    total, variance, start = *np.zeros((2, len(frame))), 0
    if likelihood.fixed is None:
        return total, variance
    effects, noise = likelihood.fixed.given(posterior.coef), likelihood.noise_variance(posterior)
    variance += noise * posterior.pip[posterior.problem.terms.owner].sum() / posterior.problem.n
    for grouping in scaling.absorbed:
        own, start = slice(start, start + len(grouping.labels)), start + len(grouping.labels)
        places, weights = grouping.read(frame, unseen, REMEDY), likelihood.fixed.weights[own]
        known, average = (
            np.nan_to_num(places).astype(int),
            np.average(effects[own], weights=weights),
        )
        total += np.append(effects[own], average)[known] + 0 * places
        variance += np.append(noise / weights, effects[own].var())[known]
    return total, variance
