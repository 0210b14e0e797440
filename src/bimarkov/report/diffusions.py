"""The plot of a hidden diffusion's estimate."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from bimarkov.arrays import Floats
from bimarkov.errors import InputError
from bimarkov.models.diffusions.functions import StateFunction
from bimarkov.models.diffusions.posterior import Posterior
from bimarkov.report.chart import COLOURS, Chart, Mark
from bimarkov.report.figures import draw

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def _quantiles(values: Floats, masses: Floats, share: float) -> Floats:
    """One for each row of masses. A mass is taken to lie half on each side of its value."""
    order = np.argsort(values)
    below = np.maximum.accumulate(np.cumsum(masses[:, order], axis=1) - masses[:, order] / 2, axis=1)
    return np.array([np.interp(share, row, values[order]) for row in below])


def plot_posterior(posterior: Posterior, function: Callable[..., Any] | None, ax: Axes | None, label: str) -> Axes:
    """The mean of each component of the state or of a function of it, with its central 95% interval."""
    if not len(posterior):
        raise InputError("The posterior has no times, since its chunk completed no step. Plot a longer one.")
    u = StateFunction(function or np.positive, "The function", {})
    means = (posterior.expect(function) if function else posterior.mean).reshape(len(posterior), -1).T
    bands = np.empty((len(means), 2, len(posterior)))
    for cloud in posterior.clouds():
        for band, values in zip(bands, u(cloud.points).reshape(len(means), -1), strict=True):
            ends = [_quantiles(values, cloud.masses, share) for share in (0.025, 0.975)]
            band[:, cloud.first : cloud.first + len(cloud.masses)] = ends
    marks = []
    for k, (mean, (low, high)) in enumerate(zip(means, bands, strict=True)):
        colour, name = COLOURS[k % len(COLOURS)], "mean" if len(means) == 1 else f"mean of component {k}"
        marks.append(Mark("line", posterior.times, mean, colour, name))
        marks.append(Mark("area", posterior.times, high, colour, "95% interval" * (k == 0), base=low, opacity=0.2))
    ax = draw(Chart("", "time", "", marks), ax)
    ax.set_ylabel(label, parse_math=False)
    return ax
