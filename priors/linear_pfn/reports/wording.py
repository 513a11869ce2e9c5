"""Sentences about the model that the terminal and the page share."""

import math

from linear_pfn.analysis.measures import measures
from linear_pfn.analysis.result import Result
from linear_pfn.model.families.family import About, Words
from linear_pfn.model.names import listing
from linear_pfn.reports.formatting import number, share


def words(result: Result) -> Words:
    is_survey = result.weight_type == "survey"
    return result.family.words(result.problem.prior, is_survey, bool(result.trace.groupings))


def about(result: Result) -> About:
    outcome, companion = result.scaling.outcome, result.question.companion
    name = companion.column if companion else None
    return result.family.about(outcome.column, outcome.levels, name)


def expectation(result: Result) -> str:
    """What the model's mean is, as an axis names it."""
    outcome, companion = result.scaling.outcome, result.question.companion
    name = result.family.mean_name(outcome.column, outcome.levels)
    return f"{name} per {companion.column}" if companion and companion.role != "event" else name


def fit_summary(result: Result) -> list[str]:
    """How well it fits, and what it says of the noise."""
    values = result.quality._asdict() | measures(result)
    shown = {name: share(value) for name, value in values.items()}
    shown["noise_sd"] = number(result.quality.noise_sd, 4)
    fit = result.family.fit_sentence.format_map(shown)
    if not math.isnan(result.quality.within_r2):
        fit += f" R² within the fixed effects' levels: {shown['within_r2']}."
    estimates = {name: number(value) for name, value in result.own_estimates.items()}
    sentences = [fit, *result.family.own_sentence.format_map(estimates).splitlines()]
    if clusters := result.clusters:
        between, within = number(clusters.between_sd, 4), number(clusters.within_sd, 4)
        sds = words(result).group_spread.format(between=between, within=within)
        sentences.append(
            f"The groups' share of the residual variance: {share(clusters.share)}{sds}."
        )
        for name, sd in clusters.crossed_sd.items():
            sentences.append(f"That includes the groups of {name!r}, whose sd is {number(sd, 4)}.")
        if clusters.slope_sd:
            sentences.append(
                f"Slopes were allowed to vary by group for {listing([*clusters.slope_sd])}. "
                "Their variance counts in the whole, but not in the groups' share."
            )
    return sentences


def scale_legend(result: Result) -> list[str]:
    return [line.format(mean=expectation(result)) for line in words(result).legend.splitlines()]
