import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch

from pfnkit import InputError, load_network
from pfnkit.batches import draw
from pfnkit.cli import main
from pfnkit.formats.network import load_weights
from support import ROOT, configure, paper, refusal, table


def check(capsys, *words):
    Path("empty.yaml").touch()
    status = main(["check", "--config=empty.yaml", *words])
    return status, [line for line in capsys.readouterr().out.splitlines() if line[:2] != "ok"]


def test_the_example_trains_and_predicts(capsys):
    short = "trainer.max_steps=400", "optimizer.adamw.lr=0.005", "validation.batches=20"
    assert main(["fit", f"--config={ROOT}/examples/sine.yaml", *short, "threads=1"]) == 0
    capsys.readouterr()
    main(["validate", "runs/sine", "validation.batches=20", "--json"])
    criteria = json.loads(capsys.readouterr().out)["criteria"]
    assert criteria["headroom"]["passed"] is None
    assert criteria["gain"]["value"] > 0.3
    assert criteria["coverage"]["value"] < 0.15

    x = np.linspace(-1, 1, 20).reshape(1, 20, 1)
    with torch.no_grad():
        law = load_network("runs/sine")(x, np.sin(2 * x[..., 0]), [[[-0.6], [0.6]]])
    np.testing.assert_allclose(law.mean[0], np.sin([-1.2, 1.2]), atol=0.4)
    with pytest.raises(InputError, match="not for linear_pfn"):
        paper(weights="runs/sine").fit(*table(0))


def test_a_file_in_the_working_folder_is_all_it_takes():
    Path("priors.py").write_text((ROOT / "examples/sine_prior.py").read_text())
    Path("mine.yaml").write_text("prior: {name: priors.SinePrior, noise_sd: 0.3}")
    command = [sys.executable, "-m", "pfnkit", "check", "--config", "mine.yaml"]
    out = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert "y_query (16, 16)" in out
    assert "datasets per second" in out


def test_an_entry_point_registers_a_prior(monkeypatch, tmp_path, capsys):
    info = tmp_path / "waves-1.0.dist-info"
    info.mkdir()
    (info / "METADATA").write_text("Name: waves\nVersion: 1.0")
    (info / "entry_points.txt").write_text("[pfnkit.priors]\nwaves = examples.sine_prior:SinePrior")
    monkeypatch.syspath_prepend(tmp_path)
    assert main(["priors"]) == 0
    assert "waves  Noisy sine waves" in capsys.readouterr().out
    assert configure("gp_pfn", "prior.name=waves", "prior.noise_sd=2").prior.noise_sd == 2


@pytest.mark.parametrize(
    "words",
    [
        "--config=linearpfn_effect prior.predictors=[2,8]",
        "--config=linearpfn_paper --config=paper_cpu",
        "--config=gp_pfn",
        "--config=tabular_pfn",
        f"--config={ROOT}/examples/logistic.yaml",
        f"--config={ROOT}/examples/normal.yaml",
        f"--config={ROOT}/examples/outliers.yaml prior.batch_size=8",
        "prior.name=mistakes:Prior prior.mistake=discrete",
        "prior.name=mistakes:Prior prior.mistake=torch",
        "prior.name=mistakes:Prior prior.mistake=far",
        "prior.name=mistakes:Prior prior.mistake=tracked",
    ],
)
def test_check_passes_a_sound_prior(capsys, words):
    assert check(capsys, *words.split()) == (0, [])


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        ("axis", "must be arrays of shapes"),
        ("tuple", "must return a pfnkit.RegressionBatch"),
        ("nan", "finite values: y_query of batch"),
        ("numpy", "used that of NumPy"),
        ("python", "used that of Python"),
        ("labels", "return a pfnkit.ClassificationBatch"),
        ("state", "changed when it was drawn again"),
        ("fixed_seed", "every seed gave the same batch"),
        ("overlap", "are also context rows"),
        ("column", "a column of x_query is y_query"),
        ("centred", "context and query rows together"),
        ("scaled", "context and query rows together"),
        ("min_max", "context and query rows together"),
    ],
)
def test_check_finds_a_mistake(capsys, mistake, message):
    status, faults = check(capsys, "prior.name=mistakes:Prior", f"prior.mistake={mistake}")
    assert status == 1
    assert message in faults[0]


def test_check_finds_a_network_that_sees_the_labels(capsys):
    fault = "FAIL  no leak of query labels: the network's activations change with y_query"
    assert check(capsys, "prior.name=mistakes:PEEKING") == (1, [fault])


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("absent:Prior", "absent is neither in this folder nor on PYTHONPATH"),
        ("mistakes:Absent", "mistakes has no Absent"),
        ("mistakes.py:Prior", "as in my_prior:MyPrior"),
        ("mistakes:Named", "has a field `name`"),
        ("mistakes:WrongExact", "exact(...).logpdf(y_query) must be"),
        ("pathlib:Path", "a @dataclass with a sample(rng) method"),
    ],
)
def test_an_unusable_prior_gets_one_line(capsys, name, message):
    assert message in refusal(main, capsys, "fit", "--config=gp_pfn", f"prior.name={name}")
    assert not list(Path().iterdir())


def test_a_plugins_own_loss_may_have_a_key_called_name():
    config = configure("prior.name=parts:WITH_NAMED_LOSS", "loss.name=huber")
    assert config.loss.name == "huber"
    assert config.from_dict(config.to_dict()) == config
    with pytest.raises(InputError, match="has a field `name`"):
        configure("gp_pfn", "loss.name=parts:NamedLoss")


def test_a_priors_own_import_error_is_not_hidden(monkeypatch, tmp_path):
    Path("needy.py").write_text("import a_missing_library")
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(ModuleNotFoundError, match="a_missing_library"):
        configure("prior.name=needy:Prior")


def test_check_tries_the_exact_posterior(capsys):
    status, faults = check(capsys, "prior.name=mistakes:WrongExact")
    assert (status, faults[0].split(":")[0]) == (1, "FAIL  exact posterior")


def test_paths_and_enums_survive_the_run_folder():
    words = "prior.name=mistakes:RichFields", "prior.kind=TWO", "validation.batches=1"
    assert main(["fit", "--config=gp_pfn", *words, "run_dir=run", "trainer.max_steps=1"]) == 0
    assert (
        load_weights("run")[1].prior
        == configure("run/config.yaml").prior
        == configure(*words).prior
    )


def test_a_columns_units_do_not_matter():
    logits = []
    for mistake in ("none", "units"):
        config = configure("prior.name=mistakes:Prior", f"prior.mistake={mistake}")
        torch.manual_seed(0)
        network, batch = config.network.build(config.prior), draw(config.prior, 0, 0)
        logits.append(network(*batch[:3]).logits)
    torch.testing.assert_close(*logits, atol=1e-5, rtol=0)
    with pytest.raises(InputError, match="must be arrays of shapes"):
        network(batch.x_context, batch.y_context[:, 1:], batch.x_query)
