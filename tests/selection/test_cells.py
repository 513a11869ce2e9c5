"""What a cell means: a gap, a number or a level, in any format."""

import csv
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyreadstat
import pytest

from linear_pfn.cli import main
from linear_pfn.data.tables.columns import as_numbers
from linear_pfn.data.tables.gap_codes import undeclared_codes
from pfnkit import InputError
from support import assert_clean_result, named_table, paper, refusal, select, survey, uses

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
REGIONS = ["EU", "NA", "AS", "EU"] * 15


@pytest.fixture
def frame():
    return survey()


def notes(result):
    return " ".join(result["notes"])


def pips(result):
    return [effect["pip"] for effect in result["effects"]]


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["$1,200.50 ", "($30.00)", "$ (4.00)", "-$2", "$ -", "0"], [1200.5, -30, -4, -2, 0, 0]),
        (["R$ 1.200,50", "R$ -3,25", "7,5"], [1200.5, -3.25, 7.5]),
        (["CHF 1'200.-", "CHF 3.50", "12.25-"], [1200, 3.5, -12.25]),
        (["12 345,5 kr", "3 kr.", "\u22124,25"], [12345.5, 3, -4.25]),
        (["₹1,42,500", "88,250", "1,00,00,000"], [142500, 88250, 1e7]),
        (["5%", "12.5 %", "(3%)", "40", "0"], [5, 12.5, -3, 40, 0]),
        (["1.5 p", "2.25", ": c", "3.5 be"], [1.5, 2.25, np.nan, 3.5]),
        (["1", "..", ":", "\u2014", "#DIV/0!", "#WERT!", "#N/A", "n.a."], [1, *[np.nan] * 7]),
    ],
)
def test_spellings_of_numbers(cells, values):
    np.testing.assert_array_equal(as_numbers(pd.Series(cells)), values)


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["5%", "0.07", "12%"], "shares or percentages"),
        (["$5", "€6", "$7"], "'€6' in row 1, which is not in \\$"),
        (["2", "1-", "3"], "'1-' in row 1"),
    ],
)
def test_an_ambiguous_number_is_refused(cells, message):
    with pytest.raises(InputError, match=message):
        as_numbers(pd.Series(cells))


@pytest.mark.parametrize("share", [0.02, 0.6, 0.97])
@pytest.mark.parametrize("limit", ["<0.9", "< LOD", "ND"])
def test_values_under_a_detection_limit_are_refused_at_any_share(share, limit):
    x, y = named_table()
    lead = x["age"].round().astype(str).mask(np.arange(150) < 150 * share, limit)
    with pytest.raises(InputError, match="detection limit") as error:
        paper().fit(x.assign(lead=lead), y)
    assert "empty" not in str(error.value)


@pytest.mark.parametrize("levels", [["<18", "18-30", ">30"], ["<5", ">=5"], ["--", "-", "+"]])
def test_classes_are_a_factor(levels):
    x, y = named_table()
    fit = paper().fit(x.assign(kind=np.resize(levels, 150)), y)
    assert (fit.n_rows_, len(fit.center_)) == (150, 2 + len(levels))


def test_numbers_with_an_unknown_unit_are_left_out_as_that():
    x, y = named_table()
    assert "with a unit" in paper().fit(x.assign(mass=x["age"].astype(str) + " kg"), y).notes_[0]


@pytest.mark.parametrize("ending", ["csv", "xlsx", "parquet"])
@pytest.mark.parametrize("gaps", [3, 45])
def test_a_mark_is_a_gap_at_any_share(frame, capsys, ending, gaps):
    frame[gaps:].to_csv("clean.csv", index=False)
    frame["age"] = frame["age"].astype(str).mask(frame.index < gaps, "..")
    getattr(frame, f"to_{ending.replace('xlsx', 'excel')}")(f"saved.{ending}", index=False)
    assert "read as missing: '..'" in notes(
        assert_clean_result(
            capsys, f"saved.{ending}", "--missing=drop", "--predictors", "age", "größe", "hours"
        )
    )


