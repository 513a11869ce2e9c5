"""Arrays that need no cleaning. They skip pandas, which would take longer than the network."""

from functools import cache
from typing import Any, NamedTuple

import numpy as np

from linear_pfn.effects import Floats
from linear_pfn.tables.account import Account, Use
from linear_pfn.tables.coding import Coding, Scaling
from linear_pfn.tables.columns import LARGEST
from linear_pfn.tables.prepare import MAX_PREDICTORS, MIN_ROWS, Prepared

_MOST_CELLS = 2**20  # that are copied


class Plain(NamedTuple):
    """The predictors and then the outcome."""

    centred: Floats  # (p + 1, n)
    mean: Floats  # (p + 1,)
    sd: Floats

    @classmethod
    def of(cls, x: Any, y: Any) -> "Plain | None":
        """None unless both are small numeric arrays with no gap, and all columns clearly vary."""
        if not all(type(a) is np.ndarray and a.dtype.kind in "biuf" for a in (x, y)):
            return None
        if x.ndim != 2 or y.shape != x.shape[:1] or x.size > _MOST_CELLS:
            return None
        if len(x) < MIN_ROWS or not 1 <= x.shape[1] <= MAX_PREDICTORS:
            return None
        values = np.empty((x.shape[1] + 1, len(x)))
        values[:-1], values[-1] = x.T, y
        if not (largest := np.abs(values).max(axis=1)).max() <= LARGEST:
            return None
        mean = values.sum(axis=1) / len(x)
        values -= mean[:, None]
        sd = np.sqrt(np.vecdot(values, values) / len(x))
        return cls(values, mean, sd) if (sd > 1e-12 * largest + 1e-90).all() else None

    def outcome_scale(self, scale_y: bool) -> tuple[float, float]:
        """The shift and the factor."""
        return (float(self.mean[-1]), float(self.sd[-1])) if scale_y else (0.0, 1.0)

    def prepared(self, x: np.ndarray, y: np.ndarray, scale_y: bool) -> Prepared:
        """What `prepare` would give."""
        names, (shift, factor) = [*position_names(x.shape[1]), "y"], self.outcome_scale(scale_y)
        *codings, outcome = map(
            Coding, names, [()] * len(names), self.mean[:, None], self.sd[:, None]
        )
        uses = [Use(name, "numeric", str(outcome), 0) for name in names[:-1]]
        account = Account(len(x), len(x), [Use("y", "outcome", str(outcome), 0), *uses])
        scaling, y = Scaling(codings, outcome, shift, factor), (y.astype(float) - shift) / factor
        return Prepared(scaling, list(x.T), np.arange(len(x)), y, account, [])


@cache
def position_names(width: int) -> tuple[str, ...]:
    return tuple(f"x{j}" for j in range(width))
