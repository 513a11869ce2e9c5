import ast
from pathlib import Path

import pytest
import yaml

from pfnkit.cli import main
from pfnkit.config.layering import merge_layers
from pfnkit.config.run import Config
from support import FIT, ROOT, configure, refusal


def test_later_layers_win():
    Path("mine.yaml").write_text("steps_per_epoch: 7\nseed: 3\nnetwork: {blocks: 2}")
    config = configure("linearpfn", "quick.yaml", "mine.yaml", "seed=4")
    assert (config.seed, config.steps_per_epoch, config.run_dir) == (4, 7, "runs/quick")
    assert (config.network.blocks, config.network.width) == (2, 48)


def test_a_resolved_config_reads_back():
    config = configure("linearpfn", "prior.model.active.main.rate=[0.1,0.2]")
    assert config.prior.model.active.main.rate == (0.1, 0.2)
    assert config.prior.model.active.main.mean_count == 3.5
    assert Config.from_dict(yaml.safe_load(yaml.safe_dump(config.to_dict()))) == config


def test_renaming_the_prior_clears_its_sections():
    merged = merge_layers(["linearpfn"], ["prior.name=other", "prior.size=3"])
    assert merged["prior"] == {"name": "other", "size": 3}
    assert "loss" not in merged
    assert merged["optimizer"]["decay"] == "linear"


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("sead=1", "unknown config key sead"),
        ("network.widht=3", "unknown config key network.widht"),
        ("prior.model.slab_medain=1", "unknown config key prior.model.slab_medain"),
        ("trainer.max_epoch=1", "Did you mean: 'max_epochs'"),
        ("prior.name=linear", "unknown prior 'linear'; registered:"),
        ("network.name=big", "unknown network 'big'"),
        ("seed", "key=value"),
        ("seed=one", "seed cannot be 'one'"),
        ("optimizer.decay=fast", "optimizer.decay cannot be 'fast'"),
        ("optimizer.adamw.lr=.nan", "must be finite"),
        ("prior.rows=[50,20]", "rows must be [low, high]"),
        ("trainer.max_epochs=null", "set max_epochs or max_steps"),
        ("trainer.precision=7", "config trainer"),
        ("trainer.overfit_batches=1", "does not apply"),
        ("trainer.logger=wandb", "wandb is no Logger"),
        ("format_version=99", "needs a newer pfnkit"),
        ("--config absent.yaml", "config absent.yaml not found"),
        ("--resume", "holds no checkpoint"),
        ("--fast", "unknown argument --fast"),
    ],
)
def test_a_mistake_gets_one_line_and_writes_nothing(capsys, words, message):
    assert message in refusal(main, capsys, *FIT, *words.split())
    assert not list(Path().iterdir())


@pytest.mark.parametrize(
    ("text", "message"),
    [("a: [1", "not readable YAML"), ("- 1", "not a list"), ("seed: 1", "no prior.name")],
)
def test_a_bad_file_gets_one_line(capsys, text, message):
    Path("bad.yaml").write_text(text)
    assert message in refusal(main, capsys, "fit", "--config", "bad.yaml")


def test_priors_lists_the_registry(capsys):
    assert main(["priors"]) == 0
    assert "linear_pfn  Bayesian variable selection" in capsys.readouterr().out


def test_pfnkit_imports_no_plugin():
    plugins = {path.name for path in (ROOT / "priors").iterdir()}
    imported = {
        name.split(".")[0]
        for path in (ROOT / "pfnkit").rglob("*.py")
        for node in ast.walk(ast.parse(path.read_text()))
        if isinstance(node, ast.Import | ast.ImportFrom)
        for name in [getattr(node, "module", None) or node.names[0].name]
    }
    assert "torch" in imported
    assert not imported & plugins
