"""How benchmarks/gpu.py plans and resumes. Its speeds are given here, and never measured."""

import json
import signal
from pathlib import Path

import gpu
import pytest
import torch

from pfnkit.batches import datasets_in, draw
from support import configure, refusal, saved_step, weights_of

STEPS = 4
REPORT = {"panel": "a panel", "criteria": {"headroom": {"value": 0.1, "passed": False}}}


@pytest.fixture(autouse=True)
def _only_the_pair_network(monkeypatch):
    monkeypatch.setattr(gpu, "RECIPES", {"pair": "linearpfn"})
    monkeypatch.setattr(gpu, "TRAINED", ("pair",))
    monkeypatch.setitem(gpu.PANELS, "cpu", {"rows": [32], "predictors": [3], "datasets": 10})


def planned(folder, **changes):
    """The words that continue a benchmark whose next task is to train."""
    figures = {
        "device": "CPU",
        "torch": "2",
        "seconds": 0,
        "compiled": True,
        "tests": {"passed": True, "summary": "3 passed"},
        "pair timing": {"parameters": 9, "threads": 1, "step": {"cpu": 0.5}, "inference": {}},
        "pair untrained": REPORT,
        "pair plan": {"pace": 1.0, "steps": STEPS, "warmup": 1, "end": 1e9},
    }
    Path(folder).mkdir()
    Path(folder, "results.json").write_text(json.dumps(figures | changes))
    return [folder, "--device=cpu", "--minutes=1e6", "--call-minutes=1e6"]


def results(folder):
    return json.loads(Path(folder, "results.json").read_text())


def last_rates(run_dir):
    (state,) = torch.load(f"{run_dir}/last.ckpt", weights_only=True)["optimizer_states"]
    return {group["lr"] for group in state["param_groups"]}


def test_a_plan_fits_its_time_and_only_ever_shrinks():
    assert gpu.planned_steps(seconds=100, pace=0.5) == 180
    assert gpu.planned_steps(50, pace=1.0, step=50, before=180) == 95
    assert gpu.planned_steps(50, pace=0.1, step=50, before=180) == 180
    assert gpu.planned_steps(-5, pace=1.0, step=50, before=180) == 51


def test_an_interrupted_benchmark_ends_like_an_uninterrupted_one(monkeypatch):
    def interrupt(_, trainer, *__):
        if trainer.global_step == 1:
            signal.raise_signal(signal.SIGTERM)

    assert gpu.main(planned("whole")) == 0
    words = planned("parts")
    with monkeypatch.context() as patch:
        patch.setattr(gpu.Meter, "on_train_batch_start", interrupt)
        assert gpu.main(words) == 128 + signal.SIGTERM
    assert saved_step("parts/pair") == 2
    assert gpu.main(words) == 0

    assert torch.equal(weights_of("parts/pair"), weights_of("whole/pair"))
    assert last_rates("parts/pair") == {0}
    config = configure("parts/pair/config.yaml")
    seen = sum(datasets_in(draw(config.prior, config.seed, i)) for i in range(STEPS))
    assert results("parts")["pair training"]["datasets"] == seen
    table = Path("parts/results.md").read_text()
    assert "| pair, untrained | 0 | 0 | **0.1000** |" in table
    assert f"| pair, trained | {STEPS} | {seen} |" in table


def test_a_run_that_is_out_of_time_still_ends_its_schedule():
    plan = {"pace": 1.0, "steps": 1000, "warmup": 0, "end": 0}
    assert gpu.main(planned("late", **{"pair plan": plan})) == 0
    assert results("late")["pair training"]["steps"] == 1
    assert last_rates("late/pair") == {0}


def test_a_call_starts_no_task_that_could_outlast_it(monkeypatch, capsys):
    clock = iter(range(0, 10**6, 7 * 60))
    monkeypatch.setattr(gpu, "time", type("Clock", (), {"monotonic": lambda: next(clock)}))
    assert gpu.main([*planned("short"), "--call-minutes=9"]) == 0
    assert "repeat the command" in capsys.readouterr().out
    assert not Path("short/pair").exists()


def test_figures_from_another_device_are_not_mixed_in(capsys):
    assert "started on H100" in refusal(gpu.main, capsys, *planned("other", device="H100"))
