"""The findings for a terminal."""

import pandas as pd

from linear_pfn.reports import cells
from linear_pfn.reports.findings import NEGLIGIBLE_PIP, Findings, notable
from linear_pfn.solver import METHOD_NAMES

_SHOWN_PREDICTIONS = 20


def as_text(found: Findings) -> str:
    fit, effects = found.fit, found.effects
    shown = effects.loc[notable(effects["pip"])]
    table = cells.effect_cells(effects, shown.index)
    if found.is_joint:
        table["95% if in"] = cells.interval_cells(shown["lower_if_in"], shown["upper_if_in"])
    table[""] = ["*" if selected else "" for selected in shown["selected"]]

    lines = [str(fit.account_), f"Method: {METHOD_NAMES[fit.method_]}{_sampling(found)}.", ""]
    lines += _aligned(table)
    if hidden := len(effects) - len(shown):
        lines.append(
            f"Not shown, with pip < {NEGLIGIBLE_PIP}: {hidden} more (see --csv or --json)."
        )
    means = (f"{n} {c:.6g}" for n, c in zip(effects["name"], fit.center_, strict=False))
    lines += [
        "",
        "prior, pip: the probability that the effect is in the model, before and after the data.",
        "BF: the factor by which the data raised its odds. *: selected, as pip > 0.5.",
        "    An interaction's BF includes the evidence for its parents, so judge it by its pip.",
        "coef: in the data's units, for predictors centred at their means. "
        f"Intercept: {cells.number(fit.intercept_, 6)}.",
        f"Means: {', '.join(means)}.",
    ]
    for title, section in _sections(found):
        lines += ["", title, *_aligned(section)]
    return "\n".join(lines)


def _sampling(found: Findings) -> str:
    if found.sampling is None:
        return ""
    verdict = "converged" if found.fit.converged_ else "has NOT CONVERGED"
    worst = "R-hat {r_hat:.3f}, effective sample size {ess:.0f}, Monte Carlo error {mcse:.3f}"
    return f", which {verdict} (at worst: {worst.format_map(found.sampling)})"


def _sections(found: Findings) -> list[tuple[str, pd.DataFrame]]:
    fit, sections = found.fit, []
    if found.is_joint:
        sets = fit.credible_sets()
        if len(groups := sets[sets["effects"].map(len) > 1]):
            sections.append(("Effects that stand in for each other:", cells.set_cells(groups)))
        models = cells.model_cells(fit.top_models(3))
        sections.append(
            ("The most probable models:", models[["probability", "remaining", "model"]])
        )
    if found.network_check is not None:
        title = (
            f"Where the network's pip differs most from {METHOD_NAMES[fit._reference_method]}'s:"
        )
        sections.append((title, cells.check_cells(found.network_check)))
    if found.sensitivity is not None:
        title = "The pip under priors that expect smaller, larger, fewer or more effects:"
        sections.append((title, cells.sensitivity_cells(found.sensitivity)))
    if found.predictions is not None:
        shown = found.predictions.head(_SHOWN_PREDICTIONS)
        title = f"Predictions with 95% intervals, {len(shown)} of {len(found.predictions)}"
        rounded = shown.map(lambda v: cells.number(v, 6) if isinstance(v, float) else str(v))
        sections.append((f"{title} (--predictions saves all):", rounded))
    return sections


def _aligned(table: pd.DataFrame) -> list[str]:
    """Numbers to the right, and names to the left."""
    columns = []
    for title in table.columns:
        column = [title, *table[title]]
        pad = str.ljust if title in ("effect", "model", "at least one of") else str.rjust
        width = max(map(len, column))
        columns.append([pad(cell, width) for cell in column])
    return ["  ".join(row).rstrip() for row in zip(*columns, strict=True)]