def test_na_is_a_level_where_the_format_or_the_user_says_so(frame, capsys):
    frame.assign(region=[r.replace("NA", "NAm") for r in REGIONS]).to_csv("clean.csv")
    frame, expected = frame.assign(region=REGIONS), pips(select(capsys, "clean.csv"))
    frame.to_csv("quoted.csv", index=False, quoting=csv.QUOTE_NONNUMERIC)
    frame.to_csv("bare.csv", index=False)
    frame.to_parquet("t.parquet")
    for words in (["quoted.csv"], ["t.parquet"], ["bare.csv", "--keep-na=region"]):
        found = select(capsys, *words)
        assert pips(found) == expected
        assert "'NA' is a level" in notes(found)
    assert "--keep-na region" in notes(bare := select(capsys, "bare.csv", "--missing=drop"))
    assert (
        bare["n_rows"]
        == select(capsys, "t.parquet", "--na-values=region=NA", "--missing=drop")["n_rows"]
        == 45
    )
    y = frame.pop("score")
    assert paper().fit(frame.astype({"region": "category"}), y).n_rows_ == 60


def test_r_tells_its_gaps_from_the_level_na(frame, capsys):
    text = frame.assign(region=REGIONS).to_csv(index=False, quoting=csv.QUOTE_NONNUMERIC)
    Path("r.csv").write_text(text.replace('"EU"', "NA", 2), "utf-8")
    found = select(capsys, "r.csv")
    assert (found["n_rows"], "region[NA]" in found["center"]) == (58, True)


@pytest.mark.parametrize(
    ("labels", "levels", "note"),
    [
        ({1: "yes", 2: "no", 3: "N/A"}, 3, "'N/A' is a level"),
        ({1: "yes", 2: "no", 3: "Not applicable"}, 3, "labelled 'Not applicable'"),
        ({1: "yes", 2: "other", 3: "Other"}, 2, "share the label"),
        ({1: "yes", 2: "no", 3: "-"}, 3, "- (3)"),
    ],
)
@pytest.mark.parametrize("ending", ["sav", "dta"])
def test_no_label_turns_a_factor_into_numbers(frame, capsys, ending, labels, levels, note):
    frame = frame[["age", "score"]].assign(kind=[1, 2, 3] * 20)
    write = getattr(pyreadstat, f"write_{ending}")
    write(frame, f"saved.{ending}", variable_value_labels={"kind": labels})
    found = select(capsys, f"saved.{ending}")
    assert (uses(found)["kind"]["role"], found["n_rows"]) == ("factor", 60)
    assert len(found["center"]) == levels
    assert note in notes(found)
    assert select(capsys, f"saved.{ending}", "--na-values=kind=3", "--missing=drop")["n_rows"] == 40


@pytest.mark.parametrize("column", ["age", "score"])
def test_an_undeclared_code_is_named_and_can_be_declared(frame, capsys, column):
    frame[4:].to_csv("clean.csv", index=False)
    frame.loc[:3, column] = -99
    frame.to_csv("saved.csv", index=False, sep=";", decimal=",")
    found = select(capsys, "saved.csv")
    assert (found["n_rows"], f"--na-values {column}=-99" in notes(found)) == (60, True)
    assert_clean_result(capsys, "saved.csv", "--na-values", "-99")
    words = "select", "saved.csv", "--target=score", "--na-values=agee=-99"
    assert "did you mean 'age'" in refusal(main, capsys, *words)


@pytest.mark.parametrize(
    ("values", "codes"),
    [
        ([1, 2, 3, 4, 5, 9, 9, 9], "9 in"),
        ([*range(11), 98, 99], "98, 99 in"),
        ([*range(1, 10), 99], "holds 99 in"),
        ([0, 1500, 52_000, 230_000, -99], "-99 in"),
        ([18, 45, 90, 99], None),
        ([0, 1, 2, 9], None),
        ([-1, 0, 1] * 5, None),
        ([-99, -60, 3, 80], None),
        ([*range(1, 10)] * 3, None),
    ],
)
def test_only_codes_far_from_the_rest_get_the_warning(values, codes):
    found = undeclared_codes("x", np.array(values, float))
    assert [codes in note.text for note in found] == [True] * bool(codes)


@pytest.mark.parametrize("ordered", [False, True])
def test_a_category_of_codes_stays_numbers_with_a_hint(ordered):
    x, y = named_table()
    fit = paper().fit(x.assign(q=pd.Categorical([1, 2, 3] * 50, ordered=ordered)), y)
    assert "q" in fit.effect_names_
    assert "`categorical`" in fit.notes_[0]


def test_an_arrow_table_and_a_legacy_generator_are_taken():
    x, y = named_table()
    fit = paper(random_state=np.random.RandomState(0)).fit(pa.Table.from_pandas(x), y)
    pd.testing.assert_frame_equal(fit.summary(), paper().fit(x, y).summary())
