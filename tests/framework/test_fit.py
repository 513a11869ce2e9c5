import json
from pathlib import Path

import pytest
import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from pfnkit.cli import main
from pfnkit.formats.network import load_weights
from support import FIT, TINY, configure, refusal, snapshot, weights_of

CRITERIA = ["headroom", "coef_r", "coverage", "auc_gap", "ece_gap", "resolution"]


def trained(run_dir, *overrides):
    assert main([*FIT, f"run_dir={run_dir}", *overrides]) == 0
    return weights_of(run_dir)


def test_a_run_folder_holds_the_whole_run(figures, capsys):
    assert main([*FIT, "trainer.enable_progress_bar=true"]) == 0
    expected = configure("linearpfn_effect", "smoke", *TINY, "trainer.enable_progress_bar=true")
    assert configure("run/config.yaml") == load_weights("run")[1] == expected
    assert torch.load("run/last.ckpt", weights_only=True)["global_step"] == 6

    criteria = json.loads(Path("run/criteria.json").read_text())["criteria"]
    events, console = EventAccumulator("run").Reload(), capsys.readouterr().out
    assert list(criteria) == CRITERIA
    for name, criterion in criteria.items():
        assert [event.step for event in events.Scalars(f"criteria/{name}")] == [3, 6]
        assert events.Scalars(f"criteria/{name}")[-1].value == pytest.approx(criterion["value"])
        assert events.Scalars(f"passed/{name}")[-1].value == criterion["passed"]
        assert console.count(f"  {name} ") == 2
    assert [event.step for event in events.Scalars("train/loss")] == [1, 2, 3, 4, 5, 6]
    figures = "calibration", "reliability", "pips", "coefficients"
    assert set(events.Tags()["images"]) == {f"figures/{name}" for name in figures}


def test_the_seed_alone_decides_the_weights():
    plain = trained("plain")
    assert trained("workers", "workers=2").equal(plain)
    assert trained("one_epoch", "steps_per_epoch=6", "trainer.max_epochs=1").equal(plain)
    assert not trained("other", "seed=1").equal(plain)


def test_an_occupied_folder_is_left_alone(capsys):
    trained("run")
    before = snapshot("run")
    assert "run is not empty" in refusal(main, capsys, *FIT)
    assert "cannot use run folder" in refusal(main, capsys, *FIT, "run_dir=run/config.yaml")
    assert snapshot("run") == before


@pytest.mark.parametrize(
    ("words", "steps"),
    [
        ("trainer.max_steps=4", 4),
        ("trainer.limit_train_batches=4 trainer.accumulate_grad_batches=2", 4),
        ("trainer.max_epochs=null trainer.max_steps=7", 7),
    ],
)
def test_lightnings_limits_set_the_length(words, steps):
    trained("run", *words.split())
    assert torch.load("run/last.ckpt", weights_only=True)["global_step"] == steps


def test_a_run_folder_may_start_with_a_tilde(monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    trained("~/run")
    assert Path("home/run/last.ckpt").is_file()
    assert not Path("~").exists()


def test_a_run_that_is_out_of_time_says_so_and_each_resume_goes_on(capsys):
    steps = []
    for resume in ([], ["--resume"]):
        long = "trainer.max_epochs=1", "steps_per_epoch=1000000"
        trained("run", *long, "trainer.max_time={seconds: 0.3}", *resume)
        steps.append(torch.load("run/last.ckpt", weights_only=True)["global_step"])
        assert f"Stopped early, after step {steps[-1]} of" in capsys.readouterr().out
    assert steps[0] < steps[1]


@pytest.mark.parametrize(
    ("key", "count"), [("check_val_every_n_epoch=3", 2), ("limit_val_batches=0", 0)]
)
def test_validation_can_be_rarer(capsys, key, count):
    trained("run", "trainer.max_epochs=4", f"trainer.{key}")
    assert capsys.readouterr().out.count("Criteria") == count
