"""The Python doors, comparing runs, and machines that are not like ours."""

import errno
import fcntl
import os
import pickle
import signal
import sys
from dataclasses import dataclass, make_dataclass, replace
from pathlib import Path

import numpy as np
import pytest
import torch
from lightning.pytorch.callbacks import LambdaCallback
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from tensorboard.plugins.hparams.plugin_data_pb2 import HParamsPluginData

import parts
import pfnkit
import tabular_pfn
from pfnkit.batches import draw
from pfnkit.cli import main
from pfnkit.errors import TrainingError
from pfnkit.registry import name_of_plugin
from pfnkit.training.stream import Batches, Item
from support import configure, criteria, refusal, saved_step

BASE = """
run_dir: run
steps_per_epoch: 3
prior: {name: "parts:Level"}
network: {name: "parts:Pooling"}
validation: {batches: 2}
trainer: {max_epochs: 2, enable_progress_bar: false}
"""
FIT = "fit", "--config=base.yaml"


@pytest.fixture(autouse=True)
def _base():
    Path("base.yaml").write_text(BASE)


def test_fit_takes_a_plugin_and_validate_its_weights_or_network():
    network = pfnkit.fit(parts.JUDGED, "base.yaml")
    assert configure("run/config.yaml").prior_name == "parts:JUDGED"
    expected = pytest.approx(criteria("run")["error"])
    assert pfnkit.validate("run").criteria[0].value == expected
    assert pfnkit.validate(network, prior=parts.JUDGED).criteria[0].value == expected
    with pytest.raises(pfnkit.InputError, match="give its prior"):
        pfnkit.validate(network)
    assert name_of_plugin(tabular_pfn.PLUGIN) == "tabular_pfn"
    pfnkit.fit(replace(parts.JUDGED), "base.yaml", run_dir="nameless")
    assert criteria("nameless")["error"] == expected


def test_a_validation_goes_by_import_path(capsys):
    words = "prior.name=parts:UNJUDGED", "validation.name=parts:Slope"
    assert main([*FIT, *words]) == 0
    assert pfnkit.validate("run").panel == "the true slope"
    assert main([*FIT, words[0], "run_dir=other"]) == 0
    assert pfnkit.validate("other", validation=parts.Slope()).panel == "the true slope"
    assert "a judge(network" in refusal(main, capsys, *FIT, "validation.name=parts:Level")


def test_compare_and_hparams_show_the_last_criteria(capsys):
    for name, words in {"a": [], "b": ["seed=1"], "c": ["network.width=4"]}.items():
        assert main([*FIT, f"run_dir=runs/{name}", *words]) == 0
    a, b, c = (criteria(f"runs/{name}")["gain"] for name in "abc")
    capsys.readouterr()
    assert main(["compare", "runs", "runs/a"]) == 0
    header, both, alone = (line.split() for line in capsys.readouterr().out.splitlines())
    assert header == ["network.width", "runs", "passed", "coverage", "gain"]
    assert both[:2] + both[-2:] == ["16", "2", f"{(a + b) / 2:.4f}", f"({abs(a - b) / 2**0.5:.4f})"]
    assert alone[:2] + alone[-1:] == ["4", "1", f"{c:.4f}"]
    assert "holds no run" in refusal(main, capsys, "compare", "absent")
    Path("runs/c/criteria.json").write_text("[]")
    assert "damaged" in refusal(main, capsys, "compare", "runs")

    content = EventAccumulator("runs/a").Reload().PluginTagToContent("hparams")
    table = HParamsPluginData.FromString(content["_hparams_/experiment"]).experiment
    assert {"criteria/gain", "criteria/coverage"} < {own.name.tag for own in table.metric_infos}


@pytest.mark.parametrize("code", [errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP])
def test_a_file_system_without_locks_gets_a_warning(code, monkeypatch):
    def flock(*_):
        raise OSError(code, os.strerror(code))

    monkeypatch.setattr(fcntl, "flock", flock)
    Path("run").mkdir()
    Path("run/.lock").write_text("1\nanother-node\n")  # as a killed job might leave
    with pytest.warns(UserWarning, match="has no locks"):
        assert main(FIT) == 0


def test_a_worker_saves_and_stops_when_torchrun_has_gone(monkeypatch):
    monkeypatch.setattr("pfnkit.runtime.signals._torchrun", lambda: os.getppid())

    def end_torchrun(trainer, *_):
        if trainer.global_step == 2:
            monkeypatch.setattr(os, "getppid", lambda: -1)

    callbacks = [LambdaCallback(on_train_batch_end=end_torchrun)]
    with pytest.raises(TrainingError, match="the end of torchrun after step 2") as stop:
        pfnkit.fit("parts:Level", "base.yaml", trainer={"callbacks": callbacks})
    assert (saved_step(), stop.value.status) == (2, 128 + signal.SIGTERM)


def test_a_notebooks_prior_and_batch_reach_a_process_that_cannot_import_them():
    Batch = make_dataclass("Batch", ["x"], namespace={"__module__": "__main__"})
    Batch.__module__ = "__main__"

    @dataclass
    class Local:
        def sample(self, rng):
            return Batch(rng.random(3))

    assert not hasattr(sys.modules["__main__"], "Batch")
    sent = pickle.loads(pickle.dumps(Batches(Local(), 5, torch.device("cpu"))))
    item = pickle.loads(pickle.dumps(sent[2]))
    assert isinstance(item, Item)
    np.testing.assert_array_equal(item.batch.x, draw(Local(), 5, 2).x)
