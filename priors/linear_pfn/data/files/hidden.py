"""The rows of a sheet that were hidden or filtered out, which calamine does not tell."""

import re
from collections.abc import Iterator
from pathlib import Path
from xml.etree.ElementTree import fromstring
from zipfile import ZipFile, is_zipfile

_HIDDEN_ROW = re.compile(rb'<(?:\w+:)?row(?=[^>]* hidden="(?:1|true)")[^>]* r="(\d+)"')
_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
_MOST_ROWS = 2**20  # of a sheet


def hidden_rows(path: Path, sheet: str) -> set[int]:
    """Their numbers. The binary formats .xls and .xlsb are not searched."""
    if not is_zipfile(path):
        return set()
    with ZipFile(path) as archive:
        if "xl/workbook.xml" in archive.namelist():
            return {*map(int, _HIDDEN_ROW.findall(archive.read(_member(archive, sheet))))}
        if "content.xml" in archive.namelist():
            return {*_in_open_document(archive.read("content.xml"), sheet)}
    return set()


def _member(archive: ZipFile, sheet: str) -> str:
    sheets = fromstring(archive.read("xl/workbook.xml")).iterfind("{*}sheets/*")
    own = next(own for own in sheets if own.get("name") == sheet)
    link = next(value for key, value in own.items() if key.endswith("}id"))
    links = fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    target = next(own.attrib["Target"] for own in links if own.get("Id") == link)
    return target[1:] if target.startswith("/") else f"xl/{target}"


def _in_open_document(content: bytes, sheet: str) -> Iterator[int]:
    tables = fromstring(content).iter(f"{_TABLE}table") if b":visibility=" in content else ()
    for table in (table for table in tables if table.get(f"{_TABLE}name") == sheet):
        end = 1
        for row in table.iter(f"{_TABLE}table-row"):
            start, end = end, end + int(row.get(f"{_TABLE}number-rows-repeated", 1))
            if row.get(f"{_TABLE}visibility") in ("collapse", "filter"):
                yield from range(start, min(end, _MOST_ROWS))
