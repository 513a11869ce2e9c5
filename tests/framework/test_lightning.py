"""Lightning's callbacks and loggers, and swapped parts, from config alone."""

import json
import signal
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
import pytest
import torch
from lightning.pytorch.callbacks import LambdaCallback
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import parts
import pfnkit
from pfnkit.batches import draw
from pfnkit.cli import main
from support import configure, criteria, refusal, saved_step, weights_of

BASE = """
run_dir: run
steps_per_epoch: 10
threads: 1
prior: {name: "parts:Level"}
network: {name: "parts:Pooling"}
optimizer: {warmup_steps: 1, adamw: {lr: 0.05}}
validation: {batches: 10}
trainer: {max_epochs: 4, enable_progress_bar: false}
"""
FIT = "fit", "--config=base.yaml"
EMA = "{class_path: lightning.pytorch.callbacks.EMAWeightAveraging, init_args: {decay: 0.97}}"
SWA = "{class_path: StochasticWeightAveraging, init_args: {swa_lrs: 0.05, swa_epoch_start: 0.5}}"


@pytest.fixture(autouse=True)
def _base():
    Path("base.yaml").write_text(BASE)


def fit(*words):
    assert main([*FIT, *words]) == 0


def validated(capsys, source, *words):
    capsys.readouterr()
    main(["validate", str(source), "validation.batches=10", "--json", *words])
    return json.loads(capsys.readouterr().out)["criteria"]["gain"]["value"]


def test_a_network_of_ones_own_trains_and_muon_says_that_it_idles(capsys):
    fit("network.width=24")
    assert "Muon has nothing to train" in capsys.readouterr().out
    assert pfnkit.load_network("run").head[0].out_features == 24
    assert validated(capsys, "run") == criteria("run")["gain"] > -0.2
    fit("run_dir=usual", "network.name=cell_transformer", "trainer.max_steps=1")
    assert "Muon has nothing" not in capsys.readouterr().out


@pytest.mark.parametrize("precision", ["32-true", "64-true"])
def test_a_loss_of_ones_own_gets_floats_in_the_networks_dtype(precision, capsys):
    words = "loss.name=parts:SquaredError", "loss.times=2", f"trainer.precision={precision}"
    fit(*words, "trainer.max_epochs=1")
    assert configure("run/config.yaml").loss == parts.SquaredError(2)
    assert "loss.name was" in refusal(main, capsys, *FIT, "--resume")


def test_naming_a_part_drops_the_earlier_files_keys_for_it():
    config = configure("linearpfn", "loss.name=parts:SquaredError", "network.name=parts.Pooling")
    assert (config.loss, config.network) == (parts.SquaredError(), parts.Pooling())
    assert configure("gp_pfn", "loss.times=3", "loss.name=parts:SquaredError").loss.times == 3


@pytest.mark.parametrize("every", [1, 2])
def test_early_stopping_and_the_best_checkpoint_follow_a_criterion(every, capsys):
    watch = "monitor: criteria/gain, mode: max"
    stop = f"{{class_path: EarlyStopping, init_args: {{{watch}, patience: 2, min_delta: 9}}}}"
    best = f"{{class_path: ModelCheckpoint, init_args: {{{watch}}}}}"
    fit(
        f"trainer.callbacks=[{stop},{best}]",
        "trainer.max_epochs=9",
        f"trainer.check_val_every_n_epoch={every}",
    )
    assert saved_step() == 30 * every
    (path,) = Path("run/checkpoints").iterdir()
    assert f"Best checkpoint: {path.resolve()}" in capsys.readouterr().out
    gains = [event.value for event in EventAccumulator("run").Reload().Scalars("criteria/gain")]
    assert validated(capsys, path) == pytest.approx(max(gains), abs=1e-6)
    assert main(["fit", "--config=run/config.yaml", "--auto-resume"]) == 0
    assert (saved_step(), "EarlyStopping saw no" in capsys.readouterr().out) == (30 * every, True)


def test_a_monitor_that_is_not_logged_gets_one_line_and_loses_nothing(capsys):
    assert (
        main(
            [
                *FIT,
                "trainer.callbacks=[{class_path: ModelCheckpoint, init_args: {monitor: val_loss}}]",
            ]
        )
        == 1
    )
    assert (
        "choose from train/loss, nll/all, criteria/coverage, criteria/gain"
        in capsys.readouterr().err
    )
    assert saved_step() == 10


