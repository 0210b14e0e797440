"""Derivatives of any function of the parameters, along a region."""

from collections.abc import Callable

import numpy as np

from bimarkov.arrays import Floats
from bimarkov.fitting.constrained.chart import Chart
from bimarkov.fitting.constrained.equations import one_sided

STEP = 3e-4  # in units
ROUNDING = 2e-15


class Nudges:
    """The chart's point, and those one and two small steps from it along each independent parameter."""

    def __init__(self, chart: Chart, units: Floats) -> None:
        own = chart.values[chart.independent]
        self._signs = chart.own.inward(own)
        moves = np.diag(STEP * self._signs * units)
        self._here = chart.at(own)
        self._near, self._far = ([chart.at(own + times * move) for move in moves] for times in (1, 2))

    def derivatives(self, function: Callable[[Floats], Floats]) -> tuple[Floats, Floats]:
        """The first and second, per unit: a row per entry of a vector, a column per independent parameter."""
        here = function(self._here)
        near, far = (np.reshape([function(each) for each in row], (-1, len(here))) for row in (self._near, self._far))
        first, second = (
            np.where(np.abs(change) <= ROUNDING * np.abs(here), 0.0, change).T
            for change in (one_sided(here, near, far), far - 2 * near + here)
        )
        return first * self._signs / STEP, second / STEP**2
