"""Signals, faults, resuming and DDP, with real processes."""

import itertools
import os
import shutil
import signal
from pathlib import Path

import pytest
import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import accidents
from pfnkit.cli import main
from processes import launch, launch_two_ranks
from support import TINY, criteria, refusal, saved_step, snapshot, weights_of

# The pair network, for three epochs of three steps, each of two batches.
FIT = (
    *("fit", "--config=smoke", "prior.name=accidents:PLUGIN", "network.name=pair"),
    *(word.replace("layers", "blocks") for word in TINY),
    *("prior.batches_for=pair", "prior.rows=[20,200]", "trainer.max_epochs=3"),
    *("validation.rows=[32]", "validation.predictors=[3]", "trainer.accumulate_grad_batches=2"),
)
TWO_RANKS = "trainer.strategy=ddp", "trainer.devices=2"


def curve(run_dir, tag):
    return {
        event.step: event.value for event in EventAccumulator(str(run_dir)).Reload().Scalars(tag)
    }


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    run_dir = tmp_path_factory.mktemp("unbroken")
    assert main([*FIT, f"run_dir={run_dir}"]) == 0
    return run_dir


@pytest.mark.parametrize(
    ("name", "batch", "workers", "status", "step"),
    [
        ("SIGTERM", 7, 0, 143, 4),
        ("SIGUSR1", 3, 2, 128 + signal.SIGUSR1, 2),
        ("SIGINT", 12, 1, 130, 6),  # an epoch's last step
        ("SIGKILL", 10, 1, -9, 3),
    ],
)
def test_a_stopped_run_resumes_bit_for_bit(unbroken, name, batch, workers, status, step):
    assert launch(*FIT, f"workers={workers}", accident=f"{name} {batch}")[0] == status
    assert saved_step() == step
    assert not Path("run/model.safetensors").exists()
    assert main([*FIT, f"workers={workers}", "--resume"]) == 0
    assert weights_of("run").equal(weights_of(unbroken))
    assert criteria("run") == criteria(unbroken)


def test_two_ranks_match_one_and_resume_on_any_number(unbroken):
    status, out, _ = launch(*FIT, *TWO_RANKS, "run_dir=two")
    assert (status, out.count("Training"), out.count("Criteria")) == (0, 1, 3)
    assert len(list(Path("two").glob("events.*"))) == 1
    torch.testing.assert_close(weights_of("two"), weights_of(unbroken))
    assert criteria("two") == pytest.approx(criteria(unbroken), abs=1e-4)
    assert curve("two", "train/loss") == pytest.approx(curve(unbroken, "train/loss"), rel=1e-4)

    status, _, err = launch(*FIT, *TWO_RANKS, "workers=1", accident="SIGTERM 4")
    assert (status, err.count("stopped by SIGTERM"), saved_step()) == (143, 1, 4)
    shutil.copytree("run", "alone")
    assert [status for status, *_ in launch_two_ranks(*FIT, *TWO_RANKS, "--resume")] == [0, 0]
    assert weights_of("run").equal(weights_of("two"))
    assert main([*FIT, "run_dir=alone", "--resume"]) == 0
    torch.testing.assert_close(weights_of("alone"), weights_of("two"))


def test_torchrun_runs_an_ablation_with_a_step_that_ranks_cannot_share_evenly():
    layers = "linearpfn_paper", "paper_cpu", "smoke", "no_predictive_loss", "ddp"
    words = (
        *("fit", *(f"--config={layer}" for layer in layers), "trainer.accumulate_grad_batches=3"),
        *("trainer.accelerator=cpu", "trainer.precision=32-true", "trainer.max_epochs=1"),
    )
    torchrun = "--standalone", "--local-addr=127.0.0.1", "--nproc-per-node=2", "-m", "pfnkit"
    assert launch(*torchrun, *words, "run_dir=two", module="torch.distributed.run")[0] == 0
    assert main([*words, "run_dir=one", "trainer.strategy=auto", "threads=1"]) == 0
    for tag in ("train/loss", "train/grad_norm"):
        assert curve("two", tag) == pytest.approx(curve("one", tag), rel=1e-3)
    assert criteria("two")["headroom"] is None


@pytest.mark.parametrize(
    ("kind", "message"),
    [
        ("batch", "batch 9 of seed 0: its inputs.gram is not finite"),
        ("loss", "batch 9 of seed 0: its loss is nan"),
        ("gradient", "batch 8 of seed 0: its gradient, averaged with the next 1,"),
    ],
)
def test_a_fault_names_its_batch_and_spares_the_checkpoint(
    unbroken, monkeypatch, capsys, kind, message
):
    with monkeypatch.context() as patch:
        patch.setattr(accidents, "calls", itertools.count(1))
        patch.setenv("ACCIDENT", f"{kind} 10")
        assert main(FIT) == 1
    assert message in capsys.readouterr().err
    assert saved_step() == 3
    assert main([*FIT, "--resume"]) == 0
    assert weights_of("run").equal(weights_of(unbroken))


def test_a_fault_on_one_rank_stops_them_all():
    status, _, err = launch(*FIT, *TWO_RANKS, accident="loss 5")
    assert (status, err.count("batch 9 of seed 0"), saved_step()) == (1, 1, 3)


@pytest.mark.parametrize("failing", [1, 2, 3, 4, 8])  # the config, then criteria and checkpoints
def test_a_run_cut_off_inside_any_write_resumes(unbroken, monkeypatch, failing):
    class Killed(BaseException):
        pass

    def fsync(descriptor, calls=itertools.count(1)):  # noqa: B008
        if next(calls) == failing:
            os.ftruncate(descriptor, 10)
            raise Killed

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", fsync)
        patch.setattr(Path, "unlink", lambda *_, **__: None)  # a killed process cleans nothing up
        with pytest.raises(Killed):
            main(FIT)
    assert main([*FIT, "--resume"]) == 0
    assert weights_of("run").equal(weights_of(unbroken))


@pytest.mark.parametrize(
    "change",
    [
        "prior.model.slab_median=0.2",
        "prior.batch_size=2",
        "network.blocks=3",
        "trainer.accumulate_grad_batches=4",
        "optimizer.muon.lr=0.5",
        "seed=1",
    ],
)
def test_resuming_a_different_run_is_refused(unbroken, capsys, change):
    before, key = snapshot(unbroken), change.partition("=")[0]
    assert f"{key} was" in refusal(main, capsys, *FIT, f"run_dir={unbroken}", change, "--resume")
    assert snapshot(unbroken) == before


def test_a_finished_run_can_be_lengthened_but_not_shortened(unbroken, capsys):
    shutil.copytree(unbroken, "run")
    assert "past its end" in refusal(main, capsys, *FIT, "trainer.max_epochs=1", "--resume")
    assert main([*FIT, "trainer.max_epochs=4", "--resume"]) == 0
    assert saved_step() == 12


def test_a_damaged_or_unsafe_checkpoint_is_refused(unbroken, capsys):
    class Payload:
        def __reduce__(self):
            return os.mkdir, ("ran",)

    shutil.copytree(unbroken, "run")
    path = Path("run/last.ckpt")
    torch.save({**torch.load(path, weights_only=True), "extra": Payload()}, path)
    assert "damaged" in refusal(main, capsys, *FIT, "--resume")
    assert not Path("ran").exists()
    path.write_bytes(Path(unbroken, "last.ckpt").read_bytes()[:5000])
    assert "damaged" in refusal(main, capsys, *FIT, "--resume")
