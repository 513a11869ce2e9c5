"""Inputs that would change a conclusion if they were read in the obvious way."""

import errno
import json
import struct
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pyreadstat
import pytest

from linear_pfn.cli import main
from linear_pfn.data.files.hidden import hidden_rows
from linear_pfn.estimators.base import result_of
from support import paper, refusal, table, uses

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
QUICK = "--no-robust", "--no-audit", "--interactions=none"


@pytest.fixture
def frame():
    x, y = table(0, n=60, p=2)
    return pd.DataFrame(x, columns=["a", "b"]).assign(y=y).round(3)


@pytest.fixture
def run(capsys):
    def run(source, *options):
        if isinstance(source, pd.DataFrame):
            source.to_csv("frame.csv", index=False)
            source = "frame.csv"
        assert main(["select", source, "--target=y", "--json", *QUICK, *options]) == 0
        return json.loads(capsys.readouterr().out)

    return run


@pytest.fixture
def refused(capsys):
    def refused(frame, *options):
        frame.to_csv("frame.csv", index=False)
        return refusal(main, capsys, "select", "frame.csv", "--target=y", *QUICK, *options)

    return refused


def coefs(result):
    return {effect["name"]: effect["coef"] for effect in result["effects"]}


def warned(result):
    return {n["kind"]: n["text"] for n in result["note_details"] if n["severity"] == "warning"}


def lines_of(frame, sep=","):
    return frame.to_csv(index=False, sep=sep).splitlines()


def saved(lines):
    Path("saved.txt").write_text("\n".join(lines), "utf-8")
    return "saved.txt"


@pytest.mark.parametrize(
    ("sep", "edit"),
    [
        (" ", lambda rows: ["How y depends on the load", "", *rows]),
        (" ", lambda rows: ["Plot of y", *rows]),
        (" ", lambda rows: ["Trial of the second of May", *rows, "Note: y in mm"]),
        (" ", lambda rows: [row.replace(" ", "\t", k % 3) for k, row in enumerate(rows)]),
        ("\t", lambda rows: [row.replace("\t", "  ", 1) for row in rows]),
        ("\t", lambda rows: [row.replace("\t", " ", k % 2) for k, row in enumerate(rows)]),
        (",", lambda rows: [*rows, "EOF"]),
        (",", lambda rows: [*rows, "END,,"]),
        (",", lambda rows: [rows[0], "# warm, dry, calm", *rows[1:9], "#later", *rows[9:]]),
        (",", lambda rows: [*rows[:9], "#0.1,0.2,30", *rows[9:]]),
        (" ", lambda rows: [rows[0], "# y was taken twice", *rows[1:]]),
    ],
)
def test_titles_blanks_footers_and_comments_change_nothing(frame, run, sep, edit):
    assert coefs(run(saved(edit(lines_of(frame, sep))))) == coefs(run(frame))


def test_spaces_within_cells_between_tabs_part_nothing(frame, run):
    frame = frame.assign(**{"home town": ["Bad Ems", "Bad Ems", "Alt Tegel"] * 20})
    assert coefs(run(saved(lines_of(frame, "\t")))) == coefs(run(frame))


def test_rows_that_may_be_commented_out_are_named(frame, run):
    frame.insert(0, "site", ["#north", "#south"] + ["north", "south"] * 29)
    assert "2 rows start with #, but are used as data: 2, 3" in warned(run(frame))["doubtful_rows"]
    found = run(frame.assign(site=["#1", "#2"] * 30))
    assert (found["n_rows"], "doubtful_rows" in warned(found)) == (60, False)


def test_fortran_exponents_are_numbers(frame, run):
    written = frame.assign(a=[f"{value:.4E}".replace("E", "D") for value in frame["a"]])
    assert coefs(run(written)) == coefs(run(frame))


@pytest.mark.parametrize("y", [["firm", "soft", "soft"] * 6, [*np.arange(17) % 5, 31 / 17]])
def test_a_closing_centre_point_is_no_summary(run, y):
    runs = [(a, b) for a in (1, 3) for b in (20, 40)] * 4 + [(2, 30)] * 2
    assert run(pd.DataFrame(runs, columns=["a", "b"]).assign(y=y))["n_rows"] == 18


