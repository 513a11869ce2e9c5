"""Inputs as spreadsheets, R, SPSS and Stata save them."""

from pathlib import Path

import numpy as np
import pandas as pd
import pyreadstat
import pytest

from linear_pfn.cli import main
from linear_pfn.data.files.totals import refuse_computed
from pfnkit import InputError
from support import assert_clean_result, refusal, select, survey, uses


@pytest.fixture
def frame():
    return survey()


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
    assert_clean_result(capsys, "saved.csv")


@pytest.mark.parametrize(
    ("name", "save"),
    [
        ("saved.xlsx", lambda frame, path: frame.to_excel(path, index=False)),
        ("saved.XLSX", lambda frame, path: frame.to_excel(Path(path), engine="openpyxl")),
        ("saved.xlsx", lambda frame, path: frame.astype(str).to_excel(path, index=False)),
        ("saved.parquet", lambda frame, path: frame.to_parquet(path)),
        ("saved.parquet", lambda frame, path: frame.set_axis(frame.index**2).to_parquet(path)),
        ("saved.sav", pyreadstat.write_sav),
        ("saved.dta", lambda frame, path: frame.to_stata(path, version=118)),
    ],
)
def test_other_formats_give_the_clean_result(frame, capsys, name, save):
    save(frame, name)
    assert_clean_result(capsys, name)


def test_quotes_separators_and_line_breaks_stay_in_their_cell(frame, capsys):
    frame.assign(kind=['5" disk', 'a "b", c', "two\nlines"] * 20).to_csv("saved.csv", index=False)
    assert {'kind[a "b", c]', "kind[two lines]"} < {*select(capsys, "saved.csv")["center"]}


def test_titles_and_empty_rows_are_skipped(frame, capsys):
    lines = Path("clean.csv").read_text().splitlines()
    lines = ["Survey of score, 2026", ",,,", *lines[:9], "", *lines[9:], ",,,"]
    Path("saved.csv").write_text("\n".join(lines))
    assert select(capsys, "saved.csv") == select(capsys, "clean.csv")


def test_a_workbooks_table_is_found_among_sheets_titles_and_margins(frame, capsys):
    with pd.ExcelWriter("book.xlsx") as book:
        pd.DataFrame({"About": ["Wave 1"]}).to_excel(book, sheet_name="Notes", index=False)
        frame.to_excel(book, sheet_name="Data", index=False, startrow=3, startcol=1)
        book.sheets["Data"]["A1"] = "Survey of score"
        book.sheets["Data"].insert_rows(20)
    assert assert_clean_result(capsys, "book.xlsx")["notes"] == []

    with pd.ExcelWriter("book.xlsx", mode="a") as book:
        frame[:30].to_excel(book, sheet_name="Pilot")
    assert "--sheet" in refusal(main, capsys, "select", "book.xlsx", "--target", "score")
    assert_clean_result(capsys, "book.xlsx", "--sheet", "data")


def test_one_column_settles_the_decimal_mark_of_another(capsys):
    Path("clean.csv").write_text("a,b,score\n0.25,1.375,2\n0.5,2.125,3\n0.125,1.5,1\n1.5,3.25,7\n")
    rows = "a;b;score\n0,250;1,375;2\n0,500;2,125;3\n0,125;1,500;1\n1,500;3,250;7\n"
    Path("saved.csv").write_text(rows)
    assert_clean_result(capsys, "saved.csv")


def test_labels_and_text_are_never_silently_predictors(frame, capsys):
    days = pd.date_range("2026-03-01", periods=3).repeat(20)
    extra = {
        "PersonID": range(500, 560),
        "running": range(1, 61),
        "who": [f"Person {k}" for k in range(60)],
        "visit": days.strftime("%d.%m.%Y"),
        "seen": days.strftime("%B %d, %Y"),
        "comments": ["late", "ill", "late"] + [""] * 57,
    }
    frame.assign(**extra).to_csv("saved.csv")
    result = assert_clean_result(capsys, "saved.csv")
    for name in [*extra, "Unnamed: 0"]:
        assert uses(result)[name]["role"] == "left out"
        assert repr(name) in " ".join(result["notes"])


