"""Tables as rounded text, the same in the terminal and on the page."""

import math
import re
from collections.abc import Iterable, Sequence
from decimal import Decimal

import numpy as np
import pandas as pd

from linear_pfn.analysis.contrasts import Size
from linear_pfn.reports.findings import Findings, notable

IF_IN = ["mean_if_in", "lower_if_in", "upper_if_in"]
_MOST_DIGITS = 12


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def signed(numbers: str) -> str:
    """With true minus signs."""
    return re.sub(r"(?<!e)-(?=\d)", "\u2212", numbers)


def number(value: float, digits: int = 3) -> str:
    if not math.isfinite(value):
        return "-"
    if value and not 1e-4 <= abs(value) < 1e9:
        return f"{value:.{digits - 1}e}"
    return f"{Decimal(f'{value:.{digits - 1}e}'):f}" if value else "0"


def share(value: float) -> str:
    return f"{round(value, 3) + 0.0:.3f}" if math.isfinite(value) else "-"


def probability(value: float) -> str:
    """With the digits that it takes to recompute odds."""
    if 0 < value < 0.1:
        return number(value)
    return f"{value:.4f}" if 0.99 < value < 0.999 else share(value)


def chance(value: float, digits: int = 3) -> str:
    """A probability that is never rounded to 0 or 1."""
    step = 10.0**-digits
    if step <= value <= 1 - step:
        return f"{value:.{digits}f}"
    return f"< {step:.{digits}f}" if value < step else f"> {1 - step:.{digits}f}"


def estimate(found: Findings, effect: pd.Series) -> tuple[str, str]:
    """Given inclusion, with its 95% interval. As a ratio, if the family has one."""
    return size_cells(Size(*effect[IF_IN]), bool(found.result.family.ratio), mean_digits=4)


def size_cells(size: Size, as_ratio: bool, mean_digits: int = 3) -> tuple[str, str]:
    """A mean and its interval. A ratio has as many digits as its interval's ends."""
    with np.errstate(over="ignore"):  # as for a predictor in tiny units
        mean, low, high = np.exp(size).tolist() if as_ratio else size
    digits = _ratio_digits(high / low) if as_ratio and 0 < low < math.inf else 3
    while low < high and number(low, digits) == number(high, digits) and digits < _MOST_DIGITS:
        digits += 1
    ends = f"{number(low, digits)} to {number(high, digits)}"
    mean_digits = digits if as_ratio else max(digits, mean_digits)
    return number(mean, mean_digits), "-" if math.isnan(low) else ends


def term_cells(
    found: Findings, shown: Iterable[int], given: Findings, reference: Sequence[float] = ()
) -> pd.DataFrame:
    """A row for each term, and below a selected factor one for each effect.

    The estimates given inclusion are those of `given`, if it has any. `reference` adds a column
    with another engine's PIPs.
    """
    terms, has_intervals, rows = found.result.terms, given.result.posterior.has_intervals, []
    if_in = [found.result.family.ratio or "coef if in", "95% if in"]
    audited = {} if found.audit is None else found.audit.set_index("name").to_dict("index")
    for j in shown:
        name, effects = terms.names[j], range(terms.starts[j], terms.starts[j + 1])
        first = found.effects.iloc[effects[0]]
        row = {
            "effect": name,
            "prior": probability(first["prior"]),
            "pip": share(first["pip"]) if first["bound"] else probability(first["pip"]),
            "BF": first["bound"] + number(first["bayes_factor"]),
            "pip_reference": share(reference[j]) if reference else "",
            "selected": "scale"
            if j in found.result.scale_dependent
            else "*" * int(first["selected"]),
        }
        if name in audited:
            row["robust"] = "holds" if audited[name]["holds"] else "FAILS"
        rows.append(row)
        if terms.is_curve[j] or (
            len(effects) > 1 and not (first["selected"] or j in found.hypotheses)
        ):
            continue
        for k in effects:
            if len(effects) > 1:
                rows.append({})
            own = found.effects.iloc[k]
            rows[-1] |= {"coef": number(own["coef"], 4), "coef_std": share(own["coef_std"])}
            if has_intervals:
                rows[-1] |= dict(zip(if_in, estimate(given, given.effects.iloc[k]), strict=True))
            rows[-1]["effect"] = "  " * (len(effects) > 1) + terms.effect_names[k]
    columns = [
        "effect",
        "prior",
        "pip",
        *["pip_reference"] * bool(reference),
        "BF",
        "coef",
        "coef_std",
    ]
    columns += if_in if has_intervals else []
    columns += ["robust", "selected"] if audited else ["selected"]
    return pd.DataFrame(rows, columns=columns).fillna("")


def control_cells(found: Findings) -> pd.DataFrame:
    terms, given, rows = found.result.terms, found.with_intervals, []
    for k in np.flatnonzero(np.isin(terms.owner, found.controls)):
        own = given.effects.iloc[k]
        rows.append([terms.effect_names[k], *estimate(given, own), share(own["coef_std"])])
    columns = ["effect", found.result.family.ratio or "coef", "95% interval", "coef_std"]
    return pd.DataFrame(rows, columns=columns)


def _ratio_digits(span: float) -> int:
    """Enough to tell an interval's ends apart, which for a predictor in small units are near 1."""
    return 3 + min(9, max(0, -math.floor(math.log10(min(span - 1, 1) + 1e-12)) - 1))


def audit_cells(audit: pd.DataFrame) -> pd.DataFrame:
    verdicts = [f"does not hold: {reason}" if reason else "holds" for reason in audit["reason"]]
    table = _with_names(audit.rename(columns={"robust_pip": "robust pip"}), ["pip", "robust pip"])
    return table.assign(verdict=verdicts)


def set_cells(sets: pd.DataFrame) -> pd.DataFrame:
    names = {"at least one of": sets["effects"].map(_joined)}
    return pd.DataFrame(names | {key: sets[key].map(share) for key in ("probability", "purity")})


def model_cells(models: pd.DataFrame) -> pd.DataFrame:
    shares = {"probability": models["probability"].map(probability)}
    shares["remaining"] = models["remaining"].map(chance)
    return pd.DataFrame({"model": models["effects"].map(_joined), **shares})


def check_cells(check: pd.DataFrame, count: int = 5) -> pd.DataFrame:
    columns = {"pip_network": "network", "pip_reference": "reference", "difference": "difference"}
    return _with_names(check.head(count).rename(columns=columns), list(columns.values()))


def sensitivity_cells(table: pd.DataFrame) -> pd.DataFrame:
    priors = table.columns[1:].tolist()
    shown = table.loc[notable(table[priors].max(axis=1))]
    return _with_names(shown.sort_values("fitted", ascending=False, kind="stable"), priors)


def _with_names(table: pd.DataFrame, shares: list[str]) -> pd.DataFrame:
    return pd.concat([table["name"].rename("effect"), table[shares].map(share)], axis=1)


def _joined(names: Sequence[str]) -> str:
    return ", ".join(names) or "(no effects)"
