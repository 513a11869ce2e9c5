"""What a page and a table must say to someone who did not run the fit, and what they must not."""

import html
import re
import shutil
import subprocess
from pathlib import Path

import docx
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

from linear_pfn import LinearPFN, plots, write_report, write_table
from linear_pfn.estimators.base import result_of
from linear_pfn.reports.advice import for_readers
from linear_pfn.reports.findings import Findings
from linear_pfn.reports.manuscript import MainTable
from linear_pfn.reports.study import outcome_and_controls
from linear_pfn.reports.wording import about
from support import outcomes, paper, select, without_pictures

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def plain(markup):
    return " ".join(html.unescape(re.sub("<[^>]*>", " ", markup)).split())


def test_every_table_names_the_study_and_only_the_analyst_is_told_of_flags(capsys, monkeypatch):
    without_pictures(monkeypatch)
    x, y = outcomes("poisson", p=2)
    frame = pd.DataFrame({"a": x[:, 0], "b": x[:, 1], "region": np.arange(200) % 4, "score": y})
    frame.assign(years=1 + np.arange(200) % 3).to_csv("t.csv", index=False)
    files = "--report p.html --latex t.tex --word t.docx"
    select(capsys, "t.csv", *f"--exposure years --always b --interactions none {files}".split())
    page = Path("p.html").read_text("utf-8")
    tables = [*map(plain, re.findall("<table.*?</table>", page, re.DOTALL))]
    tables += [Path("t.tex").read_text("utf-8"), docx.Document("t.docx").paragraphs[-1].text]
    assert len(tables) > 6
    for text in tables:
        assert "of the count score, with the exposure years. Controls: b." in text
        assert "Warning: Used as numbers, but perhaps codes of categories: 'region'." in text
        assert "--" not in text

    before, analyst, after = re.split(
        '(<details class="small analyst">.*?</details>)', page, flags=re.DOTALL
    )
    assert "Chose the robust model, since" in before
    assert "(--no-robust)" in analyst
    assert "--categorical region" in analyst
    assert not re.search(r"--\w|in Python", plain(before + after))


@pytest.mark.parametrize(
    ("text", "kept"),
    [
        (
            "Chose 'a (--b)' as the time, since c (--time none).",
            "Chose 'a (--b)' as the time, since c.",
        ),
        ("Copies: 'x --y. Use z', \"it's --so\".", "Copies: 'x --y. Use z', \"it's --so\"."),
        ("The table's sd is 0.5. Raise the budget, or drop some.", "The table's sd is 0.5."),
        ("So the sampler was used (method 'mcmc').", "So the sampler was used."),
        ("To keep them, use --missing impute (in Python, missing='impute').", ""),
    ],
)
def test_advice_is_cut_and_names_are_not(text, kept):
    assert for_readers(text) == kept


@pytest.mark.parametrize(
    ("settings", "outcome", "subject"),
    [
        ({"family": "binomial"}, "y, where the event is 1 rather than 0", "odds of y = 1"),
        ({"trials": "n"}, "y, which counts the events among the trials in n", "odds of y"),
        ({"family": "ordinal"}, "y, ordered as 0 < 1 < 2", "odds of a higher category of y"),
        ({"event": "died"}, "y, the time until died = 1 (45 seen,", "hazard of died = 1"),
    ],
)
def test_each_family_names_its_event(settings, outcome, subject):
    rows = np.arange(60)
    X = pd.DataFrame({"a": np.cos(rows), "n": 3, "died": 1 * (rows % 4 > 0)})
    y = rows % (2 if "binomial" in settings.values() else 3)
    result = result_of(paper(predictors=["a"], **settings).fit(X, y))
    assert f"regression of {outcome}" in outcome_and_controls(result)
    assert subject in about(result).subject


