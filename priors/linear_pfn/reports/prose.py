"""The findings in plain sentences, one for each selected term."""

import pandas as pd

from linear_pfn.analysis.result import Result
from linear_pfn.model.names import listing
from linear_pfn.reports import formatting
from linear_pfn.reports.findings import Findings

_MOST_SENTENCES = 12
_UNDECIDED = 0.25  # a PIP from which a term is worth naming


def sentences(found: Findings) -> list[str]:
    result = found.result
    pip, names = found.pips.drop(found.hypotheses), result.terms.names
    selected = pip[pip > 0.5].round(2).nlargest(_MOST_SENTENCES).sort_index()
    lines = [_verdict(found, j) for j in found.hypotheses]
    for j in selected.index:
        caveat = " But that does not hold under the robust model." * (
            names[j] in found.failed_audit
        )
        lines.append(f"{_claim(found, j)} (PIP {formatting.chance(pip[j], 2)}).{caveat}")
    if more := (pip > 0.5).sum() - len(selected):
        lines.append(f"The table has {more} more.")
    if undecided := [names[j] for j in pip.index[pip.between(_UNDECIDED, 0.5)]]:
        lines.append(f"The data leave it open whether these matter: {listing(undecided, 8, str)}.")
    return lines


def _verdict(found: Findings, j: int) -> str:
    pip, name = found.pips[j], found.result.terms.names[j]
    odds = f"from even odds to a PIP of {formatting.chance(pip, 2)}"
    if pip > 0.5:
        return f"The data support the hypothesis {name}, {odds}. {_claim(found, j)}."
    return f"The data do not support the hypothesis {name}: it went {odds}."


def _claim(found: Findings, j: int) -> str:
    result, target = found.result, found.target
    terms, term = result.terms, result.terms.items[j]
    row = found.with_intervals.effects.iloc[terms.starts[j]]
    if terms.is_curve[j]:
        return f"{target} follows a curve along {terms.names[term.parents[0]]}, not a straight line"
    if terms.is_pair[j]:
        first, second = (terms.names[parent] for parent in term.parents)
        claim = f"{target} goes with {first} depends on {second}"
        if j in result.scale_dependent:
            return f"Only on its own scale, and not in its logarithm or ranks, how {claim}"
        return f"How {claim}"
    if len(term.effects) > 1:
        return f"{target} differs between the levels of {term.name}"

    selected = (k for k, pip in enumerate(result.posterior.pip) if pip > 0.5)
    children = [k for k in selected if j in terms.items[k].parents]
    if row["lower_if_in"] < 0 < row["upper_if_in"]:
        through = f", and is part of {terms.names[children[0]]}" if children else ""
        return f"{term.name} is selected{through}, but the sign of its own effect is unclear"
    claim = f"{_step(result, term.effects[0][0])}, {_change(found, row)}"
    return f"On average, {claim[0].lower()}{claim[1:]}" if children else claim


def _step(result: Result, predictor: int) -> str:
    coding = result.scaling.codings[result.scaling.owners[predictor]]
    if coding.mean_of:
        return f"For each unit more of a group's {coding.column}, beyond a row's own value"
    if not coding.levels:
        return f"For each unit more of {coding.column}"
    level = coding.levels[1 + coding.names.index(result.scaling.predictors[predictor])]
    return f"Where {coding.column} is {level} rather than {coding.levels[0]}"


def _change(found: Findings, row: pd.Series) -> str:
    if ratio := found.result.family.ratio:
        estimate, interval = formatting.estimate(found, row)
        return f"the {ratio} for {found.target} is {estimate}, with a 95% interval of {interval}"
    mean, *ends = row[["mean_if_in", "lower_if_in", "upper_if_in"]]
    low, high = (formatting.number(end) for end in sorted(map(abs, ends)))
    size = f"{'higher' if mean > 0 else 'lower'} by {formatting.number(abs(mean))}"
    return f"{found.target} is {size}, with a 95% interval of {low} to {high}"
