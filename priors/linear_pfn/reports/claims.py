"""What one term says: its direction, size, unit and interval, given that it is in the model."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pandas as pd

from linear_pfn.analysis.contrasts import Size, contrast
from linear_pfn.analysis.result import Result
from linear_pfn.data.tables.coding import Coding
from linear_pfn.reports import formatting
from linear_pfn.reports.findings import Findings
from linear_pfn.reports.slopes import (
    coding_of,
    in_order,
    landmarks,
    roles_in_pair,
    seen,
    value_label,
)
from linear_pfn.reports.wording import about

_MOST_SIZES = 8  # in the claim of one term
_CURVE_TAIL = 0.05  # the share of rows beyond each end of a curve's description
Case = tuple[Size | None, str]  # with the words that say where it holds


@dataclass(frozen=True)
class Claims:
    found: Findings
    frame: pd.DataFrame  # the fitted rows

    @property
    def result(self) -> Result:
        return self.found.result

    def of(self, j: int, supposed: bool = False) -> str:
        """`supposed` is for a term that is not selected."""
        terms = self.result.terms
        if terms.is_pair[j]:
            return self._pair(j, supposed)
        claim = self._curve(j) if terms.is_curve[j] else self._main(j)
        return "In the models that hold it: " * supposed + claim

    def _main(self, j: int) -> str:
        """Its numbers are the table's."""
        coding, sizes = coding_of(self.result, j), self._tabled(j)
        if len(sizes) > 1:
            opening = f"compared with {coding.column} = {coding.levels[0]}"
            levels = (_where(coding, place) for place in self._places(j)[1:])
            cases = [*zip(sizes, levels, strict=True)]
        else:
            ((opening, start, end),) = self._steps(j)
            cases = [(sizes[0].times(1 if coding.levels else end - start), "")]
        return self._sentence(self._scope(j) + opening, cases)

    def _curve(self, j: int) -> str:
        """In two stretches, which show a turn or a plateau."""
        (parent,) = self.result.terms.items[j].parents
        coding = coding_of(self.result, parent)
        name, values = coding.column, seen(coding, self.frame)
        stops = landmarks(values, _CURVE_TAIL)
        if len(stops) < 3:  # as when most rows are 0
            stops = np.quantile(np.unique(values), [0, 0.5, 1], method="nearest")
        cases = [
            (contrast(self.result, {name: start}, {name: end}, j), _stretch(coding, start, end))
            for start, end in pairwise(stops)
        ]
        return self._sentence(f"{self._scope(parent)}along a curve", cases)

    def _pair(self, j: int, supposed: bool) -> str:
        """The effect of one parent at each level of the other, or at a low and a high value."""
        result = self.result
        focal, moderator = roles_in_pair(result, self.frame, j)
        name, by = coding_of(result, focal).column, coding_of(result, moderator)
        opening = f"The association with {name} depends on {by.column}."
        opening = "In the models that hold it:" if supposed else opening
        if result.terms.roles[focal] == "absorbed":
            return f"{opening} {self._difference(j, focal, moderator)}"
        curved, settings = self._has_curve(focal), self._settings(moderator)
        steps, sentences = self._steps(focal, curved), [opening]
        for words, start, end in steps[: max(1, _MOST_SIZES // len(settings))]:
            cases = []
            for value, where in settings:
                rows = ({name: own, by.column: value} for own in (start, end))
                cases.append((contrast(result, next(rows), next(rows), j, curved), where))
            sentences.append(self._sentence(words, cases))
        if len(sentences) <= len(steps):
            sentences.append(f"The table has the other levels of {name}.")
        return " ".join(sentences)

    def _difference(self, j: int, focal: int, moderator: int) -> str:
        """Fixed effects leave neither parent an effect of its own, only how the two combine."""
        sizes = self._tabled(j)
        if len(sizes) > 1:
            return "The table has the differences in differences."
        steps = [(coding_of(self.result, k), *self._steps(k)[0]) for k in (focal, moderator)]
        span = math.prod(1 if own.levels else end - start for own, _, start, end in steps)
        opening = f"as a difference in differences, {steps[0][1]} and {steps[1][1]}"
        return self._sentence(opening, [(sizes[0].times(span), "")])

    def _steps(self, j: int, curved: bool = False) -> list[tuple[str, float, float]]:
        """The changes in a main term that are worth telling: their words, and from what to what."""
        coding = coding_of(self.result, j)
        name = coding.column
        if coding.mean_of:
            words, step = self._unit(coding)
            return [(f"{words}, the group's average, with a row's own value held fixed", 0, step)]
        values = seen(coding, self.frame)
        if coding.levels or len(np.unique(values)) == 2:
            first, *others = self._places(j) if coding.levels else np.unique(values)
            against = f"rather than {value_label(coding, first)}"
            return [
                (f"where {name} is {value_label(coding, own)} {against}", first, own)
                for own in others
            ]
        if curved:  # which has no one slope
            low, *_, high = landmarks(values)
            return [(_stretch(coding, low, high), low, high)]
        words, step = self._unit(coding)
        return [(words, coding.mean[0], coding.mean[0] + step)]

    def _unit(self, coding: Coding) -> tuple[str, float]:
        """A ratio for one unit is unreadable if the column's sd is far from 1."""
        sd = coding.sd[0]
        if not self.result.family.ratio or 0.1 <= sd < 10:
            return f"for each unit more of {coding.column}", 1
        step = 10.0 ** math.floor(math.log10(sd))
        return f"for each {step:,.10g} units more of {coding.column}", step

    def _settings(self, j: int) -> list[tuple[float, str]]:
        """The values of a moderator at which an effect is told."""
        coding = coding_of(self.result, j)
        if coding.levels:
            places = sorted(self._places(j), key=in_order(coding).index)
            return [(place, _where(coding, place)) for place in places]
        values = seen(coding, self.frame)
        low, *_, high = landmarks(values)
        if len(np.unique(values)) == 2:
            return [(own, _where(coding, own)) for own in (low, high)]
        return [
            (own, f"at a {mark} {coding.column} of {value_label(coding, own)}")
            for own, mark in ((low, "low"), (high, "high"))
        ]

    def _places(self, j: int) -> list[int]:
        """Among a factor's levels: the reference, and those that the term sets against it."""
        names, predictors = coding_of(self.result, j).names, self.result.terms.predictors
        return [0, *(1 + names.index(predictors[k]) for (k,) in self.result.terms.items[j].effects)]

    def _scope(self, j: int) -> str:
        """Beside a pair a main effect is an average, and beside a group mean one within groups."""
        result, column = self.result, coding_of(self.result, j).column
        pairs = np.flatnonzero(result.terms.is_pair & (result.posterior.pip > 0.5)).tolist()
        is_average = any(j in result.terms.items[k].parents for k in pairs)
        is_within = any(own.mean_of == column for own in result.scaling.codings)
        return "within a group, " * is_within + "on average, " * is_average

    def _has_curve(self, j: int) -> bool:
        curve = self.result.terms.child_of[j, j]
        return bool(curve >= 0 and self.result.is_selected[curve])

    def _tabled(self, j: int) -> list[Size]:
        effects = self.found.with_intervals.effects.iloc[self.result.terms.span(j)]
        return [Size(*row) for row in effects[formatting.IF_IN].to_numpy(float)]

    def _sentence(self, opening: str, cases: Sequence[Case]) -> str:
        parts = [
            self._change(size, where)
            for size, where in cases[:_MOST_SIZES]
            if size and math.isfinite(size.lower)
        ]
        if not parts:
            return "Too few models hold the term to give its size."
        listed = f"{', '.join(parts[:-1])}, and {parts[-1]}" if len(parts) > 1 else parts[0]
        rest = len(cases) - _MOST_SIZES
        more = f" The table has {formatting.counted(rest, 'more level')}." * (rest > 0)
        return f"{opening[0].upper()}{opening[1:]}, {about(self.result).subject} {listed}.{more}"

    def _change(self, size: Size, where: str) -> str:
        ratio, is_clear = self.result.family.ratio, size.lower > 0 or size.upper < 0
        direction = "higher" if size.lower > 0 else "lower" if is_clear else "not clearly different"
        where = where and f" {where}"
        if is_clear and not ratio:
            unsigned = size if size.lower > 0 else Size(-size.mean, -size.upper, -size.lower)
            mean, ends = formatting.size_cells(unsigned, False)
            return f"{direction} by {mean}{where} (95% CrI {ends})"
        mean, ends = map(formatting.signed, formatting.size_cells(size, bool(ratio)))
        measure = f"{ratio} " if ratio else "+" * bool(size.mean > 0)
        return f"{direction}{where} ({measure}{mean}, 95% CrI {ends})"


def _where(coding: Coding, value: float) -> str:
    """A level stands alone only if it is one of several words, and not a code or a mere yes."""
    levels, own = coding.levels, value_label(coding, value)
    are_words = len(levels) > 2 and any(len(name) > 3 and name[0].isalpha() for name in levels)
    return f"for {own}" if are_words else f"where {coding.column} is {own}"


def _stretch(coding: Coding, start: float, end: float) -> str:
    ends = (value_label(coding, own) for own in (start, end))
    return f"as {coding.column} goes from {' to '.join(ends)}"
