"""What real tables have and the paper's do not, for training only.

The posterior conditions on X, so changing the law of X moves no target: it only decides where the
network gets practice. Each oddity rewrites a column from itself and from other columns.
"""

from collections.abc import Callable

import numpy as np

from linear_pfn.model.terms import z_score
from linear_pfn.model.types import Floats


def add_oddities(rng: np.random.Generator, x: Floats) -> Floats:
    """A z-scored table (n, p) with a random share of its columns made odd."""
    x = x.copy()
    p = x.shape[1]
    if rng.random() < 0.4:
        x = _share_a_trend(rng, x)
    odd = rng.permutation(p)[: 1 + rng.binomial(p - 1, rng.uniform(0.05, 0.9))]
    if len(odd) > 1 and rng.random() < 0.3:
        dummies, odd = np.split(odd, [rng.integers(2, min(len(odd), 8), endpoint=True)])
        for j, column in zip(dummies, _dummies(rng, x[:, dummies[0]], len(dummies)).T, strict=True):
            _replace(x, j, column)

    # A real table tends to repeat a few kinds of column, so each table gets its own mix.
    kinds = [kind for kind in _WEIGHTS if p > 1 or kind in _ON_ITS_OWN]
    mix = rng.dirichlet([_WEIGHTS[kind] for kind in kinds])
    for j in odd:
        others = x[:, rng.permutation(np.delete(np.arange(p), j))[:4]]
        _replace(x, j, kinds[rng.choice(len(kinds), p=mix)](rng, x[:, j], others))
    return x


def _replace(x: Floats, j: int, column: Floats) -> None:
    if column.std() > 1e-6:
        x[:, j] = z_score(column)


def _share_a_trend(rng: np.random.Generator, x: Floats) -> Floats:
    """Many columns follow one quantity, as sizes and time series do."""
    n, p = x.shape
    trend = rng.standard_normal(n) if rng.random() < 0.5 else rng.uniform(-1.7, 1.7, n)
    loading = np.sqrt(rng.beta(2, 1.2, p) * 0.99) * (rng.random(p) < rng.uniform(0.3, 1))
    return z_score(x * np.sqrt(1 - loading**2) + np.outer(trend, loading))


def _dummies(rng: np.random.Generator, column: Floats, count: int) -> Floats:
    """Exclusive indicators (n, count), which sometimes leave no reference level."""
    levels = count + (rng.random() < 0.7)
    latent = column + rng.uniform(0.2, 3) * rng.standard_normal(len(column))
    cuts = np.quantile(latent, np.cumsum(rng.dirichlet(np.full(levels, 2.0)))[:-1])
    return (np.searchsorted(cuts, latent)[:, None] == rng.permutation(levels)[:count]).astype(float)


def _rare_binary(rng: np.random.Generator, own: Floats, _: Floats) -> Floats:
    latent = own + 0.2 * rng.standard_normal(len(own))
    return (latent > np.quantile(latent, 1 - _log_uniform(rng, 0.01, 0.5))).astype(float)


def _heavy_tail(rng: np.random.Generator, own: Floats, _: Floats) -> Floats:
    stretched = rng.uniform(0.5, 2.2) * own.clip(-4, 4)
    return np.exp(stretched) if rng.random() < 0.8 else np.sinh(stretched)


def _mostly_zero(rng: np.random.Generator, own: Floats, _: Floats) -> Floats:
    return np.maximum(own - rng.uniform(-0.5, 1.5), 0) ** rng.uniform(0.5, 2)


def _product(rng: np.random.Generator, own: Floats, others: Floats) -> Floats:
    """A product or a square of uncentred columns."""
    a, b = (others[:, rng.integers(others.shape[1], size=2)] + rng.uniform(0, 2, 2)).T
    return a * b + _blur(rng, own, exact_probability=0.4)


def _total(rng: np.random.Generator, own: Floats, others: Floats) -> Floats:
    """A weighted sum of other columns, or a copy of one."""
    items = others[:, : rng.integers(1, others.shape[1], endpoint=True)]
    return items @ rng.uniform(0.3, 1, items.shape[1]) + _blur(rng, own, exact_probability=0.3)


def _recoding(rng: np.random.Generator, own: Floats, others: Floats) -> Floats:
    """The logarithm of another column, or a threshold on it."""
    source = others[:, 0]
    if rng.random() < 0.5:
        return (source > np.quantile(source, rng.uniform(0.1, 0.9))).astype(float)
    return np.log(source - source.min() + _log_uniform(rng, 0.01, 2)) + _blur(rng, own, 0.7)


def _blur(rng: np.random.Generator, own: Floats, exact_probability: float) -> Floats:
    return own * (0 if rng.random() < exact_probability else _log_uniform(rng, 0.03, 1))


def _log_uniform(rng: np.random.Generator, low: float, high: float) -> float:
    return float(low * (high / low) ** rng.random())


_Mix = dict[Callable[[np.random.Generator, Floats, Floats], Floats], float]
_ON_ITS_OWN: _Mix = {_rare_binary: 1.0, _heavy_tail: 1.0, _mostly_zero: 0.5}
_WEIGHTS: _Mix = {**_ON_ITS_OWN, _product: 0.3, _total: 0.4, _recoding: 0.3}
