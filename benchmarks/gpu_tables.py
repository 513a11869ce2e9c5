"""The figures of gpu.py, as Markdown for docs/results.md."""

from collections.abc import Iterable
from typing import Any

from gpu_timing import PREDICTORS, ROWS, TABLES


def as_markdown(figures: dict[str, Any], timed: Iterable[str], trained: Iterable[str]) -> str:
    """Of the tasks that have ended."""
    tests = figures.get("tests", {}).get("summary", "not run")
    opening = (
        f"`python benchmarks/gpu.py` on {figures['device']} with torch {figures['torch']}, in "
        f"{figures['seconds'] / 60:.1f} minutes. The tests marked `gpu`: {tests}."
    )
    tables = *_timing_table(figures, timed), *_training_table(figures, trained)
    return "\n\n".join([opening, *tables]) + "\n"


def _timing_table(figures: dict[str, Any], networks: Iterable[str]) -> list[str]:
    timed = {name: figures[f"{name} timing"] for name in networks if f"{name} timing" in figures}
    if not timed:
        return []
    columns = [(what, device) for what in ("step", "inference") for device in ("cpu", "cuda")]
    rows = [["network", "parameters", *(f"{what}, {device}" for what, device in columns)]]
    for name, own in timed.items():
        cells = [f"{1e3 * own[w][d]:,.1f}" if d in own[w] else "" for w, d in columns]
        rows.append([name, f"{own['parameters']:,}", *cells])
    caption = (
        f"Milliseconds for {TABLES} tables of {ROWS} rows by {PREDICTORS} predictors. "
        f"CPU threads: {own['threads']}."
    )
    return [caption, _table(rows)]


def _training_table(figures: dict[str, Any], networks: Iterable[str]) -> list[str]:
    rows = []
    for name in networks:
        for stage in ("untrained", "trained"):
            if report := figures.get(f"{name} {stage}"):
                run = figures[f"{name} training"] if stage == "trained" else {}
                counts = (f"{run.get(count, 0):,}" for count in ("steps", "datasets"))
                rows.append([f"{name}, {stage}", *counts, *map(_cell, report["criteria"].values())])
                panel, header = report["panel"], ["", "steps", "datasets", *report["criteria"]]
    return [f"Criteria on {panel}. Bold values fail.", _table([header, *rows])] if rows else []


def _cell(criterion: dict[str, Any]) -> str:
    value = "n/a" if criterion["value"] is None else f"{criterion['value']:.4f}"
    return f"**{value}**" if criterion["passed"] is False else value


def _table(rows: list[list[str]]) -> str:
    lines = rows[0], ["---"] * len(rows[0]), *rows[1:]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)
