"""What a prior's tables are like, so that a user's table can be made like them."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np

from pfnkit.batches import as_array
from pfnkit.plugin import Prior
from pfnkit.tasks.tables import scale_batches

_BATCHES = 100
_MARGIN = 1.1  # for the sizes that so few batches happened not to draw


@dataclass(frozen=True, eq=False)
class PriorSummary:
    rows: tuple[int, int]  # the fewest and the most, in a context
    columns: tuple[int, int]
    classes: int  # the most, or 0 for a regression
    x: np.ndarray  # (4, most columns): mean, typical sd within a table, least and greatest value
    y: np.ndarray  # (4,)

    @classmethod
    def of(cls, prior: Prior, kind: type) -> "PriorSummary":
        batches = scale_batches(prior, kind, _BATCHES)
        n, p = np.array([batch.x_context.shape[1:] for batch in batches]).T.tolist()
        tables = [(as_array(batch.x_context), as_array(batch.x_query)) for batch in batches]
        columns = (
            [(c[..., j], q[..., j]) for c, q in tables if j < c.shape[2]] for j in range(max(p))
        )
        x = np.array([_summary(column) for column in columns]).T
        y = _summary([(as_array(batch.y_context), as_array(batch.y_query)) for batch in batches])
        classes = max(int(getattr(batch, "classes", 0)) for batch in batches)
        return cls((min(n), max(n)), (min(p), max(p)), classes, x, y)

    @classmethod
    def from_dict(cls, values: dict[str, Any]) -> "PriorSummary":
        rows, columns, x, y = (values[key] for key in ("rows", "columns", "x", "y"))
        return cls(rows, columns, values["classes"], np.array(x), np.array(y))

    def of_columns(self, count: int) -> np.ndarray:
        """(4, count). Any beyond the prior's are like its last."""
        return self.x[:, np.arange(count).clip(max=self.x.shape[1] - 1)]

    def unfamiliar(self, rows: int, columns: int, classes: int) -> list[str]:
        sizes = {"rows": (rows, *self.rows), "columns": (columns, *self.columns)}
        sizes |= {"classes": (classes, 2, self.classes)} if self.classes else {}
        return [
            f"{count} {what}, where it was trained on about {low} to {high}"
            for what, (count, low, high) in sizes.items()
            if not low / _MARGIN <= count <= high * _MARGIN
        ]


def _summary(batches: list[tuple[np.ndarray, np.ndarray]]) -> np.ndarray:
    """Of one column, from its context (B, n) and queries (B, m) in each batch.

    Medians, as scales may vary widely. The range covers the queries, which may lie elsewhere.
    """
    contexts = [context for context, _ in batches if context.size] or [q for _, q in batches]
    values = np.concatenate([part.ravel() for batch in batches for part in batch])
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # of all-gap columns
        means, sds = (
            np.hstack([f(own, axis=1) for own in contexts]) for f in (np.nanmean, np.nanstd)
        )
        sd = np.nanmedian(sds) or np.nanmax(sds) or 1
        return np.array([np.nanmedian(means), sd, np.nanmin(values), np.nanmax(values)])
