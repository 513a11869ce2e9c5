"""The report of a fit that was made in Python."""

from pathlib import Path
from typing import Any

from linear_pfn.base_estimator import BaseLinearPFN, result_of
from linear_pfn.reports.findings import Findings
from linear_pfn.reports.page import as_page
from pfnkit.files import check_writable, write_atomically


def write_report(fit: BaseLinearPFN, X: Any, y: Any, path: str | Path) -> None:
    """Write a self-contained HTML report on a fit, given the X and y that it was fitted to."""
    found = Findings(result_of(fit))
    check_writable(Path(path))
    found.add_audit(X, y)
    write_atomically(Path(path), as_page(found, X, y).encode())
