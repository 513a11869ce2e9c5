"""Arrays that need no cleaning. They skip pandas, which would take longer than the network."""

from functools import cache
from itertools import repeat
from typing import Any

import numpy as np

from linear_pfn.data.tables.account import Account, Use
from linear_pfn.data.tables.coding import Coding, Scaling
from linear_pfn.data.tables.columns import LARGEST
from linear_pfn.data.tables.prepare import MIN_ROWS, Prepared
from linear_pfn.model.names import position_names
from linear_pfn.model.observed import Observed
from linear_pfn.model.terms import MAX_PREDICTORS

_MOST_CELLS = 2**20  # that are copied


def prepare_plain(x: Any, y: Any) -> Prepared | None:
    """What `prepare` would give, if both are small numeric arrays whose columns clearly vary."""
    if not all(type(a) is np.ndarray and a.dtype.kind in "biuf" for a in (x, y)):
        return None
    if x.ndim != 2 or y.shape != x.shape[:1] or x.size > _MOST_CELLS:
        return None
    n, p = x.shape
    if n < MIN_ROWS or not 1 <= p <= MAX_PREDICTORS:
        return None
    values = np.empty((p + 1, n))  # the predictors and then the outcome
    values[:-1], values[-1] = x.T, y
    largest = np.abs(values).max(axis=1, keepdims=True)
    if not largest.max() <= LARGEST:  # which a gap fails too
        return None
    mean = values.sum(axis=1, keepdims=True) / n
    values -= mean
    sd = np.sqrt(np.vecdot(values, values) / n)[:, None]
    if not (sd > 1e-12 * largest + 1e-90).all():
        return None

    *codings, outcome = map(Coding, [*position_names(p), "y"], repeat(()), mean, sd)
    scaling, account = Scaling(codings, outcome), Account(n, n, list(_uses(p)))
    observed = Observed((values[:-1] / sd[:-1]).T, y.astype(float))
    return Prepared(scaling, np.arange(n), observed, account, [])


@cache
def _uses(p: int) -> tuple[Use, ...]:
    predictors = (Use(name, "numeric", "numbers", 0) for name in position_names(p))
    return Use("y", "outcome", "numbers", 0), *predictors
