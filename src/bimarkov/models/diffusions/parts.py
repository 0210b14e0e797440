"""A diffusion as the solvers see it, checked once; and the steps that are too long for it."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from bimarkov.arrays import Floats
from bimarkov.data.arrivals import Arrivals
from bimarkov.data.counts import Counts
from bimarkov.errors import ImpossibleDataError, InputError
from bimarkov.models.diffusions.dynamics import Dynamics
from bimarkov.models.diffusions.functions import StateFunction
from bimarkov.models.diffusions.laws import Law, VectorLaw, given_law, settled_law, standard_law
from bimarkov.models.diffusions.observations import Observed, Observer
from bimarkov.models.diffusions.terrain import Terrain

LONGEST_BIN = 0.25  # in relaxation times
MOST_BLUR = 0.5  # the rate's change within a bin, in standard errors of the rate that the bin's count gives
MEDIAN_DEVIATION = 0.6745  # the median size of a standard normal variable
SAMPLE = 257  # states at which the functions are checked


@dataclass(frozen=True)
class Parts:
    """Only a scalar state has a terrain."""

    dynamics: Dynamics
    observer: Observer
    law: Law | VectorLaw
    terrain: Terrain | None
    is_stationary: bool

    def start(self, at_event: bool) -> Law | VectorLaw:
        """The law at time 0. A stationary record that opens with an event is likelier to do so at a high rate."""
        if not (at_event and self.is_stationary and isinstance(self.law, Law)):
            return self.law
        rates = self.observer.features(self.law.points).rates
        if not rates.any():
            raise ImpossibleDataError("The record opens with an event, but the rate is 0. Check the rate.")
        return self.law.weighted(rates)

    def scalar_law(self, record: Observed) -> Law:
        """The law at the start of a record, for the solvers that need a scalar state."""
        law = self.start(isinstance(record.events, Arrivals))
        assert isinstance(law, Law)
        return law


def parts_of(functions: Mapping[str, StateFunction], dt: float, noise: float, initial: Any, bounds: Any) -> Parts:
    """From the arguments of `Diffusion`, with its functions by name."""
    drift, volatility, bounds = functions["drift"], functions["volatility"], _bounds(bounds)
    law, terrain, is_stationary = None if initial is None else given_law(initial, bounds), None, False
    if isinstance(law, VectorLaw):
        if np.isfinite(bounds).any():
            raise InputError("bounds is for a scalar state, and initial is a vector. Leave it out.")
    else:
        terrain = Terrain(drift, volatility, bounds, None if law is None else float(law.quantile(0.5)))
        if law is None:
            law = settled_law(terrain)
            law, is_stationary = law or standard_law(terrain), law is not None
        law = _within(law, terrain.walls)
    sample = law.sample(SAMPLE, np.random.default_rng(0))
    dynamics = Dynamics(drift, volatility, terrain.walls if terrain else (-math.inf, math.inf), sample, dt)
    observer = Observer(functions.get("signal"), functions.get("rate"), noise, sample)
    return Parts(dynamics, observer, law, terrain, is_stationary)


def _within(law: Law, walls: tuple[float, float]) -> Law:
    inside = (walls[0] <= law.points) & (law.points <= walls[1])
    if law.masses @ inside < 0.999:
        raise InputError(
            f"initial puts {law.masses @ ~inside:.3g} of its mass outside the state's range, "
            f"{walls[0]:g} to {walls[1]:g}. Give a law within it, or give those ends as bounds to cut the law off."
        )
    return Law(law.points[inside], law.masses[inside] / (law.masses @ inside))


def _bounds(bounds: Any) -> Floats:
    try:
        low, high = (None, None) if bounds is None else bounds
        ends = np.array([-math.inf if low is None else low, math.inf if high is None else high], np.float64)
    except (TypeError, ValueError):
        ends = np.zeros(2)
    if not ends[0] < ends[1]:
        raise InputError(f"bounds is {bounds!r}. Give a low end and a higher one; either may be None.")
    return ends


def _longest_bin(parts: Parts, frequency: float, width: float) -> float:
    """The longest interval over which the rate may be held still, where events come this often.

    The state must not relax within it, and the rate must drift by less than the events in it can measure.
    """
    longest = LONGEST_BIN / parts.dynamics.pace if parts.dynamics.pace else math.inf
    time, rng = min(width, longest), np.random.default_rng(0)
    before = parts.law.sample(SAMPLE, rng)
    with np.errstate(all="ignore"):
        after = parts.dynamics.move(before, time, rng)
        logs = [parts.observer.features(states).log_rates for states in (before, after)]
    if np.ptp(logs) == 0:  # a constant rate
        return math.inf
    deviation = np.median(np.abs(logs[1] - logs[0])) / MEDIAN_DEVIATION
    blur = deviation * math.sqrt(frequency / time)  # for each unit of an interval's width
    return min(longest, MOST_BLUR / blur) if blur else longest


def require_short_bins(parts: Parts, record: Observed, width: float) -> None:
    """Refuse steps that blur the rate. A plain array is exempt: its counts are by definition those of whole steps."""
    events = record.events
    if isinstance(events, Arrivals):
        longest = _longest_bin(parts, len(events) / max(events.duration, width), width)
        if width > longest:
            raise InputError(
                f"dt is {width:g}, but the state changes within {longest:.2g}. Give a dt of {longest / 5:.1g}."
            )
    elif isinstance(events, Counts):
        longest = _longest_bin(parts, float(np.nan_to_num(events.counts).mean()) / width, width)
        if width > longest:
            raise InputError(
                f"The counts have width {width:g}, but the state changes within {longest:.2g}. Give narrower counts, "
                f"or the event times. To hold the rate still in each interval, give a plain array and dt={width:g}."
            )
