"""Notes that could change a conclusion come first and apart, and routine ones alarm nobody."""

import pickle
import re
import warnings
from contextlib import redirect_stderr, redirect_stdout
from io import StringIO
from pathlib import Path

import numpy as np
import pytest

from linear_pfn import DataWarning, LinearPFNWarning, ModelWarning
from linear_pfn.cli import main
from support import ROOT, paper, select, survey, without_pictures

WORDS = ["select", "city.csv", "--target", "score"]


@pytest.fixture
def frame():
    frame = survey().assign(city=["Ulm", "Bonn", "Kiel"] * 20, id=range(60))
    frame.loc[0, "age"] = np.nan
    frame.to_csv("city.csv", index=False)
    return frame


def test_routine_notes_are_no_warnings_in_the_terminal(frame, capsys):
    assert main(WORDS) == 0
    out, err = capsys.readouterr()
    assert err == ""
    for part in ("Dropped 1 of 60", "Factor 'city'", "'id'"):
        assert out.count(part) == 1
    details = select(capsys, "city.csv")["note_details"]
    assert [note["kind"] for note in details] == ["dropped_rows", "left_out", "coding"]
    assert {note["severity"] for note in details} == {"routine"}


def test_warnings_come_first_and_apart(frame, monkeypatch):
    without_pictures(monkeypatch)
    frame.loc[:9, "age"] = np.nan
    frame.assign(minutes=60 * frame["hours"]).to_csv("city.csv", index=False)
    with redirect_stdout(StringIO()) as terminal, redirect_stderr(terminal):
        assert main([*WORDS, "--no-robust", "--report", "page.html"]) == 0
    dropped, dependent, gap, rows = terminal.getvalue().splitlines()[:4]
    assert dropped.startswith("warning: Dropped 10 of 60")
    assert dependent.startswith("warning: Linearly dependent")
    assert (gap, rows[:5]) == ("", "Rows:")
    top, _ = Path("page.html").read_text(encoding="utf-8").split("<h2>Data</h2>")
    for_the_analyst, findings = top.split("<h2>Findings</h2>")
    assert '<p class="warning">Linearly dependent' in findings
    assert "To keep the rows with gaps" in for_the_analyst.split("<details")[1]
    assert "To keep the rows with gaps" not in findings


def test_python_has_each_note_as_a_row_and_a_text_and_issues_only_warnings(frame):
    with pytest.warns(ModelWarning, match="only two values") as caught:
        fit = paper().fit(frame.drop(columns="score"), frame["score"] > 0)
    notes = fit.notes()
    assert notes["text"].tolist() == fit.notes_
    assert notes["severity"].tolist() == ["routine"] * 3 + ["warning"]
    assert notes["kind"][3] == "two_valued_outcome"
    (warning,) = caught
    assert (str(warning.message), warning.filename) == (fit.notes_[3], __file__)
    assert type(pickle.loads(pickle.dumps(warning.message))) is warning.category


@pytest.mark.parametrize("many", [False, True])
def test_warnings_are_filtered_by_kind_or_by_group(frame, many):
    X, y = frame.drop(columns="score").assign(copy=frame["hours"]), frame["score"] > 0
    binary, dependent = map(LinearPFNWarning.of, ["two_valued_outcome", "dependent_predictors"])
    for ignored, left in (
        (DeprecationWarning, [binary, dependent]),
        (binary, [dependent]),
        (DataWarning, [binary]),
        (LinearPFNWarning, []),
        (UserWarning, []),
    ):
        with warnings.catch_warnings(record=True, action="always") as caught:
            warnings.simplefilter("ignore", ignored)
            paper("exact").fit_many(X, [y, y]) if many else paper("exact").fit(X, y)
        assert [warning.category for warning in caught] == left


def test_a_mistyped_kind_is_refused():
    with pytest.raises(ValueError, match="did you mean 'few_groups'"):
        LinearPFNWarning.of("few_group")


def test_the_docs_list_every_kind_and_each_warning_in_its_group():
    source = "".join(p.read_text("utf-8") for p in (ROOT / "priors/linear_pfn").rglob("*.py"))
    found = {*re.findall(r'(Note\.warning|Note\.routine|\bnote)\(\s*"(\w+)"', source)}
    rows = (ROOT / "docs/selecting.md").read_text("utf-8").split("## Notes")[1].splitlines()
    assert len(found) > 10
    for how, kind in found:
        row = next(row for row in rows if row.startswith("|") and f"`{kind}`" in row)
        if how != "Note.routine":
            assert f"`{LinearPFNWarning.of(kind).__base__.__name__}`" in row, kind
