"""The main table as a journal would print it: on the page, for LaTeX and for Word."""

import io
import re
from typing import NamedTuple

import pandas as pd

from linear_pfn.reports import formatting
from linear_pfn.reports.findings import Findings, notable
from pfnkit.errors import printable

_SPELT = {
    **{sign: f"\\{sign}" for sign in "&%$#_{}"},
    **{sign: f"{{{sign}}}" for sign in "[]*"},  # which would be read as part of a line break
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "\u00d7": r"$\times$",
    "\u2212": "$-$",
}


class MainTable(NamedTuple):
    title: str
    cells: pd.DataFrame
    note: str

    @classmethod
    def of(cls, found: Findings) -> "MainTable":
        result = found.result
        pip, estimate = result.posterior.pip, (result.family.ratio or "estimate").capitalize()
        selected = [j for j in found.pips.index if result.is_selected[j] or j in found.hypotheses]
        shown, given = selected or notable(found.pips)[:5].tolist(), found.with_intervals
        rows = [row for j in shown for row in _rows(given, j, formatting.chance(pip[j]))]
        if found.controls:
            rows += [
                ["Controls", "", "", ""],
                *(row for j in found.controls for row in _rows(given, j, "")),
            ]
        columns = ["Term", "PIP", estimate, "95% CrI"]
        title = "Hypotheses and selected terms" if found.hypotheses else "Selected terms"
        if not selected:
            title = "The likeliest terms, none of them selected," if shown else "Coefficients"
        title = f"{title} in the model of {found.target}"
        return cls(title, pd.DataFrame(rows, columns=columns), _note(found, estimate))

    def as_latex(self) -> str:
        """It needs the package booktabs."""
        head, *body = (
            " & ".join(map(_latex, row)) + r" \\"
            for row in [self.cells.columns, *self.cells.values]
        )
        lines = [
            r"% In the preamble: \usepackage{booktabs}",
            r"\begin{table}",
            r"\centering",
            rf"\caption{{{_latex(self.title)}}}",
            r"\begin{tabular}{p{0.4\linewidth}rrr}",
            *(r"\toprule", head, r"\midrule", *body, r"\bottomrule"),
            r"\end{tabular}",
            r"\par\smallskip",
            rf"\parbox{{\linewidth}}{{\footnotesize\textit{{Note.}} {_latex(self.note)}}}",
            r"\end{table}",
        ]
        return "\n".join(lines) + "\n"

    def as_word(self) -> bytes:
        import docx
        from docx.enum.text import WD_ALIGN_PARAGRAPH
        from docx.shared import Cm

        document, file = docx.Document(), io.BytesIO()
        document.add_paragraph().add_run(printable(self.title)).italic = True
        table = document.add_table(0, self.cells.shape[1], style="Table Grid")
        for i, row in enumerate([self.cells.columns, *self.cells.values]):
            for cell, text, width in zip(table.add_row().cells, row, (7, 1.8, 2.4, 4), strict=True):
                cell.width, paragraph = Cm(width), cell.paragraphs[0]
                paragraph.add_run(printable(text)).bold = i == 0
                paragraph.alignment = None if width == 7 else WD_ALIGN_PARAGRAPH.RIGHT
        note = document.add_paragraph()
        note.add_run("Note. ").italic = True
        note.add_run(printable(self.note))
        document.core_properties.author = document.core_properties.comments = ""
        document.save(file)
        return file.getvalue()


def _rows(found: Findings, j: int, chance: str) -> list[list[str]]:
    """A term of several effects has a row for itself, and one for each of them."""
    terms = found.result.terms
    term = terms.items[j]
    name = " \u00d7 ".join(terms.names[k] for k in term.parents) if terms.is_pair[j] else term.name
    if terms.is_curve[j]:
        return [[name, chance, "", ""]]
    rows = []
    for k in range(terms.starts[j], terms.starts[j + 1]):
        cells = formatting.estimate(found, found.effects.iloc[k])
        signed = (re.sub(r"(?<!e)-(?=\d)", "\u2212", cell) for cell in cells)
        rows.append(["  " + " \u00d7 ".join(terms.effect_parts[k]), "", *signed])
    return [[name, chance, "", ""], *rows] if len(rows) > 1 else [[name, chance, *rows[0][2:]]]


def _note(found: Findings, estimate: str) -> str:
    result = found.result
    factors = [coding for coding in result.scaling.codings if coding.levels]
    references = ", ".join(f"{coding.levels[0]} for {coding.column}" for coding in factors)
    failed, named = found.failed_audit, ", ".join(result.terms.names[j] for j in found.hypotheses)
    scaled = ", ".join(result.terms.names[j] for j in result.scale_dependent)
    absorbed = ", ".join(map(":".join, result.question.absorb))
    sentences = [
        f"N = {result.account.rows_used:,}. PIP = posterior inclusion probability; of "
        f"{len(found.pips):,} candidate terms, those over 0.5 are selected.",
        f"{estimate}s and credible intervals "
        "(CrI) are given that the term is in the model, per unit of the predictors, which are "
        "centred at their means.",
        f"Named beforehand, at even odds: {named}." if named else "",
        "Controls are in every model, and are not shrunk." if found.controls else "",
        f"With fixed effects for {absorbed}." if absorbed else "",
        f"Only on the outcome's own scale, and so not selected: {scaled}." if scaled else "",
        f"Reference levels: {references}." if factors else "",
        f"Not supported under the robust model: {', '.join(failed)}." if failed else "",
        "" if result.posterior.converged else "The sampler has NOT CONVERGED.",
    ]
    return " ".join(filter(None, sentences))


def _latex(text: str) -> str:
    spelt = printable(text.strip()).translate(str.maketrans(_SPELT))
    return rf"\quad {spelt}" if text.startswith("  ") else spelt
