"""Run whatever the folder lacks, each dataset on one thread."""

import io
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import redirect_stderr
from typing import Any, NamedTuple

import pandas as pd
from joblib import Parallel, delayed, parallel_config
from threadpoolctl import threadpool_limits
from tqdm import tqdm

from linear_pfn.bench.datasets import FIRST_COLUMN, Dataset, Design, Place, generator
from linear_pfn.bench.methods import Method, attempt
from linear_pfn.bench.store import Key, Record, Store, key_of


class Job(NamedTuple):
    variant: str
    place: Place
    methods: list[Method]


def run(
    design: Design,
    places: Sequence[Place],
    variants: Sequence[str],
    methods: Sequence[Method],
    store: Store,
    workers: int,
) -> pd.DataFrame:
    """One row for each dataset and each method that takes it. A past problem gets another try."""
    records, rows, jobs = store.read(), list[dict[str, Any]](), list[Job]()
    for variant, place in _cases(design, places, variants):
        dataset = design.dataset(variant, place.attempt)
        facts, lacking = _describe(variant, place, dataset), []
        for method in (method for method in methods if method.takes(dataset, place.rank)):
            rows.append(facts | {"method": method.name})
            if (old := records.get(key_of(rows[-1]))) is None or "problem" in old:
                lacking.append(method)
        jobs += [Job(variant, place, lacking)] if lacking else []

    work = ((job, design.dataset(job.variant, job.place.attempt), design.seed) for job in jobs)
    records |= complete(store, _work, work, len(jobs), workers)
    return pd.DataFrame([row | records[key_of(row)] for row in rows])


def complete(
    store: Store, work: Callable[..., list[Record]], jobs: Iterable[tuple], count: int, workers: int
) -> dict[Key, Record]:
    """Each job is the arguments of `work`. Its records are stored as soon as they come."""
    calls, records = (delayed(_on_one_thread)(work, *job) for job in jobs), dict[Key, Record]()
    with parallel_config("loky", inner_max_num_threads=1):  # for libraries that load late
        answers = Parallel(workers, return_as="generator_unordered", max_nbytes=None)(calls)
    for new in tqdm(answers, "Datasets", count, smoothing=0, mininterval=2, leave=False):
        store.append(new)
        records |= {key_of(record): record for record in new}
    return records


def _on_one_thread(work: Callable[..., list[Record]], *arguments: Any) -> list[Record]:
    with threadpool_limits(1), redirect_stderr(io.StringIO()):  # the sampler has its own bar
        return work(*arguments)


def _cases(
    design: Design, places: Sequence[Place], variants: Sequence[str]
) -> Iterator[tuple[str, Place]]:
    """Real outcomes come from as many tables as there are places, or else from all."""
    order = generator(design.seed, 0, FIRST_COLUMN).permutation(len(design.tables))
    real = [Place(int(number), "", "", 0) for number in order[: len(places)]]
    for variant in variants:
        yield from ((variant, place) for place in (real if variant == FIRST_COLUMN else places))


def _describe(variant: str, place: Place, dataset: Dataset) -> dict[str, Any]:
    (n, p), table, truth = dataset.x.shape, dataset.table, dataset.truth
    case = {"variant": variant, "dataset": place.attempt, "table": table.name, "kind": table.kind}
    sizes = {"n": n, "p": p, "density": place.density, "r2": place.r2}
    return case | sizes | {"active": truth.active if truth else None}


def _work(job: Job, dataset: Dataset, seed: int) -> list[Record]:
    number = job.place.attempt
    return [
        {"variant": job.variant, "dataset": number, "method": method.name}
        | attempt(method, dataset, generator(seed, number, f"{job.variant} {method.name}"))
        for method in job.methods
    ]
