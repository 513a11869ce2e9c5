"""Everything that needs a GPU, in under 25 minutes: the `gpu` tests, the time of each network, and
training the pair network and the paper's transformer.

    python benchmarks/gpu.py [FOLDER]

A call ends within 10 minutes. Repeat it until it says that it is done: it goes on where it stopped,
also after Ctrl-C. FOLDER gets results.json, results.md and the two runs. Without CUDA it is a
rehearsal of a minute, with a small transformer on small tables.
"""

import argparse
import gc
import io
import json
import subprocess
import sys
import tempfile
import time
import traceback
from collections.abc import Callable, Mapping
from contextlib import redirect_stdout
from functools import partial
from pathlib import Path
from typing import Any

import lightning
import numpy as np
import torch
from gpu_tables import as_markdown
from gpu_timing import PREDICTORS, QUERIES, ROWS, TABLES, median_seconds, solve_each, training_step
from joblib import cpu_count

from linear_pfn.training.simulate.datasets import as_inputs, draw_outcomes
from pfnkit.batches import datasets_in
from pfnkit.config.layering import merge_layers
from pfnkit.config.run import Config
from pfnkit.errors import Parser, TrainingError, exit_status, require
from pfnkit.formats.checkpoint import CHECKPOINT_FILE, read_checkpoint
from pfnkit.formats.files import write_atomically
from pfnkit.formats.network import load_network
from pfnkit.runtime.threads import default_threads, single_threaded_numpy
from pfnkit.training.fit import fit
from pfnkit.training.module import PFNModule
from pfnkit.training.trainer import Objects

ROOT = Path(__file__).parents[1]
RECIPES = {
    "pair": "linearpfn",
    "term": "linearpfn_term",
    "effect": "linearpfn_effect",
    "paper": "linearpfn_paper",
}
TRAINED = "pair", "paper"
MINUTES = {"cuda": 24.0, "cpu": 1.0}  # the 25th is for starting Python
# On a GPU, every criterion but coverage is the full panel's.
PANELS = {
    "cuda": {"rows": [32, 128, 512, 1024, 2000], "predictors": [3, 5, 10], "datasets": 100},
    "cpu": {"rows": [32], "predictors": [3, 5], "datasets": 20},
}
MARGIN = 0.9  # the share of a run's time that is planned for steps; the rest is for checkpoints
_TEST_SECONDS = 240
_MOST_WORKERS = 6  # each holds about 110 files open for its batches, and 1,024 is a usual limit


def planned_steps(seconds: float, pace: float, step: int = 0, before: int | None = None) -> int:
    """A length that ends in so many more seconds, at `pace` seconds a step.

    It never grows past the plan `before`, since a decaying learning rate would then rise again.
    """
    steps = step + max(1, int(MARGIN * seconds / pace))
    return steps if before is None else min(steps, before)


class Meter(lightning.Callback):
    """Counts datasets and times steps. Its state is in the checkpoint, so the two always agree."""

    def __init__(self) -> None:
        self.datasets, self._pending, self._ends = 0, 0, list[float]()
        self._pace = 0.0

    def on_train_batch_end(
        self, trainer: lightning.Trainer, _: Any, outputs: Any, batch: Any, batch_idx: int
    ) -> None:
        self._pending += datasets_in(batch.batch)
        if (batch_idx + 1) % trainer.accumulate_grad_batches == 0:  # a stop drops a partial step
            self.datasets, self._pending = self.datasets + self._pending, 0
            self._ends.append(time.monotonic())

    @property
    def pace(self) -> float:
        """Seconds a step since the last start, without the first step, which is slow."""
        return float(np.diff(self._ends).mean()) if len(self._ends) > 1 else self._pace

    def state_dict(self) -> dict[str, Any]:
        return {"datasets": self.datasets, "pace": self.pace}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self.datasets, self._pace = state_dict["datasets"], state_dict["pace"]


