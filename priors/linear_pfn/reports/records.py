"""The findings at full precision, for programs and spreadsheets."""

import json
import math
from dataclasses import asdict
from typing import Any

import pandas as pd

from linear_pfn.reports.findings import Findings, versions

FORMAT_VERSION = 1
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def as_json(found: Findings) -> str:
    fit, account, solver = found.fit, found.fit.account_, found.fit._solver
    rows = {key: getattr(account, key) for key in ("rows_read", "rows_dropped", "rows_used")}
    result = {
        "format_version": FORMAT_VERSION,
        "target": found.target,
        "method": fit.method_,
        "converged": fit.converged_,
        "sampling": found.sampling,
        "n_rows": fit.n_rows_,
        "account": rows | {"columns": [use._asdict() for use in account.columns]},
        "intercept": fit.intercept_,
        "center": dict(zip(fit.effect_names_, fit.center_, strict=False)),
        "effects": found.effects,
        "credible_sets": fit.credible_sets() if found.is_joint else None,
        "top_models": fit.top_models() if found.is_joint else None,
        "network_check": found.network_check,
        "sensitivity": found.sensitivity,
        "predictions": found.predictions,
        "notes": found.notes,
        "prior": asdict(solver.model),
        "seed": solver.seed,
        "weights_sha256": solver.trained.sha256,
        "versions": versions(),
    }
    return json.dumps(_plain(result), indent=2, default=str)


def effects_csv(found: Findings) -> bytes:
    """Each row also carries what it takes to write down the equation."""
    fit, table = found.fit, found.effects.assign(center=pd.Series(found.fit.center_))
    if found.network_check is not None:
        table = table.merge(found.network_check, how="left", on="name")
    if found.sensitivity is not None:
        table = table.join(found.sensitivity.drop(columns="name").add_prefix("pip_"))
    run = {"intercept": fit.intercept_, "method": fit.method_, "converged": fit.converged_}
    return as_csv(table.assign(**run, n_rows=fit.n_rows_, format_version=FORMAT_VERSION))


def as_csv(table: pd.DataFrame) -> bytes:
    """With a byte order mark, by which Excel knows UTF-8."""
    texts = {name: table[name].map(_as_text) for name in table if table[name].dtype.kind == "O"}
    safe = table.assign(**texts).rename(columns=_as_text)
    return str(safe.to_csv(index=False)).encode("utf-8-sig")


def _as_text(cell: Any) -> Any:
    """A spreadsheet would run some text as a formula, but not after an apostrophe."""
    is_formula = isinstance(cell, str) and cell.lstrip(" ").startswith(_FORMULA_STARTS)
    return f"'{cell}" if is_formula else cell


def _plain(value: Any) -> Any:
    """JSON has no NaN and no infinity."""
    if isinstance(value, pd.DataFrame):
        return _plain(value.to_dict("records"))
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
