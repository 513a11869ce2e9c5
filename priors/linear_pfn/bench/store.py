"""A benchmark's folder. Results are appended as they come, so that any run continues the last."""

import hashlib
import json
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from linear_pfn.bench.datasets import Design, Place
from linear_pfn.data.files.writing import as_csv
from pfnkit.errors import InputError, require
from pfnkit.formats.files import is_empty, locked, write_atomically, write_together

FORMAT_VERSION = 1
_HEADER, _RECORDS = "bench.json", "records.jsonl"
_OTHERS = {"suite": "the other benchmark", "seed": "another --seed", "tables": "other tables"}
Record = dict[str, Any]
Key = tuple[str, int, str]  # variant, dataset, method


def key_of(record: Record) -> Key:
    return record["variant"], record["dataset"], record["method"]


@dataclass(frozen=True)
class Store:
    folder: Path

    @contextmanager
    def held(self, design: Design, suite: str | None = None) -> Iterator[None]:
        """Claims the folder, and keeps other runs out of it."""
        try:
            self.claim(design, suite)
            with locked(self.folder):
                yield
        except OSError as error:
            raise InputError(f"cannot use {self.folder}: {error.strerror}") from error

    def claim(self, design: Design, suite: str | None = None) -> Record:
        """Take the folder for this design, and give what it says of itself."""
        digest = hashlib.sha256()
        for table in design.tables:  # rounded, as z-scores may differ in their last bit
            digest.update(table.name.encode() + (table.x.round(4) + 0.0).tobytes())
        own = {"format_version": FORMAT_VERSION, "seed": design.seed, "tables": digest.hexdigest()}
        own |= {"suite": suite} if suite else {"per_cell": 0, "places": []}

        self.folder.mkdir(parents=True, exist_ok=True)
        if not (header := self.folder / _HEADER).exists():
            message = f"{self.folder} is not empty and holds no benchmark; set another --out"
            require(is_empty(self.folder), message)
            write_atomically(header, json.dumps(own).encode())
        stored = _parse(header.read_bytes(), header, {"seed", "tables"})
        for key, other in _OTHERS.items():
            message = f"{self.folder} holds results for {other}; set another --out"
            require(stored.get(key) == own.get(key), message)
        return own | stored

    def places(self, design: Design, per_cell: int) -> list[Place]:
        """Of the paper's benchmark. Its datasets are searched for only once."""
        header = self.claim(design)
        if header["per_cell"] < per_cell:
            header |= {"per_cell": per_cell, "places": design.fill(per_cell)}
            write_atomically(self.folder / _HEADER, json.dumps(header).encode())
        return [place for place in map(Place._make, header["places"]) if place.rank < per_cell]

    def read(self) -> dict[Key, Record]:
        """The last record under each key. A line that a kill cut short is removed."""
        with (path := self.folder / _RECORDS).open("a+b") as file:
            file.seek(0)
            *lines, torn = file.read().split(b"\n")
            keys = {"format_version", "variant", "dataset", "method"}
            records = [_parse(line, path, keys) for line in lines]
            file.truncate(file.tell() - len(torn))
        return {key_of(record): record for record in records}

    def append(self, records: Iterable[Record]) -> None:
        lines = (json.dumps({"format_version": FORMAT_VERSION} | record) for record in records)
        with (self.folder / _RECORDS).open("ab") as file:
            file.write("".join(f"{line}\n" for line in lines).encode())

    def save(self, sheets: Mapping[str, pd.DataFrame], figures: Mapping[str, bytes]) -> list[str]:
        """Gives the files' names."""
        files = {
            f"{name}.csv": as_csv(sheet.assign(format_version=FORMAT_VERSION))
            for name, sheet in sheets.items()
        } | {**figures}
        write_together({self.folder / name: content for name, content in files.items()})
        return [*files]


def _parse(text: bytes, path: Path, keys: set[str]) -> Record:
    try:
        stored = json.loads(text)
        version = stored["format_version"]
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f"{path} is damaged: {error}") from error
    require(version == FORMAT_VERSION, f"{path} has format {version}, so it needs a newer pfnkit")
    require(keys <= {*stored}, f"{path} is damaged: it lacks {sorted(keys - {*stored})}")
    return dict(stored)
