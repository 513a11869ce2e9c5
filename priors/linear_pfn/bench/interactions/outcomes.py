"""Outcomes with a real column's curvature, unequal variance and tails, and one pair or none.

One column of a table is fitted by an additive model of the others. Its smoother is deliberately not
the product's: a line plus an unpenalized polynomial in the predictor's ranks. Further variants see
that model's score as a binary outcome, a rating, a count or with a ceiling.
"""

import zlib
from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import orth
from scipy.stats import rankdata

from linear_pfn.bench.datasets import generator
from linear_pfn.bench.tables import Table
from linear_pfn.model.terms import z_score
from linear_pfn.model.types import Floats, Ints

CLUSTERED = "clustered", "clustered_slopes", "planted_cross_level"
VARIANTS = "null", "skewed_null", "clean", "planted", "planted_clean", *CLUSTERED
SCALES = "binary", "rating", "count", "ceiling"
ON_REQUEST = (*SCALES, *(f"planted_{scale}" for scale in SCALES))  # since they take longer
_DEGREE = 4
_PLANTED_T = 5
_GROUPS, _GROUPED_ROWS = 40, 400
_GROUP_SHARE, _SLOPE_SD = 0.25, 0.4  # of the noise variance, and in units of its sd


class Outcome(NamedTuple):
    x: Floats  # (n, p) z-scored
    y: Floats  # (n,)
    pair: int | None  # the planted one, by its place among the pairs
    groups: Ints | None = None  # (n,)

    def score(self, scores: Floats) -> dict[str, Any]:
        """Of a method's scores for all pairs, the highest false one and the planted one."""
        if self.pair is None:
            return {"false": scores.max(), "found": None}
        return {"false": np.delete(scores, self.pair).max(), "found": scores[self.pair]}


class Source(NamedTuple):
    """One draw on one table: which column is the outcome."""

    table: Table
    number: int  # names the draw in a folder of results, and seeds it
    column: int

    @property
    def half(self) -> str:
        """The robust model was tuned on one half of the tables, whatever the seed."""
        return "held_out" if zlib.crc32(self.table.name.encode()) % 2 else "tuning"

    def has(self, variant: str) -> bool:
        return variant not in CLUSTERED or len(self.table.x) >= _GROUPED_ROWS

    def outcome(self, variant: str, seed: int) -> Outcome:
        rng, fit = generator(seed, self.number, variant), _Additive.of(self.table.x, self.column)
        x, n = fit.x, len(fit.x)
        if variant in CLUSTERED:
            return _clustered(fit, variant, rng)
        if variant in ON_REQUEST:
            return _on_a_scale(fit, variant, rng)
        if variant.endswith("clean"):
            line = x @ np.linalg.lstsq(x, fit.y)[0]
            mean, sd = line, np.full(n, (fit.y - line).std(ddof=x.shape[1] + 1))
            noise = rng.standard_normal(n)
        else:
            mean, sd = fit.mean, np.abs(fit.residuals)
            noise = (
                rng.exponential(size=n) - 1 if variant == "skewed_null" else rng.choice([-1, 1], n)
            )
        if not variant.startswith("planted"):
            return Outcome(x, mean + sd * noise, None)

        a, b = fit.pairs[rng.integers(len(fit.pairs))]
        new = fit.unexplained(x[:, a] * x[:, b])
        size = rng.choice([-1, 1]) * _PLANTED_T * np.linalg.norm(new * sd) / (new @ new)
        place = [*combinations(range(x.shape[1]), 2)].index((a, b))
        return Outcome(x, mean + size * x[:, a] * x[:, b] + sd * noise, place)


def _on_a_scale(fit: "_Additive", variant: str, rng: np.random.Generator) -> Outcome:
    """A linear score of variance 1, seen through noise. A pair has its t in what is seen."""
    x, n, scale = fit.x, len(fit.x), variant.removeprefix("planted_")
    score, place = z_score(x @ np.linalg.lstsq(x, fit.y)[0]), None
    if scale != variant:
        a, b = fit.pairs[rng.integers(len(fit.pairs))]
        root = np.sqrt(_information(scale, score))
        new, known = root * x[:, a] * x[:, b], orth(root[:, None] * fit.basis, 1e-8)
        size = _PLANTED_T / np.linalg.norm(new - known @ (known.T @ new))
        score = score + rng.choice([-1, 1]) * size * x[:, a] * x[:, b]
        place = [*combinations(range(x.shape[1]), 2)].index((a, b))
    if scale == "count":
        return Outcome(x, rng.poisson(_rate(score) * rng.gamma(5, 0.2, n)).astype(float), place)
    latent = score + rng.standard_normal(n)
    if scale == "ceiling":
        return Outcome(x, np.minimum(latent, np.quantile(latent, 0.7)), place)
    shares = [0.7] if scale == "binary" else [0.05, 0.15, 0.35, 0.65]
    return Outcome(x, np.digitize(latent, np.quantile(latent, shares)).astype(float), place)


def _rate(score: Floats) -> Floats:
    return np.exp(np.minimum(0.7 + 0.6 * score, 9))


