"""A table that needs an option gets one line that names it."""

import numpy as np
import pandas as pd
import pytest

from support import named_table, paper

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
RNG = np.random.default_rng(0)
HINTS = (
    "weight_column",
    "repeated_identifier",
    "category_codes",
    "count_outcome",
    "two_valued_outcome",
)
SKEWED, CODES, GROUPS = RNG.lognormal(8, 0.4, 150), RNG.integers(1, 5, 150), np.arange(150) // 5


def hints(X, y, settings=None, **arguments):
    notes = paper(**settings or {}).fit(X, y, **arguments).notes()
    return notes[notes["kind"].isin(HINTS)]["text"].tolist()


@pytest.mark.parametrize(
    ("name", "values", "flag"),
    [
        ("perweight", SKEWED, "--case-weights perweight "),
        ("WTMEC2YR", SKEWED, "--case-weights WTMEC2YR "),
        ("Sampling weight", SKEWED, "--case-weights 'Sampling weight' "),
        ("weight", SKEWED / SKEWED.mean(), "--case-weights weight "),
        ("Freq", CODES, "--case-weights Freq --weight-type frequency"),
        ("Subject", 300 + GROUPS, "--cluster Subject "),
        ("school", 7 * GROUPS, "--cluster school "),
        ("village", [f"v{g}" for g in GROUPS], "--cluster village "),
        ("race", CODES, "--categorical race "),
        ("q7", pd.Categorical(CODES), "--categorical q7 "),
    ],
)
def test_a_column_is_named_with_its_flag(name, values, flag):
    X, y = named_table()
    (text,) = hints(X.assign(**{name: values}), y + 5 * np.sin(GROUPS) * ("cluster" in flag))
    assert flag in text
    assert "\n" not in text


def test_codes_show_by_a_zigzag_too():
    X, y = named_table()
    assert "--categorical q7 " in hints(X.assign(q7=CODES), y + 9 * (CODES % 2))[0]
    assert hints(X.assign(q7=CODES), y + 9 * (CODES - 2.5) ** 2) == []


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("weight", RNG.normal(70, 10, 150)),
        ("birth_weight", SKEWED),
        ("children", CODES),
        ("id", np.arange(150)),
        ("year", 1990 + GROUPS),
    ],
)
def test_ordinary_columns_get_none(name, values):
    X, y = named_table()
    assert hints(X.assign(**{name: values}), y) == []


def test_the_outcome_is_named_with_its_family():
    X, y = named_table()
    assert "--family binomial" in hints(X, y > 9)[0]
    assert "--family negative_binomial" in hints(X, RNG.poisson(1.5, 150))[0]
    assert (
        hints(X, CODES)
        == hints(X, (100 + y).round())
        == hints(X, (SKEWED - 2500).clip(0).round())
        == []
    )


def test_taking_a_hint_ends_it():
    X = named_table()[0].assign(perweight=SKEWED, school=GROUPS, race=CODES)
    counts = RNG.poisson(np.exp(np.sin(GROUPS)))
    assert len(hints(X, counts)) == 4
    settings = {
        "family": "poisson",
        "categorical": "race",
        "weight_type": "survey",
        "interactions": "none",
    }
    assert hints(X, counts, settings, sample_weight="perweight", groups="school") == []
    assert len(hints(X, counts, settings, sample_weight=SKEWED, groups="school")) == 1
