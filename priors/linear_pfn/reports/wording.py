"""Sentences about the model that the terminal and the page share."""

from linear_pfn.analysis.result import Result
from linear_pfn.model.families.families import Binomial
from linear_pfn.model.names import listing
from linear_pfn.reports.formatting import number, share


def expectation(result: Result) -> str:
    """What the model's mean is, as an axis names it."""
    outcome, exposure = result.scaling.outcome, result.question.exposure
    if isinstance(result.settings.law, Binomial):
        return f"P({outcome.column} = {outcome.levels[1] if outcome.levels else 1})"
    return outcome.column if exposure is None else f"{outcome.column} per {exposure}"


def fit_summary(result: Result) -> list[str]:
    """The sentences that follow R²."""
    sentences = []
    if result.dispersion is not None:
        sentences.append(f"Dispersion: a = {number(result.dispersion)}, in the variance m + a m².")
    if clusters := result.clusters:
        between, within = number(clusters.between_sd, 4), number(clusters.within_sd, 4)
        sds = "" if result.settings.law else f" (sd {between} between them, {within} within)"
        sentences.append(
            f"The groups' share of the residual variance: {share(clusters.share)}{sds}."
        )
        if clusters.slope_sd:
            sentences.append(
                f"Slopes were allowed to vary by group for {listing([*clusters.slope_sd])}."
            )
    return sentences


def scale_legend(result: Result) -> list[str]:
    if not (family := result.settings.law):
        return []
    return [
        f"Coefficients are on the scale of the {family.scale}. The {family.ratio} is for one unit "
        "more, in the models with the effect.",
        f"An interaction is on that scale too: it is a ratio of {family.ratio}s. In "
        f"{expectation(result)} itself, it can be absent or reversed.",
    ]
