"""Arrays and many datasets give what one DataFrame gives."""

import numpy as np
import pandas as pd
import pytest
from joblib import parallel_config
from joblib.parallel import ThreadingBackend

from linear_pfn.engines.networks.loading import SHIPPED_EFFECT_NETWORK
from pfnkit import InputError
from support import paper, table

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def datasets(count, n=80, p=4):
    drawn = [table(seed, n + seed, p) for seed in range(count)]
    return [x * np.arange(1, p + 1) + 7 for x, _ in drawn], [3 * y - 2 for _, y in drawn]


def assert_as_one_by_one(model, X, y):
    fits = model.fit_many(X, y)
    assert not hasattr(model, "pip_")
    for i, one in enumerate(map(paper(**model.get_params()).fit, X, y)):
        assert {*fits.pip.loc[i].dropna().index} == {*one.effect_names_}
        np.testing.assert_allclose(fits.pip.loc[i, one.effect_names_], one.pip_, atol=1e-3)
        np.testing.assert_allclose(fits.coef.loc[i, one.effect_names_], one.coef_, atol=1e-3)
        assert fits.intercept[i] == pytest.approx(one.intercept_, abs=1e-3)
        np.testing.assert_allclose(fits.center.loc[i].dropna(), one.center_)
        assert (fits.method[i], fits.n_rows[i]) == (one.method_, one.n_rows_)
        assert (fits.notes[i], fits.errors[i]) == (one.notes_, None)
        assert fits.doubtful[i] == any("may be far off" in note for note in one.notes_)
    return fits


@pytest.mark.parametrize("dtype", [float, np.float32, np.int8, np.uint8, bool])
@pytest.mark.parametrize("scale_y", [True, False])
def test_an_array_gives_what_its_data_frame_gives(dtype, scale_y):
    x, y = table(0)
    x, y = (np.round(20 * a).clip(0, 100).astype(dtype) for a in (x, y))
    array, frame = (paper(scale_y=scale_y).fit(given, y) for given in (x, pd.DataFrame(x)))
    pd.testing.assert_frame_equal(array.summary(), frame.summary(), rtol=1e-7)
    np.testing.assert_allclose(array.predict(x), frame.predict(x), rtol=1e-7)
    assert (array.account_, array.notes_) == (frame.account_, frame.notes_)


@pytest.mark.parametrize(
    "settings",
    [{}, {"scale_y": False}, {"method": "exact"}, {"always": 0}, {"interactions": "none"}],
)
def test_many_fits_are_the_single_fits(settings):
    assert_as_one_by_one(paper(**settings), *datasets(4))


def test_batches_keep_the_order_of_datasets_of_any_width():
    (wide, wide_y), (narrow, narrow_y) = datasets(25, p=15), datasets(2, p=2)
    X, y = [narrow[0], *wide, narrow[1]], [narrow_y[0], *wide_y, narrow_y[1]]
    fits = assert_as_one_by_one(paper(), X, y)
    assert fits.pip.columns.tolist() == paper().fit(X[1], y[1]).effect_names_.tolist()


def test_a_resample_with_a_constant_column_or_a_gap_is_fitted_and_named():
    X, y = datasets(5)
    X[1][:, 2], X[2][0, 0], X[3][0, :2], (X[4], y[4]) = 1, np.nan, 100, table(0, 8, 4)
    with pytest.warns(UserWarning, match="1 of 5 datasets .*`doubtful_network`.* dataset 3: "):
        fits = assert_as_one_by_one(paper(weights=SHIPPED_EFFECT_NETWORK), X, y)
    assert fits.pip["x2"].isna().tolist() == [False, True, False, False, False]
    assert "Left out as constant" in fits.notes[1][0]
    assert "1 of 82 rows" in fits.notes[2][0]
    assert fits.doubtful[3]
    assert fits.method[4] == "exact"


def test_no_note_is_lost_in_a_batch():
    X, y = datasets(5)
    X[1][:, 1], y[2], y[3], X[4][0, :2] = X[1][:, 0], 1.0 * (y[2] > 0), 2 * X[3][:, 2], 100
    notes = [" ".join(own) for own in assert_as_one_by_one(paper(), X, y).notes]
    for found, expected in zip(
        notes[1:], ["dependent", "two values", "exact f", "hangs on row"], strict=True
    ):
        assert expected in found
    assert notes[0] == ""


def test_a_refused_dataset_can_be_recorded():
    X, y = datasets(3)
    whole = paper().fit_many(X, y)
    with pytest.warns(UserWarning, match="1 of 3 datasets have `errors`, .* 1: the outcome is"):
        fits = paper().fit_many(X, [y[0], 0 * y[1], y[2]], on_error="record")
    assert fits.errors == [None, "the outcome is constant, so there is nothing to explain", None]
    assert np.isnan([*fits.pip.loc[1], *fits.coef.loc[1], fits.intercept[1]]).all()
    assert (fits.method.tolist(), fits.n_rows[1]) == (["pfn", "", "pfn"], 0)
    np.testing.assert_allclose(fits.pip.loc[[0, 2]], whole.pip.loc[[0, 2]], atol=1e-5)
    assert paper().fit_many(X, [0 * own for own in y], on_error="record").pip.shape == (3, 0)


