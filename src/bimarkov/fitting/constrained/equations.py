"""Equations and bounds on a vector of parameters."""

from collections.abc import Callable
from typing import NamedTuple, Protocol

import numpy as np

from bimarkov.arrays import Floats, Integers
from bimarkov.models.encoding import added_at


class Equation(Protocol):
    """A condition on the parameters."""

    def residual(self, values: Floats) -> float:
        """How far it is from holding, relative to the size of its terms."""

    def slope(self, values: Floats) -> Floats:
        """The gradient of `residual`."""


class Sum(NamedTuple):
    """`weights @ values[places] = total`, for terms that are usually no smaller than `size`."""

    places: Integers
    weights: Floats
    total: float
    size: float = 1.0

    def _size(self, values: Floats) -> float:
        return max(self.size, float(np.abs(self.weights * values[self.places]).max(initial=0.0)))

    def residual(self, values: Floats) -> float:
        return float(self.weights @ values[self.places] - self.total) / self._size(values)

    def slope(self, values: Floats) -> Floats:
        return added_at(self.places, self.weights / self._size(values), len(values))


class Product(NamedTuple):
    """The product of `values[places] ** powers` is `exp(logarithm)`. The values are positive."""

    places: Integers
    powers: Floats
    logarithm: float

    def residual(self, values: Floats) -> float:
        return float(self.powers @ np.log(values[self.places]) - self.logarithm)

    def slope(self, values: Floats) -> Floats:
        return added_at(self.places, self.powers / values[self.places], len(values))


class Level(NamedTuple):
    """`function(values) = target`, for any function. Each parameter is nudged by its `steps` for the slope."""

    function: Callable[[Floats], float]
    target: float
    size: float
    steps: Floats

    def residual(self, values: Floats) -> float:
        return (self.function(values) - self.target) / self.size

    def slope(self, values: Floats) -> Floats:
        return differences(self.function, values, self.steps) / self.size


def one_sided(here: Floats, near: Floats, far: Floats) -> Floats:
    """The change over one step, to second order, from values 0, 1 and 2 steps away. It works beside a bound too."""
    return 2 * (near - here) - (far - here) / 2


def differences(function: Callable[[Floats], Floats | float], values: Floats, steps: Floats) -> Floats:
    """The derivative for each parameter by its step, along the first axis."""
    here, moves = np.asarray(function(values)), np.diag(steps)
    near, far = (np.array([function(values + times * move) for move in moves]) for times in (1, 2))
    return np.asarray((one_sided(here, near, far).T / steps).T)


class Region(NamedTuple):
    """The values that lie between `low` and `high`, and satisfy some independent equations."""

    low: Floats
    high: Floats
    equations: tuple[Equation, ...] = ()

    def room(self, values: Floats) -> Floats:
        """The distance of each value from its nearer bound."""
        return np.minimum(values - self.low, self.high - values)

    def inward(self, values: Floats) -> Floats:
        """The sign of a move away from the nearer bound."""
        return np.where(values - self.low <= self.high - values, 1.0, -1.0)

    def residuals(self, values: Floats) -> Floats:
        return np.array([equation.residual(values) for equation in self.equations])

    def slopes(self, values: Floats) -> Floats:
        return np.array([equation.slope(values) for equation in self.equations]).reshape(-1, len(values))


def magnitudes(values: Floats) -> Floats:
    """Each value's size as a scale for changes to it, and 1 for a zero."""
    return np.where(values == 0, 1.0, np.abs(values))
