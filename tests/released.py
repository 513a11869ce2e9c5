"""A dozen tables and questions, and all that a fit says about each through the public interface.

With `answers` below, release 6a7111b wrote stored/v1-answers.json, when its network was the effect
network. Release 93b29af wrote those of `auto` to stored/v1-auto-answers.json.
"""

import numpy as np
import pandas as pd

from support import paper

TOLERANCE = 0.003  # the sampler's
LATER_NOTES = "prior_conflict", "deciding_rows", "imputable"


def _table(seed, n, p, shared=0.6, noise=1.0):
    rng = np.random.RandomState(seed)  # whose stream NumPy never changes
    x = rng.standard_normal((n, p)) + shared * rng.standard_normal((n, 1))
    y = 0.5 * x[:, 0] - 0.3 * x[:, -1] * (1 - x[:, 0]) + noise * rng.standard_normal(n)
    return x, y


def _frame(seed, n, p, **options):
    x, y = _table(seed, n, p, **options)
    frame = pd.DataFrame(x * np.arange(1, p + 1) ** 2 + 10, columns=list("abcdefghijklmnop"[:p]))
    return frame, pd.Series(40 + 7 * y, name="score")


def _with_gaps_and_labels():
    X, y = _frame(3, 200, 3)
    X = X.assign(id=np.arange(1, 201), sex=np.where(X["b"] > 11, "f", "m"), same=1.0)
    X.loc[10::17, "c"] = y.loc[12::50] = np.nan
    return X, y + 4 * (X["sex"] == "f")


def _with_a_factor():
    X, y = _frame(4, 180, 2)
    X["city"] = np.tile(["Ulm", "Bonn", "Kiel", "Ulm", "Jena", "Bonn"], 30)
    return X, y + 5 * (X["city"] == "Kiel") * (X["a"] - 10)


def _with_copies():
    x, y = _table(5, 120, 5)
    x[:, 1], x[:, 3] = x[:, 0] + 0.05 * x[:, 1], x[:, 2]
    return x, y


def _skewed():
    x, y = _table(6, 250, 4, shared=1.2)
    return np.exp(x), np.exp(y / 2)


OTHER_PRIOR = {"slab_median": 0.4, "intercept_variance": 4, "active.main.mean_count": 2}
EVERY, JOINT = ("pfn", "exact", "mcmc"), ("exact", "mcmc")
CASES = {  # the data, the question, and the methods that take it
    "one predictor": (lambda: _table(0, 30, 1), {}, EVERY),
    "as given": (lambda: _table(1, 90, 4), {"scale_y": False}, EVERY),
    "units": (lambda: _frame(2, 150, 5), {}, EVERY),
    "gaps and labels": (_with_gaps_and_labels, {}, EVERY),
    "factor": (_with_a_factor, {"reference": {"city": "Bonn"}}, JOINT),
    "copies": (_with_copies, {}, EVERY),
    "skewed": (_skewed, {}, EVERY),
    "few rows": (lambda: _table(7, 8, 3), {}, EVERY),
    "long": (lambda: _frame(8, 40_000, 3, noise=20), {}, EVERY),
    "wide": (lambda: _table(9, 300, 12), {}, ("pfn", "mcmc")),
    "no pairs": (lambda: _frame(10, 100, 10), {"interactions": "none"}, JOINT),
    "controls": (lambda: _frame(11, 140, 5), {"always": ["b", "c"], "moderators": "a"}, JOINT),
    "listed pairs": (lambda: _frame(12, 140, 7), {"interactions": ["a:g", "b:c"]}, JOINT),
    "other prior": (lambda: _frame(13, 60, 4), {"prior": OTHER_PRIOR}, JOINT),
}


def _released(fit):
    """The notes, but for kinds that came later."""
    notes = fit.notes()
    return notes["text"][~notes["kind"].isin(LATER_NOTES)].tolist()


def notes_of_auto(case, weights):
    make, question, _ = CASES[case]
    return _released(paper(weights=weights, **question).fit(*make()))


def answers(case, method, weights=None):
    """Texts, probabilities, and amounts in standard deviations of y."""
    make, question, _ = CASES[case]
    X, y = make()
    fit = paper(method, weights, tolerance=TOLERANCE, **question).fit(X, y)
    summary, law, sd = fit.summary(), fit.predict_dist(X[:3]), np.nanstd(y)
    per_unit = (summary["coef_std"] / summary["coef"]).to_numpy()
    texts = {"names": [*fit.effect_names_], "notes": _released(fit), "account": str(fit.account_)}
    fixed = {"prior": summary["prior"], "center": fit.center_, "per_unit": per_unit}
    numbers = {
        "pip": fit.pip_,
        "coef_std": summary["coef_std"],
        "intercept": fit.intercept_ / sd,
        "predictions": fit.predict(X[:3]) / sd,
        "quantiles": law.ppf([[0.1], [0.9]]) / sd,
        "cdf": law.cdf(y[:3]),
    }
    if method in JOINT:
        numbers["any"] = fit.probability_any(fit.effect_names_[-2:])
        numbers["top"] = fit.top_models(2)["probability"]
        numbers["sd"] = fit.intervals()["sd"] * per_unit
    if method == "exact":
        texts["sets"] = [sorted(effects) for effects in fit.credible_sets()["effects"]]
        numbers["intervals"] = fit.intervals(0.9, given_inclusion=True).iloc[:, 1:].T * per_unit
        numbers["sensitivity"] = fit.sensitivity().iloc[:, 1:]
    lists = [{k: np.asarray(v).tolist() for k, v in part.items()} for part in (fixed, numbers)]
    return {"texts": texts, "fixed": lists[0], "numbers": lists[1]}
