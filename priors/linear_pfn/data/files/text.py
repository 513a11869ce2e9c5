"""A file's lines as text. They are streamed, so that no long file stays in memory."""

import io
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import BinaryIO, NamedTuple

import chardet

from linear_pfn.data.files.unpacking import opener
from linear_pfn.model.notes import Note
from pfnkit.errors import InputError, require

# Given a choice of all code pages, a detector misreads half of the files with a few accents.
_USUAL = "ASCII", "UTF-8", "UTF-8-SIG", "UTF-16", "Windows-1252"
_ADVICE = "name its encoding with --encoding, such as cp1251, gbk, shift_jis or utf-16-le"
_PAGES = "<!doctype", "<html", "<table", "<?xml", "<meta", "<head", "<body", "<div", "<style"


class TextFile(NamedTuple):
    path: Path
    contents: Callable[[], BinaryIO]
    encoding: str
    notes: list[Note]

    @classmethod
    def open(cls, path: Path, encoding: str | None) -> "TextFile":
        contents, notes = opener(path), []
        if encoding is None:
            with contents() as file:
                found = chardet.detect(file.read(), max_bytes=sys.maxsize, include_encodings=_USUAL)
            if not (encoding := found["encoding"]):
                raise _not_text(path, "UTF-8, UTF-16 or Windows-1252")
            if encoding == "Windows-1252":  # which nearly any bytes pass for
                text = f"The file was read as Windows-1252. If its letters look wrong, {_ADVICE}."
                notes.append(Note.routine("encoding", text))
        text_file = cls(path, contents, encoding, notes)
        first = next((line for line in text_file.lines() if line.strip()), "")
        require(first, f"{path} is empty")
        require(
            not first.lstrip().lower().startswith(_PAGES),
            f"{path} is a web page (HTML or XML), whatever its ending says; open it in a "
            "spreadsheet program, and save it as .xlsx or CSV",
        )
        return text_file

    def lines(self) -> Iterator[str]:
        try:
            with io.TextIOWrapper(self.contents(), self.encoding) as file:
                for line in file:
                    if "\0" in line:
                        raise _not_text(self.path, self.encoding)
                    yield line.strip(" \n\ufeff") + "\n"
        except LookupError as error:
            raise InputError(f"{self.encoding!r} is no encoding; {_ADVICE}") from error
        except UnicodeError as error:
            raise _not_text(self.path, self.encoding) from error


def _not_text(path: Path, encodings: str) -> InputError:
    return InputError(
        f"{path} does not read as {encodings}. If it is text, {_ADVICE}. Any other format is "
        "known by its ending, such as .parquet, .sav, .dta or .rds"
    )
