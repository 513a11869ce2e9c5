"""Pictures of a fitted `LinearPFN`.

Each function returns a Matplotlib figure. It draws in `figure`, or else in a new one from pyplot.
"""

from typing import Any

from matplotlib.figure import Figure

from linear_pfn.estimators.base import BaseLinearPFN, result_of
from linear_pfn.reports import figures
from linear_pfn.reports.fonts import with_fonts

__all__ = ["coefficients", "curves", "inclusion", "interactions", "residuals", "slopes"]


def inclusion(fit: BaseLinearPFN, figure: Figure | None = None) -> Figure:
    """The most probable effects' PIPs, against their prior probabilities."""
    return with_fonts(figures.inclusion(result_of(fit), figure))


def interactions(fit: BaseLinearPFN, figure: Figure | None = None) -> Figure:
    """A heat map of the pairs' PIPs, among up to 40 predictors. Those not fitted are grey."""
    return with_fonts(figures.interactions(result_of(fit), figure))


def coefficients(
    fit: BaseLinearPFN, figure: Figure | None = None, *, standardized: bool = False
) -> Figure:
    """A forest plot with 95% intervals, in the units of the tables: as ratios, if there are any.

    With `standardized`, it shows coefficients per standard deviation of each predictor.
    """
    return with_fonts(figures.coefficients(result_of(fit), figure, standardized))


def slopes(
    fit: BaseLinearPFN,
    X: Any,
    predictor: str | int,
    moderator: str | int,
    figure: Figure | None = None,
) -> Figure:
    """The outcome along one column at values of another, with 95% bands, inside the range of X.

    The bands need whole models, which the method "pfn" does not give.
    """
    return with_fonts(figures.slopes(result_of(fit), X, predictor, moderator, figure))


def curves(fit: BaseLinearPFN, X: Any = None, figure: Figure | None = None) -> Figure:
    """The outcome along each column whose curve is likely, with a 95% band. X adds a rug."""
    return with_fonts(figures.curves(result_of(fit), X, figure))


def residuals(fit: BaseLinearPFN, X: Any, y: Any = None, figure: Figure | None = None) -> Figure:
    """Residuals against fitted values, and against the normal quantiles that they should follow."""
    return with_fonts(figures.residuals(result_of(fit), X, result_of(fit).observed(X, y), figure))
