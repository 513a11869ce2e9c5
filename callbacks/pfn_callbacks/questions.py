"""The term network's own criteria: other questions than the paper's, intervals, wide tables."""

from collections.abc import Mapping, Sequence

import numpy as np

from pfnkit import Criterion

MEDIAN_ERROR, HIGH_ERROR, INTERVAL_GAP = 0.03, 0.12, 0.03
WIDE_ERROR = 0.06  # 0.05, as a PIP is read to one decimal, and 0.01 for the sampler's own error


def questions(errors: Mapping[str, Sequence[float]]) -> Criterion:
    """From each dataset's largest PIP error against the exact posterior, by kind of question."""
    medians = {kind: float(np.median(own)) for kind, own in errors.items()}
    highs = {f"{kind}, 90%": float(np.quantile(own, 0.9)) for kind, own in errors.items()}
    worst = float(np.max([*medians.values()]))
    return Criterion(
        name="questions",
        value=worst,
        passed=worst <= MEDIAN_ERROR and bool(np.max([*highs.values()]) <= HIGH_ERROR),
        rule=f"<= {MEDIAN_ERROR} median PIP error in each kind, and <= {HIGH_ERROR} for 9 in 10",
        parts=medians | highs,
    )


def intervals(hits: Sequence[bool]) -> Criterion:
    """From whether the 95% interval given inclusion held each active coefficient."""
    share = float(np.mean(hits))
    return Criterion(
        name="intervals",
        value=share,
        passed=abs(share - 0.95) <= INTERVAL_GAP,
        rule=f"within {INTERVAL_GAP} of 0.95, for coefficients given inclusion",
    )


def wide_tables(errors: Sequence[float], left_out: int) -> Criterion:
    """From each table's largest PIP error against the sampler, but where that has not converged."""
    if not errors:
        return Criterion.not_applicable("wide_tables", "the sampler converged on no wide table")
    median, high = map(float, np.quantile(errors, [0.5, 0.9]))
    return Criterion(
        name="wide_tables",
        value=high,
        passed=high <= WIDE_ERROR,
        rule=f"<= {WIDE_ERROR} PIP error for 9 in 10 of the {len(errors)} wide tables, "
        f"leaving out {left_out} where the sampler has not converged",
        parts={"median": median, "90%": high},
    )
