"""Coordinates on a region for quasi-Newton steps, in which any vector may be tried."""

from collections.abc import Callable
from typing import Any, Protocol, runtime_checkable

import numpy as np

from bimarkov.arrays import Floats
from bimarkov.fitting.constrained.chart import Chart
from bimarkov.fitting.constrained.space import Space, Spot

NUDGE = 1e-3  # in units
LEAST_SEEN = 1e-4  # of the information that there would be with nothing hidden
MOST_RUNS = 2048


class Unbounded:
    """Coordinates in which a bound is an ordinary optimum: a square root from one bound, an angle between two."""

    is_newton = False

    def __init__(self, chart: Chart, attempt: Callable[[Chart, Floats], Spot | None]) -> None:
        self.chart, self._attempt = chart, attempt
        low, high, _ = chart.own
        self._bounded, self._between = np.isfinite(low) | np.isfinite(high), np.isfinite(low) & np.isfinite(high)
        self._origin = np.where(np.isfinite(low), low, np.where(np.isfinite(high), high, 0.0))
        self._span = np.where(self._between, high - low, np.where(np.isfinite(high), -1.0, 1.0))
        self._latest: tuple[Spot, tuple[Floats, Floats]] | None = None

    def _by_kind(self, between: Floats, bounded: Floats, free: Floats | float) -> Floats:
        return np.where(self._between, between, np.where(self._bounded, bounded, free))

    def _reduced(self, spot: Spot) -> tuple[Floats, Floats]:
        """`Chart.reduce`, which each step needs twice."""
        if not self._latest or self._latest[0] is not spot:
            self._latest = spot, self.chart.reduce(spot.values, spot.gradient, spot.units)
        return self._latest[1]

    def vector(self, spot: Spot) -> Floats:
        shares = (spot.values[self.chart.independent] - self._origin) / self._span
        roots = np.sqrt(np.abs(shares))
        return self._by_kind(np.arcsin(np.minimum(roots, 1.0)), roots, shares)

    def independent(self, vector: Floats) -> Floats:
        """The values of the chart's independent parameters."""
        return self._origin + self._span * self._by_kind(np.sin(vector) ** 2, vector**2 + 1e-250, vector)

    def attempt(self, vector: Floats) -> Spot | None:
        return self._attempt(self.chart, self.independent(vector))

    def pull_back(self, vector: Floats, spot: Spot) -> Floats:
        slopes = self._by_kind(np.sin(2 * vector), 2 * vector, 1.0)
        return self._span * slopes * self._reduced(spot)[0]

    def step_sizes(self, spot: Spot) -> Floats:
        _, units = self._reduced(spot)
        room, span = self.chart.own.room(spot.values[self.chart.independent]), np.abs(self._span)
        reach = np.minimum(np.maximum(room, units), np.where(self._between, span / 2, np.inf))
        curvature = 4 * span * reach / units**2 + self.bending(spot) * (room < units)
        return np.where(self._bounded, 1 / curvature, units**2)

    def bending(self, spot: Spot) -> Floats:
        """About the curvature that the coordinates themselves give to a slope."""
        return np.asarray(2 * np.abs(self._span * self._reduced(spot)[0]) * self._bounded)


@runtime_checkable
class Scored(Protocol):
    """An encoding whose evaluations are dear enough to be worth saving by `Whitened` coordinates."""

    def log_densities(self, model: Any) -> Floats:
        """About that of each observation, given those before."""


class Whitened:
    """Coordinates in which the information at a spot is about the identity, so that the first step is Newton's.

    The information is the sum of the squares of the observations' scores, as in Berndt, Hall, Hall and Hausman.
    That takes a forward sweep for each parameter. Raises InputError if a model nearby has no likelihood.
    """

    is_newton = True

    def __init__(self, inner: Unbounded, space: Space, spot: Spot) -> None:
        self._inner, self._origin = inner, inner.vector(spot)
        units = np.sqrt(inner.step_sizes(spot))
        here, *nudged = (
            _by_runs(space, inner.chart.at(inner.independent(vector)))
            for vector in (self._origin, *self._origin + np.diag(NUDGE * units))
        )
        scores = (np.reshape(nudged, (-1, len(here))) - here) / NUDGE
        strengths, axes = np.linalg.eigh(scores @ scores.T + np.diag(inner.bending(spot) * units**2))
        self._axes = units[:, None] * axes / np.sqrt(np.abs(strengths) + LEAST_SEEN)

    def vector(self, spot: Spot) -> Floats:
        """That of the spot at which the coordinates were made."""
        return np.zeros(len(self._origin))

    def attempt(self, vector: Floats) -> Spot | None:
        return self._inner.attempt(self._origin + self._axes @ vector)

    def pull_back(self, vector: Floats, spot: Spot) -> Floats:
        return self._inner.pull_back(self._origin + self._axes @ vector, spot) @ self._axes

    def step_sizes(self, spot: Spot) -> Floats:
        return np.ones(len(self._origin))


def _by_runs(space: Space, values: Floats) -> Floats:
    """The log-likelihoods of runs of observations, less their mean. Scores are uncorrelated, so runs serve as well."""
    parts = []
    for encoding, model in zip(space.encodings, space.models(values), strict=True):
        assert isinstance(encoding, Scored)
        each = encoding.log_densities(model)
        length = -(-len(each) // MOST_RUNS)
        runs = each[len(each) % length :].reshape(-1, length).sum(axis=1)
        parts.append(runs - runs.mean())
    return np.concatenate(parts)
