"""The false-interaction benchmark."""

import shutil
from itertools import combinations
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from linear_pfn.bench import running
from linear_pfn.bench.baselines.r import ask
from linear_pfn.bench.interactions import command, methods
from linear_pfn.bench.interactions.methods import METHODS
from linear_pfn.bench.interactions.outcomes import Source, _Additive, sources
from linear_pfn.bench.methods import attempt
from linear_pfn.bench.selection import Unavailable
from linear_pfn.bench.tables import Table, from_folder
from linear_pfn.cli import main
from linear_pfn.model.terms import z_score
from pfnkit.formats.files import locked
from support import ROOT, refusal, table

BENCH = ["bench", "--false-interactions", "--tables=tables", "--out=out", "--jobs=1", "--draws=2"]


@pytest.fixture
def tables():
    Path("tables").mkdir()
    for seed, (n, p) in enumerate([(200, 3), (150, 3), (40, 3), (200, 2)]):
        rng = np.random.RandomState(seed)  # whose stream never changes
        x = rng.standard_normal((n, p)) + rng.standard_normal((n, 1))
        cells = np.c_[x, x[:, 0] ** 2 + x[:, 1] + rng.standard_normal(n) * np.exp(x[:, 1] / 3)]
        pd.DataFrame(cells.round(4)).to_csv(f"tables/t{seed}.csv", index=False)
    return from_folder(Path("tables"))


def test_outcomes_keep_the_real_fit_and_plant_a_pair_at_a_t_of_five(tables):
    found = list(sources(tables, 2, seed=0))
    assert [source.table.name for source in found] == ["t0", "t1"] * 2
    source = found[0]
    fit = _Additive.of(source.table.x, source.column)
    np.testing.assert_allclose(
        np.abs(source.outcome("null", 0).y - fit.mean), np.abs(fit.residuals)
    )
    noise = [
        (source.outcome("skewed_null", s).y - fit.mean) / np.abs(fit.residuals) for s in range(20)
    ]
    assert (np.mean(noise), stats.skew(noise, None)) == pytest.approx((0, 2), abs=0.3)

    t = []
    for seed in range(150):
        x, y, pair, _ = source.outcome("planted", seed)
        z = np.c_[x[:, [[0, 1], [0, 2], [1, 2]][pair]].prod(axis=1), fit.basis]
        row = np.linalg.pinv(z)[0]
        t.append(abs(row @ y) / np.linalg.norm(row * fit.residuals))
    assert np.mean(t) == pytest.approx(5, abs=0.25)


def test_clustered_outcomes_have_group_predictors_and_a_pair_at_a_t_of_five():
    x, y = table(0, 400, 4)
    source, t, shares = Source(Table("t", "", z_score(np.c_[x, y])), 0, 4), [], []
    for seed in range(100):
        x, y, _, groups = source.outcome("clustered", seed)
        errors = pd.Series(y - x @ np.linalg.lstsq(source.table.x[:, :4], source.table.x[:, 4])[0])
        shares.append(1 - errors.groupby(groups).var().mean() / errors.var())
        x, y, pair, groups = source.outcome("planted_cross_level", seed)
        is_shared = (pd.DataFrame(x).groupby(groups).nunique() == 1).all().to_numpy()
        a, b = [*combinations(range(4), 2)][pair]
        assert (is_shared.sum(), is_shared[[a, b]].sum()) == (2, 1)
        u = np.c_[np.full(400, 0.5), 0.4 * x[:, ~is_shared]]
        covariance = (groups[:, None] == groups) * (u @ u.T) + 0.75 * np.eye(400)
        z = np.linalg.solve(
            np.linalg.cholesky(covariance), np.c_[np.ones(400), x, x[:, a] * x[:, b], y]
        )
        coef, (squares,), *_ = np.linalg.lstsq(z[:, :-1], z[:, -1])
        t.append(
            abs(coef[-1]) / np.sqrt(np.linalg.inv(z[:, :-1].T @ z[:, :-1])[-1, -1] * squares / 394)
        )
    assert (np.mean(shares), np.mean(t) / 5) == pytest.approx((0.25, 1), abs=0.05)


def test_hc3_and_holm_follow_their_formulas():
    x, y = table(0, 50, 3)
    z = np.c_[x[:, 0] * x[:, 2], x, np.ones(50)]
    inverse = np.linalg.pinv(z)
    errors = (y - z @ inverse @ y) / (1 - np.diag(z @ inverse))
    t = inverse[0] @ y / np.linalg.norm(inverse[0] * errors)
    assert methods.hc3(x, y)[1] == pytest.approx(2 * stats.t.sf(abs(t), 45))
    adjusted = 10 ** -methods.holm(np.array([0.04, 0.01, 0.03]))
    np.testing.assert_allclose(adjusted, [0.06, 0.03, 0.06])


def test_mgcv_tells_a_curve_from_a_pair():
    x, y = table(0, 400, 3)
    try:
        p_values = ask("mgcv", x, y + x[:, 0] ** 2)
    except Unavailable as error:
        pytest.skip(str(error))
    assert p_values[1] < 0.001 < min(p_values[0], p_values[2])


def test_rates_match_each_method_to_the_robust_ones_false_rate():
    scores = {"robust": [0.1, 0.2, 0.3, 0.6], "paper": [0.6, 0.7, 0.8, 0.95]}
    rows = [
        {"half": "tuning", "method": name, "variant": variant, "false": own, "found": own + 0.15}
        for name, values in scores.items()
        for variant in ("null", "planted")
        for own in values
    ]
    _, paper = command.rates(pd.DataFrame(rows).assign(problem=None, seconds=1.0))
    keys = "null", "null_strict", "planted", "planted_matched"
    assert [paper[key] for key in keys] == [1, 0.25, 1, 0.75]


def test_a_run_is_saved_continued_and_kept_apart(tables, capsys, monkeypatch):
    words = [*BENCH, "--variants", "null", "planted", "--methods", "robust", "paper", "audited"]
    assert main(words) == 0
    first, rates = capsys.readouterr().out, pd.read_csv("out/rates.csv").groupby("method")
    assert rates["null"].mean()["robust"] < rates["null"].mean()["paper"]
    monkeypatch.setattr(running, "_work", None)
    assert main(words) == 0
    assert capsys.readouterr().out == first
    assert "the other benchmark" in refusal(main, capsys, "bench", "--tables=tables", "--out=out")
    assert "the other benchmark" in refusal(main, capsys, *BENCH, "--per-cell=3")
    with locked(Path("out")):
        assert "in use" in refusal(main, capsys, *words)


def test_a_stored_folder_names_the_same_datasets(tables):
    shutil.copytree(ROOT / "tests/stored/v1-false-interactions", "out")
    words, found = [*BENCH, "--methods=hc3"], []
    for _ in range(2):  # as stored, and then computed anew
        assert main(words) == 0
        found.append(pd.read_csv("out/results.csv").drop(columns="seconds"))
        Path("out/records.jsonl").unlink()
    pd.testing.assert_frame_equal(*found)


@pytest.mark.parametrize("method", [m for m in METHODS if m.takes_groups], ids=lambda m: m.name)
def test_each_method_for_groups_finds_a_strong_pair(method):
    rng, groups = np.random.default_rng(0), np.arange(200) % 20
    x = rng.standard_normal((200, 3))
    y = x[:, 0] * x[:, 1] + rng.standard_normal(20)[groups] + rng.standard_normal(200)
    dataset = SimpleNamespace(x=x, y=y, groups=groups, score=lambda pips: {"pips": pips})
    assert list(attempt(method, dataset, rng)["pips"] > 0.5) == [True, False, False]
