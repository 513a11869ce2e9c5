"""The main table as a journal would print it: on the page, for LaTeX and for Word."""

import io
from typing import NamedTuple

import pandas as pd

from linear_pfn.reports import formatting, latex, study, wording
from linear_pfn.reports.findings import Findings
from pfnkit.errors import printable


class MainTable(NamedTuple):
    title: str
    cells: pd.DataFrame
    note: str

    @classmethod
    def of(cls, found: Findings) -> "MainTable":
        result = found.result
        pip, estimate = result.posterior.pip, (result.family.ratio or "estimate").capitalize()
        shown, given = found.tabled, found.with_intervals
        rows = [row for j in shown for row in _rows(given, j, formatting.chance(pip[j]))]
        if found.controls:
            rows += [
                ["Controls", "", "", ""],
                *(row for j in found.controls for row in _rows(given, j, "")),
            ]
        columns = ["Term", "PIP", estimate, "95% CrI"]
        title = "Hypotheses and selected terms" if found.hypotheses else "Selected terms"
        if not found.reported:
            title = "The likeliest terms, none of them selected," if shown else "Coefficients"
        title = f"{title} in the model of {found.target}"
        return cls(title, pd.DataFrame(rows, columns=columns), _note(found))

    def as_latex(self) -> str:
        """It needs the package booktabs."""
        head, *body = (
            " & ".join(map(_latex, row)) + r" \\"
            for row in [self.cells.columns, *self.cells.values]
        )
        title, note = map(latex.escaped, (self.title, self.note))
        lines = [
            r"% In the preamble: \usepackage{booktabs}",
            r"\begin{table}",
            *[latex.FALLBACK] * any(r"\charorcode" in line for line in (title, note, *body)),
            r"\centering",
            rf"\caption{{{title}}}",
            r"\begin{tabular}{p{0.4\linewidth}rrr}",
            *(r"\toprule", head, r"\midrule", *body, r"\bottomrule"),
            r"\end{tabular}",
            r"\par\smallskip",
            rf"\parbox{{\linewidth}}{{\footnotesize\textit{{Note.}} {note}}}",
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
    name = study.label(found.result, j)
    if terms.is_curve[j]:
        return [[name, chance, "", ""]]
    rows = []
    for k in range(terms.starts[j], terms.starts[j + 1]):
        cells = formatting.estimate(found, found.effects.iloc[k])
        effect = " \u00d7 ".join(terms.effect_parts[k])
        rows.append([f"  {effect}", "", *map(formatting.signed, cells)])
    return [[name, chance, "", ""], *rows] if len(rows) > 1 else [[effect, chance, *rows[0][2:]]]


def _note(found: Findings) -> str:
    """All that it takes to read the table away from the report."""
    result, terms, shown = found.result, found.result.terms, [*found.tabled, *found.controls]
    effects = (effect for j in shown for effect in terms.items[j].effects)
    columns = {result.scaling.sources[k] for effect in effects for k in effect}
    factors = [own for own in result.scaling.codings if own.levels and own.column in columns]
    references = ", ".join(f"{coding.levels[0]} for {coding.column}" for coding in factors)
    named = ", ".join(study.label(result, j) for j in found.hypotheses)
    ratio, failed = result.family.ratio, ", ".join(found.failed_audit)
    product = f"is a ratio of {ratio}s" if ratio else "is a difference between effects"
    sentences = [
        study.outcome_and_controls(result),
        study.rows_and_design(result),
        *wording.fit_summary(result),
        "PIP = posterior inclusion probability; a term over 0.5 is selected, out of "
        f"{formatting.counted(len(found.pips), 'candidate')}." * bool(found.tabled),
        f"{(ratio or 'estimate').capitalize()}s and credible intervals (CrI) are given that the "
        "term is in the model, for one unit more or against the reference level.",
        f"Reference levels: {references}." * bool(factors),
        f"An interaction (\u00d7) {product}, and its parts' own rows hold at each other's mean."
        * bool(terms.is_pair[shown].any()),
        "curve(a) means that the slope changes along a, whose own row is the straight part."
        * bool(terms.is_curve[shown].any()),
        f"Hypotheses, each from even odds: {named}." * bool(named),
        "Controls are in every model, and are not shrunk." * bool(found.controls),
        f"Not supported under the robust model: {failed}." * bool(failed),
        *(f"Warning: {text}" for text in found.cautions),
    ]
    return " ".join(filter(None, sentences))


def _latex(cell: str) -> str:
    return r"\quad " * cell.startswith("  ") + latex.escaped(cell)
