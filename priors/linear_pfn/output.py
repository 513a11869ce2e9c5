"""A fit as `select` prints it."""

import json
import math

from linear_pfn.estimator import LinearPFN

FORMAT_VERSION = 1
_NEGLIGIBLE_PIP = 0.05
_METHOD_NAMES = {"pfn": "the network", "exact": "the exact posterior"}


def as_json(fit: LinearPFN, target: str, notes: list[str]) -> str:
    result = {
        "format_version": FORMAT_VERSION,
        "target": target,
        "method": fit.method_,
        "n_rows": fit.n_rows_,
        "intercept": None if math.isnan(fit.intercept_) else fit.intercept_,
        "center": dict(zip(fit.effect_names_, fit.center_, strict=False)),
        "effects": fit.summary().replace({math.nan: None}).to_dict("records"),
        "notes": notes,
    }
    return json.dumps(result, indent=2)


def as_text(fit: LinearPFN, target: str) -> str:
    """Every main effect and the interactions worth a line, most probable first."""
    effects, p = fit.summary(), len(fit.center_)
    shown = effects[(effects.index < p) | (effects["pip"] >= _NEGLIGIBLE_PIP)]
    shown = shown.sort_values("pip", ascending=False, kind="stable", key=lambda pip: pip.round(3))
    width = max(map(len, ["effect", *shown["name"]]))
    lines = [
        f"Outcome {target}. Rows: {fit.n_rows_}. Predictors: {p}. By {_METHOD_NAMES[fit.method_]}.",
        "",
        f"{'effect':<{width}}  prior    pip        coef  coef_std",
        *(
            f"{e.name:<{width}}  {e.prior:.3f}  {e.pip:.3f}  {e.coef:>10.4g}  {e.coef_std:>8.3f}"
            + ("  *" if e.selected else "")
            for e in shown.itertuples()
        ),
    ]
    if hidden := len(effects) - len(shown):
        lines.append(
            f"Interactions not shown, with pip < {_NEGLIGIBLE_PIP}: {hidden} (see --json)."
        )
    lines += [
        "",
        "prior, pip: the probability that the effect is in the model, before and after the data.",
        "* selected: pip > 0.5.",
        f"coef is in the data's units, for centred predictors. Intercept: {fit.intercept_:.6g}.",
    ]
    return "\n".join(lines)
