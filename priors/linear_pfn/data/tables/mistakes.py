"""Rows that are not what a fit takes them for, in ways that would change its answer unnoticed."""

from collections.abc import Collection, Iterator

import numpy as np
import pandas as pd
from scipy.special import fdtrc

from linear_pfn.data.tables import column_names as names
from linear_pfn.data.tables.columns import floats, is_factor
from linear_pfn.data.tables.design import LARGEST_LOG, Design
from linear_pfn.data.tables.groupings import Grouping
from linear_pfn.data.tables.prepare import Prepared
from linear_pfn.model.names import as_argument
from linear_pfn.model.notes import Note
from linear_pfn.model.types import Floats, Ints
from pfnkit.errors import require

_LEVEL = 0.01  # of the F tests
_FEWEST_CELLS = 8


def refuse_imputations(frame: pd.DataFrame, named: Collection[str]) -> None:
    """As mice, SPSS, SAS and Stata stack them: equal parts numbered from 1, after any original."""
    for name in (n for n in frame if n not in named and names.is_named(n, names.IMPUTATION)):
        sizes = pd.to_numeric(frame[name].astype(object), errors="coerce").value_counts()
        sizes = sizes[sizes.index != 0]
        is_stack = sorted(sizes.index) == [*range(1, len(sizes) + 1)] and sizes.nunique() == 1
        require(
            not is_stack or len(sizes) < 2,
            f"{name!r} numbers {len(sizes)} stacked imputations, so each case would count that "
            "many times. Give the table with its gaps, and --missing impute. If the column is "
            "something else, rename it",
        )


def exposure_notes(design: Design, table: Prepared) -> list[Note]:
    """For one that is a logarithm already, as R's and SAS's offsets are."""
    if "exposure" not in design.companions:
        return []
    column, data = design.companions["exposure"], table.observed
    values = floats(column)[table.rows]
    if values.max() > LARGEST_LOG or not (values % 1).any():
        return []

    def fit(offset: Floats) -> float:  # the Poisson log likelihood, with only an intercept
        return float(data.weights * data.y @ (offset - np.log(data.weights @ np.exp(offset))))

    # A rate that merely grows with the exposure seldom gains as much again.
    none, as_given, as_log = fit(0 * values), fit(np.log(values)), fit(values)
    if as_log - as_given < max(10, (as_given - none) / 2):
        return []
    text = (
        f"The counts grow like exp({column.name}). If that column is a logarithm, give the time or "
        "size itself as the exposure."
    )
    return [Note.warning("logged_exposure", text)]


def restart_notes(frame: pd.DataFrame, design: Design, table: Prepared) -> list[Note]:
    """For clusters whose numbers start again within another column, as animals within diets.

    Rows with one number then have nothing in common, unless they share that column too.
    """
    notes, rows, y = [], table.rows, table.observed.y
    if any(len(own.columns) > 1 for own in design.groups):  # the user has said what is nested
        return []
    named = (own for own in design.groups if own.name in frame)
    for own in sorted(named, key=lambda own: own.labels.nunique()):
        groups = own.on_rows(rows)[0]
        for outer in _coarse_columns(design, table, own):
            within = outer.on_rows(rows)[0]
            cells = pd.factorize(within * (groups.max() + 1) + groups)[0]
            if not max(_FEWEST_CELLS, 1.5 * (groups.max() + 1)) <= cells.max() + 1 <= len(y) / 2:
                continue
            nested = repr(f"{outer.name}:{own.name}")
            advice = (
                f"the numbers in {own.name!r} seem to start again in each {outer.name!r}. If so, "
                f"use --cluster {nested}. If not, use --cluster {as_argument(own.name)} {nested}"
            )
            for name, column in table.columns.items():
                values = np.zeros(len(y)) if is_factor(column) else floats(column)[rows]
                is_trait = not np.ptp(values - values[np.unique(cells, True)[1]][cells])
                if is_trait and len(np.unique(values)) > max(within.max() + 1, cells.max() / 2):
                    is_own = _belongs_to_cells(values, within, groups, cells)
                    require(not is_own, f"to judge by {name!r}, {advice}")
            if _belongs_to_cells(y, within, groups, cells):
                notes.append(
                    Note.warning("repeated_identifier", f"To judge by the outcome, {advice}.")
                )
    return notes[:1]


def _coarse_columns(design: Design, table: Prepared, own: Grouping) -> Iterator[Grouping]:
    """The other clusters and the factors. Over time, the same numbers are the same units."""
    others = [other.labels for other in design.groups if other is not own]
    for column in (*others, *table.columns.values()):
        is_coarse = is_factor(column) or names.is_named(column.name, names.BLOCK, names.CATEGORY)
        is_time = names.is_named(column.name, names.TIME)
        if is_coarse and not is_time and not column.iloc[table.rows].hasnans:
            yield Grouping.of([column])


def _belongs_to_cells(values: Floats, outer: Ints, groups: Ints, cells: Ints) -> bool:
    """Whether the values differ between cells, and no more between groups than that explains."""

    def means(of: Floats, codes: Ints) -> Floats:
        return (np.bincount(codes, of) / np.bincount(codes))[codes]

    spread, values = values.std(), values - means(values, outer)
    if values.std() <= 1e-9 * spread:  # the outer column leaves only rounding errors
        return False
    by_group, by_cell = means(values, groups), means(values, cells)
    squares = np.sum(np.square([by_group, by_cell - by_group, values - by_cell]), axis=1) + 1e-200
    freedom = groups.max(), cells.max() - groups.max() - outer.max(), len(cells) - cells.max() - 1
    ratios = [squares[k] / squares[k + 1] * freedom[k + 1] / max(freedom[k], 1) for k in (0, 1)]
    return bool(fdtrc(*freedom[:2], ratios[0]) > _LEVEL > fdtrc(*freedom[1:], ratios[1]))
