"""Signs, found after a fit, that its prior or a few rows have decided it."""

from collections.abc import Sequence

import numpy as np
from scipy.linalg.lapack import dposv
from scipy.special import ndtri

from linear_pfn.analysis.result import Result
from linear_pfn.analysis.settings import Settings
from linear_pfn.model.controls import free_problem
from linear_pfn.model.curves import mid_ranks
from linear_pfn.model.likelihoods.likelihood import NewRows
from linear_pfn.model.names import listing
from linear_pfn.model.notes import Note
from linear_pfn.model.observed import ROWS_AT_ONCE, Observed, slices
from linear_pfn.model.posteriors.mixture import Mixture
from linear_pfn.model.posteriors.pooled import Pooled
from linear_pfn.model.posteriors.posterior import Posterior
from linear_pfn.model.types import Floats, Ints

_CONFLICT = 1.5  # the posterior's noise sd over that of least squares
_FEWEST_ROWS = 20  # among which one can stand out
_MOST_ODD = 0.05  # of the rows
_FAR = 4  # sd of a predictor, which that many equal rows just pass
_SAMPLE = 5000  # rows
_LOOSE = 0.1  # a PIP's standard error
_SKEWED = 0.5
_FURTHEST = 20  # rows, whose predictions are checked
_SWING = 0.25  # in a PIP, beyond any method's own error


def far_predictions(result: Result, data: Observed) -> list[Note]:
    """A count's mean is exponential in each predictor, so one far out can make it explode."""
    if "exposure" not in result.family.options or data.absorbed:
        return []
    reach = np.concatenate([np.abs(data.x[own]).max(axis=1) for own in slices(len(data.y))])
    rows = np.sort(np.argsort(-reach)[:_FURTHEST])
    offset = (np.zeros(len(reach)) + data.offset + data.typical_log_exposure)[rows]
    far = NewRows(x := data.x[rows], offset, np.zeros(len(rows)), np.ones(len(rows)))
    excess = (means := result.likelihood.predict(result.posterior, far)) - data.y[rows]
    if (worst := excess.max()) < data.y.max() or worst**2 < len(reach) * data.y.var():
        return []
    row = excess.argmax()
    name = result.scaling.predictors[np.argmax(x[row] * result.posterior.coef[: x.shape[1]])]
    text = (
        f"Some predictions are far off: {means[row]:.3g} for a count of {data.y[rows[row]]:g}, "
        f"where {name!r} is extreme. Its logarithm may suit better."
    )
    return [Note.warning("far_predictions", text)]


def prior_conflict(result: Result) -> list[Note]:
    """A prior that cannot believe in so little noise shrinks the coefficients too much."""
    if result.settings.has("prior") or result.problem.noise_variance is not None:
        return []
    problem, is_in = free_problem(result.problem), result.posterior.pip > 0.5
    effects = (is_in & ~result.terms.is_control)[result.terms.owner].nonzero()[0]
    freedom, prior = problem.n - problem.spent - 1 - len(effects), problem.prior
    if not 0 < len(effects) <= freedom or freedom < 10:
        return []
    gram, moment = problem.gram.take(effects, 0).take(effects, 1), problem.moment[effects]
    coef = dposv(gram + 1e-9 * problem.n * np.eye(len(effects)), moment)[1]
    squares = max(problem.total - coef @ moment, 0)
    if 2 * prior.noise_scale + coef @ coef / prior.slab_median < squares:  # all that it could add
        return []
    ours, plain = Mixture(problem, is_in[None], np.ones(1)).noise_sd(), np.sqrt(squares / freedom)
    if ours <= _CONFLICT * plain:
        return []
    unit = result.likelihood.factor
    text = (
        "The prior conflicts with the data: it expects more noise than there is. It puts the "
        f"noise sd at {ours * unit:.3g}, where least squares finds {plain * unit:.3g}, so "
        "coefficients may be wrong and intervals too wide. Use the prior 'wide', or the robust "
        "model."
    )
    return [Note.warning("prior_conflict", text)]


def loose_pips(posterior: Posterior, settings: Settings) -> list[int]:
    """The terms whose PIP other imputations could well move across one half, or far."""
    if not isinstance(posterior, Pooled):
        return []
    pip, error = posterior.pip, posterior.pip_error
    is_close = (np.abs(pip - 0.5) < 2 * error) & (error > settings.pip_tolerance)
    return np.flatnonzero(is_close | (error > _LOOSE)).tolist()


