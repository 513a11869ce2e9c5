"""Notes that could change a conclusion come first and apart, and routine ones alarm nobody."""

import re
from contextlib import redirect_stderr, redirect_stdout
from io import StringIO
from pathlib import Path

import numpy as np
import pytest

from linear_pfn import LinearPFN
from linear_pfn.cli import main
from support import ROOT, select, survey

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


def test_warnings_come_first_and_apart(frame):
    frame.loc[:9, "age"] = np.nan
    frame.assign(minutes=60 * frame["hours"]).to_csv("city.csv", index=False)
    with redirect_stdout(StringIO()) as terminal, redirect_stderr(terminal):
        assert main([*WORDS, "--report", "page.html"]) == 0
    dropped, dependent, gap, rows = terminal.getvalue().splitlines()[:4]
    assert dropped.startswith("warning: Dropped 10 of 60")
    assert dependent.startswith("warning: Linearly dependent")
    assert (gap, rows[:5]) == ("", "Rows:")
    top, rest = Path("page.html").read_text(encoding="utf-8").split("<h2>Data</h2>")
    assert '<p class="warning">Linearly dependent' in top
    assert "To keep the rows with gaps" in rest
    assert "To keep the rows with gaps" not in top


def test_python_has_each_note_as_a_row_a_text_and_a_warning(frame):
    with pytest.warns(UserWarning, match=".") as caught:
        fit = LinearPFN().fit(frame.drop(columns="score"), frame["score"] > 0)
    notes = fit.notes()
    assert notes["text"].tolist() == fit.notes_ == [str(warning.message) for warning in caught]
    assert notes.query("severity == 'warning'")["kind"].tolist() == ["two_valued_outcome"]
    assert {warning.filename for warning in caught} == {__file__}


def test_the_docs_list_every_kind():
    source = "".join(p.read_text("utf-8") for p in (ROOT / "priors/linear_pfn").rglob("*.py"))
    kinds = {*re.findall(r'(?:Note\.warning|Note\.routine|\bnote)\(\s*"(\w+)"', source)}
    docs = (ROOT / "docs/selecting.md").read_text("utf-8")
    assert len(kinds) > 10
    assert [kind for kind in kinds if f"`{kind}`" not in docs] == []
