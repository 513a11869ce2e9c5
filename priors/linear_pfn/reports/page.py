"""The findings as one web page that loads nothing from anywhere."""

import base64
import io
import warnings
from collections.abc import Callable
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import jinja2
import matplotlib
import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from linear_pfn.analysis import joint
from linear_pfn.analysis.result import Result
from linear_pfn.analysis.sensitivity import check_network, sensitivity
from linear_pfn.data.tables.columns import floats
from linear_pfn.model.prior import ModelPrior
from linear_pfn.model.terms import Terms
from linear_pfn.reports import figures, formatting
from linear_pfn.reports.findings import NEGLIGIBLE_PIP, Findings, notable, versions
from linear_pfn.reports.squares import suspect_interactions
from pfnkit.errors import require
from pfnkit.schema import leaves

_MOST_SLOPES = 4
_TRUSTED_GAP = 0.1


def as_page(found: Findings, X: Any, y: Any) -> str:
    result, terms = found.result, found.result.terms
    frame, outcome = result.frame(X), result.outcome(y, len(X))
    columns = result.scaling.read(frame)
    rows = np.flatnonzero(~np.isnan(sum(map(floats, columns), outcome)))
    same = len(rows) == result.problem.n and _was_fitted(result, columns, rows, outcome[rows])
    require(same, "a report needs the X and y that were fitted")

    found, whole = replace(found, later_notes=[*found.later_notes]), Findings(result.reference)
    is_checkable = not result.engines.network.objection(result.problem)
    check = found.keep_notes(*check_network(result)) if is_checkable else None
    if found.sensitivity is None:
        found.sensitivity = found.keep_notes(*sensitivity(result))
    selected = (result.pip > 0.5) | (result.reference.pip > 0.5)
    suspects = suspect_interactions(
        terms, selected, result.scaling.chunks(columns, rows), outcome[rows]
    )

    shown = notable(found.effects["pip"]).union(notable(whole.effects["pip"]), sort=False)
    loader = jinja2.FileSystemLoader(Path(__file__).parent)
    environment = jinja2.Environment(
        loader=loader, autoescape=True, undefined=jinja2.StrictUndefined
    )
    environment.filters |= {"number": formatting.number, "share": formatting.share}
    return environment.get_template("page.html").render(
        found=found,
        result=result,
        whole=whole,
        selected=found.effects.query("selected")["name"].tolist(),
        suspects=[terms.effect_names[j] for j in suspects],
        effects=_effects(found, whole, shown),
        hidden=len(result.pip) - len(shown),
        negligible=NEGLIGIBLE_PIP,
        sets=formatting.set_cells(joint.credible_sets(whole.result)),
        models=formatting.model_cells(joint.top_models(whole.result, 5)),
        sensitivity=formatting.sensitivity_cells(found.sensitivity),
        unstable=_changing_sides(found.sensitivity),
        check=None if check is None else _agreement(check),
        figures=_figures(result, frame, y, rows),
        changed=_changes(result.problem.prior),
        always=[term.name for term in terms.items if term.forced],
        versions=versions(),
    )


def _was_fitted(result: Result, columns: list[pd.Series], rows: np.ndarray, y: np.ndarray) -> bool:
    """Whether X'y is the fit's. It stores no rows to compare with."""
    fitted, mains = result.problem, Terms.singles(result.terms.predictors, pairs=())
    given = result.likelihood.problem(mains, fitted.prior, result.scaling.chunks(columns, rows), y)
    size = np.sqrt(fitted.n * (fitted.total + fitted.intercept_precision * fitted.y_bar**2))
    return bool(np.abs(given.moment - fitted.moment[: len(mains)]).max() <= 1e-4 * size)


def _effects(found: Findings, whole: Findings, shown: pd.Index) -> pd.DataFrame:
    table, own = formatting.effect_cells(found.effects, shown), whole.effects.loc[shown]
    if not found.result.is_joint:
        table["PIP †"] = own["pip"].map(formatting.share)
    mark = "" if found.result.is_joint else " †"
    table[f"95% if in{mark}"] = formatting.interval_cells(own["lower_if_in"], own["upper_if_in"])
    return table.rename(columns={"pip": "PIP", "coef": "coefficient", "coef_std": "standardized"})


def _changes(prior: ModelPrior) -> list[str]:
    """From the paper's prior."""
    paper = dict(leaves(asdict(ModelPrior())))
    return [f"{key} = {value}" for key, value in leaves(asdict(prior)) if value != paper[key]]


def _changing_sides(table: pd.DataFrame) -> list[str]:
    selected = table.drop(columns="name") > 0.5
    return list(table["name"][selected.nunique(axis=1) > 1])


def _agreement(check: pd.DataFrame) -> dict[str, Any]:
    gap = abs(check["difference"].iloc[0])
    same = ((check["pip_network"] > 0.5) == (check["pip_reference"] > 0.5)).sum()
    return {
        "table": formatting.check_cells(check),
        "gap": gap,
        "same": same,
        "far": gap > _TRUSTED_GAP,
    }


def _figures(result: Result, frame: pd.DataFrame, y: Any, rows: np.ndarray) -> dict[str, Any]:
    terms, whole, pip = result.terms, result.reference, result.pip
    likely = [j for j in np.argsort(-whole.pip, kind="stable") if len(terms.effects[j]) == 2]
    likely = [j for j in likely if max(whole.pip[j], pip[j]) > 0.5] or likely[:1]
    pairs: dict[tuple[str, ...], float] = {}
    for j in likely:
        names = [result.scaling.sources[k] for k in terms.effects[j]]
        pairs.setdefault(tuple(sorted(names, key=lambda n: -frame[n].nunique())), pip[j])
    used = frame.iloc[rows] if len(rows) < len(frame) else frame
    return {
        "inclusion": _drawn(figures.inclusion, result),
        "coefficients": _drawn(figures.coefficients, whole),
        "interactions": _drawn(figures.interactions, result) if likely else None,
        "slopes": [
            (*pair, pip, _drawn(figures.slopes, whole, used, *pair))
            for pair, pip in list(pairs.items())[:_MOST_SLOPES]
        ],
        "residuals": _drawn(figures.residuals, whole, frame, y),
    }


def _drawn(plot: Callable[..., Figure], *arguments: Any) -> str:
    """As an SVG in a data URL. Its text stays text, for the browser's fonts to draw."""
    file = io.BytesIO()
    style = matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "linear_pfn"})
    with style, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        figure = plot(*arguments, figure=Figure())
        figure.savefig(file, format="svg", dpi=160, metadata={"Date": None})
    return "data:image/svg+xml;base64," + base64.b64encode(file.getvalue()).decode()
