"""SPSS, Stata and SAS. pyreadstat turns their declared missing codes into NaN."""

import re
from collections.abc import Callable, Sequence
from functools import partial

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
# Display formats, most of which pyreadstat leaves as counts of days or seconds.
_DATES = re.compile(
    r"%-?(t[cCdwmqhb]|d)"  # Stata's, then those of SPSS and SAS
    r"|([AEJS]|NL|WEEK|WORD)?DAT|[DM]?TIME|YMDHMS|MOYR|QYR|WKYR|WKDAY"
    r"|DDMMYY|MMDDYY|MMYY|YY|MON|QTR|YEAR|JULIAN|DOWNAME|DT|TOD|HHMM|(E|B|IS)8601"
)
_ADVICE = ". If its text is the cause, name its encoding with --encoding, such as utf-8 or cp1252"


def open_statistics(request: Request) -> Source:
    path, suffix = request.path, request.path.suffix.lower()
    loader, kind = _LOADERS[suffix]
    coded = {} if suffix == ".por" else {"encoding": request.encoding}  # which has one code page
    load = partial(loader, str(path), **coded)
    with reading(path, kind, _ADVICE):
        _, meta = load(metadataonly=True)
    header, formats = meta.column_names, meta.original_variable_types

    def are_readable(*names: str) -> bool:
        try:
            load(usecols=[*names])
        except (pyreadstat.ReadstatError, UnicodeError):
            return False
        return True

    # pyreadstat gives up all that it is asked for at one bad byte or date.
    unsuited = {name: DATE for name in header if _DATES.match(str(formats[name]))}
    texts = [name for name in header if meta.readstat_variable_types[name] == "string"]
    if texts and not are_readable(*texts):
        unsuited |= {name: UNDECODED for name in texts if not are_readable(name)}

    def read(positions: Sequence[int], most: int | None = None) -> pd.DataFrame:
        names = [header[j] for j in positions]
        causes = "".join(f"; {name!r} holds {unsuited[name]}" for name in names if name in unsuited)
        with reading(path, kind, causes):
            frame, _ = load(usecols=names, row_limit=most or 0, dates_as_pandas_datetime=True)
        return numbered(frame[names])

    return Source(
        header,
        read,
        value_labels={name: dict(labels) for name, labels in meta.variable_value_labels.items()},
        scales=[name for name, own in meta.variable_measure.items() if own in ("scale", "ordinal")],
        unsuited=unsuited,
        marks_gaps=True,
    )
