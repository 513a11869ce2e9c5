"""The findings as one web page that loads nothing from anywhere."""

import base64
import io
import warnings
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import Any

import jinja2
import matplotlib
import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from sklearn.utils.validation import check_is_fitted

from linear_pfn import plots
from linear_pfn.estimator import LinearPFN
from linear_pfn.prior.model import LinearModel
from linear_pfn.reports import cells
from linear_pfn.reports.findings import NEGLIGIBLE_PIP, Findings, notable, versions
from linear_pfn.reports.squares import suspect_interactions
from linear_pfn.solver import METHOD_NAMES
from linear_pfn.tables.columns import floats
from pfnkit.errors import require
from pfnkit.files import check_writable, write_atomically
from pfnkit.schema import leaves

_MOST_SLOPES = 4
_TRUSTED_GAP = 0.1


def write_report(fit: LinearPFN, X: Any, y: Any, path: str | Path) -> None:
    """Write a self-contained HTML report on a fit, given the X and y that it was fitted to."""
    check_is_fitted(fit)
    check_writable(Path(path))
    write_atomically(Path(path), as_page(Findings(fit, fit.notes_), X, y).encode())


def as_page(found: Findings, X: Any, y: Any) -> str:
    fit, solver = found.fit, found.fit._solver
    frame, outcome = fit._frame(X), fit._outcome(y, len(X))
    columns = fit._scaling.read(frame)
    rows = np.flatnonzero(~np.isnan(sum(map(floats, columns), outcome)))
    same = len(rows) == fit.n_rows_ and _was_fitted(fit, columns, rows, outcome[rows])
    require(same, "a report needs the X and y that were fitted")

    with warnings.catch_warnings(record=True, action="always") as caught:
        joint = Findings(fit._as_joint(), [])
        check = fit.check_network() if solver.has_network else None
        sensitivity = fit.sensitivity() if found.sensitivity is None else found.sensitivity
    notes = [*found.notes, *(str(w.message) for w in caught if issubclass(w.category, UserWarning))]
    selected = (fit.pip_ > 0.5) | (joint.fit.pip_ > 0.5)
    chunks = fit._scaling.chunks(columns, rows)
    suspects = suspect_interactions(solver.effects, selected, chunks, outcome[rows])

    shown = notable(found.effects["pip"]).union(notable(joint.effects["pip"]), sort=False)
    loader = jinja2.FileSystemLoader(Path(__file__).parent)
    environment = jinja2.Environment(
        loader=loader, autoescape=True, undefined=jinja2.StrictUndefined
    )
    environment.filters |= {"number": cells.number, "share": cells.share}
    return environment.get_template("page.html").render(
        fit=fit,
        target=found.target,
        joint=joint,
        method=METHOD_NAMES[fit.method_],
        reference=METHOD_NAMES[joint.fit.method_],
        notes=list(dict.fromkeys(notes)),
        suspects=fit.effect_names_[suspects].tolist(),
        effects=_effects(found, joint, shown),
        hidden=len(fit.pip_) - len(shown),
        negligible=NEGLIGIBLE_PIP,
        centers=list(zip(fit.effect_names_, fit.center_, strict=False)),
        sets=cells.set_cells(joint.fit.credible_sets()),
        models=cells.model_cells(joint.fit.top_models(5)),
        sensitivity=cells.sensitivity_cells(sensitivity),
        unstable=_changing_sides(sensitivity),
        check=None if check is None else _agreement(check),
        figures=_figures(fit, joint.fit, frame, y, rows),
        solver=solver,
        changed=_changes(solver.model),
        always=fit.effect_names_[solver.effects.forced].tolist(),
        question=fit._question,
        allowed=fit.effect_names_[solver.effects.p :].tolist(),
        versions=versions(),
    )


def _was_fitted(fit: LinearPFN, columns: list[pd.Series], rows: np.ndarray, y: np.ndarray) -> bool:
    """Whether X'y is the fit's. It stores no rows to compare with."""
    scaling, table = fit._scaling, fit._solver.table
    y, moment = (y - scaling.y_shift) / scaling.y_factor, np.zeros(table.p)
    for x in scaling.chunks(columns, rows):
        moment, y = moment + y[: len(x)] @ x, y[len(x) :]
    size = np.sqrt(table.n * (table.total + table.intercept_precision * table.y_bar**2))
    return bool(np.abs(moment - table.moment[: table.p]).max() <= 1e-4 * size)


def _effects(found: Findings, joint: Findings, shown: pd.Index) -> pd.DataFrame:
    table, own = cells.effect_cells(found.effects, shown), joint.effects.loc[shown]
    if not found.is_joint:
        table["PIP †"] = own["pip"].map(cells.share)
    mark = "" if found.is_joint else " †"
    table[f"95% if in{mark}"] = cells.interval_cells(own["lower_if_in"], own["upper_if_in"])
    return table.rename(columns={"pip": "PIP", "coef": "coefficient", "coef_std": "standardized"})


def _changes(model: LinearModel) -> list[str]:
    """From the paper's prior."""
    paper = dict(leaves(asdict(LinearModel())))
    return [f"{key} = {value}" for key, value in leaves(asdict(model)) if value != paper[key]]


def _changing_sides(sensitivity: pd.DataFrame) -> list[str]:
    selected = sensitivity.drop(columns="name") > 0.5
    return list(sensitivity["name"][selected.nunique(axis=1) > 1])


def _agreement(check: pd.DataFrame) -> dict[str, Any]:
    gap = abs(check["difference"].iloc[0])
    same = ((check["pip_network"] > 0.5) == (check["pip_reference"] > 0.5)).sum()
    return {"table": cells.check_cells(check), "gap": gap, "same": same, "far": gap > _TRUSTED_GAP}


def _figures(
    fit: LinearPFN, joint: LinearPFN, frame: pd.DataFrame, y: Any, rows: np.ndarray
) -> dict[str, Any]:
    effects, scaling = fit._solver.effects, fit._scaling
    likely = [j for j in np.argsort(-joint.pip_, kind="stable") if j >= effects.p]
    likely = [j for j in likely if max(joint.pip_[j], fit.pip_[j]) > 0.5] or likely[:1]
    pairs: dict[tuple[str, ...], float] = {}
    for j in likely:
        names = [scaling.codings[owner].column for owner in scaling.owners[effects.sides[:, j]]]
        pairs.setdefault(tuple(sorted(names, key=lambda n: -frame[n].nunique())), fit.pip_[j])
    used = frame.iloc[rows] if len(rows) < len(frame) else frame
    return {
        "inclusion": _drawn(plots.inclusion, fit),
        "coefficients": _drawn(plots.coefficients, joint),
        "interactions": _drawn(plots.interactions, fit) if effects.pairs else None,
        "slopes": [
            (*pair, pip, _drawn(plots.slopes, joint, used, *pair))
            for pair, pip in list(pairs.items())[:_MOST_SLOPES]
        ],
        "residuals": _drawn(plots.residuals, joint, frame, y),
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
