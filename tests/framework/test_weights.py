from pathlib import Path

import pytest
import safetensors.torch
import torch
from safetensors import safe_open

from pfnkit.cli import main
from pfnkit.formats.network import load_weights, save_weights
from support import TINY, configure, refusal

PATH = Path("model.safetensors")


@pytest.fixture
def saved():
    config = configure("linearpfn_effect", *TINY)
    network = config.network.build(config.prior)
    save_weights(PATH, network, config)
    return network, config


def with_metadata(**changes):
    with safe_open(PATH, "pt") as file:
        metadata = {**file.metadata(), **changes}
    return safetensors.torch.save(safetensors.torch.load_file(PATH), metadata)


def test_weights_carry_their_config(saved):
    network, config = load_weights(".")
    assert config == saved[1]
    torch.testing.assert_close(network.state_dict(), saved[0].state_dict(), rtol=0, atol=0)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda _: b"", "damaged"),
        (lambda data: data[:-9], "damaged"),
        (lambda data: data[:-1] + bytes([data[-1] ^ 1]), "checksum"),
        (lambda data: data.replace(b"0.15", b"0.25"), "checksum"),
        (lambda _: safetensors.torch.save({"w": torch.ones(1)}), "not from pfnkit"),
        (lambda _: with_metadata(format_version="99"), "newer pfnkit"),
    ],
)
def test_damaged_weights_get_one_line(saved, capsys, damage, message):
    PATH.write_bytes(damage(PATH.read_bytes()))
    assert message in refusal(main, capsys, "validate", PATH)


def test_missing_weights_get_one_line(capsys):
    assert "not found" in refusal(main, capsys, "validate", "absent")
