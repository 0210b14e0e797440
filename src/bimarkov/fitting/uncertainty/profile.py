"""Profile likelihood: hold one quantity at a value, and maximise over all the rest."""

import math
import warnings
from typing import NamedTuple

import numpy as np

from bimarkov.arrays import Floats
from bimarkov.errors import ConvergenceWarning, InputError
from bimarkov.fitting.climb import Climb
from bimarkov.fitting.constrained.equations import Level, Region
from bimarkov.fitting.constrained.feasible import nearest, revived
from bimarkov.fitting.constrained.problem import ConstrainedProblem
from bimarkov.fitting.constrained.space import Spot
from bimarkov.fitting.uncertainty.estimates import Target, normal_score, table_for
from bimarkov.fitting.uncertainty.information import FIXED, NOTICEABLE, Information

TRIALS, MOST_ITERATIONS = 40, 1000
PRECISION = 2e-3  # of an end, in standard errors
GAIN = 1e-6  # in log-likelihood, at which a fit along the profile stops
FURTHEST = 1e6  # multiples of the first step, or of the distance from a bound, after which an end is open


class Profile(NamedTuple):
    """An interval from the profile likelihood, and the points of the profile that were computed on the way.

    An end at a bound or at infinity means that the data set no limit on that side.
    """

    name: str
    value: float
    low: float
    high: float
    values: Floats
    log_likelihoods: Floats


class _Tracer:
    """Fits with one quantity held, each from the nearest that has been done."""

    def __init__(self, information: Information, target: Target) -> None:
        self.space, self.region, self.top = information.space, information.chart.region, information.spot
        self._table = table_for(self.space, self.top.values, target)
        ((self.name, (self.value, least, most)),) = self._table(self.top.values).items()
        self.limits = (-most, 0.0) if self.value < 0 == least else (least, most)
        self._place = self.space.names.index(self.name) if self.name in self.space.names else None
        if self._place is not None:
            self.limits = max(least, self.region.low[self._place]), min(most, self.region.high[self._place])
        self.spots: dict[float, Spot] = {self.value: self.top}
        (error,), (self.status,) = information.errors(lambda at: np.array([self._quantity(at)]))
        slopes = information.nudges.derivatives(lambda at: np.array([self._quantity(at)]))[0]
        self.step = float(error if error > 0 else max(float(np.linalg.norm(slopes)), 0.01 * abs(self.value)))

    def _quantity(self, values: Floats) -> float:
        return float(self._table(values)[self.name].value)

    def _held_at(self, value: float, spot: Spot) -> Region:
        low, high, equations = self.region
        if self._place is None:
            steps = 1e-4 * np.minimum(spot.units, high - low + (low == high)) * self.region.inward(spot.values)
            return Region(low, high, (*equations, Level(self._quantity, value, abs(value) + self.step, steps)))
        here = np.arange(len(low)) == self._place
        return Region(np.where(here, value, low), np.where(here, value, high), equations)

    def score(self, value: float) -> float:
        """The root of twice the fall in log-likelihood, which is infinite where no model has this value."""
        spot = self.spots[min(self.spots, key=lambda done: abs(done - value))]
        region = self._held_at(value, spot)
        try:
            start = nearest(region, revived(self.region, spot.values, spot.units))
            if start is None:
                return math.inf
            problem = ConstrainedProblem(self.space, region, start)
            climb = Climb(problem, True, GAIN / problem.observations)
            climb.advance(MOST_ITERATIONS)
        except InputError:
            return math.inf
        self.spots[value] = climb.point
        return math.sqrt(2 * max(self.top.log_likelihood - climb.log_likelihood, 0.0))

    def end(self, sign: int, wanted: float) -> float:
        """Where the score reaches `wanted`, below or above the estimate. It is nearly linear, so secants find it."""
        limit = self.limits[sign > 0]
        room = abs(limit - self.value)
        if room < PRECISION * self.step:
            return float(limit)
        inner, outer, distance = (0.0, 0.0), None, wanted * self.step  # distances, with their scores
        for trial in range(TRIALS):
            distance = distance if outer else min(distance, room - (room - inner[0]) / 10 if room < math.inf else room)
            score = self.score(self.value + sign * distance)
            if abs(score - wanted) < PRECISION:
                break
            inner, outer = ((distance, score), outer) if score < wanted else (inner, (distance, score))
            if outer is None:
                if distance > min(FURTHEST * self.step, room * (1 - 1 / FURTHEST)):
                    return float(limit)
                distance *= min(1.05 * wanted / max(score, 1e-9), 10.0) * (1 + trial / 4)
            elif outer[0] - inner[0] < 1e-6 * outer[0]:
                break
            else:
                share = (wanted - inner[1]) / (outer[1] - inner[1]) if outer[1] < math.inf and trial % 4 < 3 else 0.5
                distance = inner[0] + share * (outer[0] - inner[0])
        return float(self.value + sign * distance)


def profile(information: Information, target: Target, level: float) -> Profile:
    """See `Fit.profile`."""
    wanted, tracer = normal_score(level), _Tracer(information, target)
    low, high = (float(tracer.value) if tracer.status == FIXED else tracer.end(sign, wanted) for sign in (-1, 1))
    values = np.array(sorted(tracer.spots))
    heights = np.array([tracer.spots[value].log_likelihood for value in values])
    if (excess := heights.max() - tracer.top.log_likelihood) > NOTICEABLE:
        warnings.warn(
            f"The profile found a log-likelihood {excess:.3g} above the fit's, at {tracer.name} = "
            f"{values[heights.argmax()]:.6g}, so its interval is too wide. Fit again, with more starts.",
            ConvergenceWarning,
            3,
        )
    return Profile(tracer.name, float(tracer.value), low, high, values, heights)