@pytest.mark.parametrize("settings", [{}, {"always": "a", "curves": False}])
def test_a_page_with_little_to_say_has_no_empty_part_and_no_wrong_plural(settings, monkeypatch):
    without_pictures(monkeypatch)
    rng = np.random.default_rng(0)
    X, y = pd.DataFrame({"a": rng.normal(size=80)}), rng.integers(1, 4, 80)
    write_report(LinearPFN(family="ordinal", **settings).fit(X, y), X, y, "p.html")
    page = Path("p.html").read_text("utf-8")
    absent = {"Interactions", "Curves", "Credible sets"}
    absent |= {"Prior sensitivity", "Top models", "All notable terms"} if settings else set()
    assert not absent & {*re.findall("<h[23]>(.*?)</h", page)}
    assert not re.search(r"agreement|<tbody>\s*</tbody>", page)
    assert not re.search(
        r"(?<![\d.,])1 (\w+ )?(predictor|term|candidate|model)s|a ordered", plain(page)
    )


@pytest.mark.parametrize("family", ["gaussian", "binomial"])
def test_the_forest_plot_has_the_tables_numbers(family):
    x, y = outcomes(family, p=2)
    fit = paper("exact", family=family).fit(pd.DataFrame(x * [5, 0.5], columns=["a", "b"]), y)
    ax = plots.coefficients(fit, Figure()).axes[0]
    names = [label.get_text().replace(":", " \u00d7 ") for label in ax.get_yticklabels()]
    cells = MainTable.of(Findings(result_of(fit))).cells.to_numpy()
    assert len(cells) > 1
    for name, _, estimate, interval in cells:
        numbers = [
            float(own) for own in f"{estimate} to {interval}".replace("\u2212", "-").split("to")
        ]
        lines, dots = ax.collections[:2]
        row = names.index(name)
        drawn = [dots.get_offsets()[row, 0], *lines.get_segments()[row][:, 0]]
        assert drawn == pytest.approx(numbers, rel=5e-3)
    assert ax.get_xscale() == ("log" if family == "binomial" else "linear")


def test_levels_stand_in_the_codings_order_and_not_with_the_reference_first(monkeypatch):
    without_pictures(monkeypatch)
    rng, names = np.random.default_rng(0), np.array(["1st", "2nd", "3rd"])
    place = rng.choice(3, 300, p=[0.25, 0.25, 0.5])
    X = pd.DataFrame({"deck": names[place], "age": rng.normal(size=300)})
    y = place * (5 + X.age.to_numpy()) + rng.normal(size=300)
    fit = paper("exact", factors="whole").fit(X, y)
    coding = result_of(fit).scaling.codings[0]
    assert coding.levels == ("3rd", "1st", "2nd")
    write_report(fit, X, y, "p.html")
    page = plain(Path("p.html").read_text("utf-8"))
    assert re.search(r"deck 1st \d+ \S+ 2nd \d+ \S+ 3rd \(reference\)", page)
    pair = page.split("depends on deck.")[1].split("Selected terms")[0]
    assert re.findall(r"deck is (\w+)", pair) == [*names]
    legend = plots.slopes(fit, X, "age", "deck", Figure()).legends[0]
    assert [text.get_text() for text in legend.get_texts()] == [*names]
    ax = plots.slopes(fit, X, "deck", "age", Figure()).axes[0]
    assert [label.get_text() for label in ax.get_xticklabels()] == [*names]
    x, means = ax.lines[1].get_data()
    assert means[x.argsort()] == pytest.approx([0, 5, 10], abs=0.5)


def test_pdflatex_prints_any_name():
    x, y = outcomes("gaussian", p=3)
    names = ["age--group ≥ 65", 'β "łąka" größe', "年齢 [0]"]
    fit = paper(always=names).fit(pd.DataFrame(x, columns=names), pd.Series(y, name="Δ---ж\n\nb"))
    write_table(fit, "t.tex")
    assert r"age-{}-group $\geq$ 65" in Path("t.tex").read_text("utf-8")
    if not (shutil.which("pdflatex") and shutil.which("pdftotext")):
        pytest.skip("needs pdfLaTeX and pdftotext")
    body = r"\usepackage{booktabs}\begin{document}\input{t}\end{document}"
    Path("main.tex").write_text(r"\documentclass{article}" + body)
    subprocess.run(["pdflatex", "-halt-on-error", "main"], check=True, capture_output=True)
    printed = subprocess.check_output(["pdftotext", "main.pdf", "-"], encoding="utf-8")
    for part in ("age--group ≥ 65", "β", "[U+5E74][U+9F62] [0]", "---[U+0436] b"):
        assert part in printed
