"""Files as surveys, statistical offices, laboratories and other programs export them."""

import bz2
import csv
import gzip
import lzma
import re
import shutil
import subprocess
import zipfile
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pyreadstat
import pytest
import rdata

from linear_pfn.cli import main
from linear_pfn.data.files.text import TextFile
from support import assert_clean_result, refusal, select, survey, uses


@pytest.fixture
def frame():
    frame = survey().rename(columns={"größe": "size"})
    frame.to_csv("clean.csv", index=False)
    return frame


def notes(result):
    return " ".join(result["notes"])


def refused(capsys, path, *options):
    return refusal(main, capsys, "select", path, "--target=score", *options)


def save(path, rows, merges=()):
    if path.endswith(".csv"):
        with Path(path).open("w", newline="") as file:
            return csv.writer(file).writerows(rows)
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(list(row))
    for merge in merges:
        book.active.merge_cells(merge)
    return book.save(path)


both = pytest.mark.parametrize("path", ["saved.csv", "saved.xlsx"])


@both
@pytest.mark.parametrize("has_ids", [False, True])
def test_question_text_under_the_names_is_skipped(frame, capsys, path, has_ids):
    questions = ["How old\nare you?", "Size, in cm", "Hours (1 to 9)", "Overall"]
    ids = [[f'{{"ImportId":"QID{j}"}}' for j in range(4)]] * has_ids
    save(path, [frame.columns, questions, *ids, *frame.values])
    assert "text about the columns" in notes(assert_clean_result(capsys, path))
    assert select(capsys, path, "--target=overall")["n_rows"] == 60


@both
def test_names_over_two_rows_are_joined(frame, capsys, path):
    save(path, [["age", "Rate", None, "score"], ["Reply", "size", "hours", "Reply"], *frame.values])
    frame.set_axis(["age", "Rate - size", "Rate - hours", "score"], axis=1).to_csv("clean.csv")
    assert_clean_result(capsys, path)
    assert select(capsys, path, "--target=Rate - hours")["n_rows"] == 60


@pytest.mark.parametrize(
    ("upper", "lower", "merges"),
    [
        (["age", "Now", None, "score"], [None, "size", "hours", None], ["A1:A2", "B1:C1", "D1:D2"]),
        (["age", "Now", None, "score"], [None, "size", "hours", None], ["B1:C1"]),
        (["age", "Now", None, "Outcome"], [None, "size", "hours", "score"], ["B1:C1"]),
        (["A study", None, None, None], ["age", "size", "hours", "score"], ["A1:D1"]),
    ],
)
def test_merged_names_give_the_lower_ones(frame, capsys, upper, lower, merges):
    save("saved.xlsx", [upper, lower, *frame.values], merges)
    assert_clean_result(capsys, "saved.xlsx")


@pytest.mark.parametrize("far", [None, "XFD2000", "XFD1048576"])
def test_a_merged_value_counts_for_each_row_whatever_lies_far_off(frame, capsys, far):
    frame = frame.assign(site=np.repeat(["coast", "hills"], 30), rain=np.repeat([3.5, 1, 8], 20))
    frame.to_csv("clean.csv", index=False)
    merges = "E2:E31", "E32:E61", "F2:F21", "F22:F41", "F42:F61"
    save("saved.xlsx", [frame.columns, *frame.values], merges)
    if far:
        book = openpyxl.load_workbook("saved.xlsx")
        book.active[far] = " " if far == "XFD2000" else 7
        book.save("saved.xlsx")
    assert assert_clean_result(capsys, "saved.xlsx")["account"]["rows_read"] == 60


@both
@pytest.mark.parametrize(
    "footer",
    [
        [[], ["Data from database: Indicators"], ["Last Updated: 01/15/2026"]],
        [["Source: own survey", "2026"]],
        [[], ["Special value"], [":", "not available"]],
    ],
)
def test_remarks_under_the_table_are_skipped(frame, capsys, path, footer):
    save(path, [frame.columns, *frame.values, *footer])
    found = assert_clean_result(capsys, path)
    assert (found["account"]["rows_read"], "remarks" in notes(found)) == (60, True)


def test_a_last_case_without_its_numbers_is_no_remark(frame, capsys):
    rows = [[f"Land {i}", *row] for i, row in enumerate(frame.values)]
    save("saved.csv", [["name", *frame.columns], *rows, ["New Land", *[""] * 4]])
    assert assert_clean_result(capsys, "saved.csv")["account"]["rows_dropped"] == 1


@pytest.mark.parametrize("delimiter", [" ", ",", "\t"])
def test_numpys_header_and_footer(frame, capsys, delimiter):
    header = f"Run 7 of 9\n{delimiter.join(frame.columns)}"
    np.savetxt("saved.txt", frame, delimiter=delimiter, header=header, footer="the end")
    assert_clean_result(capsys, "saved.txt")
    assert select(capsys, "saved.txt", "--target=age")["n_rows"] == 60


