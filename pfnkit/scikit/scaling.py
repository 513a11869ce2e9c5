"""From a user's numbers to ones like the prior's, whatever their units, tails and gaps."""

import numpy as np
from scipy.special import ndtri

# In median deviations, which are 0.67 sds of a normal column. So this is about 6 sds.
_WILD = 9


class Tamer:
    """A column with a wild value or a long tail becomes the normal scores of its ranks.

    Its mean and sd would describe only the tail. Any other column keeps its shape.
    """

    def __init__(self, x: np.ndarray) -> None:
        columns = (own[~np.isnan(own)] for own in x.T)
        self._scores = {j: _normal_scores(own) for j, own in enumerate(columns) if _is_wild(own)}

    def __call__(self, x: np.ndarray) -> np.ndarray:
        x = x.copy()
        for j, (values, scores) in self._scores.items():
            x[:, j] = np.interp(x[:, j], values, scores)
        return x


def standardizer(values: np.ndarray, mean: np.ndarray, sd: np.ndarray) -> np.ndarray:
    """The shift and factor that give values (rows, ...) this mean and sd."""
    varies = np.nanmax(values, axis=0) > np.nanmin(values, axis=0)
    spread = np.where(varies, np.nanstd(values, axis=0), 1)
    return np.array([mean - sd * np.nanmean(values, axis=0) / spread, sd / spread])


def _is_wild(values: np.ndarray) -> bool:
    deviations = np.abs(values - np.median(values))
    deviations = deviations[deviations > 0]  # or any column that is mostly zeros would be wild
    return bool(deviations.size and deviations.max() > _WILD * np.median(deviations))


def _normal_scores(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distinct values, and the score of each one's mean rank."""
    distinct, counts = np.unique(values, return_counts=True)
    return distinct, ndtri((counts.cumsum() - counts / 2) / len(values))
