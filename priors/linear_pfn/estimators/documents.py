"""The report and the main table of a fit that was made in Python."""

from pathlib import Path
from typing import Any

from linear_pfn.estimators.base import BaseLinearPFN, result_of
from linear_pfn.reports.findings import Findings
from linear_pfn.reports.manuscript import MainTable
from linear_pfn.reports.page import as_page
from pfnkit.errors import require
from pfnkit.formats.files import check_writable, write_atomically


def write_report(fit: BaseLinearPFN, X: Any, y: Any, path: str | Path) -> None:
    """Write a self-contained HTML report on a fit, given the X and y that it was fitted to."""
    found = Findings(result_of(fit))
    check_writable(Path(path))
    found.add_audit(X, y)
    write_atomically(Path(path), as_page(found, X, y).encode())


def write_table(fit: BaseLinearPFN, path: str | Path) -> None:
    """Write the selected terms as a table for a manuscript: .tex for LaTeX, or .docx for Word."""
    path, table = Path(path), MainTable.of(Findings(result_of(fit)))
    ending = path.suffix.lower()
    require(ending in (".tex", ".docx"), f"{path} must end in .tex or .docx")
    check_writable(path)
    write_atomically(path, table.as_word() if ending == ".docx" else table.as_latex().encode())