def test_spellings_of_one_level_are_one_level(frame, capsys):
    frame.assign(sex=["f", "m", "m"] * 20).to_csv("clean.csv", index=False)
    frame.assign(sex=["f", "m", " M "] * 20).to_csv("saved.csv", index=False)
    found, clean = select(capsys, "saved.csv"), select(capsys, "clean.csv")
    assert [e["pip"] for e in found["effects"]] == [e["pip"] for e in clean["effects"]]
    assert clean["center"]["sex[m]"] == pytest.approx(2 / 3)


def test_gaps_in_unused_columns_cost_nothing(frame, capsys):
    frame.assign(extra=[1, 2, None] * 20).to_csv("saved.csv", index=False, na_rep="NA")
    assert select(capsys, "saved.csv", "--missing=drop")["account"]["rows_dropped"] == 20
    dropped = assert_clean_result(capsys, "saved.csv", "--drop", "Extra")
    assert uses(dropped)["extra"]["detail"] == "dropped"
    assert_clean_result(capsys, "saved.csv", "--predictors", "hours", "age", "größe")


@pytest.mark.parametrize("ending", ["sav", "dta"])
def test_declared_missing_values_and_labels(frame, capsys, ending):
    frame = frame.rename(columns={"größe": "size"})
    frame = frame.assign(mood=np.arange(60) % 7 + 1.0, city=[1.0, 1, 2, 3] * 15)
    frame[3:].assign(city=frame.city.map({1: "Ulm", 2: "Bonn", 3: "Kiel"})).to_csv("clean.csv")
    labels = {"mood": {1: "low", 7: "high"}, "city": {1: "Ulm", 2: "Bonn", 3: "Kiel"}}
    if ending == "sav":
        frame.loc[:2, "mood"] = -99
        codes = {"missing_ranges": {"mood": [-99]}}
    else:
        frame["mood"] = ["a"] * 3 + frame["mood"][3:].tolist()
        codes = {"missing_user_values": {"mood": ["a"]}}
    write = getattr(pyreadstat, f"write_{ending}")
    write(frame, f"saved.{ending}", variable_value_labels=labels, **codes)

    found = uses(assert_clean_result(capsys, f"saved.{ending}"))
    assert (found["mood"]["role"], found["mood"]["missing"]) == ("numeric", 3)
    assert "against the reference 'Ulm'" in found["city"]["detail"]
    assert uses(select(capsys, f"saved.{ending}", "--numeric", "city"))["city"]["role"] == "numeric"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is empty"),
        (b"PK\x03\x04\x00\x00\xff\xfe\x81", "not a readable workbook"),
        (b"\x89PNG\x00\x00\xff\xfe\x81", "--encoding"),
        (b"a,score\n", "no rows"),
        (b"a,scor\n1,2\n", "did you mean 'scor'"),
        (b"a,score\n1,2\n2,3\nabout 3,1\n4,4\n", "'a' holds 'about 3' in row 4"),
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
    assert message in refusal(
        main, capsys, "select", "bad.csv", "--target", "score", "--missing=drop"
    )


@pytest.mark.parametrize("name", ["bad.rds", "bad.parquet", "bad.sav", "bad.dta", "bad.sas7bdat"])
def test_a_damaged_file_gets_one_line(frame, capsys, name):
    Path("clean.csv").rename(name)
    assert "not a readable" in refusal(main, capsys, "select", name, "--target", "score")


def test_a_wide_file_is_refused_from_its_header(capsys):
    header = ",".join([*(f"x{j}" for j in range(5000)), "score"])
    Path("wide.csv").write_text(f"{header}\n1,2,3\n")  # its body would be another error
    assert "--predictors" in refusal(main, capsys, "select", "wide.csv", "--target", "score")


@pytest.mark.parametrize(
    ("rows", "labels"),
    [(["sum"], [None]), (["mean", "std"], ["M", "SD"]), (["sum", "count"], ["Summe", "N"])],
)
def test_closing_totals_are_refused_under_any_label(frame, capsys, rows, labels):
    closing = frame.agg(rows).round(2).assign(who=labels)
    pd.concat([frame.assign(who="someone"), closing]).to_excel("book.xlsx", index=False)
    assert "row 62 is a summary" in refusal(main, capsys, "select", "book.xlsx", "--target=score")


