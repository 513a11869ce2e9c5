"""Pictures in which a perfect network lies on the diagonal."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure


def calibration_curve(ranks: np.ndarray) -> Figure:
    figure, axes = square("stated quantile", "share of y below it")
    levels = np.linspace(0, 1, 51)
    axes.plot(levels, np.searchsorted(np.sort(ranks), levels, side="right") / len(ranks))
    return figure


def square(x_label: str, y_label: str) -> tuple[Figure, Axes]:
    figure = Figure(figsize=(4.5, 4.5), layout="constrained")  # no pyplot, so no display is needed
    axes = figure.add_subplot(xlabel=x_label, ylabel=y_label)
    axes.axline((0, 0), slope=1, color="0.6", linewidth=0.8, zorder=0)
    return figure, axes
