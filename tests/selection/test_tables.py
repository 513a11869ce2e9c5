"""DataFrames with the faults and oddities that users' tables have."""

import warnings

import numpy as np
import pandas as pd
import pytest

from pfnkit import InputError
from support import named_table, paper, table

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
all_methods = pytest.mark.parametrize("method", ["pfn", "exact", "mcmc"])
CITIES = np.array(["Ulm", "Ulm", "Bonn", "Kiel", "Ulm"] * 30)


@pytest.fixture
def data():
    return named_table()


def notes(fit):
    return " ".join(fit.notes_)


@all_methods
@pytest.mark.parametrize(
    ("extra", "named", "twins"),
    [
        (lambda x: {"months": 12 * x.age}, "'age', 'months'", (0, 3)),
        (lambda x: {"total": x.age + x.dose}, "'age', 'dose', 'total'", (0, 0)),
        (lambda x: {"old": x.age > 40, "young": x.age <= 40}, "'old', 'young'", (3, 4)),
    ],
)
def test_dependent_columns_share_their_evidence(data, method, extra, named, twins):
    x, y = data
    fit = paper(method).fit(x.assign(**extra(x)), y)
    assert f"share their evidence: {named}." in notes(fit)
    assert np.isfinite([fit.pip_, fit.coef_]).all()
    assert np.ptp(fit.pip_[[*twins]]) < (0.03 if method == "mcmc" else 1e-6)


def test_gaps_and_constant_columns_are_accounted_for(data):
    x, y = data
    gappy = x.assign(site=14.62, empty=np.nan, late=[3] * 5 + [14.62] * 145, dose=x.dose * 1e-12)
    gappy.loc[:4, "age"] = np.nan
    fit = paper().fit(gappy, y)
    assert fit.notes_ == [
        "Dropped 5 of 150 rows for missing values: 5 in 'age'.",
        "Left out as constant or empty: 'site', 'empty', 'late'.",
    ]
    assert str(fit.account_).startswith("Rows: 150 read, 5 dropped, 145 used.")
    np.testing.assert_allclose(fit.pip_, paper().fit(x[5:], y[5:]).pip_)


@all_methods
@pytest.mark.parametrize("function", [lambda v: 3 * v + 1, np.square, np.exp])
def test_an_outcome_that_one_column_determines(data, method, function):
    fit = paper(method).fit(data[0], function(data[0].dose))
    assert "exact function of 'dose'" in notes(fit)
    assert np.isfinite(fit.predict_dist(data[0][:2]).interval(0.9)).all()


@pytest.mark.parametrize("values", [(0, 1), (False, True), ("no", "yes")])
def test_a_two_valued_outcome_gets_a_warning(data, values):
    x, y = data
    fit = paper().fit(x, np.array(values)[(y > 9).astype(int)])
    assert "assumes Gaussian noise" in notes(fit)
    np.testing.assert_allclose(fit.coef_, paper().fit(x, 1.0 * (y > 9)).coef_)


