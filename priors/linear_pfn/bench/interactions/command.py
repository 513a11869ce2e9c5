"""`bench --false-interactions`: run what the folder lacks, then write and print the rates."""

import time
from argparse import Namespace
from collections.abc import Iterator
from functools import cache
from typing import Any

import numpy as np
import pandas as pd

from linear_pfn.bench.command import chosen, read_tables
from linear_pfn.bench.datasets import Design, generator
from linear_pfn.bench.interactions.methods import ROBUST, SCORERS
from linear_pfn.bench.interactions.outcomes import CLUSTERED, VARIANTS, Source, sources
from linear_pfn.bench.methods import problem_of
from linear_pfn.bench.running import complete
from linear_pfn.bench.store import FORMAT_VERSION, Record, Store, key_of
from linear_pfn.data.files.writing import as_csv
from pfnkit.errors import require
from pfnkit.formats.files import write_together

SUITE = "false_interactions"
_BY_NAME = {scorer.name: scorer for scorer in SCORERS}


def bench_interactions(args: Namespace) -> None:
    draws = (1 if args.quick else 4) if args.draws is None else args.draws
    require(1 <= draws <= 100, "--draws must be from 1 to 100")
    variants = chosen(args.variants, [*VARIANTS], "variant")
    methods = chosen(
        args.methods or ([ROBUST, "paper"] if args.quick else []), [*_BY_NAME], "method"
    )
    design, store = Design(read_tables(args), args.seed), Store(args.out)
    with store.held(design, SUITE):
        records, rows, jobs = store.read(), [], []
        for source in sources(design.tables, draws, args.seed):
            for variant in filter(source.has, variants):
                own = [n for n in methods if variant in CLUSTERED or not _BY_NAME[n].takes_groups]
                case = {"variant": variant, "dataset": source.number}
                facts = case | {"table": source.table.name, "half": source.half}
                rows += [facts | {"method": name} for name in own]
                stored = [records.get((variant, source.number, name)) for name in own]
                if lacking := [
                    n for n, r in zip(own, stored, strict=True) if not r or "problem" in r
                ]:
                    jobs.append((source, variant, lacking, args.seed))
        require(
            rows,
            "no table suits: it takes 4 to 16 columns, and 60 rows with 6 for each column "
            "(400 rows for groups)",
        )
        records |= complete(store, _work, jobs, len(jobs), args.jobs or -1)
        results = pd.DataFrame([row | records[key_of(row)] for row in rows])
        results = results.reindex(columns=[*rows[0], "false", "found", "seconds", "problem"])
        sheets = {"results": results, "rates": pd.DataFrame(rates(results))}
        write_together(
            {
                args.out / f"{name}.csv": as_csv(sheet.assign(format_version=FORMAT_VERSION))
                for name, sheet in sheets.items()
            }
        )

    for half, table in sheets["rates"].groupby("half"):
        datasets, tables = results[results["half"] == half][["dataset", "table"]].nunique()
        print(f"\n{half}: up to {datasets} datasets a variant, from {tables} tables")
        table = table.drop(columns="half").set_index("method").T
        print(table.to_string(na_rep="-", float_format="{:.3f}".format))
    for (method, problem), count in results.value_counts(["method", "problem"]).items():
        print(f"{method} gave no answer on {count} datasets: {problem}")
    print(f"\nSaved in {args.out}: results.csv, rates.csv")


def rates(results: pd.DataFrame) -> Iterator[dict[str, Any]]:
    """`_matched` is at the cut where a method errs on as many `null` datasets as the robust one."""
    for half, both in results.groupby("half"):
        done = both[both["problem"].isna()]
        ours = done.query("method == @ROBUST and variant == 'null'")["false"].gt(0.5).mean()
        for method in both["method"].unique():
            own, (cut, strict) = done[done["method"] == method], _BY_NAME[method].cuts
            nulls = own.query("variant == 'null'")["false"]
            matched = np.nan if np.isnan(ours) else nulls.quantile(1 - ours, interpolation="lower")
            row = {"half": half, "method": method}
            for variant, part in own.groupby("variant", sort=False):
                if variant.startswith("planted"):
                    row[variant] = part["found"].gt(cut).mean()
                    row[f"{variant}_matched"] = part["found"].gt(matched).mean() + 0 * matched
                else:
                    row[variant] = part["false"].gt(cut).mean()
                    row[f"{variant}_strict"] = part["false"].gt(strict).mean()
            yield row | {"median_seconds": own["seconds"].median()}


def _work(source: Source, variant: str, methods: list[str], seed: int) -> list[Record]:
    (x, y, pair, groups), records = source.outcome(variant, seed), []
    for name in methods:
        record: Record = {"variant": variant, "dataset": source.number, "method": name}
        try:
            _warm_up(name)
            start = time.perf_counter()
            scorer, rng = _BY_NAME[name], generator(seed, source.number, f"{variant} {name}")
            scores = scorer.scores(x, y, rng, *([groups] if scorer.takes_groups else []))
            record["seconds"] = time.perf_counter() - start
            record["false"] = np.delete(scores, [] if pair is None else pair).max()
            record["found"] = None if pair is None else scores[pair]
        except Exception as error:  # one method's fault must not end the others' work
            record["problem"] = problem_of(error)
        records.append(record)
    return records


@cache
def _warm_up(name: str) -> None:
    """Once in each process, so that no time includes an import or a compiler."""
    rng = np.random.default_rng(0)
    x = rng.standard_normal((80, 7))
    _BY_NAME[name].scores(x, x[:, 0] + rng.standard_normal(80), rng)
