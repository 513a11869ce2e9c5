"""The shapes that a curve can take: a penalized spline without its straight part.

The knots of cubic B-splines lie halfway between equal steps in rank and equal steps in value, so
that both the bulk of a skewed predictor and its tail get some. Their coefficients are a sum of
cosines, with less prior variance for each faster one. What a line can fit is taken out, and of
the rest the few shapes with the most variance are kept.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from linear_pfn.model.types import Floats

KNOT_ROWS = 20_000  # that place a curve's knots
SPLINES = 12
SHAPES = 6
_RANK_KNOTS = 200
DECAY = 1.5  # the k-th cosine has a prior sd of k to the minus this
_KNOTS = np.pad(np.linspace(0, 2, SPLINES - 2), 3, mode="edge")
_SPEEDS = np.arange(1, SPLINES)
_COSINES = np.cos(np.outer(np.linspace(0, np.pi, SPLINES), _SPEEDS)) / _SPEEDS**DECAY


@dataclass(frozen=True, eq=False)
class Curve:
    """Maps z-scores (n,) to shapes (n, width), which are straight beyond the data."""

    spline: Any  # a BSpline with a value for each shape
    slope: Floats  # (width,) of the line that was taken out

    @classmethod
    def through(cls, x: Floats) -> "Curve | None":
        """Independent N(0, 1) weights give a curve of variance 1, which is 0 at 0.

        None if x has only two values.
        """
        from scipy.interpolate import BSpline  # late, as it is slow to import

        values, ranks = mid_ranks(x)
        if len(values) < 3:
            return None
        places = sum((own - own[0]) / np.ptp(own) for own in (values, ranks))
        knots = np.interp(_KNOTS, places, values)
        shapes = BSpline.construct_fast(knots, _COSINES, 3)(np.append(x, 0))
        at_zero, shapes, line = shapes[-1], shapes[:-1] - shapes[:-1].mean(axis=0), x - x.mean()
        slope = line @ shapes / (line @ line)
        shapes -= line[:, None] * slope
        sizes, turns = np.linalg.eigh(shapes.T @ shapes)
        kept = slice(None, -1 - min(SHAPES, len(values) - 2), -1)
        mix = turns[:, kept] * np.sqrt(len(x) / sizes[kept].sum())
        return cls(BSpline.construct_fast(knots, (_COSINES - at_zero) @ mix, 3), slope @ mix)

    @classmethod
    def of_ranks(cls, x: Floats) -> "Curve":
        """Cosines in the ranks, which can step between two common values."""
        from scipy.interpolate import make_interp_spline

        values, ranks = mid_ranks(x)
        if len(values) > _RANK_KNOTS:  # a spline's cost grows with its knots
            kept = np.unique(ranks.searchsorted(np.linspace(ranks[0], ranks[-1], _RANK_KNOTS)))
            values, ranks = values[kept], ranks[kept]
        speeds = _SPEEDS[: len(values) - 1]
        shapes = np.cos(np.pi * ranks[:, None] * speeds) / speeds**DECAY
        return cls(make_interp_spline(values, shapes, k=1), np.zeros(len(speeds)))

    @classmethod
    def square(cls, x: Floats) -> "Curve":
        from scipy.interpolate import make_interp_spline

        values = np.linspace(x.min(), x.max(), 3)
        return cls(make_interp_spline(values, values[:, None] ** 2, k=2), np.zeros(1))

    @property
    def width(self) -> int:
        return len(self.slope)

    def __call__(self, x: Floats) -> Floats:
        inside = x.clip(self.spline.t[0], self.spline.t[-1])
        shapes, beyond = self.spline(inside) - x[:, None] * self.slope, x != inside
        if beyond.any():
            shapes[beyond] += self.spline(inside[beyond], 1) * (x - inside)[beyond, None]
        return shapes


def mid_ranks(x: Floats) -> tuple[Floats, Floats]:
    """The distinct values, and their ranks as shares. Tied rows get the middle of theirs."""
    values, counts = np.unique(x, return_counts=True)
    return values, (counts.cumsum() - counts / 2) / len(x)
