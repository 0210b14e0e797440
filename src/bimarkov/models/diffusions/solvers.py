"""Choosing a solver and starting it."""

from __future__ import annotations

import math
from collections import deque
from dataclasses import dataclass
from typing import Any

import numpy as np

from bimarkov.data.arrivals import Arrivals
from bimarkov.data.counts import Counts
from bimarkov.errors import ImpossibleDataError, InputError
from bimarkov.models import checks
from bimarkov.models.diffusions.clouds import Solver
from bimarkov.models.diffusions.dynamics import Dynamics
from bimarkov.models.diffusions.galerkin import MOST_SIZE, GalerkinSolver
from bimarkov.models.diffusions.grid import TOLERANCE, GridSolver, first_layout
from bimarkov.models.diffusions.lattice import matching_spacing
from bimarkov.models.diffusions.laws import Law, VectorLaw
from bimarkov.models.diffusions.mesh import MOST_NODES, Mesh
from bimarkov.models.diffusions.observations import Observed, Sensor, Steps
from bimarkov.models.diffusions.particles import MOST_PARTICLES, PARTICLES, ParticleSolver
from bimarkov.models.diffusions.terrain import Terrain

MOST_SIZES = {"grid": MOST_NODES, "galerkin": MOST_SIZE, "particle": MOST_PARTICLES}
LONGEST_BIN = 0.25  # in relaxation times
MOST_BLUR = 0.5  # the rate's change within a bin, in standard errors of the rate that the bin's count gives
MEDIAN_DEVIATION = 0.6745  # the median size of a standard normal variable
SAMPLE = 257  # states at which the functions are checked


@dataclass(frozen=True)
class Parts:
    """A model as the solvers see it. Only a scalar state has a terrain."""

    dynamics: Dynamics
    sensor: Sensor
    law: Law | VectorLaw
    terrain: Terrain | None
    is_stationary: bool

    def start(self, at_event: bool) -> Law | VectorLaw:
        """The law at time 0. A stationary record that opens with an event is likelier to do so at a high rate."""
        if not (at_event and self.is_stationary and isinstance(self.law, Law)):
            return self.law
        rates = self.sensor.features(self.law.points)[0][-1]
        if not rates.any():
            raise ImpossibleDataError("The record opens with an event, but the rate is 0. Check the rate.")
        return self.law.weighted(rates)

    def scalar_law(self, record: Observed) -> Law:
        """The law at the start of a record, for the solvers that need a scalar state."""
        law = self.start(isinstance(record.events, Arrivals))
        assert isinstance(law, Law)
        return law


@dataclass(frozen=True)
class Settings:
    """Which solver, and how fine."""

    method: str
    size: int | None
    tolerance: float
    rng: Any

    @classmethod
    def checked(cls, method: str | None, parts: Parts, methods: Any = MOST_SIZES, **given: Any) -> Settings:
        method = checks.choice(method or ("grid" if parts.terrain else "particle"), "method", methods)
        if method != "particle" and not parts.terrain:
            raise InputError(
                "initial makes the state a vector, which only filtering with method='particle' can follow. "
                "For a scalar state with a normal law, give initial=scipy.stats.norm(mean, deviation)."
            )
        size, tolerance, rng = given.pop("size", None), given.pop("tolerance", None), given.pop("rng", 0)
        for name in given:
            raise InputError(f"There is no setting {name!r}. Choose from size, tolerance and rng.")
        if tolerance is not None and (method != "grid" or size is not None):
            raise InputError("tolerance is for a grid that chooses its own size. Leave out one of them.")
        tolerance = TOLERANCE if tolerance is None else float(checks.numbers(tolerance, "tolerance", ()))
        if not 0 < tolerance < 1:
            raise InputError(f"tolerance is {tolerance:g}. Give a share of a standard deviation, such as {TOLERANCE}.")
        size = None if size is None else checks.whole_number(size, "size", 4, MOST_SIZES[method])
        return cls(method, size, tolerance, checks.generator(rng))


def _longest_bin(parts: Parts, frequency: float, width: float) -> float:
    """The longest interval over which the rate may be held still, where events come this often.

    The state must not relax within it, and the rate must drift by less than the events in it can measure.
    """
    longest = LONGEST_BIN / parts.dynamics.pace if parts.dynamics.pace else math.inf
    time, rng = min(width, longest), np.random.default_rng(0)
    before = parts.law.sample(SAMPLE, rng)
    with np.errstate(all="ignore"):
        logs = [parts.sensor.features(states)[0][-2] for states in (before, parts.dynamics.move(before, time, rng))]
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


def _start_grid(parts: Parts, settings: Settings, record: Observed, width: float) -> GridSolver:
    assert parts.terrain
    law = parts.scalar_law(record)
    layout = first_layout(law, parts.terrain, 0.0 if parts.is_stationary else 5 * math.sqrt(width))
    if settings.size:
        ends = np.clip(layout[:2], *parts.terrain.distance(np.array(parts.terrain.walls)))
        layout = layout._replace(spacing=(ends[1] - ends[0]) / settings.size, least=1e-40)
    layout = layout._replace(spacing=matching_spacing(layout.spacing, width))
    tolerance = None if settings.size else settings.tolerance
    return GridSolver(parts.dynamics, parts.sensor, parts.terrain, law, layout, tolerance)


def start_solver(parts: Parts, settings: Settings, record: Observed, width: float) -> Solver:
    """A solver at the start of a record whose steps have this width."""
    require_short_bins(parts, record, width)
    if settings.method == "grid":
        return _start_grid(parts, settings, record, width)
    if settings.method == "galerkin":
        return GalerkinSolver(parts.dynamics, parts.sensor, parts.scalar_law(record), width, settings.size)
    rng = settings.rng.spawn(1)[0]
    points = parts.start(isinstance(record.events, Arrivals)).sample(settings.size or PARTICLES, rng)
    return ParticleSolver(parts.dynamics, parts.sensor, points, rng)


def settled_mesh(parts: Parts, settings: Settings, record: Observed, steps: Steps) -> Mesh:
    """One grid that is wide and fine enough for the whole record."""
    require_short_bins(parts, record, steps.width)
    solver = _start_grid(parts, settings, record, steps.width)
    deque(solver.run(steps), 0)
    return Mesh(solver.hull.nodes(solver.terrain), solver.hull, parts.dynamics, parts.sensor)
