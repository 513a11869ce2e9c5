"""What a prior's tables are like, so that a user's table can be made like them."""

from dataclasses import dataclass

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
        tables = [as_array(batch.x_context) for batch in batches]
        n, p = np.array([table.shape[1:] for table in tables]).T.tolist()
        x = [_summary([t[..., j] for t in tables if j < t.shape[2]]) for j in range(max(p))]
        y = _summary([as_array(batch.y_context) for batch in batches])
        classes = max(int(getattr(batch, "classes", 0)) for batch in batches)
        return cls((min(n), max(n)), (min(p), max(p)), classes, np.array(x).T, y)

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


def _summary(batches: list[np.ndarray]) -> np.ndarray:
    """Of one column, from its values (B, n) in each batch. Medians, as scales may vary widely."""
    means, sds = (np.concatenate([f(own, axis=1) for own in batches]) for f in (np.mean, np.std))
    low, high = min(own.min() for own in batches), max(own.max() for own in batches)
    return np.array([np.median(means), np.median(sds) or sds.max() or 1, low, high])
