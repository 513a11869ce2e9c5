"""Run whatever the folder lacks, each dataset on one thread."""

import io
from collections.abc import Callable, Iterable, Sequence
from contextlib import redirect_stderr
from typing import Any, NamedTuple

import pandas as pd
from joblib import Parallel, delayed, parallel_config
from threadpoolctl import threadpool_limits
from tqdm import tqdm

from linear_pfn.bench.datasets import generator
from linear_pfn.bench.methods import Method, attempt
from linear_pfn.bench.store import Record, Store, key_of


class Task(NamedTuple):
    """One dataset of either benchmark."""

    variant: str
    number: int
    facts: Record  # for its rows of the results
    draw: Callable[[], Any]  # gives it, so that only those at work are in memory
    methods: Sequence[Method]


def run(tasks: Iterable[Task], store: Store, seed: int, workers: int | None) -> pd.DataFrame:
    """One row for each task and method. A past problem gets another try."""
    records = {key: record for key, record in store.read().items() if "problem" not in record}
    rows, jobs = [], []
    for variant, number, facts, draw, methods in tasks:
        case = {"variant": variant, "dataset": number}
        rows += [case | facts | {"method": method.name} for method in methods]
        if lacking := [m for m in methods if (variant, number, m.name) not in records]:
            jobs.append((case, draw, lacking))

    calls = (delayed(_work)(case, draw(), methods, seed) for case, draw, methods in jobs)
    with parallel_config("loky", inner_max_num_threads=1):  # for libraries that load late
        answers = Parallel(workers or -1, return_as="generator_unordered", max_nbytes=None)(calls)
    for new in tqdm(answers, "Datasets", len(jobs), smoothing=0, mininterval=2, leave=False):
        store.append(new)
        records |= {key_of(record): record for record in new}
    return pd.DataFrame([row | records[key_of(row)] for row in rows])


def _work(case: Record, dataset: Any, methods: list[Method], seed: int) -> list[Record]:
    records = []
    with threadpool_limits(1), redirect_stderr(io.StringIO()):  # the sampler has its own bar
        for method in methods:
            rng = generator(seed, case["dataset"], f"{case['variant']} {method.name}")
            records.append(case | {"method": method.name} | attempt(method, dataset, rng))
    return records
