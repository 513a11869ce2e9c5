"""Each method's mean by slice, as one picture."""

import io

import pandas as pd
from matplotlib.figure import Figure

from linear_pfn.bench.summaries import ALL, SLICES

_TITLES = {"p": "predictors", "n": "rows", "r2": "R²", "kind": "table", ALL: "variant"}
_METRICS = {"auc": "AUC", "f1": "F1", "rmse": "coefficient RMSE"}
_HIDDEN = ("exact", "mcmc")  # the reference stands for both


def by_slice(means: pd.DataFrame) -> bytes:
    """A PNG of the first variant's slices, and of all variants whole."""
    means = means.dropna(subset="f1")
    whole = means[means["slice"] == ALL].assign(level=lambda table: table["variant"])
    cut = means[(means["slice"] != ALL) & (means["variant"] == means["variant"].iloc[0])]
    shown = pd.concat([cut, whole]).query("method not in @_HIDDEN")
    figure = Figure((15, 8), layout="constrained")
    grid = figure.subplots(len(_METRICS), len(SLICES) + 1, sharex="col", sharey="row")
    handles = {}
    for axes, (metric, label) in zip(grid, _METRICS.items(), strict=True):
        axes[0].set_ylabel(label)
        for ax, name in zip(axes, [*SLICES, ALL], strict=True):
            part = shown[shown["slice"] == name]
            for color, method in enumerate(shown["method"].unique()):
                own = part[part["method"] == method]
                style = "k--" if method == "reference" else f"C{color % 10}o-"
                (handles[method],) = ax.plot(own["level"], own[metric], style, markersize=4)
            ax.spines[["top", "right"]].set_visible(False)
            ax.tick_params("x", labelrotation=40)
            ax.set_title(_TITLES.get(name, name) if metric == "auc" else "")
    figure.legend(handles.values(), handles, loc="outside upper center", ncols=9, frameon=False)
    figure.savefig(file := io.BytesIO(), format="png", dpi=90)
    return file.getvalue()
