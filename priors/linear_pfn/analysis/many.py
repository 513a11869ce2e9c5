"""Many datasets: each fitted as any other, and gathered into tables."""

from collections.abc import Iterator
from dataclasses import dataclass
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from joblib import Parallel, delayed

from linear_pfn.analysis.fitting import Analysis
from linear_pfn.analysis.result import Result
from linear_pfn.analysis.settings import Settings
from linear_pfn.analysis.user_data import UserData
from linear_pfn.model.notes import Note
from linear_pfn.model.terms import Terms
from linear_pfn.model.types import Floats, Ints
from pfnkit.errors import InputError, require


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
    errors: list[str | None]  # why a dataset was refused
    warnings: list[dict[str, str]]  # the notes of that severity, by kind


class _Row(NamedTuple):
    """The little that is kept of a result, and sent back by a worker."""

    terms: Terms = Terms((), ())
    pip: Floats = np.empty(0)
    coef: Floats = np.empty(0)
    center: Floats = np.empty(0)
    intercept: float = np.nan
    n_rows: int = 0
    method: str = ""
    doubtful: bool = False
    notes: tuple[Note, ...] = ()
    references: tuple[tuple[str, str], ...] = ()  # each factor with its reference level
    error: str | None = None

    @classmethod
    def of(cls, result: Result) -> "_Row":
        return cls(
            result.terms,
            result.pip,
            result.coef,
            result.scaling.center,
            result.intercept,
            result.account.rows_used,
            result.engine.name,
            doubtful=bool(result.posterior.doubt) or not result.posterior.converged,
            notes=tuple(result.notes),
            references=tuple((c.column, c.levels[0]) for c in result.scaling.codings if c.levels),
        )


def fit_many(settings: Settings, X: Any, y: Any, on_error: str, n_jobs: int | None) -> Fits:
    require(on_error in ("raise", "record"), "on_error must be 'raise' or 'record'")
    is_count = isinstance(n_jobs, Integral) and n_jobs != 0
    require(n_jobs is None or is_count, "n_jobs must be a number of processes, or -1 for all cores")
    analysis = Analysis(settings)
    # Seeds are drawn here, so that no answer depends on the number of workers.
    jobs = (
        delayed(_fit_one)(analysis, number, UserData(*dataset), settings.next_seed(), on_error)
        for number, dataset in enumerate(_datasets(X, y))
    )
    rows, references = Parallel(n_jobs)(jobs), dict[str, str]()
    for i, row in enumerate(rows):  # one column of the tables must hold one contrast
        for column, level in row.references:
            if (earlier := references.setdefault(column, level)) != level:
                error = InputError(
                    f"{column!r} has the reference level {level!r} here and {earlier!r} before; "
                    f"choose one for all, as in reference={{{column!r}: {earlier!r}}}"
                )
                rows[i] = _refused(i, error, on_error)
    return _gather(rows)


def _fit_one(analysis: Analysis, number: int, dataset: UserData, seed: int, on_error: str) -> _Row:
    try:
        return _Row.of(analysis.fit(dataset, seed))
    except InputError as error:
        return _refused(number, error, on_error)


def _refused(number: int, error: InputError, on_error: str) -> _Row:
    if on_error == "raise":
        raise InputError(f"dataset {number}: {error}") from error
    return _Row(error=str(error))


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


def _gather(rows: list[_Row]) -> Fits:
    """Effects match by their predictors, in whatever order a table has those."""
    names, places = dict[frozenset[str], str](), dict[Terms, Ints]()
    numbers: dict[frozenset[str], int] = {}
    for terms in sorted(
        dict.fromkeys(row.terms for row in rows), key=lambda t: len(t.effects), reverse=True
    ):
        keys = [*map(frozenset, terms.effect_parts)]
        names = dict(zip(keys, terms.effect_names, strict=True)) | names
        places[terms] = np.array([numbers.setdefault(key, len(numbers)) for key in keys], int)

    values = np.full((3, len(rows), len(numbers)), np.nan)
    for i, row in enumerate(rows):
        own = places[row.terms]
        values[0, i, own], values[1, i, own] = row.pip, row.coef
        values[2, i, own[: len(row.center)]] = row.center
    pip, coef, center = (pd.DataFrame(v, columns=[names[key] for key in numbers]) for v in values)
    scalars = "intercept", "n_rows", "method", "doubtful"
    return Fits(
        pip,
        coef,
        center.dropna(axis=1, how="all"),
        **{key: np.array([getattr(row, key) for row in rows]) for key in scalars},
        notes=[[note.text for note in row.notes] for row in rows],
        errors=[row.error for row in rows],
        warnings=[{n.kind: n.text for n in row.notes if n.severity == "warning"} for row in rows],
    )