@pytest.mark.parametrize("callback", [EMA, SWA])
def test_the_verdict_is_on_the_averaged_weights_and_resuming_is_exact(callback, capsys):
    words = [f"trainer.callbacks=[{callback}]"]
    fit("run_dir=plain")
    fit(*words)
    assert validated(capsys, "run") == criteria("run")["gain"] != criteria("plain")["gain"]
    expected = weights_of("run")
    fit(*words, "--resume")  # with no step left
    assert weights_of("run").equal(expected)

    for step in (5, 25, 30):
        stop = f"trainer.callbacks=[{callback},{parts.stop_after(step)}]"
        assert main([*FIT, stop, "run_dir=broken", "--auto-resume"]) == 128 + signal.SIGUSR1
        assert saved_step("broken") == step
    fit(*words, "run_dir=broken", "--auto-resume")
    assert weights_of("broken").equal(expected)


def test_each_epochs_verdict_is_on_the_running_average(capsys):
    every = "{class_path: ModelCheckpoint, init_args: {save_top_k: -1, filename: '{step}'}}"
    fit(f"trainer.callbacks=[{EMA},{every}]")
    first = EventAccumulator("run").Reload().Scalars("criteria/gain")[0].value
    assert validated(capsys, "run/checkpoints/step=10.ckpt") == pytest.approx(first, abs=1e-6)


def test_every_logger_gets_losses_and_criteria(figures):
    fit("trainer.logger=[CSVLogger, {class_path: TensorBoardLogger, init_args: {name: board}}]")
    table = pd.read_csv("run/lightning_logs/version_0/metrics.csv").groupby("step").last()
    board = EventAccumulator("run/board/version_0").Reload()
    for name in ("train/loss", "criteria/gain"):
        assert table[name].tolist() == pytest.approx([event.value for event in board.Scalars(name)])
    assert table.index.tolist() == [10, 20, 30, 40]
    assert "prior.noise_sd: 0.5" in Path("run/lightning_logs/version_0/hparams.yaml").read_text()


def test_tensorboard_gets_sizes_signs_speed_and_hyperparameters():
    fit("trainer.max_epochs=1")
    board = EventAccumulator("run").Reload()
    tags = {"nll/context_4-7", "nll/context_8-15", "coverage/90%", "train/datasets_per_second"}
    assert tags <= {*board.Tags()["scalars"]}
    signed = json.loads(Path("run/criteria.json").read_text())["criteria"]["coverage"]["parts"]
    assert board.Scalars("coverage/50%")[0].value == pytest.approx(signed["50%"])
    assert b"optimizer.adamw.lr" in b"".join(board.PluginTagToContent("hparams").values())


def test_loading_weights_makes_no_callback(capsys):
    fit("trainer.callbacks=[{class_path: parts.Marks, init_args: {path: made}}]")
    Path("made").unlink()
    assert validated(capsys, "run/last.ckpt") == validated(capsys, "run")
    assert weights_of("run/last.ckpt").equal(weights_of("run"))
    assert not Path("made").exists()


@pytest.mark.parametrize(
    ("word", "message"),
    [
        ("trainer.callbacks=[{class_path: os.system, init_args: {command: ls}}]", "is no Callback"),
        ("trainer.callbacks=[EarlyStop]", "cannot import"),
        ("trainer.callbacks=[EarlyStopping]", "monitor"),
        ("trainer.callbacks=[{monitor: a}]", "takes {class_path"),
        ("trainer.logger={class_path: EarlyStopping}", "cannot import"),
        ("network.name=parts:PoolingNetwork", "a @dataclass with a build(prior) method"),
        ("loss.name=squared", "must be an import path"),
        ("loss.name=parts:Level", "a @dataclass with a __call__"),
        ("trainer.callbacks=[BatchSizeFinder]", "does not apply"),
        ("init_from=absent", "not found"),
        ("init_from=linear_pfn", "is another network"),
    ],
)
def test_a_part_that_cannot_work_gets_one_line(word, message, capsys):
    assert message in refusal(main, capsys, *FIT, word)
    assert not Path("run").exists()


def test_fine_tuning_copies_the_weights_once(capsys):
    fit("run_dir=first")
    assert validated(capsys, "first", "prior.noise_sd=2") < validated(capsys, "first") - 0.3
    words = "init_from=first", "prior.noise_sd=2", "optimizer.adamw.lr=0.01"
    fit(*words, "run_dir=copy", "trainer.max_steps=0")
    assert weights_of("copy").equal(weights_of("first"))
    fit(*words, "run_dir=unbroken")
    assert validated(capsys, "unbroken") > validated(capsys, "first", "prior.noise_sd=2")
    assert main([*FIT, *words, f"trainer.callbacks=[{parts.stop_after(3)}]"])
    Path("first").rename("gone")
    fit(*words, "--resume")
    assert weights_of("run").equal(weights_of("unbroken"))