def test_hidden_rows_are_counted(frame, run):
    frame.to_excel("book.xlsx", index=False, sheet_name="Runs")
    book = openpyxl.load_workbook("book.xlsx")
    book.create_sheet("Other", 0).row_dimensions[9].hidden = True
    for row in (3, 4, 50, 90):
        book["Runs"].row_dimensions[row].hidden = True
    book.save("book.xlsx")
    assert (
        "3 hidden rows of the sheet are used: 3, 4, 50" in warned(run("book.xlsx"))["doubtful_rows"]
    )
    with zipfile.ZipFile("book.ods", "w") as archive:
        archive.writestr(
            "content.xml",
            '<t:table xmlns:t="urn:oasis:names:tc:opendocument:xmlns:table:1.0" t:name="Runs">'
            '<t:table-row t:number-rows-repeated="2"/>'
            '<t:table-row t:visibility="filter"/></t:table>',
        )
    assert hidden_rows(Path("book.ods"), "Runs") == {3}


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        (["am", "am", "am.", "pm", "pm", "Pm."], ["am", "am", "am", "pm", "pm", "pm"]),
        (["K1", "K1", "\uff2b\uff11", "K2"], ["K1", "K1", "K1", "K2"]),
        (["I", "II", "II", "ii"], ["I", "II", "II", "II"]),
    ],
)
def test_spellings_of_a_level_merge_with_a_note(frame, run, typed, meant):
    found = run(frame.assign(kind=np.resize(typed, 60)))
    assert coefs(found) == coefs(run(frame.assign(kind=np.resize(meant, 60))))
    assert any(note.startswith("In 'kind', read") for note in found["notes"])


@pytest.mark.parametrize("levels", [["BB", "Bb", "bb", "failed"], ["AaBb", "aabb", "AABB"]])
def test_genotypes_stay_apart_beside_other_levels(frame, run, levels):
    assert len(coefs(run(frame.assign(gene=np.resize(levels, 60))))) == 1 + len(levels)


@pytest.mark.parametrize(("tick", "asked"), [("x", None), (True, None), ("late", "f"), (1, "f")])
def test_a_flags_blanks_are_its_other_level(frame, tick, asked):
    is_set, y = np.arange(60) % 4 == 0, frame.pop("y")
    X = frame.assign(f=pd.Series([tick if own else None for own in is_set]))
    fit, plain = (paper(always=asked).fit(own, y) for own in (X, frame.assign(f=1.0 * is_set)))
    np.testing.assert_allclose(fit.predict(X), plain.predict(frame.assign(f=1.0 * is_set)))
    assert "against the reference '(blank)'" in str(fit.account_)


def test_a_constant_with_gaps_is_no_flag(frame, run):
    found = uses(run(frame.assign(study=["pilot"] * 59 + [None], wave=[1] * 59 + [None])))
    assert found["study"]["role"] == found["wave"]["role"] == "left out"


@pytest.mark.parametrize(
    ("column", "reference", "order"),
    [
        (["10th", "2nd", "1st", "2nd"], "2nd", "1st 2nd 10th"),
        (["5 mg", "10 mg", "-1 mg", "0.5 mg"], "-1 mg", "-1 mg 0.5 mg 5 mg 10 mg"),
        (["w2", "w10"], "w10", "w10 w2"),
        (
            pd.Categorical(["low", "high", "mid", "mid"], ["low", "mid", "high"]),
            "mid",
            "low mid high",
        ),
        (pd.Categorical(["sham", "drug"], ["sham", "drug"]), "sham", "sham drug"),
    ],
)
def test_levels_stand_in_their_declared_or_natural_order(frame, column, reference, order):
    X = frame[["a"]].assign(kind=pd.concat([pd.Series(column)] * 30, ignore_index=True))
    coding = result_of(paper().fit(X, frame["y"])).scaling.codings[1]
    ordered = [coding.levels[place] for place in coding.order]
    assert " ".join(ordered) == order
    assert coding.levels == (reference, *(level for level in ordered if level != reference))


