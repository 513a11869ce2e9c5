"""`bench --false-interactions`: run what the folder lacks, then write and print the rates."""

from argparse import Namespace
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from linear_pfn.bench.command import chosen, closing_lines, read_tables
from linear_pfn.bench.datasets import Design
from linear_pfn.bench.interactions.methods import METHODS, ROBUST, cuts
from linear_pfn.bench.interactions.outcomes import CLUSTERED, ON_REQUEST, VARIANTS, sources
from linear_pfn.bench.running import Task, run
from linear_pfn.bench.store import Store
from pfnkit.errors import require

SUITE = "false_interactions"
_LONG = 1000  # rows; such tables of both halves are also summed up apart
_COLUMNS = ["variant", "dataset", "table", "half", "method", "false", "found", "seconds", "problem"]


def bench_interactions(args: Namespace) -> None:
    draws = (1 if args.quick else 4) if args.draws is None else args.draws
    require(1 <= draws <= 100, "--draws must be from 1 to 100")
    variants = chosen(args.variants or [*VARIANTS], [*VARIANTS, *ON_REQUEST], "variant")
    default = [ROBUST, "paper"] if args.quick else []
    names = chosen(args.methods or default, [method.name for method in METHODS], "method")
    methods = [method for method in METHODS if method.name in names]
    design, store = Design(read_tables(args), args.seed), Store(args.out)
    with store.held(design, SUITE):
        tasks = (
            Task(
                variant,
                source.number,
                {"table": source.table.name, "half": source.half},
                partial(source.outcome, variant, args.seed),
                [method for method in methods if variant in CLUSTERED or not method.takes_groups],
            )
            for source in sources(design.tables, draws, args.seed)
            for variant in filter(source.has, variants)
        )
        results = run(tasks, store, args.seed, args.jobs)
        needs = "4 to 16 columns, and 60 rows with 6 for each column (400 rows for groups)"
        require(len(results), f"no table suits: it takes {needs}")
        results = results.reindex(columns=_COLUMNS)
        sheets = {"results": results, "rates": pd.DataFrame(rates(results))}
        saved = store.save(sheets, {})

    long = results["table"].isin([table.name for table in design.tables if len(table.x) > _LONG])
    parts = pd.concat([results, results[long].assign(half=f"over {_LONG:,} rows")])
    for half, table in pd.DataFrame(rates(parts)).groupby("half"):
        datasets, tables = parts[parts["half"] == half][["dataset", "table"]].nunique()
        print(f"\n{half}: up to {datasets} datasets a variant, from {tables} tables")
        table = table.drop(columns="half").set_index("method").T
        print(table.to_string(na_rep="-", float_format="{:.3f}".format))
    print(*closing_lines(results, store, saved), sep="\n")


def rates(results: pd.DataFrame) -> Iterator[dict[str, Any]]:
    """`_matched` is at the cut where a method errs on as many `null` datasets as the robust one."""
    for half, both in results.groupby("half"):
        done = both[both["problem"].isna()]
        ours = done.query("method == @ROBUST and variant == 'null'")["false"].gt(0.5).mean()
        for method in both["method"].unique():
            own, (cut, strict) = done[done["method"] == method], cuts(method)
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
