"""A network's verdict: criteria with their values, as text and as JSON."""

from __future__ import annotations

import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

FORMAT_VERSION = 1
CRITERIA_FILE = "criteria.json"


@dataclass(frozen=True, kw_only=True)
class Criterion:
    name: str
    value: float  # the worst over `parts`
    passed: bool | None  # None if the criterion does not apply
    rule: str  # in words: what passing takes, or why it does not apply
    parts: Mapping[str, float] = field(default_factory=dict)  # by cell, subset or level

    @classmethod
    def not_applicable(cls, name: str, reason: str) -> Criterion:
        return cls(name=name, value=math.nan, passed=None, rule=reason)

    def __str__(self) -> str:
        if self.passed is None:
            return f"{self.name:<12}not applicable: {self.rule}"
        return (
            f"{self.name:<12}{self.value:>9.4f}  {'pass' if self.passed else 'FAIL'}  {self.rule}"
        )


class Diagram(NamedTuple):
    """A figure in which a perfect network lies on the diagonal."""

    x_label: str
    y_label: str
    series: Mapping[str, Any]  # x and y, by label
    style: str = "-"  # a format string of matplotlib


@dataclass(frozen=True, kw_only=True)
class Report:
    criteria: Sequence[Criterion]
    panel: str  # what the network was judged on, in words
    # Only for the logs of a run, by name.
    curves: Mapping[str, float] = field(default_factory=dict, compare=False, repr=False)
    figures: Mapping[str, Diagram] = field(default_factory=dict, compare=False, repr=False)

    @property
    def passed(self) -> bool:
        return all(c.passed for c in self.criteria if c.passed is not None)

    def __str__(self) -> str:
        return "\n  ".join([f"Criteria on {self.panel}", *map(str, self.criteria)])

    def to_json(self) -> str:
        criteria = {
            c.name: {
                **vars(c),
                "value": _finite_or_none(c.value),
                "passed": None if c.passed is None else bool(c.passed),
                "parts": {part: _finite_or_none(value) for part, value in c.parts.items()},
            }
            for c in self.criteria
        }
        header = {"format_version": FORMAT_VERSION, "panel": self.panel, "passed": self.passed}
        return json.dumps({**header, "criteria": criteria}, indent=2)


def _finite_or_none(value: float) -> float | None:
    return float(value) if math.isfinite(value) else None  # JSON has no NaN
