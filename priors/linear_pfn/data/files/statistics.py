"""SPSS, Stata and SAS. pyreadstat turns their declared missing codes into NaN."""

import re
import struct
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import pandas as pd
import pyreadstat

from linear_pfn.data.files.source import UNDECODED, Request, Source, numbered, reading
from linear_pfn.data.tables.columns import DATE

_LOADERS: dict[str, tuple[Callable, str]] = {
    ".sav": (pyreadstat.read_sav, "SPSS file"),
    ".zsav": (pyreadstat.read_sav, "SPSS file"),
    ".por": (pyreadstat.read_por, "SPSS portable file"),
    ".dta": (pyreadstat.read_dta, "Stata file"),
    ".sas7bdat": (pyreadstat.read_sas7bdat, "SAS file"),
    ".xpt": (pyreadstat.read_xport, "SAS transport file"),
}
# Display formats, most of which pyreadstat leaves as counts of days or seconds. Those of SPSS and
# SAS match by their whole name, since a user's own may start alike.
_DATES = re.compile(
    r"%-?(t[cCdwmqhb]|d).*"  # Stata's
    r"|([AEJS]?DATE|DATE(TIME|AMPM)|[DM]?TIME|TIMEAMPM|YMDHMS|MOYR|QYR|WKYR|WKDAY|MONTH|DAY|YEAR"
    r"|(DDMMYY|MMDDYY|YYMMDD|MMYY|YYMM|YYQR?)[BCDNPS]?|YYMON|YYQZ|MONYY|MONNAME|DOWNAME|QTRR?"
    r"|(YY)?WEEK[UVW]|WEEKDAY|(WEEK|WORD)DAT[EX]|JULDAY|JULIAN|PDJUL[GI]|TOD|HHMM|HOUR|MMSS|MDYAMPM"
    r"|DT(DATE|MONYY|WKDATX|YEAR|YYQC|WEEKV)|(E|B|IS)8601[A-Z]{2}X?|NL(DAT[EM]|TIM[AE])[A-Z]*"
    r"|[A-Z]{3}DF(DD|DE|DN|DT|DWN|MN|MY|WDX|WKX)|NENGO|MINGUO|HDATE|HEBDATE"
    r"|J(DATE|NENGO|TIME)[A-Z]+)[\d.]*"
)
_SAS_NUMBERS = re.compile(r"(BESTD?|COMMAX?|DOLLARX?|EUROX?|NUMX|PERCENTN?|[DEFZ])?[\d.]*")
_ADVICE = ". If its text is the cause, name its encoding with --encoding, such as utf-8 or cp1252"


def open_statistics(request: Request) -> Source:
    path, suffix = request.path, request.path.suffix.lower()
    loader, kind = _LOADERS[suffix]
    coded = {} if suffix == ".por" else {"encoding": request.encoding}  # which has one code page
    load = partial(loader, str(path), **coded)
    with reading(path, kind, _ADVICE):
        _, meta = load(metadataonly=True)
    header = meta.column_names
    formats = {name: own or "" for name, own in meta.original_variable_types.items()}
    if is_sas := suffix in (".sas7bdat", ".xpt"):
        formats = {name: own.upper() for name, own in formats.items()}

    def are_readable(*names: str) -> bool:
        try:
            load(usecols=[*names])
        except (pyreadstat.ReadstatError, UnicodeError):
            return False
        return True

    # pyreadstat gives up all that it is asked for at one bad byte or date.
    unsuited = {name: DATE for name in header if _DATES.fullmatch(formats[name])}
    texts = [name for name in header if meta.readstat_variable_types[name] == "string"]
    if texts and not are_readable(*texts):
        unsuited |= {name: UNDECODED for name in texts if not are_readable(name)}

    def read(positions: Sequence[int], most: int | None = None) -> pd.DataFrame:
        names = [header[j] for j in positions]
        causes = "".join(f"; {name!r} holds {unsuited[name]}" for name in names if name in unsuited)
        with reading(path, kind, causes):
            frame, _ = load(usecols=names, row_limit=most or 0, dates_as_pandas_datetime=True)
        return numbered(frame[names])

    with reading(path, kind):
        place = _weight_place(path) if suffix in (".sav", ".zsav") else None
    return Source(
        header,
        read,
        value_labels={name: dict(labels) for name, labels in meta.variable_value_labels.items()},
        scales=[name for name, own in meta.variable_measure.items() if own in ("scale", "ordinal")],
        unsuited=unsuited,
        marks_gaps=True,
        coded=[name for name in header if is_sas and not _SAS_NUMBERS.fullmatch(formats[name])],
        weight=None if place is None else [name for name in header if name not in texts][place],
    )


def _weight_place(path: Path) -> int | None:
    """Among an SPSS file's numeric variables, that of its WEIGHT BY, which pyreadstat omits."""
    with path.open("rb") as file:
        head = file.read(176)
        order = "<" if head[64] else ">"  # of the bytes of a 2 or 3
        (record,), count = struct.unpack_from(f"{order}i", head, 76), 0
        for _ in range(record - 1):  # text takes a record for each 8 bytes
            _, width, has_label, missing = struct.unpack(f"{order}4i16x", file.read(32))
            label = struct.unpack(f"{order}i", file.read(4))[0] if has_label else 0
            file.seek(label + -label % 4 + 8 * abs(missing), 1)
            count += width == 0
    return count if record > 0 else None