def test_ordinary_last_rows_are_not_taken_for_totals():
    rng = np.random.default_rng(0)
    for n in range(5, 205):
        refuse_computed(pd.DataFrame(rng.integers(1, 6, (n, 3))))
    with pytest.raises(InputError, match="summary"):
        refuse_computed(pd.DataFrame([[1, 2], [3, 6]] * 5 + [[2, 4]]))


def test_dots_that_may_group_thousands_are_not_guessed_between_tabs(capsys):
    Path("de.tsv").write_text("income\tscore\n4.205\t2\n850\t1\n3.107\t4\n2.950\t3\n")
    assert "--decimal" in refusal(main, capsys, "select", "de.tsv", "--target", "score")
    assert select(capsys, "de.tsv", "--decimal", ",")["center"]["income"] == 2778


@pytest.mark.parametrize("levels", [["AA", "Aa", "aa"], ["+", "-"]])
def test_levels_that_look_alike_or_missing_are_kept(frame, capsys, levels):
    frame = frame.assign(kind=np.resize(levels, 60))
    frame.to_csv("saved.csv", index=False)
    frame[1:2].to_csv("new.csv", index=False)
    one, every = (select(capsys, "saved.csv", "--predict", new) for new in ("new.csv", "saved.csv"))
    assert (one["n_rows"], len(one["center"])) == (60, 2 + len(levels))
    assert one["predictions"][0]["prediction"] == pytest.approx(
        every["predictions"][1]["prediction"]
    )


def test_numeric_labels_and_binary_data_are_left_out_and_named(frame, capsys):
    extra = {
        "hhid": np.arange(60) // 2 * 7,
        "serial": np.arange(1001, 1061),
        "seen": 20260301 + np.arange(60) % 9,
        "photo": [bytes([255, k]) for k in range(60)],
    }
    frame.assign(**extra).set_axis(pd.Index(np.arange(60) ** 2, name="key")).to_parquet("t.parquet")
    notes = " ".join(assert_clean_result(capsys, "t.parquet")["notes"])
    assert all(repr(name) in notes for name in [*extra, "key"])
    assert "key" in select(capsys, "t.parquet", "--predictors", "key", "age")["center"]

    months = frame.assign(month=pd.date_range("2020-01-01", periods=60, freq="MS"))
    months.to_stata("t.dta", convert_dates={"month": "tm"}, write_index=False, version=118)
    assert uses(assert_clean_result(capsys, "t.dta"))["month"]["detail"] == "a date or time"


def test_labels_serve_wherever_a_code_or_a_label_may_be_typed(frame, capsys):
    frame = frame[["age", "score"]].assign(arm=[1.0, 2, 3] * 20, mood=[1.0, 2, 4, 5, 99] * 12)
    labels = {"arm": {1: "Control", 2: "Talk", 3: "Drug"}, "mood": {1: "low", 99: "Refused"}}
    for name, measure in (("scale.sav", "scale"), ("nominal.sav", "nominal")):
        pyreadstat.write_sav(
            frame, name, variable_value_labels=labels, variable_measure={"arm": measure}
        )
    frame.assign(id=np.arange(1234567, 1234627)).to_excel("new.xlsx", index=False)

    by_label = select(capsys, "scale.sav", "--reference", "arm=control", "--predict", "scale.sav")
    by_code = select(capsys, "nominal.sav", "--reference", "arm=1", "--predict", "new.xlsx")
    assert "against the reference 'Control'" in uses(by_code)["arm"]["detail"]
    ours, theirs = (pd.DataFrame(found["predictions"]) for found in (by_label, by_code))
    pd.testing.assert_series_equal(ours["prediction"], theirs["prediction"])
    assert theirs["id"][1] == "1234568"
    assert "99 is labelled 'Refused'" in " ".join(by_code["notes"])
    assert "codes have labels" in " ".join(select(capsys, "nominal.sav", "--target=arm")["notes"])
    unchecked = select(
        capsys, "nominal.sav", "--check-network", "--target=mood", "--family=poisson"
    )
    assert "it is not checked" in " ".join(unchecked["notes"])