@pytest.mark.parametrize(("method", "count"), [("auto", 300), ("mcmc", 4)])
def test_workers_change_no_answer(method, count):
    X, y = datasets(count)
    X[1], y[2] = pd.DataFrame(X[1]), 0 * y[2]
    one, two = (
        paper(method, random_state=np.random.default_rng(0)).fit_many(
            X, y, on_error="record", n_jobs=n
        )
        for n in (1, 2)
    )
    pd.testing.assert_frame_equal(one.coef, two.coef, check_exact=True)
    assert (one.notes, one.errors) == (two.notes, two.errors)


def test_joblibs_backend_is_the_users_choice():
    class Counting(ThreadingBackend):
        def configure(self, *args, **options):
            used.append(self)
            return super().configure(*args, **options)

    used = []
    with parallel_config(Counting(), n_jobs=2):
        assert_as_one_by_one(paper("exact"), *datasets(3))
    assert used


@pytest.mark.parametrize("options", [{"on_error": "skip"}, {"n_jobs": 0}, {"n_jobs": 1.5}])
def test_bad_options_are_refused(options):
    with pytest.raises(InputError, match=f"{next(iter(options))} must be"):
        paper().fit_many(*datasets(2), **options)


def test_data_frames_keep_their_names():
    X, y = datasets(2)
    frames = [pd.DataFrame(x, columns=list("abcd")) for x in X]
    assert "a:b" in assert_as_one_by_one(paper(), frames, list(map(pd.Series, y))).pip


def test_the_order_of_columns_does_not_split_an_effect():
    x, y = table(0)
    frame = pd.DataFrame(x).add_prefix("x")
    fits = paper().fit_many([frame, frame.iloc[:, ::-1]], [y, y])
    for values in (fits.pip, fits.coef, fits.center):
        np.testing.assert_allclose(values.loc[0], values.loc[1], atol=1e-8, equal_nan=False)


def test_a_factor_keeps_one_reference_level():
    x, y = table(0, 60, 1)
    frames = [pd.DataFrame({"u": x[:, 0], "g": list(levels * 15)}) for levels in ("aabc", "abbc")]
    with pytest.raises(InputError, match=r"dataset 1: .* reference=\{'g': 'a'\}"):
        paper().fit_many(frames, [y, y])
    assert "reference=" in paper().fit_many(frames, [y, y], on_error="record").errors[1]
    fits = paper(reference={"g": "a"}).fit_many(frames, [y, y])
    assert fits.center.columns.tolist() == ["u", "g[b]", "g[c]"]


def test_a_batch_warns_of_an_outcome_off_the_priors_scale():
    x, y = table(0)
    with pytest.warns(UserWarning, match="1 of 2 datasets .* dataset 1: .* prior's scale"):
        paper(scale_y=False).fit_many(x, [y, y + 1000])


@pytest.mark.parametrize(
    "settings",
    [{"scale_y": "False"}, {"random_state": -1}, {"weights": 3}, {"always": iter([0])}],
)
def test_bad_arguments_are_refused(settings):
    with pytest.raises(InputError, match="must be"):
        paper(**settings).fit_many(*datasets(2))


def test_one_table_serves_all_outcomes():
    x, y = table(0)
    outcomes = np.stack([y, -y, y[::-1]])
    forms = x, np.stack([x] * 3), x.tolist()
    shared, stacked, listed = (paper().fit_many(X, outcomes) for X in forms)
    pd.testing.assert_frame_equal(shared.coef, listed.coef, atol=1e-4)
    pd.testing.assert_frame_equal(shared.coef, stacked.coef)
    np.testing.assert_allclose(shared.coef.loc[0], -shared.coef.loc[1], atol=1e-5)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda X, y: (X, y[:1]), "2 tables but 1 outcomes"),
        (lambda X, y: (X[0], y[0]), "list of outcomes"),
        (lambda X, y: (X, None), "list of outcomes"),
        (lambda X, y: (None, y), "X must be"),
        (lambda X, y: ([], []), "no datasets"),
        (lambda X, y: (X[0][:, 0], y), "X must be"),
        (lambda X, y: (np.array(1.0), y), "X must be"),
        (lambda X, y: (X[0], np.c_[y[0], y[0]]), "pass y.T"),
        (lambda X, y: (X, [y[0], 0 * y[1]]), "dataset 1: the outcome is constant"),
        (lambda X, y: (X, y[::-1]), "dataset 0: y must have one value"),
    ],
)
def test_bad_input_names_its_cause(change, message):
    with pytest.raises(InputError, match=message):
        paper().fit_many(*change(*datasets(2)))
