"""Signs that rows are not independent: residuals that agree within groups, or along time."""

import math
from collections.abc import Collection, Iterator
from dataclasses import replace
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.special import fdtrc, ndtri

from linear_pfn.data.tables.column_names import GROUP, TIME, is_named
from linear_pfn.data.tables.columns import DATE, IDENTIFIER, LABEL, MANY_VALUES, floats
from linear_pfn.data.tables.design import MOST_CROSSED, MOST_GROUPINGS
from linear_pfn.data.tables.groupings import Grouping
from linear_pfn.data.tables.prepare import Prepared
from linear_pfn.data.tables.times import read_times
from linear_pfn.model.curves import mid_ranks
from linear_pfn.model.likelihoods.law import Outcomes
from linear_pfn.model.noise.passes import Passes
from linear_pfn.model.noise.residuals import Residuals
from linear_pfn.model.noise.serial import autocorrelation
from linear_pfn.model.terms import Terms
from linear_pfn.model.types import Floats, Ints
from pfnkit.errors import InputError

_FEWEST_GROUPS = 5
_LONG_SERIES = 0.8  # of a group's rows follow another; with fewer, its slope looks the same
_LEVEL, _LEVEL_AS_Z = 0.01, 2.33  # of both tests


class Dependence:
    """Among the columns of `frame`, but for those that the user has `named`."""

    def __init__(self, frame: pd.DataFrame, table: Prepared, named: Collection[str]) -> None:
        self._frame, self._table = frame, table
        uses = (use for use in table.account.columns[1:] if use.role in ("numeric", "left out"))
        self._uses = [use for use in uses if use.column not in named]

    def groups(self) -> pd.DataFrame | None:
        """For all rows read. A row without a label is a group of its own."""
        found: dict[str, Ints] = {}
        for name, codes in sorted(self._identifiers(), key=lambda own: -own[1].max()):
            own, others = codes[self._table.rows], [*found.values()]
            is_new = all(
                len(np.unique(np.c_[codes, other], axis=0)) > codes.max() + 1 for other in others
            )
            has_room = not others or sum(c.max() + 1 for c in (*others[1:], codes)) <= MOST_CROSSED
            if is_new and has_room and len(found) < MOST_GROUPINGS and self._agree(own):
                found[name] = codes
        return pd.DataFrame(found, self._frame.index) if found else None

    def time(self) -> tuple[str, float] | None:
        """The column along which the residuals are most autocorrelated, and that correlation."""
        found = []
        for name, role, detail, *_ in self._uses:
            if detail != DATE and not is_named(name, TIME):
                continue
            try:
                data = replace(
                    self._table.observed, time=read_times(self._frame[name])[self._table.rows]
                )
            except InputError:
                continue
            previous = data.previous(data.units)
            follows = np.flatnonzero(previous >= 0)
            assert data.time is not None
            steps = data.time[follows] - data.time[previous[follows]]
            # A predictor with such a name may be a duration, along which the outcome only bends.
            is_regular = steps == np.median(steps) if role == "numeric" and len(steps) else True
            is_long = len(steps) > (_LONG_SERIES if data.groupings else 0.5) * len(previous)
            if is_long and np.mean((steps > 0) & is_regular) > 0.8:
                rho = min(autocorrelation(self._errors, previous, data.units), 1)
                found += [(name, rho)] * (rho * math.sqrt(len(steps)) > _LEVEL_AS_Z)
        return max(found, key=lambda own: own[1], default=None)

    def _identifiers(self) -> Iterator[tuple[str, Ints]]:
        for name, role, detail, *_ in self._uses:
            if not (
                detail in (LABEL, MANY_VALUES, DATE)
                or is_named(name, GROUP)
                or IDENTIFIER.fullmatch(name)
            ):
                continue
            column = self._frame[name]
            if column.dtype.kind == "f" and (floats(column) % 1 > 0).any():
                continue
            codes = Grouping.of([column]).labels.cat.codes.to_numpy(int, copy=True)
            sizes = np.bincount(codes[codes >= 0])
            # A predictor with a dozen values or fewer is more likely a scale or a factor.
            fewest = 13 if role == "numeric" else _FEWEST_GROUPS
            if sizes[sizes > 1].sum() >= len(codes) / 2 and len(sizes) >= fewest:
                codes[codes < 0] = len(sizes) + np.arange((codes < 0).sum())
                yield name, codes

    def _agree(self, codes: Ints) -> bool:
        """By the F test of a one-way analysis of variance."""
        errors, groups = self._errors, np.unique(codes, return_inverse=True)[1]
        between = np.bincount(groups, errors) ** 2 @ (1 / np.bincount(groups))
        freedom, within = (groups.max(), len(errors) - groups.max() - 1), errors @ errors - between
        return (
            min(freedom) > 0
            and fdtrc(*freedom, between * freedom[1] / max(within * freedom[0], 1e-300)) < _LEVEL
        )

    @cached_property
    def _errors(self) -> Floats:
        """Of the outcome's normal scores on the main effects, which suits any family."""
        data, names = self._table.observed, self._table.scaling.predictors
        y = data.y / np.exp(data.offset) / Outcomes(data).companion.clip(1)
        y = ndtri(np.interp(y, *mid_ranks(y)))
        data = replace(data, x=np.nan_to_num(data.x)) if isinstance(data.x, np.ndarray) else data
        passes = Passes(Terms.singles(names, ()), data)
        passes = passes.absorbing(y, data.weights) if data.absorbed else passes
        fit = Residuals(passes, y - passes.absorbed, np.ones(len(y)))
        errors = fit.y - passes.signal(fit.pilot.coef)
        return errors - errors.mean()