def test_a_plugin_needs_no_validation_and_a_judge_no_callback(capsys):
    fit("prior.name=parts:JUDGED", "optimizer.adamw.lr=0.3")
    assert capsys.readouterr().out.count("Criteria on the true slope") == 4
    assert criteria("run")["error"] < 0.2
    fit("prior.name=parts:UNJUDGED", "optimizer.adamw.lr=0.3", "run_dir=other", "workers=1")
    assert weights_of("other").equal(weights_of("run"))
    assert "has no validation" in refusal(main, capsys, "validate", "other")


def test_a_prior_in_torch_is_seeded_and_leaves_the_generator_alone():
    state = torch.get_rng_state()
    first, second, again = (draw(parts.InTorch(), 0, index) for index in (0, 1, 0))
    assert first.x.equal(again.x)
    assert not first.x.equal(second.x)
    assert isinstance(first.y_query, torch.Tensor)
    assert torch.get_rng_state().equal(state)


def test_fit_takes_python_objects():
    @dataclass
    class Local:
        noise_sd: float = 0.1
        sample = parts.Level.sample

    seen = []
    watcher = LambdaCallback(
        on_validation_end=lambda t, _: seen.append(t.callback_metrics["criteria/gain"])
    )
    options = {"steps_per_epoch": 5, "validation.batches": 2, "network": parts.Pooling(width=4)}
    trainer = {"max_epochs": 2, "enable_progress_bar": False}
    threads, handler = torch.get_num_threads(), signal.getsignal(signal.SIGINT)
    network = pfnkit.fit(
        Local(0.7), trainer=trainer | {"callbacks": [watcher]}, threads=2, **options
    )
    assert (len(seen), network.training, network.head[0].out_features) == (2, False, 4)
    assert (torch.get_num_threads(), signal.getsignal(signal.SIGINT)) == (threads, handler)
    assert configure("runs/pfn-1/config.yaml").prior == Local(0.7)
    pfnkit.fit("parts:Level", trainer=trainer, **options, **{"prior.noise_sd": 0.7})
    assert weights_of("runs/pfn-2").equal(weights_of("runs/pfn-1"))


def test_fit_refuses_an_object_that_its_fields_do_not_describe():
    @dataclass
    class Loose:
        inner: parts.Level = parts.Level()
        noise = 0.1
        sample = parts.Level.sample

    class Other(parts.Level):
        pass

    changed = Loose()
    changed.noise = 5.0
    for prior, message in (
        (changed, r"Loose\.noise was set"),
        (Loose(Other()), r"Loose\.inner is a"),
    ):
        with pytest.raises(pfnkit.InputError, match=message):
            pfnkit.fit(prior)


@pytest.mark.parametrize(
    ("mistake", "message"),
    [("detached", "no gradient"), ("vector", "one number"), ("bare", "a dict"), ("none", "")],
)
def test_a_mistake_in_a_loss_gets_one_line(mistake, message, capsys):
    words = "--config=base.yaml", "loss.name=parts:Faulty", f"loss.mistake={mistake}"
    statuses = main(["check", *words]), main(["fit", *words, "trainer.max_steps=1"])
    assert statuses == ((1, 2) if message else (0, 0))
    out, err = capsys.readouterr()
    assert message in out
    assert message in err


def test_resuming_without_the_average_goes_on_from_the_raw_weights():
    fit("run_dir=plain")
    assert main([*FIT, f"trainer.callbacks=[{EMA},{parts.stop_after(15)}]"])
    fit("--resume", "trainer.callbacks=[LearningRateMonitor]", "trainer.log_every_n_steps=5")
    assert weights_of("run").equal(weights_of("plain"))
    board = EventAccumulator("run").Reload()
    rate = next(tag for tag in board.Tags()["scalars"] if tag.startswith("lr-"))
    assert board.Scalars(rate)[-1].step == 39


def test_an_export_that_the_run_has_passed_says_so():
    fit("trainer.max_epochs=1")
    assert main([*FIT, "--resume", f"trainer.callbacks=[{parts.stop_after(15)}]"])
    with pytest.warns(UserWarning, match="last.ckpt is newer"):
        pfnkit.load_network("run")
    fit("--resume")
    assert not Path("run/.outdated").exists()


@pytest.mark.parametrize("logger", ["true", "false"])
def test_a_folder_that_is_removed_gets_one_line(logger, figures, capsys):
    assert main([*FIT, "trainer.callbacks=[parts.Removes]", f"trainer.logger={logger}"]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert "cannot write in run" in line
