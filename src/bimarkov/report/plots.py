"""The diagnostic plots, on Matplotlib axes. Each draws on `ax`, or on a new figure, and returns the axes."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from bimarkov.analysis.comparison import Comparison
from bimarkov.arrays import Seed
from bimarkov.models.base import Model
from bimarkov.report import diagnostics
from bimarkov.report.figures import draw

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def plot_residuals(model: Model, data: Any, ax: Axes | None = None, *, part: str | None = None, rng: Seed = 0) -> Axes:
    """A normal quantile plot of one part of `residuals`, by default the first, with a pointwise 95% band."""
    return draw(diagnostics.residuals(Comparison(model, data, rng), part), ax)


def plot_dwells(model: Model, data: Any, ax: Axes | None = None, *, level: Any = None, rng: Seed = 0) -> Axes:
    """A histogram on a log axis of the gaps, or of the stays in a level, by default the one with the most."""
    return draw(diagnostics.dwells(Comparison(model, data, rng), level), ax)


def plot_values(model: Model, data: Any, ax: Axes | None = None, *, rng: Seed = 0) -> Axes:
    """A histogram of the samples or counts."""
    return draw(diagnostics.values(Comparison(model, data, rng)), ax)


def plot_autocorrelation(model: Model, data: Any, ax: Axes | None = None, *, level: Any = None, rng: Seed = 0) -> Axes:
    """The autocorrelation of the gaps, counts or samples, or for `Dwells` of the stays in a level."""
    return draw(diagnostics.autocorrelation(Comparison(model, data, rng), level), ax)


def plot_dispersion(model: Model, data: Any, ax: Axes | None = None, *, level: Any = None, rng: Seed = 0) -> Axes:
    """The index of dispersion of counts, or for other data the variance of sums relative to independent terms."""
    return draw(diagnostics.dispersion(Comparison(model, data, rng), level), ax)


def plot_decoded(model: Model, data: Any, ax: Axes | None = None, *, start: int = 0, stop: int | None = None) -> Axes:
    """Observations `start` to `stop`, by default 300 of them, in the colours of their likeliest states."""
    return draw(diagnostics.decoded(Comparison(model, data), start, stop), ax)


def plot_shares(model: Model, data: Any, ax: Axes | None = None) -> Axes:
    """The share of each decoded state along the whole of the data."""
    return draw(diagnostics.shares(Comparison(model, data)), ax)
