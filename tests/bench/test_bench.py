"""`python -m linear_pfn bench`, on two small tables."""

import io
import json
import shutil
import subprocess
import tarfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from linear_pfn.bench import command, methods, running, tables
from linear_pfn.bench.baselines import r
from linear_pfn.bench.datasets import Design
from linear_pfn.bench.store import Store
from linear_pfn.cli import main
from linear_pfn.model.terms import z_score
from support import ROOT, paper, refusal, snapshot, table

BENCH = ["bench", "--tables=tables", "--out=out", "--jobs=1", "--per-cell=1"]
SMALL = [*BENCH, "--variants=control", "--methods", "network", "exact"]


@pytest.fixture(autouse=True)
def _tables(_in_an_empty_folder):
    Path("tables").mkdir()
    for p in (3, 4):
        cells = np.sin(np.arange(40)[:, None] * [1.0, 2.3, 0.7, 3.9][:p]).round(3)
        pd.DataFrame(cells).add_prefix("x").to_csv(f"tables/t{p}.csv", index=False)


@pytest.fixture
def _drawn(monkeypatch):
    """Spares the search for the datasets and the figure, which `test_a_whole_run` covers."""
    Path("out").mkdir()
    shutil.copy(ROOT / "tests/stored/v1-bench/bench.json", "out")
    monkeypatch.setattr(command, "by_slice", lambda means: b"")


drawn = pytest.mark.usefixtures("_drawn")


def sheet(name):
    return pd.read_csv(f"out/{name}.csv")


def untimed():
    return sheet("results").drop(columns="seconds")


def test_a_whole_run(capsys):
    Path("real").mkdir()
    x, y = table(0)
    pd.DataFrame(x).assign(y=y).to_csv("real/one.csv", index=False)
    chosen = [
        "--variants",
        "heavy_tails",
        "First_Column",
        "--methods",
        "network",
        "reference",
        "lasso",
    ]
    assert main([*BENCH, *chosen, "--real-outcomes=real"]) == 0
    assert "Datasets in each variant: 20" in capsys.readouterr().out
    assert Path("out/slices.png").read_bytes().startswith(b"\x89PNG")

    stored = (ROOT / "tests/stored/v1-bench/bench.json").read_text()
    assert json.loads(Path("out/bench.json").read_text()) == json.loads(stored)

    results, name = sheet("results"), methods.network(None).name
    counts = results.value_counts(["variant", "method"]).to_dict()
    expected = {("heavy_tails", method): 20 for method in (name, "reference", "lasso")}
    assert counts == expected | {("first_column", name): 2, ("first_column", "reference"): 2}
    f1 = results.query("variant == 'heavy_tails'").groupby("method")["f1"].mean()
    gap = sheet("differences").query("slice == 'all' and other == 'lasso' and metric == 'f1'")
    assert gap["difference"].item() == pytest.approx(f1[name] - f1["lasso"])

    fits = [paper(method).fit(x, y) for method in ("pfn", "exact")]
    pooled = sheet("real_outcomes").query("table == 'pooled'").set_index("method")
    r = np.corrcoef([fit.pip_ for fit in fits])[0, 1]
    assert pooled.loc[name, "pip_r"] == pytest.approx(r, abs=0.002)
    assert pooled.loc["reference", "log_density"] > pooled.loc["gaussian", "log_density"]

    t4 = z_score(pd.read_csv("tables/t4.csv").to_numpy())
    pips = [paper(method).fit(t4[:, 1:], t4[:, 0]).pip_ for method in ("pfn", "exact")]
    error = results.query("variant == 'first_column' and table == 't4' and method == @name")
    assert error["pip_error"].item() == pytest.approx(np.abs(pips[0] - pips[1]).max(), abs=0.01)


@drawn
def test_a_killed_run_continues_to_the_same_results_in_parallel():
    assert main(SMALL) == 0
    whole, records = untimed(), Path("out/records.jsonl")
    kept = records.read_bytes()[:3000]
    records.write_bytes(kept)
    assert main([*SMALL, "--jobs=2"]) == 0
    pd.testing.assert_frame_equal(untimed(), whole)
    assert records.read_bytes().startswith(kept[: kept.rindex(b"\n")])
    assert len([json.loads(line) for line in records.read_text().splitlines()]) == len(whole)


@drawn
def test_other_weights_reuse_the_other_methods_results(monkeypatch):
    assert main(SMALL) == 0
    tried, attempt = [], running.attempt
    monkeypatch.setattr(
        running, "attempt", lambda m, *rest: tried.append(m.name) or attempt(m, *rest)
    )
    weights = str(ROOT / "tests/stored/v1-effect")
    assert main([*SMALL, "--weights", weights]) == 0
    assert tried == [methods.network(weights).name] * 20
    assert set(sheet("results")["method"]) == {tried[0], "exact"}


