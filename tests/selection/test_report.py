"""The plots, and the page that holds them."""

import base64
import hashlib
import html
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

from linear_pfn import LinearPFN, plots, write_report
from linear_pfn.engines.networks.loading import SHIPPED
from linear_pfn.estimators.regressor import result_of
from linear_pfn.reports.formatting import number
from linear_pfn.reports.slopes import simple_slopes
from pfnkit import InputError
from support import named_table, paper, select, without_pictures


@pytest.fixture(scope="module")
def exact():
    return paper("exact").fit(*named_table())


def page_text():
    return " ".join(Path("page.html").read_text(encoding="utf-8").split())


def test_the_page_is_complete_and_self_contained_and_names_stay_text(capsys):
    x, y = named_table()
    names = ["<b>x", "=1+1", "$a_b$"]
    x.set_axis(names, axis=1).assign(score=y).to_csv("odd.csv", index=False)
    select(capsys, "odd.csv", "--report", "page.html", "--seed", "7")
    page = page_text()
    assert "<b>x" not in page
    assert all(f"<td>{html.escape(name)}</td>" in page for name in names)
    assert (
        f"seed 7; weights SHA-256 <code>{hashlib.sha256(SHIPPED.read_bytes()).hexdigest()}" in page
    )
    assert "same selection for 9 of 9 terms" in page
    fit = LinearPFN(random_state=7).fit(x, y)
    assert f"R²: {fit.r2_:.3f}. Residual sd: {fit.noise_sd_:.3f}" in page
    assert 'class="warning"' not in page
    for part in ("Credible sets", "Top models", "sensitivity", "Clustered rows", "Causal claims"):
        assert part in page

    sources = re.findall(r'(?:src|href)="([^"]*)"', page)
    assert len(sources) == 5
    pictures = [base64.b64decode(s.removeprefix("data:image/svg+xml;base64,")) for s in sources]
    assert all(b">$a_b$<" in picture and b">&lt;b&gt;x<" in picture for picture in pictures[:3])


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_the_page_of_an_unconverged_fit_with_a_factor_and_gaps():
    x, y = named_table()
    x = x.assign(city=["Ulm", "Bonn", "Kiel"] * 50, dose=x.dose.mask(x.dose > 2))
    fit = paper("mcmc", always="age", budget=1e-4).fit(x, y)
    write_report(fit, x, y, "page.html")
    for part in ("not fit to report", "Every model held age", "same selection for"):
        assert part in page_text()
    with pytest.raises(InputError, match="that were fitted"):
        write_report(fit, x[:50], y[:50], "page.html")


def test_the_plots_show_the_fit(exact):
    x, y = named_table()
    pips = dict(zip(exact.effect_names_, exact.pip_, strict=True))
    bars = plots.inclusion(exact, Figure()).axes[0]
    for label, bar in zip(bars.get_yticklabels(), bars.patches, strict=True):
        assert bar.get_width() == pips[label.get_text()]
    grid = plots.interactions(exact, Figure()).axes[0].collections[1].get_array()
    assert grid[2, 0] == pips["age:cost"]
    forest = plots.coefficients(exact, Figure(), standardized=True)
    dots = forest.axes[0].collections[3].get_offsets()
    assert dots[0, 0] == pytest.approx(exact.summary()["coef_std"][0])
    dots = plots.residuals(exact, x, y, Figure()).axes[0].collections[0].get_offsets()
    np.testing.assert_allclose(dots[:, 1], np.sort(y - exact.predict(x)))


def test_slopes_are_predictions_inside_the_observed_range(exact):
    x, (age, _, cost) = named_table()[0], result_of(exact).scaling.codings
    curves = simple_slopes(result_of(exact), x, age, cost)
    assert len(curves) == 3
    for label, ages, mean, lower, upper in curves:
        rows = pd.DataFrame({"age": ages, "dose": x.dose.mean(), "cost": float(label)})
        np.testing.assert_allclose(mean, exact.predict(rows), atol=0.01)
        assert ((lower < mean) & (mean < upper)).all()
        assert x.age.min() <= ages.min() < ages.max() <= x.age.max()


def test_a_plot_with_bands_says_which_method_gives_them():
    x, y = named_table()
    assert plots.slopes(paper().fit(x, y), x, "age", "cost", Figure()).axes
    with pytest.raises(InputError, match="'exact' or 'mcmc'"):
        plots.slopes(paper("pfn").fit(x, y), x, "age", "cost")


def test_numbers_keep_their_significant_digits():
    values = 0.0625, 0.38799, -9.9996, 123456.0, -0.0, 1.5e-7, np.nan
    expected = ["0.06250", "0.3880", "-10.00", "123500", "0", "1.500e-07", "-"]
    assert [number(value, 4) for value in values] == expected


def test_the_methods_paragraph_states_the_question_and_the_data_must_be_the_fits(monkeypatch):
    without_pictures(monkeypatch)
    X, y = named_table()
    fit = paper("exact", moderators="dose").fit(X, y)
    with pytest.raises(InputError, match="that were fitted"):
        write_report(fit, X, y[::-1], "page.html")
    write_report(fit, X, y, "page.html")
    assert "Interactions were limited to those with dose." in Path("page.html").read_text()
