"""The findings in plain sentences: which terms get one, and in what order."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from linear_pfn.model.names import listing
from linear_pfn.reports.claims import Claims
from linear_pfn.reports.findings import Findings
from linear_pfn.reports.formatting import chance, counted, number
from linear_pfn.reports.study import label

_MOST_FINDINGS = 12
_FEW_CONTROLS = 4  # coefficients, of which one may well be the study's subject
_UNDECIDED = 0.25  # a PIP from which a term is worth naming


class Statement(NamedTuple):
    title: str
    status: str
    text: str


def headline(found: Findings) -> str:
    total, selected = len(found.pips), found.result.is_selected[found.pips.index].sum()
    if not total:
        return "There were no terms to select among."
    tally = f"{selected} of {counted(total, 'candidate')}"
    return f"Terms with a posterior inclusion probability (PIP) over 0.5 are selected: {tally}."


def statements(found: Findings, frame: pd.DataFrame) -> list[Statement]:
    """The hypotheses, the selected terms from the surest down, and any few controls."""
    claims, result = Claims(found, frame), found.result
    width = np.isin(result.terms.owner, found.controls).sum()
    controls = found.controls if width <= _FEW_CONTROLS else []
    return [
        *(_hypothesis(claims, j) for j in found.hypotheses),
        *(_finding(claims, j) for j in _selected(found)[:_MOST_FINDINGS]),
        *(Statement(label(result, j), "control", claims.of(j)) for j in _told(found, controls)),
    ]


def remainder(found: Findings) -> str:
    """What has no statement of its own."""
    result, pip = found.result, found.pips.drop(found.hypotheses)
    more, pairs = len(_selected(found)) - _MOST_FINDINGS, result.terms.is_pair[found.pips.index]
    undecided = [label(result, j) for j in pip.index[pip.between(_UNDECIDED, 0.5)]]
    has_pairs = result.terms.allowed_pairs > 0
    sentences = [
        f"The table has {counted(more, 'more selected term')}." * (more > 0),
        "No interaction is selected."
        * (has_pairs and not result.is_selected[found.pips.index][pairs].any()),
        f"The data leave open (PIP {_UNDECIDED} to 0.5): {listing(undecided, 8, str)}."
        * bool(undecided),
    ]
    return " ".join(filter(None, sentences))


def _selected(found: Findings) -> list[int]:
    """A curve stands where its predictor would."""
    terms, pip = found.result.terms, found.result.posterior.pip.round(2)
    selected = [j for j in found.reported if j not in found.hypotheses]
    lead = {j: terms.items[j].parents[0] if terms.is_curve[j] else j for j in selected}
    return sorted(_told(found, selected), key=lambda j: (-pip[lead[j]], lead[j]))


def _told(found: Findings, shown: list[int]) -> list[int]:
    """A selected curve speaks for its predictor, whose one slope would mislead."""
    terms = found.result.terms
    curves = np.flatnonzero(terms.is_curve & found.result.is_selected).tolist()
    bent = {terms.items[j].parents[0] for j in curves}
    return [j for j in shown if j not in bent]


def _finding(claims: Claims, j: int) -> Statement:
    result, pip = claims.result, claims.result.posterior.pip
    title, status = label(result, j), _pip(pip[j])
    if result.terms.is_curve[j]:
        (parent,) = result.terms.items[j].parents
        own = "control" if result.terms.is_control[parent] else _pip(pip[parent])
        title, status = label(result, parent), f"{own}; its curve, {status}"
    return Statement(title, status, claims.of(j) + _caveat(claims.found, j))


def _hypothesis(claims: Claims, j: int) -> Statement:
    result, pip = claims.result, claims.result.posterior.pip[j]
    row = claims.found.effects.iloc[result.terms.starts[j]]
    status = (
        f"{_pip(pip)}, from even odds; Bayes factor {row['bound']}{number(row['bayes_factor'])}"
    )
    if pip > 0.5:
        verdict = "support" if result.is_selected[j] else "partly support"
        text = claims.of(j) + _caveat(claims.found, j)
    else:
        verdict, text = "do not support", claims.of(j, supposed=True)
    return Statement(f"The data {verdict} the hypothesis {label(result, j)}", status, text)


def _caveat(found: Findings, j: int) -> str:
    if j in found.result.scale_dependent:
        return " That holds in the outcome's own units, but not in its logarithm or ranks."
    failed = found.result.terms.names[j] in found.failed_audit
    return " But that does not hold under the robust model." * failed


def _pip(pip: float) -> str:
    """With a third digit where two would hide on which side of 0.5 it lies."""
    return f"PIP {chance(pip, 3 if round(pip, 2) == 0.5 else 2)}"
