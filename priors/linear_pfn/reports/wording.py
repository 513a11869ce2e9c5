"""Sentences about the model that the terminal and the page share."""

from linear_pfn.analysis.result import Result
from linear_pfn.model.families.family import Words
from linear_pfn.model.names import listing
from linear_pfn.reports.formatting import number, share


def words(result: Result) -> Words:
    is_survey = result.weight_type == "survey"
    return result.family.words(result.problem.prior, is_survey, result.trace.groups is not None)


def expectation(result: Result) -> str:
    """What the model's mean is, as an axis names it."""
    outcome, exposure = result.scaling.outcome, result.question.exposure
    name = result.family.mean_name(outcome.column, outcome.levels)
    return name if exposure is None else f"{name} per {exposure}"


def fit_summary(result: Result) -> list[str]:
    """The sentences that follow R²."""
    estimates = {name: number(value) for name, value in result.own_estimates.items()}
    sentences = result.family.own_sentence.format_map(estimates).splitlines()
    if clusters := result.clusters:
        between, within = number(clusters.between_sd, 4), number(clusters.within_sd, 4)
        sds = words(result).group_spread.format(between=between, within=within)
        sentences.append(
            f"The groups' share of the residual variance: {share(clusters.share)}{sds}."
        )
        if clusters.slope_sd:
            sentences.append(
                f"Slopes were allowed to vary by group for {listing([*clusters.slope_sd])}."
            )
    return sentences


def scale_legend(result: Result) -> list[str]:
    return [line.format(mean=expectation(result)) for line in words(result).legend.splitlines()]