@drawn
def test_a_missing_or_failing_method_is_counted_named_and_tried_again(capsys, monkeypatch):
    chosen = [*BENCH, "--variants=control", "--methods", "susie", "lasso"]
    with monkeypatch.context() as patch:
        patch.setenv("PATH", "")
        patch.setattr("linear_pfn.bench.baselines.lasso._path", lambda *_: 1 / 0)
        r.session.cache_clear()
        assert main(chosen) == 0
    out = capsys.readouterr().out
    assert "susie gave no answer on 20 datasets: missing: install R" in out
    assert "lasso gave no answer on 20 datasets: failed: ZeroDivisionError" in out
    assert sheet("means").query("slice == 'all'")["problems"].tolist() == [20, 20]
    assert main(chosen) == 0
    assert sheet("results").query("method == 'lasso'")["f1"].count() == 20


@drawn
def test_a_folder_of_format_1_opens_whole(monkeypatch):
    shutil.copytree(ROOT / "tests/stored/v1-bench", "out", dirs_exist_ok=True)
    stored = [json.loads(line) for line in Path("out/records.jsonl").read_text().splitlines()]
    monkeypatch.delattr(running, "attempt")
    assert main([*BENCH, "--variants=control", "--methods=exact"]) == 0
    assert sheet("results")["rmse"].tolist() == pytest.approx([r["rmse"] for r in stored])

    monkeypatch.setattr(running, "attempt", methods.attempt, raising=False)
    Path("out/records.jsonl").unlink()  # its numbers must still name the same datasets
    assert main([*BENCH, "--variants=control", "--methods=exact"]) == 0
    assert sheet("results")["rmse"].tolist() == pytest.approx([r["rmse"] for r in stored])


def test_the_published_records_belong_to_the_papers_tables(shared):
    words = ["git", "show", "6a7111b:benchmarks/records.tar.xz"]
    history = subprocess.run(words, cwd=ROOT, capture_output=True)
    if history.returncode:
        pytest.skip("needs the repository's history")
    with tarfile.open(fileobj=io.BytesIO(history.stdout)) as archive:
        for name in archive.getnames():
            Path(name).write_bytes(archive.extractfile(name).read())
    store, design = Store(Path()), Design(tables.from_folder(shared / "data/tables"), seed=0)
    places, records = store.places(design, 400), store.read()
    assert len(places) == 10_000
    first = {place.attempt: design.dataset("control", place.attempt) for place in places[:50]}
    narrow = {number: data for number, data in first.items() if data.x.shape[1] <= 5}
    assert narrow
    for number, data in narrow.items():
        exact = paper("exact", scale_y=False).fit(data.x, data.y).pip_
        assert records["control", number, "reference"]["pip"] == pytest.approx(exact, abs=0.012)


def test_a_folder_with_other_results_is_left_alone(capsys):
    shutil.copytree(ROOT / "tests/stored/v1-bench", "out")
    before = snapshot("out")
    assert "another --seed" in refusal(main, capsys, *SMALL, "--seed=1")
    assert "holds no benchmark" in refusal(main, capsys, *SMALL, "--out=tables")
    assert "cannot use" in refusal(main, capsys, *SMALL, "--out=out/bench.json")
    Path("tables/t3.csv").unlink()
    assert "other tables" in refusal(main, capsys, *SMALL)
    assert snapshot("out") == before


@pytest.mark.parametrize(
    ("text", "cause"), [('{"format_version": 2}', "newer pfnkit"), ("[", "damaged")]
)
def test_a_folder_that_cannot_be_read_is_refused(capsys, text, cause):
    Path("out").mkdir()
    Path("out/bench.json").write_text(text)
    assert cause in refusal(main, capsys, *SMALL)


@pytest.mark.parametrize(
    ("option", "cause"),
    [
        ("--methods=laso", "did you mean 'lasso'"),
        ("--variants=x", "no variant"),
        ("--per-cell=0", "--per-cell"),
        ("--tables=nowhere", "no folder with CSV files"),
        ("--weights=nowhere", "not found"),
        ("--real-outcomes=tables", "no outcome column"),
    ],
)
def test_bad_options_are_refused_before_any_work(capsys, option, cause):
    assert cause in refusal(main, capsys, *SMALL, option)
    assert not Path("out").exists()


@pytest.mark.parametrize(
    ("text", "cause"),
    [("a,b\n1,x\n2,3\n3,4", "numbers"), ("a,b\n1,\n2,3\n3,4", "gap"), ("a,b\n1,2", "3 rows")],
)
def test_an_unclean_table_is_named(capsys, text, cause):
    Path("tables/bad.csv").write_text(text)
    message = refusal(main, capsys, *SMALL)
    assert "bad.csv" in message
    assert cause in message
