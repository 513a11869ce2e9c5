"""Excel and OpenDocument workbooks."""

import re
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple
from zipfile import ZipFile, is_zipfile

import pandas as pd
from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from linear_pfn.data.files.header import HEADER_SEARCH_ROWS, Line, find_header
from linear_pfn.data.files.hidden import hidden_rows
from linear_pfn.data.files.layout import Layout, Row
from linear_pfn.data.files.source import Request, Source, reading, require_one
from linear_pfn.data.files.totals import refuse_labelled
from linear_pfn.data.files.unpacking import require_size
from linear_pfn.data.tables.columns import as_label
from linear_pfn.model.names import find_name, listing
from linear_pfn.model.notes import Note
from pfnkit.errors import InputError, require

_EXTENT = re.compile(rb'dimension ref="\w+:([A-Z]+)(\d+)"')
_ROOMY = 10**6  # cells, which a sheet may span whatever it holds


class Sheet(NamedTuple):
    """Rows and columns count from 0."""

    cells: dict[int, dict[int, Any]]  # by row and column, those that hold something
    merges: Sequence[tuple[tuple[int, int], tuple[int, int]]]  # the first and last cell of each

    def rows(self) -> list[Row]:
        """Without empty rows and columns. A merged value stands in each of its rows."""
        for (top, left), (bottom, _) in self.merges:
            if (value := self.cells.get(top, {}).get(left)) is not None:
                for i in filter(self.cells.__contains__, range(top, bottom + 1)):
                    self.cells[i][left] = value
        columns = sorted({j for row in self.cells.values() for j in row})
        return [(i + 1, [self.cells[i].get(j, "") for j in columns]) for i in sorted(self.cells)]


def open_workbook(request: Request) -> Source:
    path, key, named, _ = request
    with reading(path, "workbook"):
        book = CalamineWorkbook.from_filelike(path.open("rb"))
        load = _sparse_loader(path) if _has_far_cells(path) else partial(_dense_sheet, book)
    sheets = [own for own in book.sheets_metadata if own.typ == SheetTypeEnum.WorkSheet]
    hidden = [own.name for own in sheets if own.visible != SheetVisibleEnum.Visible and not named]
    names = [own.name for own in sheets if own.name not in hidden]
    unread = f"Hidden sheets are read only if --sheet names them: {listing(hidden)}." * bool(hidden)

    found, errors = {}, [(0, "the workbook has no visible sheet")]
    for name in [find_name(named, names, "sheet")] if named else names:
        with reading(path, "workbook"):
            sheet = load(name)
        rows = sheet.rows()
        try:
            found[name] = rows, _header(rows, key), bool(sheet.merges)
        except InputError as error:
            errors.append((1 + len(rows), str(error)))
    require(found, f"{max(errors)[1]} {unread and f'({unread})'}")
    require_one(found, key)

    ((name, (rows, header, has_merges)),) = found.items()
    layout = Layout(rows[: 2 * HEADER_SEARCH_ROWS], header, has_merges)
    body = dict(layout.body(rows))
    remarks = unread, "Merged cells were read as one value for all that they span." * has_merges

    def read(positions: Sequence[int], most: int | None = None) -> pd.DataFrame:
        cells = pd.DataFrame(body.values(), index=list(body), dtype=object)
        refuse_labelled(cells.loc[:, (cells != "").any()].iloc[:, 0])
        return cells[list(positions)].iloc[:most].infer_objects()

    notes = [*layout.notes, *(Note.routine("layout", text) for text in remarks if text)]
    with reading(path, "workbook"):
        unseen = sorted(body.keys() & hidden_rows(path, name))
    if unseen:
        text = (
            f"{len(unseen)} hidden rows of the sheet are used: {listing(unseen)}. To leave them "
            "out, delete them."
        )
        notes.append(Note.warning("doubtful_rows", text))
    return Source(layout.names, read, notes=notes)


def _header(rows: list[Row], key: str) -> int:
    head = rows[:HEADER_SEARCH_ROWS]
    lines = [Line("", number, [*filter(None, map(as_label, cells))]) for number, cells in head]
    return find_header(lines, key).number


def _filled(cells: Iterable[tuple[int, Any]]) -> dict[int, Any]:
    return {
        j: cell for j, cell in cells if (cell.strip() if type(cell) is str else cell is not None)
    }


def _dense_sheet(book: CalamineWorkbook, name: str) -> Sheet:
    sheet = book.get_sheet_by_name(name)
    rows = enumerate(sheet.to_python(skip_empty_area=False))
    cells = {i: _filled(enumerate(row)) for i, row in rows if row.count("") < len(row)}
    return Sheet({i: row for i, row in cells.items() if row}, sheet.merged_cell_ranges or [])


def _has_far_cells(path: Path) -> bool:
    """Calamine is quick, but it sets memory aside for every cell up to the furthest."""
    if not is_zipfile(path):
        return False
    with ZipFile(path) as archive:
        require_size(path, sum(member.file_size for member in archive.infolist()))
        for member in archive.infolist():
            if extent := _EXTENT.search(archive.open(member).read(2048)):
                letters = enumerate(reversed(extent[1]))
                width = sum((letter - ord("A") + 1) * 26**place for place, letter in letters)
                if width * int(extent[2]) > max(member.file_size, _ROOMY):
                    return True
    return False


def _sparse_loader(path: Path) -> Callable[[str], Sheet]:
    from openpyxl import load_workbook

    with path.open("rb") as file:
        book = load_workbook(file, data_only=True, keep_links=False)

    def load(name: str) -> Sheet:
        sheet, cells = book[name], dict[int, dict[int, Any]]()
        for (i, j), cell in sheet._cells.items():  # noqa: SLF001  (its iterators are dense)
            if own := _filled([(j - 1, cell.value)]):
                cells.setdefault(i - 1, {}).update(own)
        bounds = (merge.bounds for merge in sheet.merged_cells.ranges)
        return Sheet(cells, [((i - 1, j - 1), (k - 1, m - 1)) for j, i, m, k in bounds])

    return load
