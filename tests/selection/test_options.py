"""Each option is declared once, and both doors follow from that."""

import inspect
import subprocess
import sys
from dataclasses import fields, replace

import pytest

from linear_pfn import LinearPFN, LinearPFNClassifier
from linear_pfn.analysis.settings import OPTIONS, Settings
from linear_pfn.cli.arguments import parser, settings_of
from support import ROOT


def settings(words=""):
    return settings_of(parser().parse_args(["select", "t.csv", *words.split()]))


@pytest.mark.parametrize(
    ("estimator", "positional", "absent"),
    [
        (LinearPFN, ["method", "weights", "scale_y", "random_state"], []),
        (
            LinearPFNClassifier,
            ["method", "weights"],
            ["scale_y", "family", "exposure", "trials", "event", "levels", "bounds"],
        ),
    ],
)
def test_an_estimator_takes_and_documents_the_fields(estimator, positional, absent):
    taken = [own for own in fields(Settings) if own.name not in absent]
    assert estimator().get_params() == {own.name: own.default for own in taken}
    parameters = inspect.signature(estimator).parameters.values()
    assert [own.name for own in parameters if own.kind != own.KEYWORD_ONLY] == positional
    text = " ".join(inspect.getdoc(estimator).split())
    assert all(f"{own.name} : " in text and OPTIONS[own.name].help in text for own in taken)
    assert repr(estimator("exact", robust=True)).endswith("(method='exact', robust=True)")
    with pytest.raises(TypeError, match=f"{estimator.__name__}.* keyword argument 'robus'"):
        estimator(robus=True)


def test_the_doors_differ_only_in_the_type_of_weights():
    assert Settings().weight_type == "frequency"
    assert settings() == replace(Settings(), weight_type="auto")


def test_flags_become_fields():
    words = "--seed 0 --weight-type Frequency --always a --always b --reference a=x=1 --curves"
    expected = Settings(always=["a", "b"], reference={"a": "x=1"}, curves=True)
    assert settings(words) == expected
    assert settings("--seed 3 --interactions none").random_state == 3


def test_the_docs_name_every_option():
    docs = (ROOT / "docs/python.md").read_text("utf-8")
    assert [own.name for own in fields(Settings) if f"`{own.name}" not in docs] == []


def test_help_lists_the_families_without_loading_them():
    code = (
        "import atexit, sys; from linear_pfn.cli import main; "
        "atexit.register(lambda: print(*sys.modules)); main(['select', '--help'])"
    )
    seen = {*subprocess.check_output([sys.executable, "-c", code], text=True).split()}
    assert "{auto,gaussian,binomial,poisson,negative_binomial,ordinal,censored,survival}" in seen
    assert not seen & {"pandas", "sklearn", "scipy", "omegaconf"}
