"""Features of a table that a fit survives, but that its reader should know of."""

from collections.abc import Iterable

import numpy as np
from scipy.linalg.lapack import dpotrf

from linear_pfn.data.tables.coding import Scaling
from linear_pfn.model.names import listing
from linear_pfn.model.notes import Note
from linear_pfn.model.observed import Observed
from linear_pfn.model.problem import Problem
from linear_pfn.model.types import Floats

_SCREENED_ROWS, _GLANCED_ROWS = 2000, 48
_FEW_GROUPS, _FEW_ROWS = 15, 30


def table_cautions(
    data: Observed, scaling: Scaling, problem: Problem, has_sandwich: bool
) -> list[Note]:
    names, codings, n, notes = scaling.predictors, scaling.codings, problem.n, []
    p, step = len(names), 1 + len(data.y) // _SCREENED_ROWS
    x, y = data.x[::step].T, data.y
    if len(codings) < p:  # a factor's levels become distinct numbers
        by_column = [x[scaling.owners == j] for j in range(len(codings))]
        x = np.array([np.sqrt(np.arange(1, len(own) + 1)) @ own for own in by_column])
    sources = [codings[j].column for j in _suspects(x, y[::step]) if _determines(x[j], y[::step])]
    if sources:
        text = f"The outcome is an exact function of {listing(sources)}, or has its order."
        notes.append(Note.warning("determined_outcome", text))

    count = min((own.max() + 1 for own in data.groupings.values()), default=_FEW_GROUPS)
    if count < _FEW_GROUPS and not has_sandwich:  # whose degrees of freedom allow for that
        text = (
            f"There are only {count} groups. With fewer than {_FEW_GROUPS}, their variance is "
            "poorly known, and the evidence for what differs between groups may be overstated. "
            "Use the robust model, or the groups as a factor."
        )
        notes.append(Note.warning("few_groups", text))

    notes += _weight_cautions(data)
    if dependent := [names[j] for j in _dependent(problem.gram[:p, :p] / n, n)]:
        text = f"Linearly dependent, so they share their evidence: {listing(dependent)}."
        notes.append(Note.warning("dependent_predictors", text))
    return notes


def _weight_cautions(data: Observed) -> list[Note]:
    rows = len(data.y)
    if data.counts is not None and ((data.counts % 1).any() or data.n > 100 * rows > 100**2):
        text = (
            f"The weights count as frequencies, so {rows} rows give the evidence of {data.n:,.0f} "
            "cases. If they are sampling weights, set the weight type to 'survey'."
        )
        return [Note.warning("weights_as_counts", text)]
    if data.survey is not None and (worth := rows**2 / (data.survey @ data.survey)) < min(
        _FEW_ROWS, rows / 2
    ):
        text = (
            f"A few rows hold most of the weight, which leaves the precision of about {worth:.0f} "
            "rows. The evidence may be much overstated; consider trimming the weights."
        )
        return [Note.warning("extreme_weights", text)]
    return []


def _dependent(correlations: Floats, n: float) -> Iterable[int]:
    p = len(correlations)
    if n <= p:  # some dependence is then inevitable, so only copies are worth a note
        return np.flatnonzero((np.abs(correlations) > 1 - 1e-10).sum(axis=1) > 1)
    if not dpotrf(correlations - 1e-10 * np.eye(p))[1]:  # the usual case, found quickly
        return []
    eigenvalues, vectors = np.linalg.eigh(correlations)
    return np.flatnonzero((vectors[:, eigenvalues < 1e-10] ** 2).sum(axis=1) > 1e-6)


def _suspects(x: Floats, y: Floats) -> list[int]:
    """The few columns (columns, n) along which y turns at most once, or stays put within ties."""
    has_levels = np.count_nonzero(np.diff(np.sort(y))) <= len(y) / 4
    if not has_levels:  # only the former can hold, and a few rows tell
        x, y = x[:, :_GLANCED_ROWS], y[:_GLANCED_ROWS]
    along = y.take(x.argsort(axis=1))
    steps = np.abs(along[:, 1:] - along[:, :-1])
    is_suspect = steps.sum(axis=1) <= 2.5 * (y.max() - y.min())
    if has_levels:
        tied = np.diff(np.sort(x, axis=1)) == 0
        is_suspect |= tied.any(axis=1) & (np.vecdot(steps, tied) == 0)
    return is_suspect.nonzero()[0].tolist()


def _determines(x: Floats, y: Floats) -> bool:
    """Whether y is a line in x or, given enough rows, a parabola, monotone, or set by x's level."""
    if not np.ptp(y):
        return False
    enough, y = len(x) >= 20, (y - y.mean()) / y.std()
    powers = np.vander(x, 3 if enough else 2)
    if np.var(y - powers @ np.linalg.lstsq(powers, y)[0]) < 1e-9:
        return True
    order = x.argsort()
    tied, steps = np.diff(x[order]) == 0, np.diff(y[order])
    monotone = (steps >= 0).all() or (steps <= 0).all()
    return bool(enough and not steps[tied].any() and (monotone or tied.mean() > 0.8))
