"""What a network reads and what it answers.

Axes: B datasets, n context rows, m query rows, p predictors, d effects. A network takes only the
terms of `Terms.every`, so there are d of those too.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol, TypeAlias

import numpy as np

from linear_pfn.model.posteriors.predictive import Predictive
from linear_pfn.model.problem import Problem
from linear_pfn.model.types import Floats

Array: TypeAlias = Any  # an ndarray, or in training a Tensor


class Rows(NamedTuple):
    """The tables themselves, in float32. Shorter ones are padded with zeros."""

    x: Array  # (B, n, p)
    y: Array  # (B, n)
    x_query: Array  # (B, m, p)


class Inputs(NamedTuple):
    """A batch of problems with one p, and their query rows, all in float64."""

    gram: Array  # (B, d, d)
    moment: Array  # (B, d)
    total: Array  # (B, 1)
    n: Array  # (B, 1)
    intercept_precision: Array  # (B, 1)
    y_bar: Array  # (B, 1)
    queries: Array  # (B, m, d) centred effects
    rows: Rows | None  # if the problems have kept theirs

    @classmethod
    def stack(cls, problems: Sequence[Problem], x_query: Sequence[Floats] = ()) -> "Inputs":
        fields = [np.array([getattr(s, key) for s in problems], float) for key in cls._fields[:-2]]
        fields[2:] = [scalars[:, None] for scalars in fields[2:]]
        queries, rows = np.empty((len(problems), 0, fields[1].shape[1])), None
        if x_query:
            queries = np.array(list(map(Problem.centred_design, problems, x_query)))
        if kept := [problem.rows for problem in problems if problem.rows]:
            x, y = zip(*kept, strict=True)
            rows = Rows(_padded(x), _padded(y), _padded(x_query or [own[:0] for own in x]))
        return cls._make([*fields, queries, rows])

    @property
    def p(self) -> int:
        return math.isqrt(2 * self.moment.shape[1])


def _padded(arrays: Sequence[Floats]) -> np.ndarray:
    stacked = np.zeros((len(arrays), *max(array.shape for array in arrays)), np.float32)
    for place, array in zip(stacked, arrays, strict=True):
        place[: len(array)] = array
    return stacked


class Estimate(NamedTuple):
    log_pip: Array  # (B, d), strictly negative
    coef: Array  # (B, d)


class Answer(NamedTuple):
    estimates: list[Estimate]  # the last is the answer, and any before it are drafts
    law: Any  # of the query rows (B, m), in the network's own form


class Runner(Protocol):
    """A torch network, ready for inference on arrays."""

    reads_rows: bool

    def infer(self, inputs: Inputs) -> Answer:
        """Its estimates are arrays."""

    def joined(self, laws: Sequence[Any]) -> Predictive:
        """All query rows of these answers' laws, in order."""
