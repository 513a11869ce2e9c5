"""Many datasets at once. Those that the network can take go through it together."""

import copy
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd
import torch

from linear_pfn.effects import Candidates, Floats, effect_count
from linear_pfn.networks.interface import SelectionNetwork, Tables
from linear_pfn.posterior.amortized import TrainedNetwork, doubt
from linear_pfn.posterior.statistics import Statistics, summarize
from linear_pfn.tables.cautions import scale_caution
from linear_pfn.tables.plain import Plain, position_names
from pfnkit.errors import InputError, require

if TYPE_CHECKING:
    from linear_pfn.estimator import LinearPFN

_EFFECTS_AT_ONCE = 2500  # more would overflow the processor's cache


@dataclass(frozen=True, eq=False)
class Fits:
    """One row or entry per dataset. An effect or predictor that a dataset lacks is NaN."""

    pip: pd.DataFrame
    coef: pd.DataFrame
    center: pd.DataFrame
    intercept: Floats
    n_rows: np.ndarray
    method: np.ndarray
    doubtful: np.ndarray  # the network may be far off, or the sampler has not converged
    notes: list[list[str]]


class _Row(NamedTuple):
    effects: tuple[tuple[str, ...], ...]  # each as its predictors
    pip: Floats
    coef: Floats
    center: Floats
    intercept: float
    n_rows: int
    method: str
    doubtful: bool
    notes: list[str]


class _Waiting(NamedTuple):
    stats: Statistics
    center: Floats  # (p,)
    sd: Floats  # (p,)
    y_scale: tuple[float, float]
    notes: list[str]


def fit_many(model: "LinearPFN", X: Any, y: Any) -> Fits:
    trained, rows = TrainedNetwork.load(model.weights), dict[int, _Row]()
    waiting, is_open = dict[int, dict[int, _Waiting]](), _asks_only_the_network(model, trained)
    prior, references = trained.prior.model, dict[str, str]()
    for i, (x, outcome) in enumerate(_datasets(X, y)):
        plain = Plain.of(x, outcome) if is_open else None
        if plain is None or not trained.covers(*x.shape):
            try:
                rows[i] = _alone(model, x, outcome, references)
            except InputError as error:
                raise InputError(f"dataset {i}: {error}") from error
            continue
        p, (shift, factor) = x.shape[1], plain.outcome_scale(model.scale_y)
        center, sd = plain.mean[:-1], plain.sd[:-1]
        scaled = (outcome.astype(float) - shift) / factor
        stats = summarize(prior, (plain.centred[:-1] / sd[:, None]).T, scaled)
        notes = [] if model.scale_y else scale_caution(prior, scaled)
        waiting.setdefault(p, {})[i] = _Waiting(stats, center, sd, (shift, factor), notes)
        if (len(waiting[p]) + 1) * effect_count(p) > _EFFECTS_AT_ONCE:
            rows |= _together(trained, waiting.pop(p))
    for group in waiting.values():
        rows |= _together(trained, group)

    fits = _gather([rows[i] for i in range(len(rows))])
    if noted := [i for i, notes in enumerate(fits.notes) if notes]:
        warnings.warn(
            f"{len(noted)} of {len(rows)} datasets have `notes`, "
            f"such as dataset {noted[0]}: {' '.join(fits.notes[noted[0]])}",
            stacklevel=3,
        )
    return fits


def _asks_only_the_network(model: "LinearPFN", trained: TrainedNetwork) -> bool:
    question = "predictors", "categorical", "reference", "always", "moderators", "prior"
    is_default = all(getattr(model, name) is None for name in question)
    is_default &= isinstance(model.interactions, str) and model.interactions == "all"
    is_able = not trained.network.reads_rows and not trained.losses_off - {"predictive"}
    return is_default and is_able and model.method in ("auto", "pfn")


