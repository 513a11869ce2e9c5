"""The findings at full precision, for programs and spreadsheets."""

import json
import math
from dataclasses import asdict
from typing import Any

import pandas as pd

from linear_pfn.analysis import joint
from linear_pfn.analysis.measures import MEASURES, measures
from linear_pfn.analysis.settings import PARTS
from linear_pfn.data.files.writing import as_csv
from linear_pfn.reports.findings import Findings, versions

FORMAT_VERSION = 1


def as_json(found: Findings) -> str:
    result, account = found.result, found.result.account
    rows = {
        key: getattr(account, key)
        for key in ("rows_read", "rows_dropped", "rows_used", "imputations", "choices")
    }
    record = {
        "format_version": FORMAT_VERSION,
        "target": found.target,
        "method": result.engine.name,
        "converged": result.posterior.converged,
        "pip_error": result.posterior.expected_error,
        "sampling": found.sampling,
        "n_rows": result.account.rows_used,
        **result.quality._asdict(),
        **dict.fromkeys(MEASURES) | measures(result),
        "family": result.settings.family_name,
        "dispersion": result.own_estimates.get("dispersion"),
        "family_parameters": result.own_estimates,
        "clusters": result.clusters and result.clusters._asdict(),
        "weight_type": result.weight_type,
        "account": rows | {"columns": [use._asdict() for use in account.columns]},
        "intercept": result.intercept,
        "center": found.centers,
        "terms": result.term_table(),
        "effects": found.effects,
        "credible_sets": joint.credible_sets(result) if result.is_joint else None,
        "top_models": joint.top_models(result) if result.is_joint else None,
        "audit": found.audit,
        "network_check": found.network_check,
        "sensitivity": found.sensitivity,
        "predictions": found.predictions,
        "notes": [note.text for note in found.notes],
        "note_details": [note._asdict() for note in found.notes],
        "model": {part: result.settings.has(part) for part in PARTS},
        "prior": asdict(result.problem.prior),
        "seed": result.engines.sampler.seed,
        "weights_sha256": result.engines.network.trained.sha256,
        "versions": versions(),
    }
    return json.dumps(_plain(record), indent=2, default=str)


def effects_csv(found: Findings) -> bytes:
    """Each row also carries what it takes to write down the equation."""
    result = found.result
    table = found.effects.assign(center=found.effects["name"].map(found.centers))
    if found.audit is not None:
        audited = found.audit.drop(columns="pip").set_index("name")
        table = table.join(audited, on="term" if "term" in table else "name")
    if found.network_check is not None:
        table = table.merge(found.network_check, how="left", on="name")
    if found.sensitivity is not None:
        table = table.join(found.sensitivity.drop(columns="name").add_prefix("pip_"))
    run = {"method": result.engine.name, "converged": result.posterior.converged}
    run |= {"n_rows": result.account.rows_used, "format_version": FORMAT_VERSION}
    run |= {"family": result.settings.family_name}
    return as_csv(table.assign(intercept=result.intercept, **run))


def _plain(value: Any) -> Any:
    """JSON has no NaN and no infinity."""
    if isinstance(value, pd.DataFrame):
        return _plain(value.to_dict("records"))
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
