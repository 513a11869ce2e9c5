"""A table of the last criteria of several runs, with means over seeds. It imports no prior."""

import json
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from pfnkit.config.layering import merge_layers
from pfnkit.config.schema import leaves
from pfnkit.criteria.report import CRITERIA_FILE, FORMAT_VERSION
from pfnkit.errors import InputError, require

# Runs that differ only in these are repeats of one setting.
_INCIDENTAL = "seed", "run_dir", "workers", "threads", "trainer.enable_progress_bar"


def compare(folders: Sequence[str]) -> pd.DataFrame:
    """A row for each setting: the keys that set it apart, and each criterion's mean and sd."""
    groups = defaultdict(list)
    for run in dict.fromkeys(run.resolve() for folder in folders for run in _runs_in(folder)):
        keys = dict(leaves(merge_layers([run / "config.yaml"])))
        setting = frozenset((k, str(value)) for k, value in keys.items() if k not in _INCIDENTAL)
        groups[setting].append(_verdict(run / CRITERIA_FILE))
    settings = pd.DataFrame(map(dict, groups)).fillna("-").sort_index(axis=1)
    rows = []
    for runs in groups.values():
        values = pd.DataFrame([own for _, own in runs], dtype=float).dropna(axis=1, how="all")
        counts = {"runs": len(runs), "passed": sum(passed for passed, _ in runs)}
        rows.append(counts | {name: _mean_and_sd(own) for name, own in values.items()})
    return settings.loc[:, settings.nunique() > 1].join(pd.DataFrame(rows).fillna("-"))


def _runs_in(folder: str) -> list[Path]:
    found = sorted(path.parent for path in Path(folder).expanduser().rglob(CRITERIA_FILE))
    require(found, f"{folder} holds no run that has been judged: there is no {CRITERIA_FILE}")
    return found


def _verdict(path: Path) -> tuple[bool, dict[str, Any]]:
    try:
        report = json.loads(path.read_bytes())
        version, criteria = report["format_version"], report["criteria"]
        found = bool(report["passed"]), {name: own["value"] for name, own in criteria.items()}
    except (AttributeError, KeyError, OSError, TypeError, ValueError) as error:
        raise InputError(f"{path} is damaged or not from pfnkit") from error
    require(version == FORMAT_VERSION, f"{path} (format {version}) needs a newer pfnkit")
    return found


def _mean_and_sd(values: pd.Series) -> str:
    """A run that has no value, as after diverging, makes the mean NaN."""
    mean = f"{values.mean(skipna=False):.4f}"
    return f"{mean} ({values.std(skipna=False):.4f})" if len(values) > 1 else mean
