"""CSV and its relatives, as text cells indexed by line number."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from itertools import islice
from operator import itemgetter
from tempfile import SpooledTemporaryFile

import pandas as pd
import pyarrow as pa
import pyarrow.csv

from linear_pfn.data.files.header import HEADER_SEARCH_ROWS, Line, find_header
from linear_pfn.data.files.layout import Layout, Row, uncommented
from linear_pfn.data.files.source import Request, Source
from linear_pfn.data.files.text import TextFile
from linear_pfn.data.files.totals import refuse_labelled
from linear_pfn.data.tables.missing import WORDS
from linear_pfn.model.notes import Note
from pfnkit.errors import InputError, require

SEPARATORS = ",;\t| "
_BLOCK = 2**23  # bytes that Arrow parses at once, which a row must fit in
_QUOTED = r'"[^"]*"'


def open_delimited(request: Request) -> Source:
    file = TextFile.open(request.path, request.encoding)
    separator, start = _find_header(file, request.key)
    marks_gaps = _quotes_only_text(file, separator, start)

    def rows() -> Iterator[Row]:
        lines: Iterator[str] = islice(_lines(file, separator), start - 1, None)
        lines = _without_bare_gaps(lines, separator) if marks_gaps else lines
        return _rows(lines, separator, strict=True, first=start)

    above = [*_rows(islice(_lines(file, separator), start - 1), separator, strict=False)]
    (number, header), *body = islice(rows(), HEADER_SEARCH_ROWS)
    require(body, f"{request.path} has a header but no rows")
    header, notes = _aligned(header, [row for _, row in uncommented(body)], separator)
    layout = Layout([*above, (number, header), *body], number)
    layout.notes[:0] = [*file.notes, *notes]

    def read(positions: Sequence[int], most: int | None = None) -> pd.DataFrame:
        cells = _columns(islice(layout.body(rows()), most), layout.names, [0, *positions])
        refuse_labelled(cells.iloc[:, 0])
        return cells.iloc[:, 1:]

    return Source(layout.names, read, separator, marks_gaps=marks_gaps, notes=layout.notes)


def _lines(file: TextFile, separator: str) -> Iterator[str]:
    """Where spaces part the cells, tabs do too."""
    if separator != " ":
        return file.lines()
    return (line.replace("\t", " ").strip(" \n") + "\n" for line in file.lines())


def _find_header(file: TextFile, key: str) -> tuple[str, int]:
    """The separator, and the line at which the header starts."""
    lines, starts = [], {}
    for separator in SEPARATORS:
        rows = islice(_rows(_lines(file, separator), separator, strict=False), HEADER_SEARCH_ROWS)
        for number, row in rows:
            lines.append(Line(separator, number, [cell.strip() for cell in row if cell.strip()]))
            starts[separator, number] = number - "".join(row).count("\n")
    try:
        separator, number, _ = find_header(lines, key)
    except InputError as error:
        raise InputError(" ".join([str(error), *(f"({n.text})" for n in file.notes)])) from error
    return separator, starts[separator, number]


def _aligned(header: list[str], body: list[list[str]], separator: str) -> tuple[list, list[Note]]:
    """With one cell for each column, and without the comment sign of NumPy and PLINK."""
    notes = []
    is_sign = header[0] == "#" and len(body[0]) == len(header) - 1
    if is_sign or re.match(r"#+ ?(?!of )\w", header[0]):
        header = header[1:] if is_sign else [header[0].lstrip("# "), *header[1:]]
        notes.append(Note.routine("layout", "The # that starts the header is no part of a name."))
    if all(len(row) == len(header) + 1 for row in body) and any(row[-1].strip() for row in body):
        require(separator in "\t ", "every row has one more cell than the header")
        header = ["", *header]  # R's write.table leaves its row names without a header cell
    return header, notes


def _quotes_only_text(file: TextFile, separator: str, start: int) -> bool:
    """As R does, and whether that sets a level such as "NA" apart from the gaps."""
    first = "".join(islice(file.lines(), start, start + 5))
    if '"' not in first or not re.sub(_QUOTED, "", first).strip(f"{separator} \n"):
        return False
    return any(map(re.compile(f'"{WORDS}"').search, file.lines()))


def _without_bare_gaps(lines: Iterator[str], separator: str) -> Iterator[str]:
    """After the header. An empty quoted cell keeps its place even between spaces."""
    edge = re.escape(separator)
    pattern = re.compile(rf"({_QUOTED})|(?<![^{edge}]){WORDS}(?![^{edge}\n])")
    yield next(lines)
    yield from (pattern.sub(lambda found: found[1] or '""', line) for line in lines)


def _rows(lines: Iterator[str], separator: str, strict: bool, first: int = 1) -> Iterator[Row]:
    """The rows that are not empty, each with the number of its last line."""
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)
    number = first - 1
    try:
        for row in reader:
            number = first - 1 + reader.line_num
            if any(map(str.strip, row)):
                yield number, row
    except csv.Error as error:
        if strict:  # otherwise the separator was only a guess
            raise InputError(f"{error}; check the quotes from line {number + 1} on") from error


def _columns(rows: Iterator[Row], header: list[str], positions: list[int]) -> pd.DataFrame:
    """Arrow reads them from tidy CSV, since Python's strings would take many times the memory."""
    width, named = len(header), 1 + max(j for j, name in enumerate(header) if name)
    chosen = itemgetter(*positions)
    types = {"line": pa.int64()} | {str(k): pa.string() for k in range(len(positions))}
    with io.TextIOWrapper(SpooledTemporaryFile(_BLOCK), "utf-8", newline="") as tidy:
        for number, row in rows:
            if len(row) != width:
                fits = len(row) >= named and not "".join(row[width:]).strip()
                require(fits, f"line {number} has {len(row)} cells, but the header has {width}")
                row += [""] * width
            # Several times as fast as csv.writer. No text file holds a NUL.
            quoted = "\0".join(chosen(row)).replace('"', '""').replace("\0", '","')
            tidy.write(f'{number},"{quoted}"\n')
        tidy.seek(0)
        table = pa.csv.read_csv(
            tidy.buffer,
            pa.csv.ReadOptions(use_threads=False, block_size=_BLOCK, column_names=[*types]),
            pa.csv.ParseOptions(newlines_in_values=True),
            pa.csv.ConvertOptions(column_types=types),
        )
    cells = table.drop_columns("line").to_pandas(types_mapper=pd.ArrowDtype)
    return cells.set_axis(table["line"].to_numpy())
