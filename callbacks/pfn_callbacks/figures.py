"""The network against the truth and the exact posterior, as pictures."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from pfn_callbacks.selection import Effects, reliability


def reliability_diagram(effects: Effects) -> Figure:
    figure, axes = _square("stated PIP", "share truly active")
    for label, pip in (("exact", effects.exact_pip), ("network", effects.pip)):
        _, stated, observed = reliability(pip, effects.active)
        axes.plot(stated, observed, marker="o", markersize=4, label=label)
    axes.legend(loc="upper left")
    return figure


def against_exact(what: str, ours: np.ndarray, exact: np.ndarray, is_main: np.ndarray) -> Figure:
    figure, axes = _square(f"exact {what}", f"network's {what}")
    for label, mask in (("main effects", is_main), ("interactions", ~is_main)):
        axes.scatter(exact[mask], ours[mask], s=6, alpha=0.5, linewidths=0, label=label)
    axes.legend(loc="upper left", markerscale=3)
    return figure


def calibration_curve(ranks: np.ndarray) -> Figure:
    figure, axes = _square("stated quantile", "share of y below it")
    levels = np.linspace(0, 1, 51)
    axes.plot(levels, np.searchsorted(np.sort(ranks), levels, side="right") / len(ranks))
    return figure


def _square(x_label: str, y_label: str) -> tuple[Figure, Axes]:
    figure = Figure(figsize=(4.5, 4.5), layout="constrained")  # no pyplot, so no display is needed
    axes = figure.add_subplot(xlabel=x_label, ylabel=y_label)
    axes.axline((0, 0), slope=1, color="0.6", linewidth=0.8, zorder=0)
    return figure, axes
