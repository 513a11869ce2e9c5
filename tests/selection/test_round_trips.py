"""A random table, written in each format, is the same table when it is read."""

from pathlib import Path

import numpy as np
import pandas as pd
import pyreadstat
import pytest
import rdata

from linear_pfn.cli.arguments import parser
from linear_pfn.cli.table import read_input
from linear_pfn.data.tables.columns import floats, interpret, is_factor

WORDS = ["north", "a, b", 'a "b"', "x;y", "Zürich", "two words", "AA", "aa", "2nd", "it's"]
WRITERS = {
    "comma.csv": lambda frame, path: frame.to_csv(path, index=False),
    "semicolon.csv": lambda frame, path: frame.to_csv(path, index=False, sep=";", decimal=","),
    "tab.txt": lambda frame, path: frame.to_csv(path, index=False, sep="\t", encoding="utf-16"),
    "space.txt": lambda frame, path: frame.to_csv(path, index=False, sep=" ", na_rep="NA"),
    "packed.csv.gz": lambda frame, path: frame.to_csv(path, index=False),
    "t.xlsx": lambda frame, path: frame.to_excel(path, index=False),
    "t.parquet": lambda frame, path: frame.to_parquet(path),
    "t.sav": pyreadstat.write_sav,
    "t.dta": pyreadstat.write_dta,
    "t.xpt": pyreadstat.write_xport,
    "t.rds": lambda frame, path: rdata.write_rds(path, frame),
    "t.RData": lambda frame, path: rdata.write_rda(path, {"frame": frame}),
}


def random_table(rng):
    n = rng.integers(12, 70)
    columns = {"y": rng.normal(size=n)}
    for j in range(rng.integers(1, 5)):
        kinds = (
            rng.normal(size=n) * 10.0 ** rng.integers(-9, 12),
            rng.integers(-5, 5000, n).astype(float),
            rng.choice(rng.choice(WORDS, 3, replace=False), n).astype(object),
        )
        values = columns[f"v{j}"] = kinds[rng.integers(3)]
        values[rng.random(n) < 0.1] = None
    return pd.DataFrame(columns)[rng.permutation([*columns])]


@pytest.mark.parametrize("name", WRITERS)
def test_a_table_is_read_as_it_was_written(name):
    rng = np.random.default_rng([*name.encode()])
    for _ in range(3):
        frame = random_table(rng)
        texts = dict.fromkeys(frame.columns[frame.dtypes != np.float64], "string[python]")
        WRITERS[name](frame.astype(texts) if Path(name).suffix.lower()[1] == "r" else frame, name)
        read = read_input(parser().parse_args(["select", name, "--target=y"])).table
        found = read.predictors.assign(y=read.outcome)
        assert sorted(found) == sorted(frame)
        for column in frame:
            own = interpret(found[column], asked=True, guess=False)
            assert is_factor(own) == (column in texts)
            if is_factor(own):
                assert [*own.astype(object).fillna("")] == [*frame[column].fillna("")]
            else:
                np.testing.assert_allclose(floats(own), frame[column], rtol=1e-13)