def test_plinks_identifiers_are_left_out(frame, capsys):
    ids = np.random.default_rng(0).permutation(9000)[:60] + 10**6
    frame.set_axis(pd.Index(ids, name="#FID")).assign(IID=ids).to_csv("saved.txt", sep="\t")
    assert "'FID', 'IID'" in notes(assert_clean_result(capsys, "saved.txt"))
    assert_clean_result(capsys, "saved.txt", "--drop", "#FID")


def test_redcaps_repeated_forms_cost_no_column_and_no_case(frame, capsys):
    frame = frame.assign(pet=["yes", "no", "no"] * 20)
    frame.to_csv("clean.csv", index=False)
    visits = pd.DataFrame({"record_id": np.arange(180) // 3, "visit": [1, 2, 3] * 60})
    pd.concat([frame.assign(record_id=range(60)), visits]).to_csv("saved.csv", index=False)
    found = assert_clean_result(capsys, "saved.csv")
    assert uses(found)["visit"]["role"] == "left out"
    assert "--cluster" not in notes(found)


@pytest.mark.parametrize(
    ("encoding", "levels"),
    [
        ("cp1251", ["да", "нет"]),
        ("gbk", ["男", "女"]),
        ("shift_jis", ["はい", "いいえ"]),
        ("mac_roman", ["grøn", "blå"]),
        ("utf-16-le", ["ja", "nein"]),
    ],
)
def test_another_code_page_needs_its_name_and_asks_for_it(frame, capsys, encoding, levels):
    frame = frame.assign(kind=levels * 30)
    frame.to_csv("clean.csv", index=False)
    frame.to_csv("saved.csv", index=False, encoding=encoding)
    assert_clean_result(capsys, "saved.csv", "--encoding", encoding)
    main(["select", "saved.csv", "--target=score"])
    assert "--encoding" in "".join(capsys.readouterr())
    assert "no encoding" in refused(capsys, "saved.csv", "--encoding=klingon")


def test_utf8_is_never_taken_for_windows_1252(frame, capsys):
    Path("saved.csv").write_text(Path("clean.csv").read_text().replace("-", "\u2212"), "utf-8")
    assert "Windows" not in notes(assert_clean_result(capsys, "saved.csv"))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_a_few_accents_in_a_short_file_are_read_as_written(encoding):
    for word in ("größe", "é", "Århus", "niño", "µg/l", "°C", "€", "ÉTÉ", "œuvre", "plain"):
        for lines in ([f"{word};y\n", "1;2\n"], ["kind,y\n", *["no,1\n"] * 30, f"{word},2\n"]):
            Path("saved.csv").write_text("".join(lines), encoding)
            file = TextFile.open(Path("saved.csv"), None)
            assert [*file.lines()] == lines
            assert bool(file.notes) == (encoding == "cp1252" and word != "plain")


@pytest.mark.parametrize("module", [gzip, bz2, lzma, zipfile])
def test_compressed_text_is_read_up_to_a_limit(frame, capsys, monkeypatch, module):
    path = f"saved.{module.__name__.removesuffix('file')}"
    if module is zipfile:
        with zipfile.ZipFile(path, "w") as archive:
            archive.write("clean.csv")
    else:
        Path(path).write_bytes(module.compress(Path("clean.csv").read_bytes()))
    assert_clean_result(capsys, path)
    monkeypatch.setattr("linear_pfn.data.files.unpacking.MOST_BYTES", 500)
    assert "limit of 1 GB" in refused(capsys, path)


def test_a_workbooks_ending_on_text_or_on_a_page(frame, capsys):
    frame.to_csv("saved.xls", sep="\t", index=False)
    assert_clean_result(capsys, "saved.xls")
    frame.to_html("saved.xls", index=False)
    assert "is a web page" in refused(capsys, "saved.xls")


@pytest.mark.parametrize("state", ["hidden", "veryHidden"])
def test_a_hidden_sheet_is_used_only_when_named(frame, capsys, state):
    with pd.ExcelWriter("book.xlsx") as book:
        frame[["age"]].assign(other=1).to_excel(book, sheet_name="Notes", index=False)
        frame.to_excel(book, sheet_name="Old", index=False)
        book.sheets["Old"].sheet_state = state
    assert "--sheet names them: 'Old'" in refused(capsys, "book.xlsx")
    assert_clean_result(capsys, "book.xlsx", "--sheet=old")
    with pd.ExcelWriter("book.xlsx", mode="a") as book:
        frame[:40].to_excel(book, sheet_name="New", index=False)
    assert select(capsys, "book.xlsx")["n_rows"] == 40


def test_r_files_keep_their_factors_and_gaps(frame, capsys):
    counts = pd.array([None, *np.arange(59) % 7], "Int32")
    frame = frame.assign(city=pd.Categorical(["Ulm", "Bonn", "Kiel"] * 20), kids=counts)
    frame.to_csv("clean.csv", index=False)
    rdata.write_rds("saved.rds", frame)
    assert_clean_result(capsys, "saved.rds")
    rdata.write_rda("saved.RData", {"n": np.ones(1), "other": frame[["age"]], "survey": frame})
    assert_clean_result(capsys, "saved.RData")
    rdata.write_rda("saved.RData", {"pilot": frame[:30], "survey": frame})
    assert "--sheet" in refused(capsys, "saved.RData")
    assert_clean_result(capsys, "saved.RData", "--sheet=survey")


@pytest.mark.skipif(not shutil.which("Rscript"), reason="needs R")
def test_a_workspace_as_r_saves_it_with_models_dates_and_labels(frame, capsys):
    frame.assign(kind=["x", "y", "y"] * 20).to_csv("clean.csv", index=False)
    script = """d <- read.csv("clean.csv"); model <- lm(score ~ age, d); f <- function(x) x
    d$kind <- structure(rep(c(1, 2, 2), 20), labels = c(x = 1, y = 2), class = "haven_labelled")
    d$age <- matrix(d$age); d$seen <- as.Date("2026-01-01") + 1:60; d$both <- cbind(1:60, 2)
    save.image("saved.RData")"""
    subprocess.run(["Rscript", "-e", script], check=True)
    found = uses(assert_clean_result(capsys, "saved.RData"))
    assert (found["seen"]["detail"], found["both"]["detail"]) == (
        "a date or time",
        "a list or matrix",
    )


@pytest.mark.parametrize("write", [pyreadstat.write_xport, pyreadstat.write_por])
def test_sas_and_portable_files(frame, capsys, write):
    frame = frame.rename(columns=str.upper)
    frame.to_csv("clean.csv", index=False)
    write(frame, path := "saved.xpt" if write is pyreadstat.write_xport else "saved.por")
    assert_clean_result(capsys, path)


@pytest.mark.parametrize(
    ("ending", "form"),
    [("dta", "%tdnn/dd/CCYY"), ("dta", "%tcHH:MM"), ("sav", "MOYR8"), ("sav", "DATETIME20")],
)
def test_dates_are_left_out_in_any_display_format_even_if_impossible(frame, capsys, ending, form):
    write, days = getattr(pyreadstat, f"write_{ending}"), [9e17, *np.arange(59) * 37.5]
    write(frame.assign(seen=days), f"saved.{ending}", variable_format={"seen": form})
    assert (
        uses(assert_clean_result(capsys, f"saved.{ending}"))["seen"]["detail"] == "a date or time"
    )


def test_a_parquet_period_is_a_date(frame, capsys):
    frame.assign(month=pd.period_range("2020-01", periods=60, freq="M")).to_parquet("t.parquet")
    assert uses(assert_clean_result(capsys, "t.parquet"))["month"]["detail"] == "a date or time"


def test_a_bad_byte_costs_only_its_column(frame, capsys):
    pyreadstat.write_sav(frame.assign(note=["cafXe", "tea"] * 30), "saved.sav")
    Path("saved.sav").write_bytes(Path("saved.sav").read_bytes().replace(b"cafXe", b"caf\xe9e"))
    assert "--encoding): 'note'" in notes(assert_clean_result(capsys, "saved.sav"))
    assert re.search("'note' .*--encoding", refused(capsys, "saved.sav", "--always=note"))
    assert "note[tea]" in select(capsys, "saved.sav", "--encoding=cp1252")["center"]


def test_a_table_that_is_too_wide_is_refused_from_its_first_rows(capsys):
    cells = np.random.default_rng(0).random((120, 400)).round(3)
    save("wide.csv", [["score", *(f"x{j}" for j in range(399))], *cells, *cells, ["ragged", 1]])
    assert "--interactions none" in refused(capsys, "wide.csv")
    assert "line 242" in refused(capsys, "wide.csv", "--interactions=none")


def test_no_control_character_reaches_the_terminal(frame, capsys):
    frame.rename(columns={"age": "\x1b[2Ja\x9bge"}).to_csv("saved.csv", index=False)
    for options in (
        [],
        ["--json"],
        ["--always=nobody"],
        ["--formula=score ~ log(`\x1b[2Ja\x9bge`)"],
    ):
        target = [] if "--formula" in "".join(options) else ["--target=score"]
        main(["select", "saved.csv", *target, *options])
        printed = "".join(capsys.readouterr())
        assert "[2Ja" in printed
        assert not {"\x1b", "\x9b"} & {*printed}
