"""The findings for a terminal."""

from collections.abc import Iterator

import pandas as pd

from linear_pfn.analysis import joint
from linear_pfn.reports import formatting, wording
from linear_pfn.reports.findings import NEGLIGIBLE_PIP, Findings

_SHOWN_PREDICTIONS = 20
_PARTS = {
    "factors": "whole factors",
    "curves": "curves",
    "noise": "robust noise",
    "prior": "wide prior",
}


def as_text(found: Findings) -> str:
    result = found.result
    shown, lines = found.shown, _heading(found)
    if shown:
        table = formatting.term_cells(found, shown, found)
        lines += ["", *_aligned(table.rename(columns={"selected": ""}))]
    if hidden := len(found.pips) - len(shown):
        lines.append(
            f"Not shown, with pip < {NEGLIGIBLE_PIP}: {hidden} more (see --csv or --json)."
        )
    if named := [result.terms.names[j] for j in found.hypotheses]:
        lines.append(f"Hypotheses, each from even odds: {', '.join(named)}.")
    if found.controls:
        title = "Controls, which are in every model and not shrunk:"
        lines += ["", title, *_aligned(formatting.control_cells(found))]
    if found.audit is not None:
        title = "The selected interactions under the robust model:"
        lines += ["", title, *_aligned(formatting.audit_cells(found.audit))]
    means = (f"{n} {c:.6g}" for n, c in found.centers.items())
    lines += [
        "",
        "prior, pip: the probability that the effect is in the model, before and after the data.",
        "BF: the factor by which the data raised its odds. *: selected, as pip > 0.5.",
        "    Judge by pip, since BF includes what other effects imply: where many are in, even",
        "    noise can get a BF of 2, and an interaction gets the evidence for its parents.",
        *_legend(found),
        "coef: the mean over all models, in the data's units, for predictors centred at their "
        f"means. Intercept: {formatting.number(result.intercept, 6)}.",
        f"Means: {', '.join(means)}.",
    ]
    for title, section in _sections(found):
        lines += ["", title, *_aligned(section)]
    return "\n".join(lines)


def _legend(found: Findings) -> Iterator[str]:
    if found.result.posterior.has_intervals:
        yield "if in: the mean and its credible interval, over only the models with the effect."
    yield from wording.scale_legend(found.result)
    if found.result.scale_dependent:
        yield "scale: an interaction in the outcome's own units, but not in its logarithm or ranks."
    if found.result.terms.is_curve.any():
        yield "curve(a): the slope of a changes along its range. --report draws it."


def _heading(found: Findings) -> list[str]:
    result = found.result
    lines = [str(result.account), *(note.text for note in found.remarks if note.kind != "method")]
    parts = [label for key, label in _PARTS.items() if result.settings.has(key)]
    if parts := [*filter(None, [wording.words(result).heading, *parts])]:
        lines.append(f"Model: {', '.join(parts)}.")
    lines.append(f"Method: {result.engine.title}{_sampling(found)}.")
    lines += [note.text for note in found.remarks if note.kind == "method"]
    return lines + wording.fit_summary(result)


def _sampling(found: Findings) -> str:
    if error := found.result.posterior.expected_error:
        return f", which expects its worst pip to be off by {error:.3f}"
    if found.sampling is None:
        return ""
    verdict = "converged" if found.result.posterior.converged else "has NOT CONVERGED"
    worst = "R-hat {r_hat:.3f}, effective sample size {ess:.0f}, Monte Carlo error {mcse:.3f}"
    return f", which {verdict} (at worst: {worst.format_map(found.sampling)})"


def _sections(found: Findings) -> list[tuple[str, pd.DataFrame]]:
    result, sections = found.result, []
    if result.is_joint:
        sets = joint.credible_sets(result)
        if len(groups := sets[sets["effects"].map(len) > 1]):
            sections.append(("Effects that stand in for each other:", formatting.set_cells(groups)))
        models = formatting.model_cells(found.top_models(3))[["probability", "remaining", "model"]]
        sections += [("The most probable models:", models)] * (not found.pips.empty)
    if found.network_check is not None:
        title = f"Where the network's pip differs most from {result.reference.engine.title}'s:"
        sections.append((title, formatting.check_cells(found.by_term(found.network_check))))
    if found.sensitivity is not None:
        title = "The pip under priors that expect smaller, larger, fewer or more effects:"
        sections.append((title, formatting.sensitivity_cells(result.collapsed(found.sensitivity))))
    if found.predictions is not None:
        shown = found.predictions.head(_SHOWN_PREDICTIONS)
        count = f"{len(shown)} of {len(found.predictions)}"
        target = result.family.mean_name(found.target, result.scaling.outcome.levels)
        title = f"Predictions of {target} with 95% intervals, {count}"
        rounded = shown.map(lambda v: formatting.number(v, 6) if isinstance(v, float) else str(v))
        sections.append((f"{title} (--predictions saves all):", rounded))
    return sections


def _aligned(table: pd.DataFrame) -> list[str]:
    """Numbers to the right, and names to the left."""
    columns = []
    for title in table.columns:
        column = [title, *table[title]]
        pad = str.ljust if title in ("effect", "model", "verdict", "at least one of") else str.rjust
        width = max(map(len, column))
        columns.append([pad(cell, width) for cell in column])
    return ["  ".join(row).rstrip() for row in zip(*columns, strict=True)]