def imputation_error(result: Result) -> list[Note]:
    """Only a user's own count is worth a warning. Otherwise the fit has drawn enough."""
    posterior, settings = result.posterior, result.settings
    if settings.imputations is None or not (close := loose_pips(posterior, settings)):
        return []
    assert isinstance(posterior, Pooled)
    pip, error = posterior.pip, posterior.pip_error
    names = [f"{result.terms.names[j]!r} ({pip[j]:.2f} ± {error[j]:.2f})" for j in close]
    text = (
        f"With {result.account.imputations} imputations, chance has a large part in these "
        f"PIPs: {listing(names, 6, str)}. More --imputations lower that standard error."
    )
    return [Note.warning("few_imputations", text)]


def is_skewed(data: Observed) -> bool:
    mean, sd = data.moments
    return bool(abs(np.average(((data.y - mean) / sd) ** 3, weights=data.weights)) > _SKEWED)


def other_scales(y: Floats) -> list[Floats]:
    """The normal scores of its ranks and, if it has a long upper tail, its logarithm."""
    has_log = y.min() > 0 and y.mean() > np.median(y)
    return [ndtri(np.interp(y, *mid_ranks(y))), *([np.log(y)] if has_log else [])]


def scale_note(result: Result, pairs: Sequence[int]) -> list[Note]:
    names = listing([result.terms.names[j] for j in pairs])
    text = (
        f"Depends on the scale, so is not selected: {names}. The outcome is skewed, and in its "
        "logarithm or its ranks that interaction is gone."
    )
    return [Note.warning("scale_dependent", text)]


def odd_rows(result: Result, data: Observed) -> Ints:
    """Among the fitted rows, a few that hold much of the residuals' or a predictor's variance."""
    n, likelihood = len(data.y), result.likelihood
    if n < _FEWEST_ROWS or (n > ROWS_AT_ONCE and _bulk_holds_all(result, data)):
        return np.empty(0, int)
    signal, held = [], np.zeros(len(result.terms.predictors))
    for x in data.chunks():
        signal.append(result.terms.signal(x, result.posterior.coef))
        if (is_far := np.abs(x) > _FAR).any():
            held += np.vecdot(x.T, (x * is_far).T)

    linear = np.concatenate(signal) + likelihood.absorbed(data, result.posterior.coef)
    is_odd = likelihood.outliers(data, linear, result.posterior)
    for j in (held > 0.8 * n).nonzero()[0]:  # a predictor's squares sum to n
        column = np.concatenate([x[:, j] for x in data.chunks()])
        is_far = np.abs(column) > _FAR
        is_odd |= is_far & (np.ptp(column[~is_far]) > 0)  # a rare category is not odd
    odd = is_odd.nonzero()[0]
    return odd if len(odd) <= _MOST_ODD * n else odd[:0]


def _bulk_holds_all(result: Result, data: Observed) -> bool:
    """Whether a sample's usual rows have about all the variance, which spares a further pass."""
    step = 1 + len(data.y) // _SAMPLE
    x = data.x[::step]
    signal = result.terms.signal(x, result.posterior.coef)
    signal += result.likelihood.absorbed(data, result.posterior.coef)[::step]
    is_calm = result.likelihood.holds_the_noise(data.y[::step], signal, result.posterior.parts[0])
    return bool(is_calm and (x * (np.abs(x) <= _FAR)).var(axis=0).min() > 0.3)


def deciding_rows(result: Result, without: Result, labels: Sequence[object]) -> list[Note]:
    """If the selection is another without the rows of these labels."""
    others = dict(zip(without.terms.names, without.posterior.pip, strict=True))
    changes = [
        f"{name!r} from {pip:.2f} to {others[name]:.2f}"
        for name, pip in zip(result.terms.names, result.posterior.pip, strict=True)
        if (pip > 0.5) != (others.get(name, pip) > 0.5) and abs(pip - others[name]) > _SWING
    ]
    rows = f"row{'s' * (len(labels) > 1)} {listing(labels, show=str)}"
    if not changes:
        text = (
            f"The selection is the same without {rows}, with values far from the rest. An outlying "
            "outcome gets little weight, so if such values are real, consider its logarithm."
        )
        return [Note.routine("odd_rows", text)] if result.likelihood.trims_outliers else []
    text = (
        f"The result hangs on {rows}, with values far from the rest. Leaving that out moves the "
        f"PIP of {listing(changes, 6, show=str)}. Check for a typing error, or a code for a gap."
    )
    return [Note.warning("deciding_rows", text)]
