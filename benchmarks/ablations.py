"""The pair network with and without each ablation: means and sd over three seeds.

python benchmarks/ablations.py FOLDER [key=value ...]

Runs that the folder already holds are kept.
"""

import json
import sys
from pathlib import Path

import pandas as pd

from pfnkit.cli import main

ABLATIONS = "none", "no_predictive_loss", "no_coefficient_loss", "binary_labels", "adamw_only"
SHORT = "steps_per_epoch=400", "trainer.max_epochs=1", "validation.predictors=[3,5]", "workers=0"


def criteria(run: Path, ablation: str, seed: int, words: list[str]) -> dict[str, float | None]:
    if not (run / "model.safetensors").exists():
        configs = [f"--config={name}" for name in ("linearpfn", ablation) if name != "none"]
        if main(["fit", *configs, *SHORT, f"seed={seed}", f"run_dir={run}", *words]):
            raise SystemExit(f"the run in {run} failed")
    found = json.loads((run / "criteria.json").read_text())["criteria"]
    return {name: criterion["value"] for name, criterion in found.items()}


if __name__ == "__main__":
    rows = {
        (ablation, seed): criteria(
            Path(sys.argv[1], f"{ablation}-{seed}"), ablation, seed, sys.argv[2:]
        )
        for seed in range(3)
        for ablation in ABLATIONS
    }
    table = pd.DataFrame(rows, dtype=float).T.groupby(level=0, sort=False)
    print(table.agg(["mean", "std"]).round(4).to_string())
