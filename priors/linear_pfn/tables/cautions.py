"""Features of a table that a fit survives, but that its reader should know of."""

import numpy as np

from linear_pfn.effects import Floats
from linear_pfn.posterior.statistics import Statistics
from linear_pfn.prior.model import LinearModel
from linear_pfn.tables.names import listing
from linear_pfn.tables.prepare import Prepared

_SCREENED_ROWS = 2000


def table_cautions(data: Prepared, stats: Statistics) -> list[str]:
    y, names, n, p, notes = data.y, np.array(data.scaling.predictors), stats.n, stats.p, []
    if ((y == y.min()) | (y == y.max())).all():
        notes.append("The outcome takes only two values, but the model assumes Gaussian noise.")

    step = 1 + n // _SCREENED_ROWS
    x, codings = np.concatenate(list(data.chunks(step))).T, data.scaling.codings
    if len(codings) < p:  # a factor's levels become distinct numbers
        by_column = [x[data.scaling.owners == j] for j in range(len(codings))]
        x = np.array([np.sqrt(np.arange(1, len(own) + 1)) @ own for own in by_column])
    sources = [codings[j].column for j in _suspects(x, y[::step]) if _determines(x[j], y[::step])]
    if sources:
        notes.append(f"The outcome is an exact function of {listing(sources)}, or has its order.")

    correlations = stats.gram[:p, :p] / n
    eigenvalues, vectors = np.linalg.eigh(correlations)
    involved = (vectors[:, eigenvalues < 1e-10] ** 2).sum(axis=1) > 1e-6
    if n <= p:  # some dependence is then inevitable, so only copies are worth a note
        involved = (np.abs(correlations) > 1 - 1e-10).sum(axis=1) > 1
    if dependent := names[involved].tolist():
        notes.append(f"Linearly dependent, so they share their evidence: {listing(dependent)}.")
    return notes


def scale_caution(model: LinearModel, y: Floats) -> list[str]:
    typical = np.sqrt(model.noise_scale / model.noise_shape)
    if typical / 10 < y.std() < 50 * typical and abs(y.mean()) < 10 * max(typical, y.std()):
        return []
    found = f"mean {y.mean():.3g} and sd {y.std():.3g}"
    return [f"The outcome has {found}, far from the prior's scale. Consider scale_y=True."]


def _suspects(x: Floats, y: Floats) -> list[int]:
    """The few columns (columns, n) along which y turns at most once, or stays put within ties."""
    order = x.argsort(axis=1)
    steps, tied = np.abs(np.diff(y[order])), np.diff(np.sort(x, axis=1)) == 0
    is_smooth = steps.sum(axis=1) <= 2.5 * np.ptp(y)
    is_level = tied.any(axis=1) & (np.vecdot(steps, tied) == 0)
    return np.flatnonzero(is_smooth | is_level).tolist()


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