class Benchmark:
    """Each task gives its figures, or None if it needs another turn."""

    def __init__(self, folder: Path, device: str, minutes: float, call_minutes: float) -> None:
        self.folder, self.device, self._budget = folder, device, 60 * minutes
        self._call, self._turn = 60 * call_minutes, 60 * min(minutes, call_minutes) / 4
        name = torch.cuda.get_device_name() if device == "cuda" else "CPU"
        self.figures: dict[str, Any] = {"device": name, "torch": torch.__version__, "seconds": 0}
        if (path := folder / "results.json").exists():
            self.figures = json.loads(path.read_text())
        other = self.figures["device"]
        require(other == name, f"{folder} was started on {other}; name another folder")
        self._earlier, self._start = self.figures["seconds"], time.monotonic()

    def run(self) -> int:
        """The exit status. A failure ends only its own job, which the next call tries again."""
        status = 0
        for job in self._jobs():
            try:
                for name, task in job.items():
                    while name not in self.figures:
                        if self._spent - self._earlier > self._call - self._turn:
                            print("Not done yet: repeat the command to continue.")
                            return status
                        self._take_turn(name, task)
            except Exception as error:
                if isinstance(error, TrainingError) and error.status > 128:  # a signal
                    raise
                traceback.print_exc()
                status = 1
        status |= not self.figures.get("tests", {}).get("passed")
        print(self._markdown(), "Done, with failures." if status else "Done.", sep="\n")
        return status

    def _jobs(self) -> list[Mapping[str, Callable[[], Any]]]:
        checks = {"compiled": self._compile, "tests": self._test}
        timings = [{f"{name} timing": partial(self._time, name)} for name in RECIPES]
        stages = {
            "untrained": self._judge_untrained,
            "plan": self._plan,
            "training": self._train,
            "trained": self._judge_trained,
        }
        runs = [{f"{name} {s}": partial(do, name) for s, do in stages.items()} for name in TRAINED]
        return [checks, *timings, *runs]

    def _take_turn(self, name: str, task: Callable[[], Any]) -> None:
        print(f"== {name}, after {self._spent / 60:.1f} minutes", flush=True)
        self.folder.mkdir(parents=True, exist_ok=True)
        gc.collect()  # a forked worker that collected an earlier task's CUDA tensors would crash
        try:
            with single_threaded_numpy():
                if (found := task()) is not None:
                    self.figures[name] = found
        finally:
            self._save()

    def _save(self) -> None:
        self.figures["seconds"] = self._spent
        write_atomically(self.folder / "results.json", json.dumps(self.figures, indent=2).encode())
        write_atomically(self.folder / "results.md", self._markdown().encode())

    @property
    def _spent(self) -> float:
        """Seconds, over all calls."""
        return float(self._earlier + time.monotonic() - self._start)

    def _config(self, name: str, values: dict[str, Any] | None = None) -> Config:
        files = [RECIPES[name]]
        own: dict[str, Any] = {
            "run_dir": str(self.folder / name),
            "workers": min(_MOST_WORKERS, cpu_count() - 1),
            "validation": PANELS[self.device],
            "trainer.accelerator": self.device,
            "trainer.limit_val_batches": 0,  # it is judged only before and after
            "trainer.enable_progress_bar": False,
            "trainer.max_epochs": -1,
            "trainer.max_steps": 10**9,  # until it is planned
            "trainer.min_epochs": 0,  # or else min_steps makes Lightning ignore max_time for one
        }
        if self.device == "cpu":
            files += ["paper_cpu"] * (name == "paper")
            own |= {"workers": 0, "prior.rows": [30, 180], "prior.predictors": [2, 5]}
        return Config.from_dict(merge_layers(files, values=own | (values or {})))

    def _compile(self) -> bool:
        """First, so that no test or timed step waits for numba."""
        subprocess.run([sys.executable, "-m", "linear_pfn", "compile"], check=True)
        return True

    def _test(self) -> dict[str, Any]:
        """Only files that have such tests, so that the others' packages need not be installed."""
        files = [f for f in ROOT.glob("tests/**/test_*.py") if "mark.gpu" in f.read_text()]
        words = [sys.executable, "-m", "pytest", "-q", "-m", "gpu", *map(str, files)]
        log = self.folder / "tests.log"
        try:
            with log.open("w") as out:
                done = subprocess.run(words, stdout=out, stderr=out, timeout=_TEST_SECONDS)
        except subprocess.TimeoutExpired:
            return {"passed": False, "summary": f"stopped after {_TEST_SECONDS} s"}
        return {"passed": done.returncode == 0, "summary": log.read_text().splitlines()[-1]}

    def _time(self, name: str) -> dict[str, Any]:
        """Seconds by device, on one batch of the paper's question. Drawing it is left out."""
        shares = "restricted", "factors", "robust", "other_prior", "known_noise", "traps", "wide"
        sizes = {
            "prior.rows": [ROWS, ROWS],
            "prior.predictors": [PREDICTORS, PREDICTORS],
            "prior.query_rows": QUERIES,
            "prior.query_share": None,
            "prior.batch_size": TABLES,
            "prior.batch_effects": None,
            "prior.questions": dict.fromkeys(shares, 0.0),
        }
        config = self._config(name, sizes)
        prior: Any = config.prior
        rng = np.random.default_rng(0)
        x = prior.columns.draw(rng, ROWS + QUERIES, PREDICTORS)
        datasets = draw_outcomes(rng, prior.model, x, ROWS, TABLES)
        found: dict[str, Any] = {"threads": torch.get_num_threads(), "step": {}, "inference": {}}
        for device in dict.fromkeys(["cpu", self.device]):
            network: Any = PFNModule(config).network.to(device)
            found["parameters"] = sum(p.numel() for p in network.parameters())
            if name != "term":
                infer = partial(network.runner().infer, as_inputs(datasets))
                found["inference"][device] = median_seconds(infer)
            elif device == "cpu":  # it answers in NumPy, one table at a time
                problems = [dataset.problem for dataset in datasets]
                found["inference"][device] = median_seconds(
                    partial(solve_each, network.engine(), problems)
                )
            found["step"][device] = median_seconds(training_step(config, network, device))
        return found

    def _judge_untrained(self, name: str) -> dict[str, Any]:
        return self._judge(name, PFNModule(self._config(name)).network)

    def _judge_trained(self, name: str) -> dict[str, Any]:
        return self._judge(name, load_network(self.folder / name))

    def _judge(self, name: str, network: torch.nn.Module) -> dict[str, Any]:
        config, start = self._config(name), self._spent
        report = config.validation.judge(network.to(self.device).eval(), config.prior, config.loss)
        return {**json.loads(report.to_json()), "seconds": self._spent - start}

    def _plan(self, name: str) -> dict[str, Any]:
        """From the speed of a short run. The networks still to train share the time left."""
        with (
            tempfile.TemporaryDirectory(dir=self.folder) as scratch,
            redirect_stdout(io.StringIO()),
        ):
            limits = {"trainer.max_time": {"seconds": self._turn / 8}, "trainer.min_steps": 3}
            config, meter = self._config(name, {"run_dir": scratch, **limits}), Meter()
            fit(config, objects=Objects([meter]))
        share = (self._budget - self._spent) / len(TRAINED[TRAINED.index(name) :])
        seconds = share - self.figures[f"{name} untrained"]["seconds"]  # to judge it again
        steps = planned_steps(seconds, meter.pace)
        warmup = min(config.optimizer.warmup_steps, steps // 10)
        return {"pace": meter.pace, "steps": steps, "warmup": warmup, "end": self._spent + seconds}

    def _train(self, name: str) -> dict[str, Any] | None:
        """One turn. If the run has fallen behind, it is shortened, so that its schedule ends."""
        plan, (step, meter) = self.figures[f"{name} plan"], self._progress(name)
        pace = meter.get("pace") or plan["pace"]
        plan["steps"] = planned_steps(plan["end"] - self._spent, pace, step, plan["steps"])
        self._save()
        limits = {
            "optimizer.warmup_steps": plan["warmup"],
            "trainer.max_steps": plan["steps"],
            "trainer.min_steps": step + 2,
            "trainer.max_time": {"seconds": self._turn},
        }
        fit(self._config(name, limits), "auto", Objects([Meter()]))
        step, meter = self._progress(name)
        return {"steps": step, **meter} if step == plan["steps"] else None

    def _progress(self, name: str) -> tuple[int, dict[str, Any]]:
        """The checkpoint's step, and its meter's state."""
        if not (path := self.folder / name / CHECKPOINT_FILE).exists():
            return 0, {}
        checkpoint = read_checkpoint(path)
        return checkpoint["global_step"], checkpoint["callbacks"][Meter().state_key]

    def _markdown(self) -> str:
        return as_markdown(self.figures, RECIPES, TRAINED)


def main(argv: list[str] | None = None) -> int:
    has_cuda = torch.cuda.is_available()
    parser = Parser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", nargs="?", type=Path, default=Path("runs/gpu"))
    parser.add_argument("--device", choices=MINUTES, default="cuda" if has_cuda else "cpu")
    parser.add_argument("--minutes", type=float, help="of all calls; by default 24, or 1 on a CPU")
    parser.add_argument("--call-minutes", type=float, default=9.0, help="of one call; by default 9")

    def run() -> int:
        args = parser.parse_args(argv)
        minutes = MINUTES[args.device] if args.minutes is None else args.minutes
        require(minutes > 0 and args.call_minutes > 0, "minutes must be over 0")
        require(has_cuda or args.device == "cpu", "torch finds no CUDA device")
        return Benchmark(args.folder, args.device, minutes, args.call_minutes).run()

    return exit_status(run)


if __name__ == "__main__":
    torch.set_num_threads(default_threads(ranks=1, workers=0))
    sys.exit(main())
