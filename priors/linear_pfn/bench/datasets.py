"""The datasets: outcomes from the prior on real predictors, in 25 cells of density by R^2.

Attempt number t has a generator of its own, from which it picks a table and draws an outcome. The
first attempts to land in a cell fill it. So that number names a dataset and suffices to redraw it,
and a larger run holds every dataset of a smaller one.
"""

import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import count, product
from typing import Any, NamedTuple

import numpy as np
from tqdm import tqdm

from linear_pfn.bench.selection import Selection
from linear_pfn.bench.tables import Table
from linear_pfn.model.prior import ModelPrior, Truth
from linear_pfn.model.terms import Terms
from linear_pfn.model.types import Floats

MODEL = ModelPrior()
BINS = ("0.1-0.2", "0.3-0.4", "0.5-0.6", "0.7-0.8", "0.9-1")
CONTROL, FIRST_COLUMN = "control", "first_column"
_STREAM = zlib.crc32(b"bench")  # which neither training nor the panel uses


class Place(NamedTuple):
    attempt: int
    density: str  # the share of active main effects, as one of `BINS`
    r2: str
    rank: int  # how many came before it in its cell


class Dataset(NamedTuple):
    table: Table
    x: Floats  # (n, p)
    y: Floats  # (n,)
    truth: Truth | None  # a real outcome has none

    def score(self, found: Selection) -> dict[str, Any]:
        if not np.isfinite(found.score).all():
            raise FloatingPointError("its answer is not finite")
        return {
            **({} if found.seconds is None else {"seconds": found.seconds}),
            "converged": found.converged,
            "pip": found.score.round(5).tolist() if found.is_pip else None,
            **(found.metrics(self.truth) if self.truth else {}),
        }


def generator(seed: int, number: int, purpose: str = "") -> np.random.Generator:
    key = _STREAM, number, zlib.crc32(purpose.encode())
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=key))


@dataclass(frozen=True)
class Design:
    tables: Sequence[Table]
    seed: int

    def fill(self, per_cell: int) -> list[Place]:
        """In order of rank. A density that no table's width allows has no datasets."""
        widths = {table.x.shape[1] for table in self.tables}
        possible = {_bin(k / p) for p in widths for k in range(p + 1)} - {None}
        room, places = dict.fromkeys(product(possible, BINS), per_cell), list[Place]()
        with tqdm(desc="Drawing", total=sum(room.values()), delay=2, leave=False) as bar:
            for attempt in count():
                rng, table, truth = self._start(attempt)
                density = _bin(truth.active[: table.x.shape[1]].mean())
                if not any(room.get((density, r2)) for r2 in BINS):
                    continue  # before the costly part: the rarest cell takes 1 attempt in 8,000
                signal, noise = _signal(table.x, truth), _gaussian(rng, len(table.x), truth)
                r2 = _bin(signal.var() / (signal + noise).var())
                if density and r2 and room[density, r2]:
                    places.append(Place(attempt, density, r2, per_cell - room[density, r2]))
                    room[density, r2] -= 1
                    bar.update()
                    if not any(room.values()):
                        break
        return sorted(places, key=lambda place: place.rank)

    def dataset(self, variant: str, number: int) -> Dataset:
        """`number` is an attempt or, for a real outcome, a table's position."""
        if variant == FIRST_COLUMN:
            table = self.tables[number]
            return Dataset(table, table.x[:, 1:], table.x[:, 0], None)
        rng, table, truth = self._start(number)
        if variant != CONTROL:
            rng = generator(self.seed, number, variant)
        change, noise = VARIANTS[variant]
        truth = change(rng, truth, Terms.every(table.x.shape[1]))
        y = _signal(table.x, truth) + noise(rng, len(table.x), truth)
        return Dataset(table, table.x, y, truth)

    def _start(self, attempt: int) -> tuple[np.random.Generator, Table, Truth]:
        rng = generator(self.seed, attempt)
        table = self.tables[int(rng.integers(len(self.tables)))]
        return rng, table, MODEL.draw(rng, table.x.shape[1])


def _bin(share: float) -> str | None:
    tenth = min(int(10 * share + 1e-9), 9)
    return BINS[tenth // 2] if tenth % 2 else None


def _signal(x: Floats, truth: Truth) -> Floats:
    return truth.intercept + Terms.every(x.shape[1]).signal(x, truth.coef)


def _gaussian(rng: np.random.Generator, n: int, truth: Truth) -> Floats:
    return np.sqrt(truth.noise_variance) * rng.standard_normal(n)


def _heavy(rng: np.random.Generator, n: int, truth: Truth) -> Floats:
    return np.sqrt(truth.noise_variance / 3) * rng.standard_t(3, n)


def _as_drawn(rng: np.random.Generator, truth: Truth, terms: Terms) -> Truth:
    return truth


def _fixed_magnitudes(rng: np.random.Generator, truth: Truth, terms: Terms) -> Truth:
    sd = np.sqrt(truth.slab_scale * truth.noise_variance * MODEL.slab_ratios(terms))
    return truth._replace(coef=np.sign(truth.coef) * sd)


def _many_interactions(rng: np.random.Generator, truth: Truth, terms: Terms) -> Truth:
    p, sd = terms.mains, np.sqrt(truth.slab_scale * truth.noise_variance)
    pairs = terms.eligible(truth.active[:p]) & (rng.random(len(terms) - p) < 0.5)
    coef = np.append(truth.coef[:p], pairs * rng.normal(0, sd, len(pairs)))
    return truth._replace(active=np.append(truth.active[:p], pairs), coef=coef)


Change = Callable[[np.random.Generator, Truth, Terms], Truth]
Noise = Callable[[np.random.Generator, int, Truth], Floats]
VARIANTS: dict[str, tuple[Change, Noise]] = {
    CONTROL: (_as_drawn, _gaussian),
    "fixed_magnitudes": (_fixed_magnitudes, _gaussian),
    "many_interactions": (_many_interactions, _gaussian),
    "heavy_tails": (_as_drawn, _heavy),
}
