"""A network's verdict: criteria with their values, as text and as JSON."""

from __future__ import annotations

import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field

FORMAT_VERSION = 1


@dataclass(frozen=True, kw_only=True)
class Criterion:
    name: str
    value: float  # the worst over `parts`
    passed: bool
    rule: str  # what passing takes, in words
    parts: Mapping[str, float] = field(default_factory=dict)  # by cell, subset or level


@dataclass(frozen=True, kw_only=True)
class Report:
    criteria: Sequence[Criterion]
    panel: str  # what the network was judged on, in words

    @property
    def passed(self) -> bool:
        return all(criterion.passed for criterion in self.criteria)

    def __str__(self) -> str:
        rows = [
            f"  {c.name:<12}{c.value:>9.4f}  {'pass' if c.passed else 'FAIL'}  {c.rule}"
            for c in self.criteria
        ]
        return "\n".join([f"Criteria on {self.panel}", *rows])

    def to_json(self) -> str:
        criteria = {
            c.name: {
                **asdict(c),
                "value": _finite_or_none(c.value),
                "parts": {part: _finite_or_none(value) for part, value in c.parts.items()},
            }
            for c in self.criteria
        }
        header = {"format_version": FORMAT_VERSION, "panel": self.panel, "passed": self.passed}
        return json.dumps({**header, "criteria": criteria}, indent=2)


def _finite_or_none(value: float) -> float | None:
    return value if math.isfinite(value) else None  # JSON has no NaN
