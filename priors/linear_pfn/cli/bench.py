"""The `bench` command: one of two benchmarks."""

from argparse import Namespace
from pathlib import Path

from pfnkit.errors import InputError, require


def run(args: Namespace) -> None:
    require(args.seed >= 0, "--seed must not be negative")
    require(args.jobs is None or args.jobs >= 1, "--jobs must be 1 or more")
    foreign = ("per_cell", "weights", "real_outcomes") if args.false_interactions else ("draws",)
    for key in (key for key in foreign if getattr(args, key) not in (None, [])):
        raise InputError(f"--{key.replace('_', '-')} belongs to the other benchmark")
    args.out = args.out or Path(
        "runs/false-interactions" if args.false_interactions else "runs/bench"
    )
    if args.false_interactions:
        from linear_pfn.bench.interactions.command import bench_interactions

        bench_interactions(args)
    else:
        from linear_pfn.bench.command import bench

        bench(args)
