"""The network against the truth and the exact posterior, as pictures."""

import numpy as np
from matplotlib.figure import Figure

from pfn_callbacks.selection import Effects, reliability
from pfnkit.criteria.figures import square


def reliability_diagram(effects: Effects) -> Figure:
    figure, axes = square("stated PIP", "share truly active")
    for label, pip in (("exact", effects.exact_pip), ("network", effects.pip)):
        _, stated, observed = reliability(pip, effects.active)
        axes.plot(stated, observed, marker="o", markersize=4, label=label)
    axes.legend(loc="upper left")
    return figure


def against_exact(what: str, ours: np.ndarray, exact: np.ndarray, is_main: np.ndarray) -> Figure:
    figure, axes = square(f"exact {what}", f"network's {what}")
    for label, mask in (("main effects", is_main), ("interactions", ~is_main)):
        axes.scatter(exact[mask], ours[mask], s=6, alpha=0.5, linewidths=0, label=label)
    axes.legend(loc="upper left", markerscale=3)
    return figure
