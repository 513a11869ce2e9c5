"""What was modelled, in the sentences that open a report and stand under each table."""

from linear_pfn.analysis.result import Result
from linear_pfn.model.names import listing
from linear_pfn.reports.formatting import counted
from linear_pfn.reports.wording import about, words

_DESIGN = {
    "cluster": "Clustered by {column} ({detail}).",
    "absorbed": "{Detail} of {column}.",
    "weight": "Weighted by {column}: {detail}.",
    "time": "The noise may be autocorrelated along {column}.",
}


def outcome_and_controls(result: Result) -> str:
    terms, model = result.terms, words(result).model
    controls = [label(result, j) for j, role in enumerate(terms.roles) if role == "control"]
    named = f" Controls: {listing(controls, 30, str)}." * bool(controls)
    return f"{model[0].upper()}{model[1:]} of {about(result).outcome}.{named}"


def rows_and_design(result: Result) -> str:
    account = result.account
    rows = f"N = {counted(account.rows_used, 'row')}"
    rows += f" of {account.rows_read:,}" * bool(account.rows_dropped)
    rows += f", with gaps imputed {account.imputations} times" * bool(account.imputations)
    design = (
        _DESIGN[use.role].format(**use._asdict(), Detail=use.detail.capitalize())
        for use in account.columns
        if use.role in _DESIGN
    )
    return " ".join([f"{rows}.", *design])


def label(result: Result, j: int) -> str:
    """A term's name as a journal prints it."""
    terms = result.terms
    parts = terms.items[j].parents if terms.is_pair[j] else [j]
    return " \u00d7 ".join(terms.names[k] for k in parts)
