"""Shared machines, and SLURM as its variables show it."""

import errno
import os
from pathlib import Path

import pytest
import torch
from lightning.pytorch.plugins.environments import LightningEnvironment

from pfnkit import InputError
from pfnkit.cli import main
from pfnkit.formats.files import locked
from pfnkit.runtime.launchers import launch_for
from pfnkit.runtime.threads import default_threads
from processes import launch_two_ranks
from support import refusal, saved_step, snapshot, weights_of

FIT = (
    *("fit", "--config=gp_pfn", "prior.name=parts:Level", "network.name=parts:Pooling"),
    *("run_dir=run", "steps_per_epoch=3", "trainer.max_epochs=2", "validation.batches=2"),
    *("threads=1", "trainer.accumulate_grad_batches=2", "trainer.enable_progress_bar=false"),
)
DDP = {"strategy": "ddp", "devices": "auto"}


def slurm(tasks, nodes=1, rank=0):
    per_node = tasks // nodes
    places = {"PROCID": rank, "LOCALID": rank % per_node, "NODEID": rank // per_node}
    values = {"JOB_ID": 7, "JOB_NAME": "train", "NTASKS": tasks, "NNODES": nodes, **places}
    return {f"SLURM_{key}": str(value) for key, value in values.items()}


@pytest.fixture
def job(monkeypatch):
    monkeypatch.setattr(os, "environ", os.environ.copy())
    return os.environ


@pytest.mark.parametrize(
    ("variables", "options", "decided"),
    [
        (slurm(1), {"devices": 2}, None),
        (slurm(4), {}, None),
        (slurm(4) | {"ENVIRONMENT": "BATCH"}, DDP, None),
        (slurm(4) | {"SLURM_JOB_NAME": "bash"}, DDP, None),
        (slurm(4), DDP, {"devices": 4, "num_nodes": 1}),
        (
            slurm(8, 2) | {"ENVIRONMENT": "BATCH", "SLURM_STEP_ID": "0"},
            DDP,
            {"devices": 4, "num_nodes": 2},
        ),
    ],
)
def test_slurms_tasks_are_ranks_only_if_srun_started_them_for_that(
    job, variables, options, decided
):
    job.update(variables)
    (environment,), found = launch_for(options)
    assert found == (decided or {})
    assert isinstance(environment, LightningEnvironment) == (decided is None)
    assert not getattr(environment, "auto_requeue", False)


@pytest.mark.parametrize(
    ("variables", "options"),
    [(slurm(2, 2), {"devices": 2}), (slurm(3, 2), DDP), (slurm(1), {"num_nodes": 2})],
)
def test_tasks_that_do_not_fit_the_devices_are_refused(job, variables, options):
    job.update(variables)
    with pytest.raises(InputError, match="SLURM"):
        launch_for(options)


def test_one_process_trains_in_a_job_of_four_tasks(job):
    job.update(slurm(4, rank=2))
    assert main(FIT) == 0
    assert saved_step() == 6


def on_two_nodes(*words, folders=(".", ".")):
    tasks = [slurm(2, 2, rank) for rank in (0, 1)]
    return launch_two_ranks(*FIT, "trainer.strategy=ddp", *words, envs=tasks, folders=folders)


def test_two_nodes_train_and_refuse_together():
    assert main([*FIT, "run_dir=alone"]) == 0
    (status, out, _), (other, *_) = on_two_nodes("--auto-resume")
    assert (status, other, "on 2 x cpu" in out) == (0, 0, True)
    torch.testing.assert_close(weights_of("run"), weights_of("alone"))

    before = snapshot("run")
    Path("elsewhere").mkdir()
    (status, _, err), (other, *_) = on_two_nodes("--auto-resume", folders=(".", "elsewhere"))
    assert (status, other, "must see the same run folder" in err) == (2, 2, True)
    assert snapshot("run") == before


def test_a_live_folder_is_refused(capsys):
    assert main([*FIT, "trainer.max_epochs=1"]) == 0
    with locked(Path("run")):
        assert "in use" in refusal(main, capsys, *FIT, "--resume")
    assert main([*FIT, "--resume"]) == 0


@pytest.mark.parametrize("code", [errno.EACCES, errno.ENOSPC])
def test_a_folder_that_turns_unwritable_gets_one_line(code, monkeypatch, capsys):
    def replace(self, target, real=Path.replace):
        if Path("run/last.ckpt").exists():
            raise OSError(code, os.strerror(code), *([str(self)] if code == errno.EACCES else []))
        return real(self, target)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", replace)
        assert main(FIT) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert f"cannot write in run: {os.strerror(code)}" in line
    assert main([*FIT, "--auto-resume"]) == 0


def test_omp_num_threads_is_respected(job):
    job["OMP_NUM_THREADS"] = "7"
    assert default_threads(1, 0) == 7


def test_mps_is_refused_only_for_float64(capsys):
    mps = "trainer.accelerator=mps"
    assert "needs float64" in refusal(main, capsys, "fit", "--config=linearpfn_term", mps)
    far = "prior.name=mistakes:Prior", "prior.mistake=far"
    assert "needs float64" in refusal(main, capsys, "fit", "--config=gp_pfn", *far, mps)
    main(["fit", "--config=gp_pfn", "trainer.max_steps=1", "validation.batches=1", mps])
    assert "float64" not in capsys.readouterr().err
