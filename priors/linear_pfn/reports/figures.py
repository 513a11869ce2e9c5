"""The figures of a result. `linear_pfn.plots` says what each shows."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, MaxNLocator
from scipy.special import ndtri

from linear_pfn.analysis import joint
from linear_pfn.analysis.contrasts import Size
from linear_pfn.analysis.question import find_column
from linear_pfn.analysis.result import Result
from linear_pfn.data.tables.columns import as_numbers, floats
from linear_pfn.model.names import find_name
from linear_pfn.reports.findings import notable
from linear_pfn.reports.fonts import drawable
from linear_pfn.reports.formatting import signed, size_cells
from linear_pfn.reports.slopes import along_curve, in_order, simple_slopes
from linear_pfn.reports.wording import expectation, words
from pfnkit.errors import require

_BLUE, _GREY = "#0b62a4", "#8a8f98"
_LINES = (_BLUE, "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")
_MOST_EFFECTS = 25
_MOST_PARENTS = 40
_MOST_POINTS = 5000
_LARGEST_LOG = 100  # of a ratio that is drawn


def inclusion(result: Result, figure: Figure | None) -> Figure:
    shown = _notable(result.collapsed(result.summary()))
    figure, ax = _by_effect(figure, shown)
    rows = np.arange(len(shown))
    ax.barh(rows, shown["pip"], 0.62, color=np.where(shown["selected"], _BLUE, "#a9c8e2"))
    ax.scatter(shown["prior"], rows, 130, "black", marker="|", label="prior", zorder=3)
    ax.axvline(0.5, color=_GREY, linestyle=":", label="selected above this")
    ax.set(xlim=(0, 1.005), xlabel="posterior inclusion probability")
    figure.legend(loc="outside upper right", ncols=2, frameon=False)
    return figure


def interactions(result: Result, figure: Figure | None) -> Figure:
    pip, terms = result.posterior.pip, result.terms
    require(terms.is_pair.any(), "this fit allows no interactions")
    mains = np.sort(np.argsort(-pip[: terms.mains], kind="stable")[:_MOST_PARENTS])
    p, names = len(mains), [_literal(terms.names[j], most=25) for j in mains]
    grid = np.full((terms.mains, terms.mains), np.nan)
    grid[tuple(terms.parents[::-1])] = pip[terms.mains :]
    grid = grid[np.ix_(mains, mains)]
    room = 0.06 * max(map(len, names))
    below = np.tri(p, k=-1, dtype=bool)
    figure = _sized(figure, *room + np.clip([2.6 + 0.3 * p, 1.5 + 0.3 * p], [4.2, 3.1], [12, 11]))
    ax = _axes(figure)
    barred = np.ma.array(np.zeros((p, p)), mask=~(below & np.isnan(grid)))
    ax.pcolormesh(barred, cmap="Greys", vmin=-1, vmax=2)
    cells = ax.pcolormesh(np.where(below, grid, np.nan), cmap="Blues", vmin=0, vmax=1)
    for row, column in np.argwhere(below & (grid >= 0.1) & (p <= 16)):
        value = grid[row, column]
        style = {"ha": "center", "va": "center", "color": "white" if value > 0.6 else "black"}
        ax.text(column + 0.5, row + 0.5, f"{value:.2f}", size=8, **style)
    ax.set_xticks(np.arange(p - 1) + 0.5, names[:-1], rotation=90)
    ax.set_yticks(np.arange(1, p) + 0.5, names[1:])
    ax.set(xlim=(0, p - 1), ylim=(p, 1))
    figure.colorbar(cells, label="posterior inclusion probability", shrink=0.7)
    return figure


def coefficients(
    result: Result, figure: Figure | None, standardized: bool = False, terms: Sequence[int] = ()
) -> Figure:
    """Of these terms in this order, or else of the notable ones."""
    owner, effects = result.terms.owner, result.summary()
    effects = effects[~result.terms.is_curve[owner]]
    places = [k for j in terms for k in effects.index[owner[effects.index] == j]]
    shown = effects.loc[places[:_MOST_EFFECTS]] if places else _notable(effects)
    ratio = "" if standardized else result.family.ratio
    given, averaged = (joint.intervals(result, 0.95, f)[[*Size._fields]].T for f in (True, False))
    figure, ax = _by_effect(figure, shown)
    styles = (given, -0.17, _BLUE, "if in the model"), (averaged, 0.17, _GREY, "over all models")
    for table, offset, color, label in styles:
        sizes = (result.standardized(table) if standardized else table)[shown.index].to_numpy()
        mean, lower, upper = np.exp(sizes.clip(-_LARGEST_LOG, _LARGEST_LOG)) if ratio else sizes
        rows = np.arange(len(shown)) + offset
        ax.hlines(rows, lower, upper, color)
        ax.scatter(mean, rows, 18, color, label=label)
    ax.axvline(1 if ratio else 0, color="black", linewidth=0.6)
    if ratio:
        _as_ratios(ax)
    own = ratio or f"difference in {_literal(result.scaling.outcome.column)}"
    ax.set_xlabel(f"{words(result).axis if standardized else own}, with its 95% interval")
    if not standardized:  # where columns differ in scale, some intervals are too short to see
        cells = (size_cells(Size(*given[k]), bool(ratio), 4) for k in shown.index)
        beside = ax.secondary_yaxis("right")
        beside.set_yticks(range(len(shown)), [signed(f"{own} ({ends})") for own, ends in cells])
        beside.tick_params(length=0, labelsize=9, labelcolor=_BLUE)
        beside.spines["right"].set_visible(False)
        figure.set_figwidth(8.6)
    figure.legend(loc="outside upper right", ncols=2, frameon=False)
    return figure


def slopes(
    result: Result, X: Any, predictor: str | int, moderator: str | int, figure: Figure | None
) -> Figure:
    joint.require_joint(result, "bands")
    codings = {coding.column: coding for coding in result.scaling.codings}
    frame = result.frame(X)
    names = [find_column(name, [*frame.columns]) for name in (predictor, moderator)]
    focal, by = (codings[find_name(name, [*codings], "predictor")] for name in names)
    require(focal is not by, "the predictor and the moderator must differ")
    lines = simple_slopes(result, frame, focal, by)
    figure, handles = _sized(figure, 6.4, 3.8), []
    ax = _axes(figure)
    for i, (_, x, mean, lower, upper) in enumerate(lines):
        color = _LINES[i % len(_LINES)]
        if focal.levels or len(x) == 1:
            x = x + bool(focal.levels) * 0.3 * ((i + 0.5) / len(lines) - 0.5)
            ax.vlines(x, lower, upper, color)
            handles += ax.plot(x, mean, "o", color=color)
        else:
            ax.fill_between(x, lower, upper, color=color, alpha=0.18, linewidth=0)
            handles += ax.plot(x, mean, color=color)
    if focal.levels:
        levels = [_literal(focal.levels[place]) for place in in_order(focal)]
        ax.set_xticks(range(len(levels)), levels)
    ax.set(xlabel=_literal(focal.column), ylabel=_literal(expectation(result)))
    labels = [_literal(line.label) for line in lines]
    title = _literal(by.column)
    figure.legend(handles, labels, title=title, loc="outside right upper", frameon=False)
    return figure


def curves(result: Result, X: Any, figure: Figure | None) -> Figure:
    joint.require_joint(result, "bands")
    pip, terms = result.posterior.pip, result.terms
    require(terms.is_curve.any(), "this fit allows no curves; use curves=True or robust=True")
    ranked = [j for j in np.argsort(-pip, kind="stable") if terms.is_curve[j]]
    shown = [j for j in ranked if pip[j] > 0.5] or ranked[:1]
    across = min(len(shown), 3)
    down = math.ceil(len(shown) / across)
    figure = _sized(figure, 1.6 + 2.3 * across, 0.4 + 2.4 * down)
    for place, j in enumerate(shown, 1):
        column, x, mean, lower, upper = along_curve(result, j)
        ax = _axes(figure, (down, across, place))
        ax.fill_between(x, lower, upper, color=_BLUE, alpha=0.18, linewidth=0)
        ax.plot(x, mean, color=_BLUE)
        if X is not None:
            seen = floats(as_numbers(result.frame(X)[column]))
            rug = seen[:: 1 + len(seen) // _MOST_POINTS]
            style = {"color": _GREY, "alpha": 0.5, "transform": ax.get_xaxis_transform()}
            ax.plot(rug, np.full(len(rug), 0.02), "|", rasterized=True, **style)
        ax.set(xlabel=_literal(column), ylabel=_literal(expectation(result)))
        ax.set_title(f"PIP of the curve: {pip[j]:.2f}", size=9)
    return figure


def residuals(result: Result, X: Any, y: Any, figure: Figure | None) -> Figure:
    fitted = result.predict(X)
    observed, label = result.outcome(y, len(fitted)), words(result).residual
    errors = result.family.residuals(
        observed, result.companion(X), fitted, lambda: result.predictive(X)
    )
    fitted, errors = fitted[~np.isnan(errors)], errors[~np.isnan(errors)]
    require(len(errors) > 1, "there are no complete rows to plot")
    order = errors.argsort()
    ranks = np.unique(np.linspace(0, len(order) - 1, _MOST_POINTS).astype(int))
    shown, expected = order[ranks], ndtri((ranks + 0.5) / len(order)) * errors.std()

    figure = _sized(figure, 8, 3.4)
    spread, quantiles = _axes(figure, (1, 2, 1)), _axes(figure, (1, 2, 2))
    dots = {"s": 9, "color": _BLUE, "alpha": 0.45, "linewidths": 0, "rasterized": True}
    spread.scatter(fitted[shown], errors[shown], **dots)
    spread.axhline(0, color="black", linewidth=0.6)
    spread.set(xlabel=f"fitted {_literal(result.scaling.outcome.column)}", ylabel=label)
    quantiles.scatter(expected, errors[shown], **dots)
    quantiles.axline((0, 0), slope=1, color="black", linewidth=0.6)
    quantiles.set(xlabel="normal quantile", ylabel=label)
    return figure


def _as_ratios(ax: Any) -> None:
    """A logarithmic axis with plain numbers, however narrow its range."""
    ax.set_xscale("log")
    low, high = ax.get_xlim()
    if high < 300 * low:
        is_narrow = high < 5 * low
        ax.xaxis.set_major_locator(MaxNLocator(5) if is_narrow else LogLocator(subs=(1, 2, 5)))
    ax.xaxis.set_major_formatter("{x:.9g}")
    ax.minorticks_off()


def _notable(summary: pd.DataFrame) -> pd.DataFrame:
    """Hypotheses first, and controls only if there is nothing else."""
    role = summary.get("role", pd.Series("candidate", summary.index))
    shown = role.index[role == "hypothesis"].union(
        notable(summary["pip"][role == "candidate"]), sort=False
    )
    return summary.loc[shown if len(shown) else role == "control"].head(_MOST_EFFECTS)


def _by_effect(figure: Figure | None, shown: pd.DataFrame) -> tuple[Figure, Any]:
    figure = _sized(figure, 6.4, 1.1 + 0.27 * len(shown))
    ax = _axes(figure)
    ax.set_yticks(range(len(shown)), [_literal(name) for name in shown["name"]])
    ax.set_ylim(len(shown) - 0.4, -0.6)
    return figure, ax


def _sized(figure: Figure | None, width: float, height: float) -> Figure:
    if figure is None:
        from matplotlib import pyplot

        figure = pyplot.figure()
    figure.set_size_inches(width, height)
    figure.set_layout_engine("constrained")
    return figure


def _axes(figure: Figure, place: tuple[int, int, int] = (1, 1, 1)) -> Any:
    ax = figure.add_subplot(*place)
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def _literal(name: str, most: int = 41) -> str:
    """Matplotlib would read the text between dollar signs as mathematics."""
    name = "".join(sign if sign.isprintable() else " " for sign in name)
    short = name if len(name) <= most else f"{name[: most // 2]}…{name[-(most // 2) :]}"
    return drawable(short).replace("$", r"\$")
