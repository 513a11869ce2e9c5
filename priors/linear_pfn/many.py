"""Many datasets at once. Those that the network can take go through it together."""

import warnings
from collections.abc import Iterator, Sized
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd

from linear_pfn.effects import Candidates, Floats, effect_count
from linear_pfn.networks.interface import Tables
from linear_pfn.posterior.amortized import TrainedNetwork, doubt
from linear_pfn.posterior.statistics import Statistics, summarize
from linear_pfn.tables.plain import Plain, position_names
from pfnkit.errors import InputError, require

if TYPE_CHECKING:
    from linear_pfn.estimator import LinearPFN

_EFFECTS_AT_ONCE = 2500  # more would overflow the processor's cache


class Fits(NamedTuple):
    """One row per dataset, and one column per effect. An effect that a dataset lacks is NaN."""

    pip: pd.DataFrame
    coef: pd.DataFrame
    intercept: Floats
    method: np.ndarray
    doubtful: np.ndarray  # the network may be far off, or the sampler has not converged


class _Row(NamedTuple):
    names: tuple[str, ...]
    pip: Floats
    coef: Floats
    intercept: float
    method: str
    doubtful: bool


class _Waiting(NamedTuple):
    stats: Statistics
    sd: Floats  # (p,)
    y_scale: tuple[float, float]


def fit_many(model: "LinearPFN", X: Any, y: Any) -> Fits:
    trained, rows, notes = TrainedNetwork.load(model.weights), dict[int, _Row](), dict[str, int]()
    waiting, is_open = dict[int, dict[int, _Waiting]](), _asks_only_the_network(model, trained)
    for i, (x, outcome) in enumerate(_datasets(X, y)):
        plain = Plain.of(x, outcome) if is_open else None
        if plain is None or not trained.covers(*x.shape):
            rows[i] = _alone(model, x, outcome, i, notes)
            continue
        p, (shift, factor) = x.shape[1], plain.outcome_scale(model.scale_y)
        z = (plain.centred[:-1] / plain.sd[:-1, None]).T
        stats = summarize(trained.prior.model, z, (outcome.astype(float) - shift) / factor)
        waiting.setdefault(p, {})[i] = _Waiting(stats, plain.sd[:-1], (shift, factor))
        if (len(waiting[p]) + 1) * effect_count(p) > _EFFECTS_AT_ONCE:
            rows |= _together(trained, waiting.pop(p))
    for group in waiting.values():
        rows |= _together(trained, group)

    fits = _gather([rows[i] for i in range(len(rows))])
    if notes:
        note, i = next(iter(notes.items()))
        warnings.warn(f"Some datasets gave warnings, such as dataset {i}: {note}", stacklevel=3)
    return fits


def _asks_only_the_network(model: "LinearPFN", trained: TrainedNetwork) -> bool:
    question = "predictors", "categorical", "reference", "always", "moderators", "prior"
    is_default = all(getattr(model, name) is None for name in question)
    is_default &= isinstance(model.interactions, str) and model.interactions == "all"
    is_able = not trained.network.reads_rows and not trained.losses_off - {"predictive"}
    return is_default and is_able and model.method in ("auto", "pfn")


def _datasets(X: Any, y: Any) -> Iterator[tuple[Any, Any]]:
    is_listed = isinstance(y, list | tuple) or (isinstance(y, np.ndarray) and y.ndim > 0)
    form = "y must be a list of outcomes, or an array (datasets, rows)"
    require(is_listed and len(y) and np.iterable(y[0]), form)
    if len(getattr(X, "shape", ())) == 2:
        return ((X, outcome) for outcome in y)
    require(isinstance(X, Sized), "X must be a table, a list of tables, or an array of them")
    require(len(X) == len(y), f"there are {len(X)} tables but {len(y)} outcomes")
    return zip(X, y, strict=True)


def _alone(model: "LinearPFN", x: Any, y: Any, number: int, notes: dict[str, int]) -> _Row:
    try:
        with warnings.catch_warnings(action="ignore"):
            fit = type(model)(**model.get_params()).fit(x, y)
    except InputError as error:
        raise InputError(f"dataset {number}: {error}") from error
    for note in fit.notes_:
        notes.setdefault(note, number)
    doubtful = not fit.converged_ or bool(getattr(fit._posterior, "doubt", None))
    return _Row(
        tuple(fit.effect_names_), fit.pip_, fit.coef_, fit.intercept_, fit.method_, doubtful
    )


def _together(trained: TrainedNetwork, group: dict[int, _Waiting]) -> dict[int, _Row]:
    stats, sds, y_scales = zip(*group.values(), strict=True)
    effects: Candidates = stats[0].candidates
    answer = trained.in_float32.infer(Tables.stack(stats))
    (shift, factor), names = np.transpose(y_scales), tuple(effects.names(position_names(effects.p)))
    coef = answer.coef * factor[:, None] / effects.scales(np.array(sds))
    rows = {}
    for b, (number, own) in enumerate(zip(group, stats, strict=True)):
        intercept = shift[b] + factor[b] * own.intercept(answer.coef[b])
        doubtful = bool(doubt(own, answer.drift[b]))
        rows[number] = _Row(names, answer.pip[b], coef[b], intercept, "pfn", doubtful)
    return rows


def _gather(rows: list[_Row]) -> Fits:
    kinds = sorted(dict.fromkeys(row.names for row in rows), key=len, reverse=True)
    columns = pd.Index(dict.fromkeys(name for names in kinds for name in names))
    places = {names: columns.get_indexer(list(names)) for names in kinds}
    pip, coef = np.full((2, len(rows), len(columns)), np.nan)
    for i, row in enumerate(rows):
        pip[i, places[row.names]], coef[i, places[row.names]] = row.pip, row.coef
    _, _, _, *rest = zip(*rows, strict=True)
    frames = (pd.DataFrame(values, columns=columns) for values in (pip, coef))
    return Fits._make([*frames, *map(np.array, rest)])