def _datasets(X: Any, y: Any) -> Iterator[tuple[Any, Any]]:
    form = "y must be a list of outcomes, or a NumPy array (datasets, rows)"
    require(_is_listed(y), form)
    require(len(y), "there are no datasets")
    require(np.iterable(y[0]), form)
    is_one = np.ndim(X[0]) == 1 if _is_listed(X) and len(X) else len(getattr(X, "shape", ())) == 2
    if is_one:
        rows = np.shape(X)[0] if hasattr(X, "shape") else len(X)
        require(len(y) != rows or len(y[0]) == rows, "y has its outcomes in columns; pass y.T")
        return ((X, outcome) for outcome in y)
    is_many = _is_listed(X) and all(np.iterable(table) for table in X)
    require(
        is_many, "X must be a table with rows and columns, a list of tables, or an array of them"
    )
    require(len(X) == len(y), f"there are {len(X)} tables but {len(y)} outcomes")
    return zip(X, y, strict=True)


def _is_listed(value: Any) -> bool:
    return isinstance(value, list | tuple) or (isinstance(value, np.ndarray) and value.ndim > 0)


def _alone(model: "LinearPFN", x: Any, y: Any, references: dict[str, str]) -> _Row:
    """`references` collects each factor's level, since one column must hold one contrast."""
    with warnings.catch_warnings(action="ignore"):
        fit = type(model)(**model.get_params()).fit(x, y)
    for column, first in ((c.column, c.levels[0]) for c in fit._scaling.codings if c.levels):
        require(
            references.setdefault(column, first) == first,
            f"{column!r} has the reference level {first!r} here and {references[column]!r} before; "
            f"choose one for all, as in reference={{{column!r}: {references[column]!r}}}",
        )
    doubtful = not fit.converged_ or bool(getattr(fit._posterior, "doubt", None))
    return _Row(
        _effects(fit._solver.effects, fit._scaling.predictors),
        *(fit.pip_, fit.coef_, fit.center_, fit.intercept_),
        *(fit.n_rows_, fit.method_, doubtful, fit.notes_),
    )


def _together(trained: TrainedNetwork, group: dict[int, _Waiting]) -> dict[int, _Row]:
    stats, _, sds, y_scales, _ = zip(*group.values(), strict=True)
    candidates: Candidates = stats[0].candidates
    answer = _in_float32(trained).infer(Tables.stack(stats))
    shift, factor = np.transpose(y_scales)
    coef = answer.coef * factor[:, None] / candidates.scales(np.array(sds))
    effects, rows = _effects(candidates, position_names(candidates.p)), {}
    for b, (number, (own, center, *_, notes)) in enumerate(group.items()):
        intercept = shift[b] + factor[b] * own.intercept(answer.coef[b])
        doubtful = bool(doubt(own, answer.drift[b]))
        rows[number] = _Row(
            effects, answer.pip[b], coef[b], center, intercept, own.n, "pfn", doubtful, notes
        )
    return rows


@lru_cache(maxsize=4)
def _in_float32(trained: TrainedNetwork) -> SelectionNetwork:
    """Twice as fast on a batch, and equal to about four digits."""
    return copy.deepcopy(trained.network).for_inference(torch.float32)


def _effects(candidates: Candidates, names: Sequence[str]) -> tuple[tuple[str, ...], ...]:
    return *((name,) for name in names), *((names[a], names[b]) for a, b in candidates.pairs)


def _gather(rows: list[_Row]) -> Fits:
    """Effects match by their predictors, in whatever order a table has those."""
    kinds = sorted(dict.fromkeys(row.effects for row in rows), key=len, reverse=True)
    spelt: dict[frozenset[str], tuple[str, ...]] = {}
    for effect in chain(*kinds):
        spelt.setdefault(frozenset(effect), effect)
    columns, places = list(spelt.values()), {key: place for place, key in enumerate(spelt)}
    own_places = {kind: np.array([places[frozenset(effect)] for effect in kind]) for kind in kinds}

    values = np.full((3, len(rows), len(columns)), np.nan)
    for i, row in enumerate(rows):
        own = own_places[row.effects]
        values[0, i, own], values[1, i, own] = row.pip, row.coef
        values[2, i, own[: len(row.center)]] = row.center
    pip, coef, center = (pd.DataFrame(part, columns=[*map(":".join, columns)]) for part in values)
    center = center.loc[:, [len(effect) == 1 for effect in columns]]
    *_, intercept, n_rows, method, doubtful, notes = zip(*rows, strict=True)
    arrays = np.array(intercept), np.array(n_rows), np.array(method), np.array(doubtful)
    return Fits(pip, coef, center, *arrays, list(notes))
