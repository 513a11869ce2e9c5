"""The report as a reviewer reads it, and the table that goes into a manuscript."""

import html
import io
import re
import shutil
import subprocess
import warnings
from pathlib import Path

import docx
import numpy as np
import pytest
from matplotlib.figure import Figure

from linear_pfn import plots, write_report, write_table
from linear_pfn.reports.formatting import model_cells
from pfnkit import InputError
from support import named_table, outcomes, paper, select, table, without_pictures

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
LONG = "how_satisfied_were_you_overall_with_the_support_that_you_received_last_year_item_"


def report(x, y, **settings):
    fit = paper(**settings).fit(x, y)
    write_report(fit, x, y, "page.html")
    page = " ".join(Path("page.html").read_text("utf-8").split())
    return fit, html.unescape(re.sub("<(?!/?h2)[^>]*>", " ", page))


def test_findings_come_first_and_the_data_are_described(monkeypatch):
    without_pictures(monkeypatch)
    x, y = named_table()
    x = x.assign(city=["Ulm", "Ulm", "Bonn"] * 50)
    fit, page = report(x, y + 6 * (x["city"] == "Ulm").to_numpy(), method="exact")
    titles = re.findall("<h2>(.*?)</h2>", page)
    assert titles[:2] == ["Findings", "Selected terms in the model of y"]
    assert titles[-2:] == ["Methods", "Appendix"]
    assert page.index("centred at their means:") > page.index("<h2>Appendix")

    _, mean, _, low, high = fit.intervals(given_inclusion=True).iloc[3]
    claim = f"Where city is Ulm rather than Bonn, y is higher by {mean:.2f}"
    assert f"{claim} (95% CrI {low:.2f} to {high:.2f})" in page
    assert "The association with age depends on cost" in page
    cells = page.split()
    assert " ".join(["age", "150", "40.00", f"{x['age'].std():.2f}"]) in " ".join(cells)
    assert "Bonn (reference) 50 33.3% Ulm 100 66.7%" in " ".join(cells)


@pytest.mark.parametrize(
    ("settings", "parts"),
    [
        ({"prior": {"slab_median": 0.4}}, ["median 0.4 and log sd 0.6", "shape 3 and scale 1"]),
        ({"robust": True}, ["log sd 1.8", "a curve at a rate uniform on 0.02 to 0.9"]),
        ({"family": "binomial"}, ["log odds, s was 1.81", "the odds of y = 1 are higher"]),
    ],
)
def test_the_methods_state_the_prior_that_was_fitted(settings, parts, monkeypatch):
    without_pictures(monkeypatch)
    _, page = report(*outcomes(settings.get("family", "gaussian"), p=2), **settings)
    assert [part for part in parts if part not in page] == []


def test_an_interaction_without_support_gets_no_slopes(monkeypatch):
    without_pictures(monkeypatch)
    x, _ = table(0, 400, 3)
    _, page = report(x, x.sum(axis=1) + np.random.default_rng(0).standard_normal(400))
    assert "No interaction is selected" in page
    assert "Simple slopes" not in page


def test_an_unlikely_top_model_keeps_its_digits():
    models = paper("exact").fit(*table(0)).top_models(2).assign(probability=[3.1e-4, 2e-7])
    assert model_cells(models)["probability"].tolist() == ["0.000310", "2.00e-07"]


def test_no_letter_is_drawn_as_a_box():
    x, y = named_table()
    fit = paper().fit(x.set_axis(["年齢", "मात्रा", "\U00013000"], axis=1), y)
    with warnings.catch_warnings():
        warnings.filterwarnings("error", "Glyph")
        for plot in (plots.inclusion, plots.interactions):
            plot(fit, Figure()).savefig(io.BytesIO(), format="png")


def test_the_table_goes_to_latex_and_to_word(capsys):
    x, y = named_table()
    x = x.set_axis(["a_1 & 5%", r"\input{b}", "c$"], axis=1)
    x.assign(score=y).to_csv("odd.csv", index=False)
    found = select(
        capsys, "odd.csv", "--no-robust", "--latex=t.tex", "--word=t.docx", "--always", r"\input{b}"
    )
    selected = sorted(
        (own for own in found["effects"] if own["selected"]), key=lambda own: own["role"]
    )
    header, *rows = ([c.text for c in row.cells] for row in docx.Document("t.docx").tables[0].rows)
    assert rows.pop(-2) == ["Controls", "", "", ""]
    assert header == ["Term", "PIP", "Estimate", "95% CrI"]
    assert [row[0].replace(" \u00d7 ", ":") for row in rows] == [own["name"] for own in selected]
    estimates = [float(row[2].replace("\u2212", "-")) for row in rows]
    assert estimates == pytest.approx([own["mean_if_in"] for own in selected], rel=1e-3)

    latex = Path("t.tex").read_text("utf-8")
    assert r"a\_1 \& 5\% $\times$ c\$ &" in latex
    assert r"\textbackslash{}input\{b\} &" in latex
    fit = paper(always=1).fit(x, y)
    write_table(fit, "own.tex")
    assert latex.split("midrule")[1].split("bottomrule")[0] in Path("own.tex").read_text("utf-8")
    with pytest.raises(InputError, match="must end in"):
        write_table(fit, "own.csv")


OVERFLOWS = """[...document.querySelectorAll('html, .scroll')]
    .filter(box => box.scrollWidth > box.clientWidth + 1).map(box => box.innerText.slice(0, 40))"""


def test_long_names_leave_every_column_in_view_and_on_the_printed_page():
    if not (chromium := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("needs Chromium")
    from playwright.sync_api import sync_playwright

    x, y = named_table()
    x = x.assign(city=[LONG + level for level in "aab"] * 50).add_prefix(LONG)
    report(x, 1e-4 * y)
    with sync_playwright() as driver:
        page = driver.chromium.launch(executable_path=chromium).new_page()
        page.set_content(Path("page.html").read_text("utf-8"))
        for media, width in (("screen", 1920), ("screen", 768), ("print", 657)):  # A4 less margins
            page.emulate_media(media=media)
            page.set_viewport_size({"width": width, "height": 1000})
            assert page.evaluate(OVERFLOWS) == []
        intervals = page.locator("table.main td:last-child").all_inner_texts()
        page.pdf(path="page.pdf", format="A4")
    assert len(intervals) >= 3
    if shutil.which("pdftotext"):
        printed = subprocess.check_output(["pdftotext", "page.pdf", "-"], encoding="utf-8")
        assert [interval for interval in intervals if interval not in printed] == []