@pytest.mark.parametrize("dtype", ["Int64", "int8", "category", "float32", "str", "object"])
def test_column_types_do_not_matter(data, dtype):
    x = (data[0].rank() // 20 + 100).astype(int)
    fits = (paper().fit(x.astype(t), data[1]) for t in (dtype, float))
    np.testing.assert_allclose(*(fit.coef_ for fit in fits))


@pytest.mark.parametrize("dtype", ["bool", "boolean", "str"])
def test_booleans_are_zero_and_one(data, dtype):
    x = data[0] > data[0].median()
    fits = (paper().fit(x.astype(t), data[1]) for t in (dtype, float))
    np.testing.assert_allclose(*(fit.coef_ for fit in fits))


def test_a_factor_is_its_dummies_without_their_products(data):
    x, y = data[0][["age"]], data[1] + 4 * (CITIES == "Kiel")
    fit = paper("exact").fit(x.assign(city=CITIES), y)
    dummies = x.assign(b=CITIES == "Bonn", k=CITIES == "Kiel")
    by_hand = paper("exact", moderators="age").fit(dummies, y)
    assert fit.effect_names_[1:4].tolist() == ["city[Bonn]", "city[Kiel]", "age:city[Bonn]"]
    assert "against the reference 'Ulm'" in notes(fit)
    np.testing.assert_allclose(fit.coef_, by_hand.coef_)
    np.testing.assert_allclose(fit.predict(x.assign(city=CITIES)), by_hand.predict(dummies))
    assert fit.probability_any("city") == pytest.approx(by_hand.probability_any(["b", "k"]))
    with pytest.raises(InputError, match="column 'city' holds the level 'Jena'"):
        fit.predict(x.assign(city="Jena"))


def test_codes_can_be_declared_a_factor_with_a_reference(data):
    x = data[0].assign(group=[1, 2, 3] * 50)
    fit = paper(categorical="group", reference={"group": 2}).fit(x, data[1])
    assert fit.effect_names_[3:5].tolist() == ["group[1]", "group[3]"]
    np.testing.assert_allclose(fit.predict(x.astype(float)), fit.predict(x))


def test_a_stray_word_is_an_error_and_no_factor(data):
    x = data[0].astype(object)
    x.loc[17, "cost"] = "refused"
    with pytest.raises(InputError, match="'cost' holds 'refused' in row 17"):
        paper().fit(x, data[1])


def test_names_dates_and_identifiers_are_left_out_unless_asked_for(data):
    x, y = data
    labels = {"subject_id": np.arange(150) // 2, "day": pd.date_range("2026-01-01", periods=150)}
    fit = paper().fit(x := x.assign(**labels, name=CITIES), y)
    assert [use.role for use in fit.account_.columns[4:]] == ["left out"] * 3
    asked = paper(predictors=["age", "subject_id"]).fit(x, y)
    assert asked.effect_names_.tolist() == ["age", "subject_id", "age:subject_id"]


@all_methods
def test_order_and_names_do_not_matter(data, method):
    x, y = data
    rows = np.random.default_rng(0).permutation(150)
    plain = paper(method).fit(x, y)
    other = paper(method).fit(x.iloc[rows, ::-1].add_prefix("new "), y[rows])
    error = 0.03 if method == "mcmc" else 1e-6
    np.testing.assert_allclose(other.pip_[[2, 1, 0, 5, 4, 3]], plain.pip_, atol=error)


def test_long_tables_are_summed_in_full():
    x, y = table(0, 70_000, p=2)  # several chunks
    fit = paper().fit(x, y)
    z = np.column_stack([np.ones(len(x)), x, x.prod(axis=1)])
    np.testing.assert_allclose([fit.intercept_, *fit.coef_], np.linalg.lstsq(z, y)[0], rtol=1e-3)


def odd_column(rng, n):
    normal, codes = rng.standard_normal(n), rng.integers(rng.integers(1, 5), size=n)
    kinds = [
        normal,
        normal,
        normal * 10.0 ** rng.integers(-150, 150),
        normal + 10.0 ** rng.integers(20),
        rng.standard_cauchy(n) ** 3,
        np.arange(n) == 0,
        np.sqrt(np.arange(n)),
        codes,
        np.array(["a", "B", "b ", ""])[codes],
        np.array([1.5, "2", None, "x"], dtype=object)[codes],
        pd.Categorical(codes, categories=range(6)),
        pd.array(codes, dtype="UInt8"),
        pd.to_datetime(codes, unit="D"),
        np.where(codes == 3, np.inf, normal),
    ]
    column = pd.Series(kinds[rng.integers(len(kinds))])
    return column.mask(rng.random(n) < rng.choice([0, 0, 0, 0.1, 0.9]))


@pytest.mark.parametrize("method", ["auto", "pfn", "mcmc"])
def test_odd_tables_give_finite_results_or_our_error(method):
    answered = 0
    for seed in range(80):
        rng = np.random.default_rng(seed)
        n, p = rng.choice([1, 3, 5, 14, 40, 300]), rng.integers(1, 5)
        x = pd.DataFrame({f"c{j}": odd_column(rng, n) for j in range(p)})
        y = odd_column(rng, n) if seed % 2 else rng.standard_normal(n)
        with warnings.catch_warnings():
            warnings.simplefilter("error", RuntimeWarning)
            try:
                fit = paper(method, budget=1).fit(x, y)
            except InputError:
                continue
            summary, answered = fit.summary(), answered + 1
        assert np.isfinite(summary.select_dtypes("number")).all(axis=None), seed
        assert summary["pip"].between(0, 1).all(), seed
    assert answered > 20