def test_the_codes_of_blocks_get_a_warning(frame, run):
    assert (
        "--categorical Block"
        in warned(run(frame.assign(Block=np.arange(60) // 3)))["category_codes"]
    )


def test_the_higher_code_is_the_event(frame, run):
    frame = frame.assign(y=1.0 + (frame["y"] > 0.3))
    pyreadstat.write_sav(frame, "t.sav", variable_value_labels={"y": {1: "stayed", 2: "left"}})
    assert coefs(run("t.sav", "--family=binomial")) == coefs(run(frame, "--family=binomial"))


def test_sas_formats_count_by_their_whole_name(frame, run):
    formats = {"a": "DATEGRP", "b": "YEARSF8.", "SOIL": "SOILF", "KIDS": "BEST12."}
    formats |= {"D1": "NENGO10.", "D2": "DEUDFDD10.", "D3": "YYMMDDS10.", "D4": "WEEKU9."}
    frame = frame.assign(SOIL=[1.0, 2, 3] * 20, KIDS=[0.0, 1, 1, 2] * 15)
    dates = {f"D{k}": 20000.0 + np.arange(60) ** k % 97 for k in range(1, 5)}
    pyreadstat.write_xport(frame.assign(**dates), "t.xpt", variable_format=formats)
    found = run("t.xpt")
    assert coefs(found) == pytest.approx(coefs(run(frame)))
    assert "--categorical SOIL (" in warned(found)["category_codes"]


def test_the_weight_that_spss_declares_is_used(frame, run):
    frame = frame.assign(f=np.arange(60) % 7 / 4 + 0.5)
    stored = frame.assign(who="a text of 19 letters")[["a", "who", "b", "f", "y"]]
    pyreadstat.write_sav(stored, "t.sav", column_labels={"a": "Age"}, missing_ranges={"b": [-99]})
    contents = bytearray(Path("t.sav").read_bytes())
    struct.pack_into("i", contents, 76, 6)  # the text takes three records
    Path("t.sav").write_bytes(contents)
    found = run("t.sav")
    assert coefs(found) == coefs(run(frame, "--case-weights=f"))
    assert "declares 'f' as its weight" in " ".join(found["notes"])
    assert coefs(run("t.sav", "--drop=f")) == coefs(run(frame, "--drop=f"))


def ints(*values):
    return struct.pack(f">{len(values)}i", *values)


def r_pairs(entries):
    """R's serialized form of a workspace, or of attributes."""
    pairs = (ints(0x402, 1) + r_text(name) + value for name, value in entries.items())
    return b"".join(pairs) + ints(254)


def r_text(text):
    return ints(9, -1) if text is None else ints(0x40009, len(text)) + text.encode()


def r_vector(kind, items, **attributes):
    flags = kind | 0x200 * bool(attributes) | 0x100 * ("class_" in attributes)
    named = {name.rstrip("_"): value for name, value in attributes.items()}
    return ints(flags, len(items)) + b"".join(items) + (r_pairs(named) if named else b"")


def r_texts(*texts):
    return r_vector(16, [*map(r_text, texts)])


def r_numbers(values, form=">d", **attributes):
    return r_vector(14, [struct.pack(form, value) for value in values], **attributes)


def r_frame(*columns):
    names, values = zip(*columns, strict=True)
    return r_vector(19, values, names=r_texts(*names), class_=r_texts("data.frame"))


def r_factor(codes, *levels):
    return r_vector(13, [*map(ints, codes)], levels=r_texts(*levels), class_=r_texts("factor"))


def r_workspace(**objects):
    Path("t.RData").write_bytes(b"RDX2\nX\n" + ints(2, 0x40000, 0x20300) + r_pairs(objects))
    return "t.RData"


def test_r_columns_and_workspaces_of_any_kind(frame, run):
    frame = frame.assign(b=np.arange(60) ** 2 % 11 * 10**10, y=1 * (frame["y"] > 0.3))
    data = r_frame(
        ("a", r_numbers(frame["a"], tsp=r_numbers([1990, 2049, 1]), class_=r_texts("ts"))),
        ("b", r_numbers(frame["b"], ">q", class_=r_texts("integer64"))),
        ("fuel", r_factor([1, 1, 2] * 20, "gas", None)),
        ("y", r_factor(frame["y"] + 1, "whole", "broken")),
    )
    path = r_workspace(
        **{f"n{k}": r_numbers([k]) for k in range(600)},
        bytes=r_vector(24, [b"a", b"b", b"c"], names=r_texts("p", "q", "r")),
        model=r_vector(19, [ints(252), ints(250), data], class_=r_texts("glm")),
        study=r_vector(19, [r_frame(("a", r_numbers([1, 2]))), data]),
    )
    found = run(path, "--family=binomial")
    clean = run(frame.assign(fuel=["gas", "gas", "none"] * 20), "--family=binomial")
    assert [*coefs(found)] == ["a", "b", "fuel[<NA>]"]
    assert [*coefs(found).values()] == [*coefs(clean).values()]
    assert "'study[[2]]'" in found["notes"][0]


def test_two_r_columns_with_one_name_are_refused(frame, capsys):
    path = r_workspace(d=r_frame(*zip("aay", map(r_numbers, frame.T.values), strict=True)))
    assert "more than one column is named 'a'" in refusal(
        main, capsys, "select", path, "--target=y"
    )


@pytest.mark.parametrize(("name", "first"), [(".imp", 1), ("Imputation_", 0), ("_mi_m", 0)])
def test_stacked_imputations_are_refused(frame, refused, name, first):
    stack = pd.concat([frame.assign(**{name: k}) for k in range(first, 4)])
    assert f"{name!r} numbers 3 stacked" in refused(stack, "--predictors", "a", "b")


def test_a_logged_exposure_is_refused_or_doubted(frame, run, refused):
    rng = np.random.default_rng(0)
    logs = rng.uniform(1, 5, 60)
    frame = frame.assign(y=rng.poisson(np.exp(logs) / 4))
    assert "is not logged" in refused(frame.assign(lnPop=logs), "--exposure=lnPop")
    assert "logged_exposure" in warned(run(frame.assign(t=logs), "--exposure=t"))
    assert "logged_exposure" not in warned(run(frame.assign(t=np.exp(logs) / 9), "--exposure=t"))


def test_exploding_predictions_of_a_count_get_a_warning(frame, run):
    rng = np.random.default_rng(0)
    size = np.append(rng.lognormal(0, 0.7, 199), 25)
    frame = pd.DataFrame({"size": size, "y": rng.poisson(3 * size)})
    family = "--family=negative_binomial"
    assert "'size' is extreme" in warned(run(frame, family))["far_predictions"]
    assert "far_predictions" not in warned(run(frame.assign(size=np.log(size)), family))


def test_cluster_numbers_that_start_again_are_found(run, refused):
    rng, cell = np.random.default_rng(0), np.arange(96) // 4
    frame = pd.DataFrame({"arm": np.array([*"pqr"])[cell // 8], "rat": cell % 8})
    frame = frame.assign(
        a=rng.normal(size=96), y=rng.normal(size=24)[cell] + rng.normal(0, 0.5, 96)
    )
    assert "'arm:rat'" in warned(run(frame, "--cluster=rat"))["repeated_identifier"]
    assert "each 'arm'" in refused(frame.assign(born=rng.normal(size=24)[cell]), "--cluster=rat")
    assert "--cluster arm:rat" in refused(frame, "--cluster=arm", "--cluster=rat")
    crossover = frame.assign(y=frame["y"] + 3 * rng.normal(size=8)[cell % 8])
    assert "repeated_identifier" not in warned(run(crossover, "--cluster=rat"))


def full_disk(*_):
    raise OSError(errno.ENOSPC, "No space left on device")


@pytest.mark.parametrize("name", ["linear_pfn.data.files.delimited._columns", "os.fsync"])
def test_a_full_disk_gets_one_line_and_spares_the_older_output(refused, frame, monkeypatch, name):
    Path("out.csv").write_text("older")
    monkeypatch.setattr(name, full_disk)
    assert "No space left" in refused(frame, "--csv=out.csv")
    assert {path.name for path in Path().iterdir()} == {"frame.csv", "out.csv"}
    assert Path("out.csv").read_text() == "older"


def test_select_runs_where_torch_is_not_installed(frame):
    frame.to_csv("frame.csv", index=False)
    code = """if True:
        import importlib.metadata as metadata, sys
        class NoTorch:
            def find_spec(self, name, *_):
                if name in ("torch", "lightning"):
                    raise ModuleNotFoundError(name)
        sys.meta_path.insert(0, NoTorch())
        version = metadata.version
        metadata.version = lambda name: version(name.replace("torch", "absent-torch"))
        from linear_pfn.cli import main
        sys.exit(main("select frame.csv --target y --json --no-robust".split()))
    """
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout)["n_rows"] == 60
