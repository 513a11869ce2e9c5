"""Datasets drawn as in the paper's benchmark: real predictors, and outcomes from the prior."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from linear_pfn.effects import Floats, design, z_score
from linear_pfn.prior.model import LinearModel


def draw_datasets(tables: Path, per_cell: int, seed: int) -> Iterator[tuple[Floats, Floats]]:
    """(x, y) for 25 cells, which cross the share of active main effects with R^2."""
    rng, model, room = np.random.default_rng(seed), LinearModel(), np.full((5, 5), per_cell)
    files = [path for path in sorted(tables.glob("*.csv")) if path.name != "index.csv"]
    xs = [z_score(pd.read_csv(path).to_numpy(float)) for path in files]
    while room.any():
        x = xs[rng.integers(len(xs))]
        truth = model.draw(rng, x.shape[1])
        density = _bin(truth.active[: x.shape[1]].mean())
        if density is None or not room[density].any():
            continue
        z = design(x)
        y = truth.outcome(rng, z)
        r2 = _bin((z @ truth.coef).var() / y.var())
        if r2 is not None and room[density, r2]:
            room[density, r2] -= 1
            yield x, y


def _bin(share: float) -> int | None:
    """Of [0.1, 0.2), [0.3, 0.4), ..., [0.9, 1]."""
    tenth = min(int(10 * share + 1e-9), 9)
    return tenth // 2 if tenth % 2 else None
