"""Whether the interactions of a fit hold under the robust model, and if not, why.

The robust model's parts are turned on one after another. The first that loses an interaction is
its reason.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
import pandas as pd

from linear_pfn.analysis.fitting import ROUGH, refit
from linear_pfn.analysis.result import Result
from linear_pfn.analysis.settings import PARTS
from linear_pfn.model.notes import Note

_REASONS = {
    "prior": "its evidence is too weak under the wide prior",
    "factors": "it is not supported for the factor as a whole",
    "curves": "curves can explain it",
    "noise": "unequal variance or a few extreme rows can explain it",
    "slopes": "slopes that vary by group, unequal variance or extreme rows can explain it",
}


def selected_pairs(result: Result) -> list[int]:
    terms = result.terms
    return np.flatnonzero(terms.is_pair & ~terms.is_control & (result.posterior.pip > 0.5)).tolist()


def lacking_parts(result: Result) -> list[str]:
    """Those of the robust model that would change this fit."""
    has = {part: result.settings.has(part) for part in PARTS}
    has["curves"] = result.question.curves is None  # for some columns only is not enough
    has["factors"] |= all(len(coding.levels) < 3 for coding in result.scaling.codings)
    return [part for part in PARTS if not has[part]]


def audit(result: Result, X: Any, y: Any, explain: bool = True) -> tuple[pd.DataFrame, list[Note]]:
    fitted = result.fitted_rows(X, y)
    lacking = lacking_parts(result)
    on = PARTS | {"prior": result.settings.constants | {"name": PARTS["prior"]}}
    # Whoever chose the network gets no other engine, unless these weights know no robust model.
    is_able = result.posterior.expected_error is not None
    method = "pfn" if result.settings.method == "pfn" and is_able else "auto"

    @cache
    def with_parts(count: int) -> Result:
        changes = {part: on[part] for part in lacking[:count]}
        if count < len(lacking):  # these only find a reason
            changes |= ROUGH
        return refit(result, fitted, method=method, **changes) if count else result

    rows, notes = [], []
    for j in selected_pairs(result):
        robust = with_parts(len(lacking))
        pip, notes = _pip_in(robust, result, j), robust.answer_notes
        reason = _reason(result, j, lacking, with_parts) if explain and pip <= 0.5 else ""
        rows.append((result.terms.names[j], result.posterior.pip[j], pip, pip > 0.5, reason))
    table = pd.DataFrame(rows, columns=["name", "pip", "robust_pip", "holds", "reason"])
    table = table.astype({"pip": float, "robust_pip": float, "holds": bool})
    return table, [note.within("In the audit") for note in notes]


def _reason(result: Result, j: int, parts: list[str], with_parts: Callable[[int], Result]) -> str:
    count = next(k for k in range(1, len(parts) + 1) if _pip_in(with_parts(k), result, j) <= 0.5)
    lost, columns = with_parts(count), _columns(result, j)
    curves = {
        f"{term.name} (PIP {pip:.2f})": _columns(lost, k) <= columns
        for k, (term, pip) in enumerate(zip(lost.terms.items, lost.posterior.pip, strict=True))
        if term.kind == "curve" and pip > 0.5
    }
    if (part := parts[count - 1]) == "curves" and curves:
        named = [name for name, is_own in curves.items() if is_own] or [*curves][:3]
        return f"{' and '.join(named)} can explain it"
    reason = _REASONS["slopes" if part == "noise" and result.clusters else part]
    if part == "noise" and any(curves.values()):
        named = [name for name, is_own in curves.items() if is_own]
        return f"{reason}, with {' and '.join(named)}"
    return reason


def _pip_in(other: Result, result: Result, j: int) -> float:
    """Of the pair j of `result`: under its own name, or else as part of its whole factors' pair."""
    names, wanted = other.terms.names, result.terms.names[j]
    if wanted in names:
        return float(other.posterior.pip[names.index(wanted)])
    place = next(k for k in range(len(names)) if _columns(other, k) == _columns(result, j))
    return float(other.posterior.pip[place])


def _columns(result: Result, j: int) -> set[str]:
    return {result.scaling.sources[k] for k in result.terms.items[j].effects[0]}
