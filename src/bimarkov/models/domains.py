"""The sets in which parameters live, and unconstrained coordinates on each, for fitting.

Coordinates are square roots, not logarithms. A rate whose best value is zero is then an ordinary optimum, which
quasi-Newton steps reach quickly and can leave again, and EM's objective has nearly constant curvature.
"""

from collections.abc import Callable
from typing import NamedTuple, Protocol

import numpy as np

from bimarkov.arrays import Floats
from bimarkov.engine.updates import update_means, update_rates, update_variances


class Evidence(NamedTuple):
    """What the data say about one array of parameters. Each field has that array's shape."""

    gradient: Floats
    weight: Floats
    """A quarter of the curvature of EM's objective in the domain's coordinates. For a rate, the time at risk.
    It is zero for a parameter on which the data are silent."""
    update: Floats
    """The values after a step of EM."""

    @classmethod
    def of_rates(cls, values: Floats, pull: Floats, exposure: Floats) -> "Evidence":
        """For rates or probabilities, used `values * pull` times in `exposure` of time or visits, as in (6.3)."""
        return cls._made_by(update_rates, values, pull, exposure)[0]

    @classmethod
    def of_probabilities(cls, values: Floats, pull: Floats) -> "Evidence":
        """For rows that sum to 1. The gradient is that of the likelihood with each row divided by its sum."""
        return cls.of_rates(values, pull, np.vecdot(values, pull)[..., None])

    @classmethod
    def of_means(
        cls, means: Floats, variances: Floats, count: Floats, deviations: Floats, squares: Floats
    ) -> tuple["Evidence", Floats]:
        """For means of normal laws, from weighted sums about them. Also the sums of squares about the new means."""
        return cls._made_by(update_means, means, variances, count, deviations, squares)

    @classmethod
    def of_variances(cls, variances: Floats, floor: Floats, count: Floats, before: Floats, after: Floats) -> "Evidence":
        """From the weighted sums of squares about the means, as they are `before` and `after` their own update."""
        return cls._made_by(update_variances, variances, floor, count, before, after)[0]

    @classmethod
    def _made_by(cls, update: Callable[[Floats], None], *arguments: Floats) -> tuple["Evidence", Floats]:
        """What a kernel leaves in its first three rows and its last. The arguments broadcast to the first."""
        rows = np.empty((len(arguments), *arguments[0].shape))
        for k, argument in enumerate(arguments):
            rows[k] = argument
        update(rows.reshape(len(arguments), -1))
        return cls(rows[0], rows[1], rows[2]), rows[-1]


class Domain(Protocol):
    """A map from coordinates, which may be any real numbers, onto the allowed values of an array of parameters."""

    def coordinates(self, values: Floats) -> Floats:
        """Coordinates that give these values, in an array of the same shape."""

    def values(self, coordinates: Floats) -> Floats:
        """The values at these coordinates."""

    def pull_back(self, coordinates: Floats, gradient: Floats) -> Floats:
        """The gradient for the coordinates, given that for the values."""


class Rates:
    """Numbers that are not negative. Zeros stay zero, since their coordinates have no gradient."""

    def coordinates(self, values: Floats) -> Floats:
        return np.sqrt(values)

    def values(self, coordinates: Floats) -> Floats:
        return coordinates * coordinates

    def pull_back(self, coordinates: Floats, gradient: Floats) -> Floats:
        return 2 * coordinates * gradient


class Probabilities(Rates):
    """Rows of numbers that are not negative and sum to 1."""

    def values(self, coordinates: Floats) -> Floats:
        squares = coordinates * coordinates
        return np.asarray(squares / squares.sum(axis=-1, keepdims=True))

    def pull_back(self, coordinates: Floats, gradient: Floats) -> Floats:
        return np.asarray(2 * coordinates * gradient / (coordinates * coordinates).sum(axis=-1, keepdims=True))


class Reals:
    """Any numbers."""

    def coordinates(self, values: Floats) -> Floats:
        return values

    def values(self, coordinates: Floats) -> Floats:
        return coordinates

    def pull_back(self, coordinates: Floats, gradient: Floats) -> Floats:
        return gradient


class AtLeast(NamedTuple):
    """Numbers that are no less than a floor."""

    floor: Floats

    def coordinates(self, values: Floats) -> Floats:
        return np.sqrt(np.maximum(values - self.floor, 0.0))

    def values(self, coordinates: Floats) -> Floats:
        return self.floor + coordinates * coordinates

    def pull_back(self, coordinates: Floats, gradient: Floats) -> Floats:
        return 2 * coordinates * gradient


RATES, PROBABILITIES, REALS = Rates(), Probabilities(), Reals()
