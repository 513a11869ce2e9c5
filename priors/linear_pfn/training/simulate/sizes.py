"""The numbers of rows and predictors of training tables."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from linear_pfn.model.ranges import check_ordered, check_within
from linear_pfn.model.types import Floats


@dataclass(frozen=True)
class Focus:
    """The usual sizes, which get a share of the draws to themselves. Extremes need few."""

    share: float = 0.0
    rows: tuple[int, int] = (20, 2000)
    predictors: tuple[int, int] = (2, 30)

    def __post_init__(self) -> None:
        check_ordered(self, "rows", "predictors")
        check_within(self, "share", high=0.99)

    def draw(
        self,
        rng: np.random.Generator,
        usual: tuple[int, int],
        bounds: tuple[int, int],
        power: float,
    ) -> int:
        """A size within `bounds`, with weight size^power."""
        low, high = max(usual[0], bounds[0]), min(usual[1], bounds[1])
        if not (self.share and low <= high and rng.random() < self.share):
            low, high = bounds
        return low + int(_cumulative(low, high, power).searchsorted(rng.random(), side="right"))


@lru_cache(maxsize=8)
def _cumulative(low: int, high: int, power: float) -> Floats:
    weights = np.cumsum(np.arange(low, high + 1) ** float(power))
    return np.asarray(weights / weights[-1])
