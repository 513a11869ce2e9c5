"""The findings as one web page that loads nothing from anywhere."""

import base64
import io
import warnings
from collections.abc import Callable
from dataclasses import asdict, replace
from functools import partial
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
from linear_pfn.model.prior import ModelPrior
from linear_pfn.reports import descriptives, figures, formatting, prose, study, wording
from linear_pfn.reports.advice import for_readers
from linear_pfn.reports.findings import NEGLIGIBLE_PIP, Findings, versions
from linear_pfn.reports.manuscript import MainTable
from linear_pfn.reports.slopes import coding_of, roles_in_pair
from pfnkit.config.schema import leaves

_MOST_SLOPES = 4
_TRUSTED_GAP = 0.1


def as_page(found: Findings, X: Any, y: Any) -> str:
    result, terms = found.result, found.result.terms
    frame, outcome, *_ = result.fitted_rows(X, y)
    found = replace(found, later_notes=[*found.later_notes])
    whole = found if result.is_joint else Findings(result.reference)
    check = found.keep_notes(*check_network(result)) if result.is_checkable else None
    if found.sensitivity is None:
        found.sensitivity = found.keep_notes(*sensitivity(result))
    by_prior = result.collapsed(found.sensitivity)[~terms.is_control]
    shown = [*dict.fromkeys([*found.shown, *whole.shown])]
    loader = jinja2.FileSystemLoader(Path(__file__).with_name("templates"))
    environment = jinja2.Environment(
        loader=loader, autoescape=True, undefined=jinja2.StrictUndefined
    )
    environment.filters |= {"number": formatting.number, "share": formatting.share}
    environment.filters |= {"counted": formatting.counted, "for_readers": for_readers}
    told = [*result.account.choices, *(note.text for note in (*found.warnings, *found.remarks))]
    return environment.get_template("page.html").render(
        found=found,
        result=result,
        whole=whole,
        wording=wording,
        words=wording.words(result),
        study=study,
        headline=prose.headline(found),
        statements=prose.statements(found, frame),
        remainder=prose.remainder(found),
        advice=[text for text in told if for_readers(text) != text],
        main_table=MainTable.of(found),
        numeric=descriptives.numeric_cells(result, frame, outcome),
        levels=descriptives.level_cells(result, frame, outcome),
        audit=None if found.audit is None else formatting.audit_cells(found.audit),
        effects=_effects(found, shown),
        hidden=len(found.pips) - len(shown),
        negligible=NEGLIGIBLE_PIP,
        sets=formatting.set_cells(joint.credible_sets(whole.result)),
        models=formatting.model_cells(whole.top_models(5)),
        sensitivity=formatting.sensitivity_cells(by_prior),
        unstable=_changing_sides(by_prior),
        check=None if check is None or found.pips.empty else _agreement(found.by_term(check)),
        figures=_figures(found, frame, outcome),
        changed=_changes(result),
        always=[terms.names[j] for j in found.controls],
        tested=[terms.names[j] for j in found.hypotheses],
        versions=versions(),
    )


def _effects(found: Findings, shown: list[int]) -> pd.DataFrame:
    """A dagger marks what another engine gave."""
    result, given = found.result, found.with_intervals
    reference = [] if result.is_joint else [*result.reference.posterior.pip]
    titles = {"pip": "PIP", "pip_reference": "PIP †", "coef": "coefficient", "coef_std": "std."}
    if given is not found:
        titles |= {title: f"{title} †" for title in ("coef if in", "95% if in")}
    return formatting.term_cells(found, shown, given, reference).rename(columns=titles)


def _changes(result: Result) -> list[str]:
    """From the named prior of the family."""
    base = result.settings.named_prior(ModelPrior())
    usual, own = (dict(leaves(asdict(prior))) for prior in (base, result.problem.prior))
    return [f"{key} = {value}" for key, value in own.items() if value != usual[key]]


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


def _figures(found: Findings, frame: pd.DataFrame, y: pd.Series) -> dict[str, Any]:
    result = found.result
    terms, whole, pip = result.terms, result.reference, result.pip
    ranked = [j for j in np.argsort(-pip, kind="stable") if terms.is_pair[terms.owner[j]]]
    is_notable = any(pip[j] > NEGLIGIBLE_PIP for j in ranked)
    has_curve = (result.posterior.pip[terms.is_curve] > 0.5).any()
    pairs: dict[tuple[str, ...], float] = {}
    for j in (j for j in ranked if pip[j] > 0.5 or terms.owner[j] in found.hypotheses):
        parents = roles_in_pair(result, frame, terms.owner[j])
        pairs.setdefault(tuple(coding_of(result, k).column for k in parents), pip[j])
    tabled = [j for j in (*found.tabled, *found.controls) if not terms.is_curve[j]]
    forest = partial(figures.coefficients, terms=tabled)
    return {
        "inclusion": None if found.pips.empty else _drawn(figures.inclusion, result),
        "coefficients": _drawn(forest, found.with_intervals.result) if tabled else None,
        "interactions": _drawn(figures.interactions, result) if is_notable else None,
        "curves": _drawn(figures.curves, whole, frame) if has_curve else None,
        "slopes": [
            (*pair, pip, _drawn(figures.slopes, whole, frame, *pair))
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
