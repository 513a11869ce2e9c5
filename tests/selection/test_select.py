import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from linear_pfn import LinearPFN
from linear_pfn.cli import main
from support import refusal, table


@pytest.fixture
def frame():
    x, y = table(0, n=60, p=3)
    frame = pd.DataFrame(x, columns=["age", "größe", "hours worked"]).assign(score=y).round(3)
    frame.to_csv("clean.csv", index=False)
    return frame


def select(capsys, path, *options):
    assert main(["select", path, "--target", "score", "--json", *options]) == 0
    return json.loads(capsys.readouterr().out)


@pytest.mark.parametrize("method", ["pfn", "exact"])
def test_json_holds_the_estimators_answer(frame, capsys, method):
    result = select(capsys, "clean.csv", "--method", method)
    fit = LinearPFN(method=method).fit(frame.drop(columns="score"), frame["score"])
    effects = pd.DataFrame(result["effects"])
    assert (result["method"], result["n_rows"], result["notes"]) == (method, 60, [])
    assert effects["name"].tolist()[2:4] == ["hours worked", "age:größe"]
    np.testing.assert_allclose(effects[["pip", "coef"]].T, [fit.pip_, fit.coef_])


def test_text_lists_the_most_probable_effect_first(frame, capsys):
    best = max(select(capsys, "clean.csv")["effects"], key=lambda effect: effect["pip"])
    assert main(["select", "clean.csv", "--target", "SCORE"]) == 0
    first = capsys.readouterr().out.splitlines()[3].split()
    assert first[:3] == [best["name"], f"{best['prior']:.3f}", f"{best['pip']:.3f}"]


@pytest.mark.parametrize(
    "options",
    [
        {"sep": ";", "decimal": ","},
        {"sep": "\t", "encoding": "utf-16"},
        {"sep": ";", "encoding": "cp1252", "lineterminator": "\r\n"},
        {"encoding": "utf-8-sig", "quoting": 1},
        {"decimal": ",", "lineterminator": "\r"},
        {"sep": " ", "index": True, "index_label": False},
        {"index": True},
    ],
)
def test_saved_forms_give_the_clean_result(frame, capsys, options):
    frame.to_csv("saved.csv", **{"index": False, **options})
    assert select(capsys, "saved.csv")["effects"] == select(capsys, "clean.csv")["effects"]


def test_titles_and_empty_rows_are_skipped(frame, capsys):
    lines = Path("clean.csv").read_text().splitlines()
    lines = ["Survey of score, 2026", ",,,", *lines[:9], "", *lines[9:], ",,,"]
    Path("saved.csv").write_text("\n".join(lines))
    assert select(capsys, "saved.csv") == select(capsys, "clean.csv")


def test_labels_and_text_are_never_silently_predictors(frame, capsys):
    extra = {"PersonID": range(500, 560), "city": list("abc") * 20, "sex": ["f", "m", "M"] * 20}
    extra["comments"] = ["late", "ill", "late"] + [""] * 57
    frame.assign(**extra).to_csv("saved.csv", index=False)
    result = select(capsys, "saved.csv", "--drop", "age")
    assert list(result["center"]) == ["größe", "hours worked", "sex"]
    assert result["center"]["sex"] == pytest.approx(2 / 3)
    assert all(repr(name) in " ".join(result["notes"]) for name in extra)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is empty"),
        (b"PK\x03\x04\x00\x00\xff\xfe\x81", "not text"),
        (b"a,score\n", "no rows"),
        (b"a,scor\n1,2\n", "did you mean 'scor'"),
        (b"a,score\n1,2\n2,3\nabout 3,1\n4,4\n", "'a' holds 'about 3' on line 4"),
        (b'a,score,note\n1,2,x\n2,3,"y\n3,1,x\n4,4,x\n', "quotes from line 3"),
        (b"a,kind\n1,rank\n2,score\n3,rank\n4,rank\n5,score\n", "no column is named 'score'"),
        (b"a,b,score\n1,,2\n2,,3\n3,1,1\n4,2,1\n", "2 in 'b'"),
        (b"a,score\n1,2\n2,3,4\n3,1\n", "line 3"),
        (b"a;score\n1,375;2\n2,500;3\n3,125;1\n", "--decimal"),
        (b"a,a,score\n1,1,2\n2,3,3\n3,2,1\n", "more than one column"),
        (b"a,score\n1,2\n2,3\n3,1\nTotal,6\n", "summary"),
    ],
)
def test_an_unusable_file_gets_one_line(capsys, content, message):
    Path("bad.csv").write_bytes(content)
    assert message in refusal(main, capsys, "select", "bad.csv", "--target", "score")


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("absent.csv --target score", "cannot read absent.csv"),
        ("clean.csv", "--target"),
        ("clean.csv --target score --method lasso", "'lasso' is not one of"),
        ("clean.csv --target score --weights absent", "weights absent not found"),
        ("clean.csv --target score --weights clean.csv", "damaged"),
    ],
)
def test_a_bad_argument_gets_one_line(frame, capsys, words, message):
    assert message in refusal(main, capsys, "select", *words.split())


def test_inference_imports_nothing_from_training(frame):
    command = ["-X", "importtime", "-m", "linear_pfn", "select", "clean.csv", "--target", "score"]
    result = subprocess.run([sys.executable, *command], capture_output=True, text=True, check=True)
    imported = {line.split("|")[-1].strip() for line in result.stderr.splitlines()}
    assert "torch" in imported
    assert not imported & {"lightning", "torchmetrics", "numba", "matplotlib", "pfn_callbacks"}
