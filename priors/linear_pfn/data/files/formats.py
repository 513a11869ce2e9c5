"""Which reader a file needs. Each is imported only then, since some libraries load slowly."""

from linear_pfn.data.files.delimited import open_delimited
from linear_pfn.data.files.source import Request, Source
from linear_pfn.data.files.unpacking import signature
from pfnkit.errors import InputError, require

_WORKBOOKS = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"  # how they start


def open_source(request: Request) -> Source:
    """By its ending. But a workbook goes by its first bytes, as many an .xls file is text."""
    path, suffix = request.path, request.path.suffix.lower()
    try:
        is_workbook = signature(path).startswith(_WORKBOOKS) and suffix != ".zip"
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error

    if is_workbook:
        from linear_pfn.data.files.workbooks import open_workbook

        return open_workbook(request)
    if suffix in (".rds", ".rda", ".rdata"):
        from linear_pfn.data.files.r_data import open_r_data

        return open_r_data(request)
    require(request.sheet is None, f"{path} is no workbook, so it has no sheets")
    if suffix in (".parquet", ".pq"):
        from linear_pfn.data.files.parquet import open_parquet

        return open_parquet(request)
    if suffix in (".sav", ".zsav", ".por", ".dta", ".sas7bdat", ".xpt"):
        from linear_pfn.data.files.statistics import open_statistics

        return open_statistics(request)
    return open_delimited(request)