def _information(scale: str, score: Floats) -> Floats:
    """Roughly each row's, about its score."""
    if scale == "count":
        return 0.36 / (1 / _rate(score) + 0.2)
    near = np.exp(-((score - 0.75) ** 2) / 2.6) * 0.64  # as a probit's, around its cut
    return {"binary": near, "rating": 0.8 / (1 + np.exp(2 * score - 3))}.get(
        scale, np.maximum(near, score < 0)
    )


def _clustered(fit: "_Additive", variant: str, rng: np.random.Generator) -> Outcome:
    """The linear fit of rows in equal groups, where half the predictors are their group's."""
    (n, p), coef = fit.x.shape, np.linalg.lstsq(fit.x, fit.y)[0]
    sd, groups = (fit.y - fit.x @ coef).std(), rng.permutation(n) % _GROUPS
    shared, own = np.split(rng.permutation(p), [p // 2])
    x = fit.x.copy()
    for j in shared:
        while np.ptp(values := rng.choice(fit.x[:, j], _GROUPS)) == 0:
            pass
        x[:, j] = z_score(values[groups])

    u = np.full((n, 1), np.sqrt(_GROUP_SHARE))  # the random effects' columns
    u = u if variant == "clustered" else np.hstack([u, _SLOPE_SD * x[:, own]])
    noise = np.vecdot(u, rng.standard_normal((_GROUPS, u.shape[1]))[groups])
    y = x @ coef + sd * (noise + np.sqrt(1 - _GROUP_SHARE) * rng.standard_normal(n))
    if not variant.startswith("planted"):
        return Outcome(x, y, None, groups)

    a, b = sorted([shared[0], own[0]])
    z, information = np.column_stack([np.ones(n), x, x[:, a] * x[:, b]]), np.zeros((p + 2, p + 2))
    for rows in (groups == group for group in range(_GROUPS)):
        covariance = u[rows] @ u[rows].T + (1 - _GROUP_SHARE) * np.eye(rows.sum())
        information += z[rows].T @ np.linalg.solve(covariance, z[rows])
    size = rng.choice([-1, 1]) * _PLANTED_T * sd * np.sqrt(np.linalg.pinv(information)[-1, -1])
    return Outcome(x, y + size * z[:, -1], [*combinations(range(p), 2)].index((a, b)), groups)


def sources(tables: Sequence[Table], draws: int, seed: int) -> Iterator[Source]:
    """Each draw tries one column at random, and is kept if that leaves 2% to 95% unexplained."""
    for draw in range(draws):
        for place, table in enumerate(tables):
            (n, width), number = table.x.shape, draw * len(tables) + place
            varied = [j for j in range(width) if len(np.unique(table.x[:, j])) > 10]
            if not (4 <= width <= 16 and n >= max(60, 6 * width) and varied):
                continue
            column = int(generator(seed, number, "column").choice(varied))
            fit = _Additive.of(table.x, column)
            if 0.02 <= np.mean(fit.residuals**2) <= 0.95 and fit.pairs:
                yield Source(table, number, column)


class _Additive(NamedTuple):
    x: Floats
    y: Floats
    basis: Floats  # (n, rank) orthonormal
    strengths: Floats  # (p,) the sd of each predictor's part

    @classmethod
    def of(cls, table: Floats, column: int) -> "_Additive":
        x, y = np.delete(table, column, axis=1), table[:, column]
        degree = min(_DEGREE, len(x) // (3 * x.shape[1]) - 1)  # three rows for each coefficient
        parts = [
            orth(shapes - shapes.mean(axis=0), 1e-8)
            for shapes in (_shapes(own, degree) for own in x.T)
        ]
        design = np.hstack(parts)
        coef = np.linalg.solve(design.T @ design + 0.01 * np.eye(design.shape[1]), design.T @ y)
        ends = np.cumsum([part.shape[1] for part in parts])[:-1]
        strengths = np.array([np.linalg.norm(own) for own in np.split(coef, ends)])
        return cls(x, y, orth(np.column_stack([np.ones(len(x)), design]), 1e-8), strengths)

    def unexplained(self, values: Floats) -> Floats:
        return values - self.basis @ (self.basis.T @ values)

    @property
    def mean(self) -> Floats:
        return self.y - self.unexplained(self.y)

    @property
    def residuals(self) -> Floats:
        """Corrected for leverage, so that their squares estimate each row's variance."""
        return self.unexplained(self.y) / np.sqrt(np.maximum(1 - (self.basis**2).sum(axis=1), 1e-6))

    @property
    def pairs(self) -> list[tuple[int, int]]:
        """Among the three strongest predictors, unless the additive model holds the product."""
        strongest = combinations(sorted(np.argsort(-self.strengths)[:3].tolist()), 2)
        return [
            (a, b)
            for a, b in strongest
            if self.unexplained(self.x[:, a] * self.x[:, b]).std() > 0.01
        ]


def _shapes(x: Floats, degree: int) -> Floats:
    ranks = 2 * rankdata(x) / len(x) - 1
    return np.column_stack([x, np.polynomial.legendre.legvander(ranks, degree)[:, 1:]])
