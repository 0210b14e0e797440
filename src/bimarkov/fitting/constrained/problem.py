"""Climbing within a region, on the gradient alone: the generalised reduced gradient method."""

import numpy as np

from bimarkov.arrays import Floats
from bimarkov.errors import InputError
from bimarkov.fitting.constrained.chart import Chart
from bimarkov.fitting.constrained.equations import Region
from bimarkov.fitting.constrained.space import Space, Spot
from bimarkov.fitting.em import VANISHING

HALVINGS = 30
NEGLIGIBLE = 1e-10  # for each observation: a step that promised less and failed was lost in rounding
FURTHEST_IN, FURTHEST_OUT = 0.99, 10.0  # in one step, as multiples of the distance from the bound


class ConstrainedProblem:
    """The likelihood within a region, from values that lie in it."""

    def __init__(self, space: Space, region: Region, start: Floats) -> None:
        self.space, self.region, self.start = space, region, start
        self.observations = sum(encoding.observations for encoding in space.encodings)

    def first(self) -> Spot:
        return self.space.evaluate(self.start)

    def sure_step(self, spot: Spot) -> Spot:
        """A step about as long as EM's would be, halved until the likelihood rises."""
        chart = Chart(self.region, spot.values, spot.units)
        gradient, units = chart.reduce(spot.values, spot.gradient, spot.units)
        own, (low, high, _) = spot.values[chart.independent], chart.own
        furthest = FURTHEST_OUT * np.maximum(chart.own.room(own), units)
        step = np.clip(gradient * units**2, -furthest, furthest)
        step = np.clip(step, np.minimum(FURTHEST_IN * (low - own) + VANISHING, 0.0), FURTHEST_IN * (high - own))
        for length in 0.5 ** np.arange(HALVINGS):
            promised = length * step @ gradient
            if not promised > max(1e-15 * abs(spot.log_likelihood), NEGLIGIBLE * self.observations * (length < 1)):
                break
            found = self.attempt(chart, own + length * step)
            if found and found.log_likelihood - spot.log_likelihood > 0.1 * promised:
                return found
        return spot

    last_step = sure_step

    def attempt(self, chart: Chart, independent: Floats) -> Spot | None:
        """The spot with these independent values, or None if it lies outside the region or has no likelihood."""
        try:
            with np.errstate(all="ignore"):
                values = chart.at(independent)
                if not np.all((self.region.room(values) >= -1e-12 * np.abs(values)) & (np.abs(values) < 1e200)):
                    return None
                spot = self.space.evaluate(np.clip(values, self.region.low, self.region.high))
        except (InputError, OverflowError):
            return None
        return spot if np.isfinite(spot.gradient).all() else None

    def coordinates(self, spot: Spot) -> "_Unbounded":
        return _Unbounded(self, Chart(self.region, spot.values, spot.units))

    def flaw(self, spot: Spot) -> str | None:
        flaws = (encoding.flaw(model) for encoding, model in zip(self.space.encodings, spot.models, strict=True))
        return next(filter(None, flaws), None)

    def is_doubtful(self, spot: Spot) -> bool:
        return any(each.is_doubtful(model) for each, model in zip(self.space.encodings, spot.models, strict=True))


class _Unbounded:
    """Coordinates in which a bound is an ordinary optimum: a square root from one bound, an angle between two."""

    def __init__(self, problem: ConstrainedProblem, chart: Chart) -> None:
        self.problem, self.chart = problem, chart
        self.is_costly = not all(encoding.has_em for encoding in problem.space.encodings)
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

    def attempt(self, vector: Floats) -> Spot | None:
        shares = self._by_kind(np.sin(vector) ** 2, vector**2 + 1e-250, vector)
        return self.problem.attempt(self.chart, self._origin + self._span * shares)

    def pull_back(self, vector: Floats, spot: Spot) -> Floats:
        slopes = self._by_kind(np.sin(2 * vector), 2 * vector, 1.0)
        return self._span * slopes * self._reduced(spot)[0]

    def step_sizes(self, spot: Spot) -> Floats:
        gradient, units = self._reduced(spot)
        room, span = self.chart.own.room(spot.values[self.chart.independent]), np.abs(self._span)
        reach = np.minimum(np.maximum(room, units), np.where(self._between, span / 2, np.inf))
        curvature = span * (4 * reach / units**2 + 2 * np.abs(gradient) * (room < units))
        return np.where(self._bounded, 1 / curvature, units**2)
