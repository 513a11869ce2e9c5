"""Scores of stated probabilities (N,) against labels (N,), which are 0 or 1, or probabilities."""

import numpy as np

BINS = 15


def auc(stated: np.ndarray, labels: np.ndarray) -> float:
    """The chance that a 1 was given more than a 0. A tie counts half."""
    place = np.unique(stated, return_inverse=True)[1]
    ones, zeros = np.bincount(place, labels), np.bincount(place, 1.0 - labels)
    return float(ones @ (zeros.cumsum() - zeros / 2) / (ones.sum() * zeros.sum()))


def calibration_error(stated: np.ndarray, labels: np.ndarray) -> float:
    """The mean gap, over bins, between what was stated and what was seen."""
    share, said, seen = reliability(stated, labels)
    return float(share @ np.abs(said - seen))


def reliability(stated: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, ...]:
    """Per occupied bin: its share of the labels, its mean stated probability and its mean label."""
    count, said, seen = (
        np.histogram(stated, BINS, (0, 1), weights=weights)[0]
        for weights in (None, stated, labels.astype(float))
    )
    used = count > 0
    return count[used] / len(stated), said[used] / count[used], seen[used] / count[used]


def is_scorable(stated: np.ndarray, labels: np.ndarray) -> bool:
    return bool(labels.any() and (labels < 1).any() and np.isfinite(stated).all())
