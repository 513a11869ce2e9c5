"""Parquet files."""

from collections.abc import Sequence

import pandas as pd
from pyarrow.parquet import ParquetFile

from linear_pfn.data.files.source import Request, Source, numbered, reading
from linear_pfn.data.tables.columns import DATE


def open_parquet(request: Request) -> Source:
    with reading(request.path, "Parquet file"):
        file = ParquetFile(request.path)
        header, saved = file.schema_arrow.names, file.schema_arrow.pandas_metadata or {}

    def read(positions: Sequence[int], most: int | None = None) -> pd.DataFrame:
        names = [header[j] for j in positions]
        with reading(request.path, "Parquet file"):
            table = next(file.iter_batches(most, columns=names)) if most else file.read(names)
            return numbered(table.to_pandas(ignore_metadata=True, split_blocks=True))

    index = [name for name in saved.get("index_columns", []) if isinstance(name, str)]  # no range
    kinds = {own["field_name"]: str(own["numpy_type"]) for own in saved.get("columns", [])}
    periods = [name for name, kind in kinds.items() if kind.startswith("period")]
    unsuited = dict.fromkeys(index, "the saved index") | dict.fromkeys(periods, DATE)
    return Source(header, read, unsuited=unsuited, marks_gaps=True)
